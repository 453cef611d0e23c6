// Making arrays, and copying parts of them.
#include <algorithm>
#include <cstring>

#include "arrays.h"
#include "jni_table.h"
#include "known_arrays.h"

namespace cheri::helper {
namespace {

constexpr size_t kLargestRider = 64 << 10;

bool isInside(ArrayShape shape, uint32_t element, jsize start, jsize length) {
  return shape.element == element && start >= 0 && length >= 0 &&
         int64_t{start} + length <= shape.length;
}

void getRegion(uint32_t element, uint64_t array, jsize start, jsize length, void *into) {
  Lane &lane = Lane::get();
  const size_t unit = wire::kElementSizes[element];
  const size_t size = unit * std::max(length, 0);
  if (const std::byte *preview = lane.copies.empty() ? findPreview(lane, array) : nullptr;
      preview != nullptr && isInside(findKnown(lane, array)->shape, element, start, length)) {
    std::memcpy(into, preview + unit * start, size);
    return;
  }
  publishArrays(lane);
  requestInto(lane, operationFor(Operation::GetBooleanArrayRegion, element), array, start, length,
              into, size);
}

void setRegion(uint32_t element, uint64_t array, jsize start, jsize length, const void *from) {
  Lane &lane = Lane::get();
  const size_t size = size_t{wire::kElementSizes[element]} * std::max(length, 0);
  Message message(operationFor(Operation::SetBooleanArrayRegion, element),
                  {array, static_cast<uint64_t>(start), static_cast<uint64_t>(length), 0});
  if (array != 0 && array == lane.newArray.name && from != nullptr && size <= kLargestRider &&
      isInside(lane.newArray.shape, element, start, length)) {
    message.words[3] = addressOf(std::memcpy(lane.scratch(size), from, size));
    return lane.ride(message);
  }
  publishArrays(lane);
  beforeWrite(lane, array);
  // A bad length is an exception, so the source must not be read past its end first.
  const bool isSafe =
      setup.arena.contains(addressOf(from)) || addressOf(from) % kPage + size <= kPage;
  if (isSafe || isInside(shapeOf(lane, array), element, start, length))
    message.words[3] = lane.stage(from, size);
  lane.request(message);
}

jarray newArray(uint32_t element, jsize length) {
  Lane &lane = Lane::get();
  const uint64_t array = lane.request(
      {operationFor(Operation::NewBooleanArray, element), {static_cast<uint64_t>(length)}})[0];
  lane.newArray = {array, {element, static_cast<uint32_t>(length)}};
  return at<_jarray>(array);
}

jsize getLength(JNIEnv * /*env*/, jarray array) {
  Lane &lane = Lane::get();
  const KnownArray *known = findKnown(lane, addressOf(array));
  return static_cast<jsize>(known != nullptr
                                ? known->shape.length
                                : lane.request({Operation::GetArrayLength, {addressOf(array)}})[0]);
}

} // namespace

void addRegionFunctions(JNINativeInterface_ &table) {
  table.GetArrayLength = getLength;
#define CHERI_FAMILY(F, X, T, Type)                                                                \
  table.New##Type##Array = [](JNIEnv *, jsize length) {                                            \
    return static_cast<T##Array>(newArray(CHERI_ELEMENT(Type), length));                           \
  };                                                                                               \
  table.Get##Type##ArrayRegion = [](JNIEnv *, T##Array array, jsize start, jsize length,           \
                                    T *into) {                                                     \
    getRegion(CHERI_ELEMENT(Type), addressOf(array), start, length, into);                         \
  };                                                                                               \
  table.Set##Type##ArrayRegion = [](JNIEnv *, T##Array array, jsize start, jsize length,           \
                                    const T *from) {                                               \
    setRegion(CHERI_ELEMENT(Type), addressOf(array), start, length, from);                         \
  };
  CHERI_JNI_PRIMITIVES(CHERI_FAMILY, , )
#undef CHERI_FAMILY
}

} // namespace cheri::helper
