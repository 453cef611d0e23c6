// What a helper can ask for. Each request becomes one or more calls of the checked JNI's handlers.
#pragma once

#include <initializer_list>

#include "helper.h"
#include "off_heap_watches.h"

namespace cheri::process {

/// Every word of a message is hostile. It is turned into a number, a name or a pointer whose bounds
/// are the arena's, and the handlers check those as they would a sandbox's.
class Requests {
public:
  using Reply = wire::Words;

  Requests(Thread &thread, Helper &helper, Pointer taggedScratch)
      : thread_(thread), helper_(helper), taggedScratch_(taggedScratch),
        watches_(helper.offHeap()) {}

  /// Throws `Fault`.
  Reply serve(const Message &message);
  void readArray(Pointer array, Host::ArrayShape shape, Pointer into);
  [[nodiscard]] OffHeapWatches &watches() { return watches_; }

private:
  using Operation = jni::Operation;

  // In requests.cpp.
  uint64_t forward(Operation operation, const wire::Words &words);
  [[nodiscard]] Pointer methodArguments(uint64_t values, uint64_t count, uint64_t kinds) const;
  [[noreturn]] void fail(uint64_t kind, uint64_t text, bool usedStaleHandle) const;
  uint64_t registerNative(const wire::Words &words);
  uint64_t attach(bool asDaemon, uint64_t name);

  // In memory_requests.cpp.
  uint64_t readString(const wire::Words &words);
  void writeArray(const wire::Words &words);
  void writeRegions(const wire::Words &words);
  Reply openBuffer(uint64_t buffer);
  void readBuffer(const wire::Words &words);
  uint64_t syncBuffer(const wire::Words &words);
  /// Takes the words of `WriteArray` from the offset on.
  void merge(Pointer into, const wire::Words &words) const;
  uint64_t lendShared(uint64_t address, uint64_t size);
  uint64_t mapFile(const wire::Words &words);
  uint64_t lendFile(uint64_t address, uint64_t size);
  uint64_t lendCopy(uint64_t address, uint64_t size, uint64_t original);
  uint64_t newBuffer(Pointer memory, uint64_t size);

  Word call(Operation operation, std::initializer_list<Word> arguments) {
    thread_.setArguments(arguments);
    return helper_.host().serve(thread_, operation);
  }
  [[nodiscard]] Pointer pointer(uint64_t address) const {
    return helper_.memory().pointerTo(address);
  }
  [[nodiscard]] Word sealed(uint64_t name) const { return thread_.findSealed(name).word(); }
  /// As much of the text as `capacity` allows, with no terminator.
  uint64_t storeText(std::string_view text, uint64_t address, uint64_t capacity) const;

  Thread &thread_;
  Helper &helper_;
  Pointer taggedScratch_;
  OffHeapWatches watches_;
};

} // namespace cheri::process
