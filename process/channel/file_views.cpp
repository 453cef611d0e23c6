#include "file_views.h"

#include <cerrno>

#include "cheri/lent_files.h"

namespace cheri::process {
namespace {

/// For one helper, which must leave some for the others. It holds 1,024 of the smallest views.
constexpr uint64_t kMostRoom = uint64_t{4} << 40;

} // namespace

int FileViews::add(const Child &child, int file, uint64_t offset, wire::Range original) {
  if (original.size == 0 || original.size > kMostRoom ||
      (offset | original.size) % wire::kPage != 0)
    return EINVAL;
  const std::scoped_lock lock(mutex_);
  if (views_.contains(original.start))
    return EEXIST;
  const uint64_t room = roomForView(original.size);
  if (*room_ + room > kMostRoom)
    return ENOMEM;
  std::shared_ptr<std::byte> bytes;
  int error = 0;
  if (const int result = child.readFile(file, [&](int own) {
        bytes = viewFile(own, offset, original.size);
        error = errno;
      }))
    return -result;
  if (bytes == nullptr)
    return error != 0 ? error : EIO;
  *room_ += room;
  // A weak pointer would keep the deleter, so the deleter lets go of the mapping itself.
  const auto release = [bytes, total = room_, room](std::byte * /*unused*/) mutable {
    bytes.reset();
    *total -= room;
  };
  views_.emplace(original.start, View{original, {bytes.get(), release}});
  return 0;
}

void FileViews::remove(uint64_t start) {
  const std::scoped_lock lock(mutex_);
  views_.erase(start);
}

void FileViews::clear() {
  const std::scoped_lock lock(mutex_);
  views_.clear();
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
