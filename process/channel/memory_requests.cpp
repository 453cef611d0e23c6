// The requests that move the contents of arrays, strings and direct buffers. The JVM's memory is
// held only while one is served, so a helper that stops holds up no collection.
#include <jni.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "merge.h"
#include "requests.h"

namespace cheri::process {

void Requests::readArray(Pointer array, Host::ArrayShape shape, Pointer into) {
  call(wire::operationFor(Operation::GetBooleanArrayRegion, shape.element),
       {array.word(), integer(0), integer(shape.length), into.word()});
}

uint64_t Requests::readString(const wire::Words &words) {
  const auto asked = [&](Operation get) { return words[0] == static_cast<uint64_t>(get); };
  const auto [get, release] =
      asked(Operation::GetStringUTFChars)
          ? std::pair(Operation::GetStringUTFChars, Operation::ReleaseStringUTFChars)
      : asked(Operation::GetStringChars)
          ? std::pair(Operation::GetStringChars, Operation::ReleaseStringChars)
          : std::pair(Operation::GetStringCritical, Operation::ReleaseStringCritical);
  const Pointer characters(call(get, {sealed(words[1]), Word{}}));
  if (characters.isNull())
    return UINT64_MAX;
  const uint64_t size = thread_.remaining(characters);
  if (size <= words[3])
    std::ranges::copy(thread_.readable(characters, size),
                      thread_.writable(pointer(words[2]), size).begin());
  call(release, {Word{}, characters.word()});
  return size;
}

void Requests::writeArray(const wire::Words &words) {
  const Word array = sealed(words[0]);
  if (helper_.host().copiesCritical(thread_, Pointer(array)))
    return writeRegions(words);
  const Pointer elements(call(Operation::GetPrimitiveArrayCritical, {array, Word{}}));
  if (elements.isNull())
    throw Fault(FaultKind::Abort, "the JVM could not pin an array to write the library's stores");
  const auto release = [&] {
    call(Operation::ReleasePrimitiveArrayCritical, {array, elements.word(), integer(0)});
  };
  try {
    merge(elements, words);
  } catch (const Fault &) {
    release();
    throw;
  }
  release();
}

/// For when a pin would cost a copy of the whole array. It stores each run of changed elements.
void Requests::writeRegions(const wire::Words &words) {
  const auto [array, offset, address, size, mask, unused, alsoUnused] = words;
  const Host::ArrayShape shape = helper_.host().shapeOf(thread_, Pointer(sealed(array)));
  const uint64_t unit = wire::kElementSizes[shape.element];
  const uint64_t arraySize = shape.length * unit;
  if (offset > arraySize || size > arraySize - offset || (offset | size) % unit != 0)
    throw Fault(FaultKind::Bounds, "the helper process wrote outside a Java array");
  const Operation setRegion = wire::operationFor(Operation::SetBooleanArrayRegion, shape.element);
  const auto isChanged = [&](uint64_t place) {
    return mask == 0 || (thread_.load<uint8_t>(pointer(mask) + place / 8) >> place % 8 &
                         ((1U << unit) - 1)) != 0;
  };
  for (uint64_t start = 0; start < size; start += unit) {
    uint64_t end = start;
    while (end < size && isChanged(end))
      end += unit;
    if (end != start)
      call(setRegion, {sealed(array), integer((offset + start) / unit),
                       integer((end - start) / unit), (pointer(address) + start).word()});
    start = end;
  }
}

void Requests::merge(Pointer into, const wire::Words &words) const {
  const uint64_t size = words[3];
  const std::span target = thread_.writable(into + words[1], size);
  const std::span source = thread_.readable(pointer(words[2]), size);
  if (words[4] == 0)
    std::ranges::copy(source, target.begin());
  else
    copyMarked(source, thread_.readable(pointer(words[4]), maskSize(size)), target);
}

Requests::Reply Requests::openBuffer(uint64_t buffer) {
  constexpr auto kInHelper = static_cast<uint64_t>(wire::Place::Helper);
  const Pointer memory(call(Operation::GetDirectBufferAddress, {sealed(buffer)}));
  // An empty buffer has no memory, and its address may be a handle of the library's.
  if (thread_.remaining(memory) == 0)
    return {kInHelper, memory.address()};
  if (const std::optional<uint64_t> shared = helper_.memory().helperAddressOf(memory.address())) {
    watches_.add(*shared);
    return {kInHelper, *shared};
  }
  const OpenBuffers::Opened opened = helper_.buffers().open(thread_, memory);
  return {static_cast<uint64_t>(wire::Place::Jvm),
          opened.memory.address() % wire::kPage,
          opened.number,
          opened.size,
          memory.address() - opened.memory.address(),
          opened.isWritable ? 1U : 0U,
          thread_.remaining(memory)};
}

void Requests::readBuffer(const wire::Words &words) {
  const uint64_t size = words[3];
  const std::span source = thread_.readable(helper_.buffers().find(words[0]) + words[1], size);
  std::ranges::copy(source, thread_.writable(pointer(words[2]), size).begin());
}

uint64_t Requests::syncBuffer(const wire::Words &words) {
  const std::span bytes = thread_.readable(helper_.buffers().find(words[0]) + words[1], words[2]);
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  const uint64_t lead = address % wire::kPage;
  const auto sync = [&] {
    return msync(reinterpret_cast<void *>(address - lead), lead + bytes.size(), MS_SYNC) == 0
               ? 0
               : errno;
  };
  // It touches no memory, so it does no harm if Java unmaps the file meanwhile.
  return bytes.empty() ? 0 : thread_.outside(sync);
}

uint64_t Requests::lendShared(uint64_t address, uint64_t size) {
  // The handler refuses a bad size, and uses no memory for an empty buffer.
  if (size == 0 || size > INT32_MAX)
    return newBuffer(Pointer(integer(address)), size);
  return newBuffer(helper_.memory().lend(thread_, address), size);
}

uint64_t Requests::mapFile(const wire::Words &words) {
  const auto map = [&] {
    return thread_.outside([&] {
      return helper_.memory().files.add(helper_.child(), static_cast<int>(words[0]), words[1],
                                        {words[3], words[2]});
    });
  };
  if (const int error = map(); error != ENOMEM)
    return error;
  helper_.host().collectGarbage(thread_);
  return map();
}

uint64_t Requests::lendFile(uint64_t address, uint64_t size) {
  const Pointer part = helper_.memory().lendFile(thread_, address, size);
  const uint64_t buffer = newBuffer(part, size);
  thread_.sandbox().revoke(part);
  return buffer;
}

uint64_t Requests::lendCopy(uint64_t address, uint64_t size, uint64_t original) {
  const Pointer copy = helper_.memory().lendCopy(thread_, address, size, original);
  const uint64_t buffer = newBuffer(copy, size);
  thread_.sandbox().revoke(copy);
  return buffer;
}

uint64_t Requests::newBuffer(Pointer memory, uint64_t size) {
  const Pointer buffer(call(Operation::NewDirectByteBuffer, {memory.word(), integer(size)}));
  return buffer.isNull() ? 0 : thread_.nameSealed(buffer);
}

} // namespace cheri::process
