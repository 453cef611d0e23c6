#include "file_views.h"

#include <cerrno>

#include "cheri/lent_files.h"

namespace cheri::process {
namespace {

// Of one helper, which must leave room for the others.
constexpr size_t kMostFileViews = 1024;
constexpr uint64_t kMostViewedBytes = uint64_t{4} << 40;

} // namespace

int FileViews::add(const Child &child, int file, uint64_t offset, wire::Range original) {
  if (original.size == 0 || (offset | original.size) % wire::kPage != 0)
    return EINVAL;
  const std::scoped_lock lock(mutex_);
  if (views_.contains(original.start))
    return EEXIST;
  if (views_.size() == kMostFileViews || original.size > kMostViewedBytes - bytes_)
    return EMFILE;
  View view{original, nullptr};
  int error = 0;
  if (const int result = child.readFile(file, [&](int own) {
        view.bytes = viewFile(own, offset, original.size);
        error = errno;
      }))
    return -result;
  if (view.bytes == nullptr)
    return error != 0 ? error : EIO;
  bytes_ += original.size;
  views_.emplace(original.start, std::move(view));
  return 0;
}

void FileViews::remove(uint64_t start) {
  const std::scoped_lock lock(mutex_);
  if (const auto gone = views_.extract(start))
    bytes_ -= gone.mapped().original.size;
}

void FileViews::clear() {
  const std::scoped_lock lock(mutex_);
  views_.clear();
  bytes_ = 0;
}

FileViews::View FileViews::find(wire::Range range) {
  const std::scoped_lock lock(mutex_);
  if (const auto after = views_.upper_bound(range.start); after != views_.begin())
    if (const View &view = std::prev(after)->second;
        view.original.contains(range.start) && range.size != 0 &&
        range.size <= view.original.size - (range.start - view.original.start))
      return view;
  throw Fault(FaultKind::Bounds, "the direct buffer would not lie within a mapped file");
}

} // namespace cheri::process
