// Address space outside a sandbox's region, for shared mappings of files that are too large for it.
#pragma once

#include <atomic>
#include <cstdint>

#include "capability/annex_shadow.h"
#include "cheri/abi.h"
#include "platform/mapping_share.h"

namespace cheri {

/// Room for one mapping, and for its tags.
struct Annex {
  const uint64_t start;
  const uint64_t size;
  Annex *const older;
  AnnexShadow shadow;
  /// Of the mapping that is there, or zero.
  std::atomic<abi::Tag> tag = 0;
  /// It stays taken for as long as an unmapped mapping is still lent.
  bool isTaken = false;
  /// Whether a thread may still hold bounds that let it store here.
  bool wasWritable = false;

  /// Its mappings take turns with descriptors that serve nothing else. A racing thread can pair the
  /// base of one use with the end of another, and both must lie in here.
  static constexpr uint32_t kDescriptors = 16;
  abi::Tag firstTag = 0;
  uint32_t uses = 0;
};

/// An annex lasts as long as the region, since a thread may still hold the bounds of a mapping that
/// was there. Later mappings use it again. The lock of `Mappings` guards every change.
class Annexes {
public:
  Annexes() = default;
  ~Annexes();
  Annexes(const Annexes &) = delete;
  Annexes &operator=(const Annexes &) = delete;

  /// Null if the sandbox or the process has used its share of the address space. Stores to a
  /// mapping that `isPrivate` would take memory, so that gets no annex which `wasWritable`.
  [[nodiscard]] Annex *take(uint64_t size, bool isPrivate);
  /// For when no other thread holds any bounds.
  void forgetWriters();
  /// The annex that `address` is in, or within `margin` of. Like `newest`, it needs no lock, and is
  /// safe in a signal handler.
  [[nodiscard]] Annex *find(uint64_t address, uint64_t margin = 0) const {
    Annex *annex = newest_;
    while (annex != nullptr && address + margin - annex->start > annex->size + 2 * margin)
      annex = annex->older;
    return annex;
  }
  [[nodiscard]] const Annex *newest() const { return newest_; }

private:
  [[nodiscard]] Annex *add(uint64_t size);

  std::atomic<Annex *> newest_ = nullptr;
  uint64_t bytes_ = 0;
  MappingShare share_;
};

} // namespace cheri
