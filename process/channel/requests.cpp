#include "requests.h"

#include <algorithm>

#include "cheri/format.h"
#include "cheri/speculation.h"
#include "shapes.h"
#include "target.h"

namespace cheri::process {
namespace {

using wire::Request;

constexpr size_t kLongestText = 2048;
constexpr uint64_t kMostArguments = 255;

[[noreturn]] void refuseNonsense(uint64_t subject) {
  throw Fault(FaultKind::JniMisuse,
              cheri::format("the helper process sent request {}, which makes no sense", subject));
}

} // namespace

Requests::Reply Requests::serve(const Message &message) {
  const wire::Words &words = message.words;
  if (message.subject < kShapes.size())
    return {forward(static_cast<Operation>(confine(message.subject, kShapes.size())), words)};
  switch (static_cast<Request>(message.subject)) {
  case Request::Fail:
    fail(words[0], words[1], words[2] != 0);
  case Request::Refuse:
    helper_.host().refuseLibrary(thread_,
                                 printable(thread_.copyString(pointer(words[0]), kLongestText)));
    return {};
  case Request::DescribeFunction:
    return {storeText(helper_.library().keyOf(words[0]), words[1], words[2])};
  case Request::DescribeMethod: {
    std::string letters = lettersOf(helper_.host().signatureOf(thread_, Pointer(sealed(words[0]))));
    letters.pop_back();
    return {storeText(letters, words[1], kMostArguments)};
  }
  case Request::DescribeArray: {
    const Host::ArrayShape shape = helper_.host().shapeOf(thread_, Pointer(sealed(words[0])));
    return {shape.element, shape.length};
  }
  case Request::RegisterNative:
    return {registerNative(words)};
  case Request::Attach:
    return {attach(words[0] != 0, words[1])};
  case Request::ReadString:
    return {readString(words)};
  case Request::WriteArray:
    writeArray(words);
    return {};
  case Request::OpenBuffer:
    return openBuffer(words[0]);
  case Request::ReadBuffer:
    readBuffer(words);
    return {};
  case Request::WriteBuffer:
    merge(helper_.buffers().find(words[0]), words);
    return {};
  case Request::SyncBuffer:
    return {syncBuffer(words)};
  case Request::CloseBuffer:
    return {helper_.buffers().close(thread_, words[0], words[1] != 0) ? 1U : 0U};
  case Request::LendBuffer:
    return {newBuffer(helper_.buffers().find(words[0]) + words[1], words[2])};
  case Request::LendShared:
    return {lendShared(words[0], words[1])};
  case Request::MapFile:
    return {mapFile(words)};
  case Request::UnmapFile:
    helper_.memory().files.remove(words[0]);
    return {};
  case Request::LendFile:
    return {lendFile(words[0], words[1])};
  case Request::LendCopy:
    return {lendCopy(words[0], words[1], words[2])};
  default:
    refuseNonsense(message.subject);
  }
}

uint64_t Requests::forward(Operation operation, const wire::Words &words) {
  const Shape &shape = kShapes[static_cast<size_t>(operation)];
  // A helper could not follow the pointer, and would hold the JVM's memory for as long as it liked.
  if (shape.result == Form::Memory || operation == Operation::NewDirectByteBuffer)
    refuseNonsense(static_cast<uint64_t>(operation));
  std::array<Word, std::tuple_size_v<decltype(shape.parameters)>> arguments{};
  for (size_t index = 0; index < shape.count; ++index) {
    const Form form = shape.parameters[index];
    if (form == Form::Number)
      arguments[index] = integer(words[index]);
    else if (form == Form::Name)
      arguments[index] = sealed(words[index]);
    else if (form == Form::Memory)
      arguments[index] = pointer(words[index]).word();
    else
      arguments[index] = methodArguments(words[index], words[index + 1], words[index + 2]).word();
  }
  thread_.setArguments(arguments);
  const Pointer result(helper_.host().serve(thread_, operation));
  return shape.result == Form::Name && !result.isNull() ? thread_.nameSealed(result)
                                                        : result.address();
}

/// They end where the scratch does, since the handler counts them by their bounds.
Pointer Requests::methodArguments(uint64_t values, uint64_t count, uint64_t kinds) const {
  if (count > kMostArguments)
    throw Fault(FaultKind::JniMisuse, cheri::format("no method has {} parameters", count));
  const Pointer first = taggedScratch_ + (kTaggedScratchSize - count * sizeof(uint64_t));
  for (uint64_t index = 0; index < count; ++index) {
    const auto value = thread_.load<uint64_t>(pointer(values) + index * sizeof(uint64_t));
    const bool isReference = thread_.load<uint8_t>(pointer(kinds) + index) != 0;
    thread_.storeCapability(first + index * sizeof(uint64_t),
                            Pointer(isReference ? sealed(value) : integer(value)));
  }
  return first;
}

void Requests::fail(uint64_t kind, uint64_t text, bool usedStaleHandle) const {
  if (kind > static_cast<uint64_t>(FaultKind::JniMisuse))
    refuseNonsense(static_cast<uint64_t>(Request::Fail));
  throw Fault(static_cast<FaultKind>(kind),
              printable(thread_.copyString(pointer(text), kLongestText)),
              {.usedStaleHandle = usedStaleHandle});
}

uint64_t Requests::registerNative(const wire::Words &words) {
  const Pointer function =
      helper_.library().functionWithKey(thread_.copyString(pointer(words[3]), kLongestText));
  thread_.storeCapability(taggedScratch_ + offsetof(JNINativeMethod, name), pointer(words[1]));
  thread_.storeCapability(taggedScratch_ + offsetof(JNINativeMethod, signature), pointer(words[2]));
  thread_.storeCapability(taggedScratch_ + offsetof(JNINativeMethod, fnPtr), function);
  return call(Operation::RegisterNatives, {sealed(words[0]), taggedScratch_.word(), integer(1)})
      .value;
}

uint64_t Requests::attach(bool asDaemon, uint64_t name) {
  thread_.storeCapability(taggedScratch_ + offsetof(JavaVMAttachArgs, name), pointer(name));
  return call(asDaemon ? Operation::AttachCurrentThreadAsDaemon : Operation::AttachCurrentThread,
              {Word{}, taggedScratch_.word()})
      .value;
}

uint64_t Requests::storeText(std::string_view text, uint64_t address, uint64_t capacity) const {
  const std::span bytes = std::as_bytes(std::span(text)).first(std::min(text.size(), capacity));
  std::ranges::copy(bytes, thread_.writable(pointer(address), bytes.size()).begin());
  return bytes.size();
}

} // namespace cheri::process
