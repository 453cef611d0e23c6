#include "known_arrays.h"

#include <span>

namespace cheri::helper {
namespace {

/// Some 30 µs. A call that waits for longer may be waiting for Java to fill the array.
constexpr uint64_t kLongestPreviewCycles = 100'000;

std::span<KnownArray> argumentsOf(const Lane &lane) {
  return lane.call != nullptr ? std::span(lane.call->arrays).first(lane.call->previews)
                              : std::span<KnownArray>();
}

} // namespace

const KnownArray *findKnown(const Lane &lane, uint64_t array) {
  if (array == 0)
    return nullptr;
  for (const KnownArray &known : argumentsOf(lane))
    if (known.name == array)
      return &known;
  return lane.newArray.name == array ? &lane.newArray : nullptr;
}

ArrayShape shapeOf(Lane &lane, uint64_t array) {
  if (const KnownArray *known = findKnown(lane, array))
    return known->shape;
  const Words shape = lane.request({Request::DescribeArray, {array}});
  return {static_cast<uint32_t>(shape[0]), static_cast<uint32_t>(shape[1])};
}

const std::byte *findPreview(const Lane &lane, uint64_t array) {
  const KnownArray *known = findKnown(lane, array);
  if (known == nullptr || known == &lane.newArray || lane.call->epoch != lane.epoch ||
      known->shape.bytes() > wire::Preview::kMostBytes)
    return nullptr;
  const wire::Preview &preview = lane.mailbox.previews[known - lane.call->arrays.data()];
  const bool isFresh = preview.crossings == arenaHead().crossings &&
                       __builtin_ia32_rdtsc() - preview.time < kLongestPreviewCycles;
  return isFresh ? preview.bytes.data() : nullptr;
}

void forgetKnown(Lane &lane, uint64_t array) {
  if (array == 0 || lane.newArray.name == array)
    lane.newArray = {};
  for (CallFrame *call = lane.call; call != nullptr; call = call->outer)
    for (KnownArray &known : std::span(call->arrays).first(call->previews))
      if (array == 0 || known.name == array)
        known.name = 0;
}

} // namespace cheri::helper
