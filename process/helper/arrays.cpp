#include "arrays.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "calls.h"
#include "changes.h"
#include "heap.h"
#include "jni_table.h"
#include "known_arrays.h"
#include "window.h"

namespace cheri::helper {
namespace {

/// A larger array gets a window.
constexpr size_t kLargestCopied = 120 << 10;
/// HotSpot's elements are aligned to this, and so much of a canary comes before them.
constexpr size_t kAlignment = 16;
/// A call that holds more elements than this hands the oldest over to `Kept`.
constexpr size_t kMostSearched = 32;
constexpr const char *kGetCritical = "GetPrimitiveArrayCritical";
constexpr const char *kReleaseCritical = "ReleasePrimitiveArrayCritical";

/// The elements that are held beyond their calls.
struct Kept {
  Mutex mutex;
  std::unordered_map<const void *, ArrayCopy> byElements;
};

Kept &kept() {
  static Kept &made = *new Kept;
  return made;
}

void orAbandon(bool succeeded) {
  if (!succeeded)
    abandonCall();
}

bool isSameObject(Lane &lane, uint64_t one, uint64_t other) {
  return one == other || lane.request({Operation::IsSameObject, {one, other}})[0] != 0;
}

void destroy(Lane &lane, size_t index) {
  const ArrayCopy &copy = lane.copies[index];
  if (copy.window != nullptr) {
    copy.window->close();
  } else {
    lane.guardedBlocks.give(copy.block);
    release(copy.twin);
  }
  if (copy.ownsReference)
    std::ignore = lane.tryRequest({Operation::DeleteGlobalRef, {copy.array}});
  lane.copies.erase(lane.copies.begin() + static_cast<ptrdiff_t>(index));
}

void detach(ArrayCopy &copy) {
  if (copy.window != nullptr)
    orAbandon(copy.window->complete());
  copy.array = 0;
}

void keep(Lane &lane, size_t index) {
  detach(lane.copies[index]);
  ArrayCopy &copy = lane.copies[index];
  copy.epoch = 0;
  const std::scoped_lock lock(kept().mutex);
  kept().byElements.emplace(copy.elements, std::move(copy));
  lane.copies.erase(lane.copies.begin() + static_cast<ptrdiff_t>(index));
}

/// False if there is no memory for it.
bool makeRoom(Lane &lane, ArrayCopy &copy) {
  const size_t size = copy.shape.bytes();
  const size_t padded = roundUp(size, kAlignment);
  if (size > kLargestCopied) {
    lane.sendRiders();
    copy.window = Window::open({&lane, copy.array, copy.shape.element, true, copy.isCritical}, size,
                               -padded % kPage);
    copy.elements = copy.window != nullptr ? copy.window->bytes() : nullptr;
    return copy.window != nullptr;
  }
  copy.block = lane.guardedBlocks.take(padded + kAlignment);
  if (copy.block.start == nullptr)
    return false;
  copy.elements = copy.block.start + copy.block.size - padded;
  copy.twin = static_cast<std::byte *>(operator new(size));
  std::memset(copy.elements - kAlignment, kCanary, kAlignment);
  std::memset(copy.elements + size, kCanary, padded - size);
  return true;
}

void *makeCopy(Lane &lane, uint64_t array, ArrayShape shape, bool isCritical) {
  if (lane.copies.size() >= kMostSearched && !lane.copies.front().isCritical)
    keep(lane, 0);
  lane.copies.push_back({nullptr, shape, array, lane.call, isCritical, 1, lane.epoch, {}, {}, {}});
  ArrayCopy &copy = lane.copies.back();
  if (!makeRoom(lane, copy)) {
    lane.copies.pop_back();
    throwOutOfMemory();
    return nullptr;
  }
  if (copy.window != nullptr)
    return copy.elements;
  // The twin is the one that the JVM fills, and later reads, so the elements stay in this core.
  if (const std::byte *preview = findPreview(lane, array))
    std::memcpy(copy.twin, preview, shape.bytes());
  else
    lane.request({operationFor(Operation::GetBooleanArrayRegion, shape.element),
                  {array, 0, shape.length, addressOf(copy.twin)}});
  std::memcpy(copy.elements, copy.twin, shape.bytes());
  return copy.elements;
}

bool isIntact(const ArrayCopy &copy) {
  const size_t size = copy.shape.bytes();
  return copy.window != nullptr ? copy.window->isIntact()
                                : isCanary(copy.elements - kAlignment, kAlignment) &&
                                      isCanary(copy.elements + size, -size % kAlignment);
}

void writeBack(Lane &lane, ArrayCopy &copy, uint64_t array) {
  // HotSpot writes all the elements back. That differs only if the array has changed meanwhile.
  const bool mayHaveChanged = !copy.isCritical && copy.epoch != lane.epoch;
  beforeWrite(lane, array, copy.elements);
  copy.epoch = lane.epoch;
  if (copy.window != nullptr && !(mayHaveChanged && copy.window->isComplete()))
    return orAbandon(copy.window->writeBack(array));
  if (!mayHaveChanged)
    return orAbandon(sendChanges(lane, Request::WriteArray, array, 0, copy.elements, copy.twin,
                                 copy.shape.bytes()));
  const uint64_t elements = addressOf(copy.elements);
  if (copy.twin != nullptr)
    std::memcpy(copy.twin, copy.elements, copy.shape.bytes());
  lane.request({Request::WriteArray,
                {array, 0, copy.window != nullptr ? Window::inArena(elements) : elements,
                 copy.shape.bytes(), 0}});
}

void checkRelease(Lane &lane, const char *function, size_t index) {
  if (isIntact(lane.copies[index]))
    return;
  destroy(lane, index);
  fail(FaultKind::Bounds, function, "the library has stored just outside the Java array");
}

void checkMode(const char *function, jint mode) {
  if (mode != 0 && mode != JNI_COMMIT && mode != JNI_ABORT)
    fail(FaultKind::JniMisuse, function, "the mode is not 0, JNI_COMMIT or JNI_ABORT");
}

/// The index of the latest of the lane's copies that matches, or its number of copies.
template <typename Predicate> size_t findCopy(const Lane &lane, const Predicate &matches) {
  for (size_t index = lane.copies.size(); index-- > 0;)
    if (matches(lane.copies[index]))
      return index;
  return lane.copies.size();
}

void *getCritical(JNIEnv * /*env*/, jarray reference, jboolean *isCopy) {
  Lane &lane = Lane::get();
  const uint64_t array = addressOf(reference);
  const ArrayShape shape = shapeOf(lane, array);
  // As the array itself would, it keeps its stores under `JNI_ABORT`, and is the same each time.
  if (isCopy != nullptr)
    *isCopy = JNI_FALSE;
  const size_t held = findCopy(lane, [&](const ArrayCopy &copy) {
    return copy.isCritical && copy.shape == shape && copy.array != 0 &&
           isSameObject(lane, copy.array, array);
  });
  if (held == lane.copies.size())
    return makeCopy(lane, array, shape, true);
  ++lane.copies[held].uses;
  return lane.copies[held].elements;
}

void releaseCritical(JNIEnv * /*env*/, jarray reference, void *elements, jint mode) {
  Lane &lane = Lane::get();
  const uint64_t array = addressOf(reference);
  checkMode(kReleaseCritical, mode);
  // Real libraries pass the wrong pointer, so the array has the last word.
  const auto isOfArray = [&](const ArrayCopy &copy) {
    return copy.isCritical && isSameObject(lane, copy.array, array);
  };
  size_t index = findCopy(
      lane, [&](const ArrayCopy &copy) { return copy.elements == elements && isOfArray(copy); });
  if (index == lane.copies.size())
    index = findCopy(lane, isOfArray);
  if (index == lane.copies.size())
    fail(FaultKind::JniMisuse, kReleaseCritical,
         "this call does not hold the array; it may have been released already");
  checkRelease(lane, kReleaseCritical, index);
  writeBack(lane, lane.copies[index], array);
  if (mode != JNI_COMMIT && --lane.copies[index].uses == 0)
    destroy(lane, index);
}

/// Its index among the lane's copies, where it is put if it was kept.
size_t claimElements(Lane &lane, const void *elements) {
  const size_t index = findCopy(
      lane, [&](const ArrayCopy &copy) { return copy.elements == elements && !copy.isCritical; });
  if (index == lane.copies.size()) {
    const std::scoped_lock lock(kept().mutex);
    if (auto found = kept().byElements.extract(elements); !found.empty()) {
      found.mapped().call = lane.call;
      lane.copies.push_back(std::move(found.mapped()));
    }
  }
  return index;
}

void *getElements(uint32_t element, uint64_t array, jboolean *isCopy) {
  Lane &lane = Lane::get();
  const ArrayShape shape = shapeOf(lane, array);
  // The checked JNI says what is wrong.
  if (shape.element != element)
    lane.request({operationFor(Operation::GetBooleanArrayRegion, element), {array, 0, 0, 0}});
  if (isCopy != nullptr)
    *isCopy = shape.length != 0 ? JNI_TRUE : JNI_FALSE;
  return makeCopy(lane, array, shape, false);
}

void releaseElements(const char *function, uint32_t element, uint64_t array, const void *elements,
                     jint mode) {
  checkMode(function, mode);
  if (elements == nullptr && mode == JNI_ABORT)
    return;
  Lane &lane = Lane::get();
  const size_t index = claimElements(lane, elements);
  if (index == lane.copies.size())
    fail(FaultKind::JniMisuse, function,
         "the pointer was released already, or is not what the matching Get function returned");
  ArrayCopy &copy = lane.copies[index];
  if (copy.shape.element != element || (copy.array != 0 ? !isSameObject(lane, copy.array, array)
                                                        : shapeOf(lane, array) != copy.shape))
    fail(FaultKind::JniMisuse, function, "the elements are those of another array");
  checkRelease(lane, function, index);
  if (mode != JNI_ABORT)
    writeBack(lane, copy, array);
  if (mode != JNI_COMMIT)
    destroy(lane, index);
}

} // namespace

void addArrayFunctions(JNINativeInterface_ &table) {
  table.GetPrimitiveArrayCritical = getCritical;
  table.ReleasePrimitiveArrayCritical = releaseCritical;
#define CHERI_FAMILY(F, X, T, Type)                                                                \
  table.Get##Type##ArrayElements = [](JNIEnv *, T##Array array, jboolean *isCopy) {                \
    return static_cast<T *>(getElements(CHERI_ELEMENT(Type), addressOf(array), isCopy));           \
  };                                                                                               \
  table.Release##Type##ArrayElements = [](JNIEnv *, T##Array array, T *elements, jint mode) {      \
    releaseElements("Release" #Type "ArrayElements", CHERI_ELEMENT(Type), addressOf(array),        \
                    elements, mode);                                                               \
  };
  CHERI_JNI_PRIMITIVES(CHERI_FAMILY, , )
