// The helper's end of one mailbox, and all that it keeps for one thread.
#pragma once

#include <jni.h>

#include <csetjmp>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "array_copy.h"
#include "parting.h"
#include "setup.h"

namespace cheri::helper {

class Window;
using jni::Operation;
using wire::operationFor;
using wire::Request;
using wire::Words;

/// A `jni::Operation` or a `wire::Request`, with its words.
struct Message {
  Message(Operation operation, Words words)
      : subject(static_cast<uint16_t>(operation)), words(words) {}
  Message(Request request, Words words) : subject(static_cast<uint16_t>(request)), words(words) {}

  uint16_t subject;
  Words words;
};

struct KnownArray {
  /// Zero if the entry is empty.
  uint64_t name;
  ArrayShape shape;
};

/// A call from the JVM that is in progress.
struct CallFrame {
  /// Where a fault lands.
  sigjmp_buf landing;
  CallFrame *outer;
  /// `Lane::epoch` at its start. The mailbox's previews are this call's while that lasts.
  uint64_t epoch;
  unsigned previews;
  std::array<KnownArray, std::tuple_size_v<decltype(wire::Mailbox::previews)>> arrays;
  /// How many locks the thread held at its start.
  size_t locks;
  static constexpr uint32_t kNoFunction = UINT32_MAX;
  /// The library's, by its index.
  uint32_t function;
};

class Lane {
public:
  /// Null on a thread of the library's that has not needed one.
  static Lane *find() { return current; }
  static Lane &get() { return current != nullptr ? *current : obtain(); }
  /// The body of a thread that serves a Java thread.
  static void serve(uint32_t number);
  /// On the first thread: passes on the answer to `obtain`.
  static void grant(const wire::Notice &notice);
  static void closeCurrent();

  /// Serves the calls that Java makes meanwhile. If it is a fault, this abandons the call.
  Words request(const Message &message);
  /// Any thread may use this, even in a signal handler. It leaves the riders and the scratch alone.
  /// After a fault it gives nothing, and the call must be abandoned.
  std::optional<Words> tryRequest(const Message &message) { return converse(message, Mode::Aside); }
  /// For a request with no result, which cannot throw and which no other thread could be waiting
  /// for.
  void ride(const Message &message);
  /// Has the JVM serve the riders now, so that a `tryRequest` cannot overtake them.
  void sendRiders();
  /// Sends it, and stops the thread for good.
  [[noreturn]] void sayLastWords(const Message &message);

  /// Memory that the JVM can reach. It lasts until the first use of this after the next `request`.
  /// It is null if there is not that much.
  std::byte *scratch(size_t size);
  /// Says that the JVM has read all that was in the scratch.
  void spendScratch() { isScratchSpent_ = true; }
  /// The address at which the JVM can read these bytes.
  uint64_t stage(const void *bytes, size_t size);
  uint64_t stage(const char *text);

  wire::Mailbox &mailbox;
  bool isAttached;
  bool hasException = false;
  CallFrame *call = nullptr;
  /// Grows whenever this thread may have made an array change.
  uint64_t epoch = 0;
  /// The array that the last request made. No other thread can have it yet.
  KnownArray newArray{};

  /// The arrays that its calls hold, oldest first.
  std::vector<ArrayCopy> copies;
  GuardedBlocks guardedBlocks;
  /// The direct buffers that its calls have used.
  std::vector<std::shared_ptr<Window>> buffers;
  /// The letters of each method's parameters, by its ID.
  std::unordered_map<uint64_t, std::string> methods;

private:
  /// Only the lane's own flow of requests carries its riders and learns of exceptions.
  enum class Mode : bool { Aside, InFlow };

  /// Between calls, the JVM's thread may be slow to wake from the last one.
  static constexpr std::chrono::microseconds kLongestSpin{250};

  Lane(uint32_t number, bool isAttached);
  static Lane &obtain();

  std::optional<Words> converse(Message message, Mode mode);
  void send(const Message &message, Mode mode);
  wire::Order receive();
  void clearScratch();

  static constinit inline thread_local Lane *current = nullptr;

  /// Held from sending a letter until its answer has been copied.
  Mutex turn_;
  uint32_t sent_ = 0;
  uint32_t received_ = 0;
  bool sharesCore_ = false;
  wire::Spinner spinner_{kLongestSpin};
  Parting parting_;
  uint8_t riders_ = 0;
  size_t scratchUsed_ = 0;
  bool isScratchSpent_ = false;
  /// What did not fit in the mailbox's scratch.
  std::vector<void *> spills_;
};

} // namespace cheri::helper
