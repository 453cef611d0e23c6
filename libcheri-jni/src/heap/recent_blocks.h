// The descriptors that a thread may have given to blocks during its outermost call.
#pragma once

#include <algorithm>
#include <vector>

#include "capability/descriptor_pool.h"

namespace cheri {

/// It notes whole batches, so that `malloc` itself pays nothing.
class RecentBlocks {
public:
  /// `unused` is what the thread's cache has left as the call starts.
  void restart(const TagBatch &unused) {
    atEntry_ = unused;
    later_.clear();
  }

  /// The same, where nothing has been added since the last time.
  void restartWithoutBatches(const TagBatch &unused) { atEntry_ = unused; }

  void add(const TagBatch &batch) {
    if (later_.size() == later_.capacity())
      merge();
    later_.push_back(batch);
  }

  template <typename Visitor> void forEach(const Visitor &visit) const {
    const auto visitAll = [&](TagBatch batch) {
      while (batch.unused != 0)
        visit(batch.take());
    };
    visitAll(atEntry_);
    std::ranges::for_each(later_, visitAll);
  }

private:
  /// A long call takes the same descriptors again and again.
  void merge() {
    std::ranges::sort(later_, {}, &TagBatch::first);
    size_t kept = 0;
    for (const TagBatch batch : later_) {
      if (kept != 0 && later_[kept - 1].first == batch.first)
        later_[kept - 1].unused |= batch.unused;
      else
        later_[kept++] = batch;
    }
    later_.resize(kept);
    later_.reserve(2 * kept);
  }

  TagBatch atEntry_;
  std::vector<TagBatch> later_;
};

} // namespace cheri