#undef CHERI_FAMILY
}

void beforeWrite(Lane &lane, uint64_t array, const void *except) {
  ++lane.epoch;
  for (ArrayCopy &copy : lane.copies)
    if (copy.window != nullptr && !copy.isCritical && copy.elements != except && copy.array != 0 &&
        isSameObject(lane, copy.array, array))
      orAbandon(copy.window->complete());
}

void publishArrays(Lane &lane) {
  for (const ArrayCopy &copy : lane.copies)
    if (copy.isCritical && copy.window != nullptr)
      orAbandon(copy.window->settle());
}

void completeElements(Lane &lane) {
  for (const ArrayCopy &copy : lane.copies)
    if (!copy.isCritical && copy.window != nullptr)
      orAbandon(copy.window->complete());
}

void forgetReference(Lane &lane, uint64_t name) {
  forgetKnown(lane, name);
  for (ArrayCopy &copy : lane.copies) {
    if (copy.array == 0 || (name != 0 && copy.array != name))
      continue;
    if (!copy.isCritical) {
      detach(copy);
    } else if (!copy.ownsReference) {
      // It may still have to be written back when the call ends.
      orAbandon(copy.window == nullptr || copy.window->complete());
      copy.array = lane.request({Operation::NewGlobalRef, {copy.array}})[0];
      copy.ownsReference = true;
    }
  }
}

void keepOrReleaseArrays(Lane &lane, const CallFrame *call) {
  for (size_t index = lane.copies.size(); index-- > 0;) {
    ArrayCopy &copy = lane.copies[index];
    if (copy.call != call)
      continue;
    if (!copy.isCritical) {
      keep(lane, index);
      continue;
    }
    checkRelease(lane, kGetCritical, index);
    if (lane.isAttached)
      writeBack(lane, copy, copy.array);
    destroy(lane, index);
  }
}

void dropArrays(Lane &lane, const CallFrame *call) {
  for (size_t index = lane.copies.size(); index-- > 0;)
    if (lane.copies[index].call == call)
      destroy(lane, index);
}

} // namespace cheri::helper
