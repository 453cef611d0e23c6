// Threads and futexes.

#include <linux/futex.h>
#include <pthread.h>

#include <future>

#include "gate/deadline.h"
#include "gate/interface.h"

namespace cheri::kernel {
namespace {

constinit thread_local bool isStartedThread = false;

/// One unit of a sandbox's quota of threads.
class ThreadTicket {
public:
  explicit ThreadTicket(const Caller &caller) : count_(&caller.process.threads) {
    const uint32_t quota = caller.authority().policy().threads;
    uint32_t running = *count_;
    do {
      if (running >= quota)
        caller.exceed("threads", "threads", quota, EAGAIN);
    } while (!count_->compare_exchange_weak(running, running + 1));
  }
  ThreadTicket(const ThreadTicket &) = delete;
  ThreadTicket &operator=(const ThreadTicket &) = delete;
  ~ThreadTicket() { release(); }

  void release() {
    if (count_ != nullptr)
      --*std::exchange(count_, nullptr);
  }

private:
  std::atomic<uint32_t> *count_;
};

/// A thread that a sandbox started. It owns itself once it runs.
class StartedThread {
public:
  StartedThread(Caller &caller, const abi::Function &entry, Pointer argument)
      : sandbox_(caller.thread.sandbox().shared_from_this()), process_(caller.process),
        ticket_(caller), entry_(entry), argument_(argument),
        wrapper_(caller.process.supervisor.wrapThread()) {}

  /// Waits until the thread is inside the sandbox, and returns its ID.
  static Result start(Caller &caller, std::unique_ptr<StartedThread> owned, size_t stackSize) {
    caller.process.hasStartedThreads = true;
    std::future<Result> started = owned->started_.get_future();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, stackSize);
    pthread_t thread{};
    const int error = pthread_create(&thread, &attributes, main, owned.get());
    pthread_attr_destroy(&attributes);
    if (error != 0)
      return -EAGAIN;
    std::ignore = owned.release();
    // The wrapper may need the host's collector, which a pinned array would hold up.
    return caller.block([&] { return started.get(); });
  }

private:
  static void *main(void *self) {
    const std::unique_ptr<StartedThread> owned(static_cast<StartedThread *>(self));
    pthread_setname_np(pthread_self(), "cheri-sandbox");
    isStartedThread = true;
    owned->wrapper_([&] { owned->run(); });
    if (!owned->entered_) {
      owned->ticket_.release();
      owned->started_.set_value(-EAGAIN);
    }
    return nullptr;
  }

  void run() {
    try {
      const Visit visit(*sandbox_, Visit::Timed::No);
      entered_ = true;
      started_.set_value(gettid());
      const Word argument = argument_.word();
      finish(visit.thread(), Pointer(visit.thread().call(entry_, {&argument, 1})));
    } catch (const Fault &fault) {
      // Whatever the policy says: the sandbox would have to do without this thread.
      sandbox_->supersede("a thread that the sandbox started faulted: " + fault.message());
      process_.futexes.wakeAll();
      if (fault.kind() != FaultKind::Reset)
        process_.supervisor.threadFaulted(fault);
    } catch (const std::runtime_error &error) {
      if (entered_)
        sandbox_->retire(error.what());
    }
  }

  /// A thread that has joined this one finds its quota free again.
  void finish(Thread &thread, Pointer running) {
    ticket_.release();
    process_.lockOwners.endCaller();
    if (thread.remaining(running) < sizeof(int))
      return;
    thread.store(running, 0);
    process_.futexes.wake(running.address(), INT_MAX);
  }

  /// First, since it keeps `process_` alive.
  std::shared_ptr<Sandbox> sandbox_;
  ProcessState &process_;
  ThreadTicket ticket_;
  const abi::Function &entry_;
  Pointer argument_;
  Supervisor::ThreadWrapper wrapper_;
  std::promise<Result> started_;
  bool entered_ = false;
};

Result startThread(Caller &caller, Opaque entry, Opaque argument, uint64_t stackSize) {
  // The native stack is outside the memory quota, so a sandbox class cannot choose its size.
  constexpr uint64_t kLeastStack = uint64_t{8} << 20;
  constexpr uint64_t kMostStack = uint64_t{1} << 30;
  const abi::Function &function = caller.thread.sandbox().sandboxClass().function(entry.pointer);
  if (std::string_view(function.signature) != "pp")
    throw Fault(FaultKind::Seal, "a thread's entry must take a pointer and return a pointer");
  return StartedThread::start(
      caller, std::make_unique<StartedThread>(caller, function, argument.pointer),
      std::clamp(stackSize, kLeastStack, caller.isProgram() ? kMostStack : kLeastStack));
}

/// Ends a call whose wait no thread that is left in a superseded sandbox is going to end.
void endHopelessWait(const Caller &caller, uint64_t address, bool isTimed, Nanoseconds waited) {
  // The thread that would have ended it may have faulted while others tick over.
  constexpr auto kLongestWait = std::chrono::seconds(10);
  const Sandbox &sandbox = caller.thread.sandbox();
  if (sandbox.isAbandonedLock(address))
    throw caller.restarted("needs a lock that an abandoned call held");
  if (!isTimed &&
      (caller.process.futexes.isDeadlocked(sandbox) || (waited > kLongestWait && !isStartedThread)))
    throw caller.restarted("waits for a call that cannot come");
}

Result waitInSuperseded(Caller &caller, FutexTable::Waiter &waiter, uint64_t address,
                        std::optional<Nanoseconds> deadline, clockid_t clock) {
  constexpr auto kSlice = std::chrono::milliseconds(20);
  const Nanoseconds start = now(clock);
  return caller.block([&] {
    for (;;) {
      const Nanoseconds time = now(clock);
      endHopelessWait(caller, address, deadline.has_value(), time - start);
      const Nanoseconds next = time + kSlice;
      const timespec until = toTimespec(std::min(next, deadline.value_or(next)));
      const Result result = waiter.sleep(&until, clock == CLOCK_REALTIME);
      if (result != -ETIMEDOUT || (deadline && *deadline <= next))
        return result;
    }
  });
}

Result wait(Caller &caller, Pointer word, int expected, uint32_t bits,
            std::optional<Nanoseconds> deadline, clockid_t clock) {
  FutexTable::Waiter waiter(caller.process.futexes, word.address(), bits, deadline.has_value(),
                            [&] { return caller.thread.load<int>(word) == expected; });
  if (!waiter.wasQueued())
    return -EAGAIN;
  // If it is superseded later, all waiters are woken.
  if (caller.thread.sandbox().superseded()) [[unlikely]] {
    const Result result = waitInSuperseded(caller, waiter, word.address(), deadline, clock);
    return waiter.leave() ? 0 : result;
  }

  const timespec until = toTimespec(deadline.value_or(Nanoseconds()));
  const Result result = caller.block(
      [&] { return waiter.sleep(deadline ? &until : nullptr, clock == CLOCK_REALTIME); });
  return waiter.leave() ? 0 : result;
}

/// Whether another sandbox or process may be using the word, through a file that both have mapped.
bool mayBeShared(Caller &caller, Pointer word, int operation) {
  return (operation & FUTEX_PRIVATE_FLAG) == 0 && caller.thread.sandbox().mapsFileForWriting() &&
         caller.thread.remaining(word) >= sizeof(int) && caller.thread.ownPointer(word.address());
}

/// Only Linux can pass on such a wake. It merely reads the word, whose address stays the sandbox's
/// even if it is unmapped. A futex may wake for no reason, and this one does, to notice a restart.
Result waitInLinux(Caller &caller, Pointer word, int expected, uint32_t bits,
                   std::optional<Nanoseconds> deadline, clockid_t clock) {
  constexpr auto kSlice = std::chrono::milliseconds(100);
  const Nanoseconds soon = now(clock) + kSlice;
  const timespec until = toTimespec(std::min(soon, deadline.value_or(soon)));
  const int operation = FUTEX_WAIT_BITSET | (clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
  const std::byte *address = caller.thread.readable(word, sizeof(int)).data();
  const Result result =
      caller.blockingCall(SYS_futex, address, operation, expected, &until, nullptr, bits);
  return result == -ETIMEDOUT && (!deadline || *deadline > soon) ? 0 : result;
}

Result wakeInLinux(Caller &caller, Pointer word, int count, uint32_t bits) {
  const std::byte *address = caller.thread.readable(word, sizeof(int)).data();
  return std::max<Result>(
      hostCall(SYS_futex, address, FUTEX_WAKE_BITSET, count, nullptr, nullptr, bits), 0);
}

Result futex(Caller &caller, Opaque word, int operation, int value, Dependent timeOrCount,
             Opaque otherWord, int bitsOrValue) {
  const int command = operation & FUTEX_CMD_MASK;
  const uint64_t address = word.pointer.address();
  const bool hasBits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
  const uint32_t bits = hasBits ? bitsOrValue : FUTEX_BITSET_MATCH_ANY;
  if (address % sizeof(int) != 0 || bits == 0)
    return -EINVAL;

  switch (command) {
  case FUTEX_WAIT:
  case FUTEX_WAIT_BITSET: {
    const bool isRealTime = hasBits && (operation & FUTEX_CLOCK_REALTIME) != 0;
    std::optional<Nanoseconds> deadline;
    if (const auto time = timeOrCount.as<Nullable<In<timespec>>>())
      deadline = toDuration(time->value) + (hasBits ? Nanoseconds() : now());
    const bool inLinux =
        mayBeShared(caller, word.pointer, operation) && !caller.thread.sandbox().superseded();
    return (inLinux ? waitInLinux : wait)(caller, word.pointer, value, bits, deadline,
                                          isRealTime ? CLOCK_REALTIME : CLOCK_MONOTONIC);
  }
  case FUTEX_WAKE:
  case FUTEX_WAKE_BITSET:
    return caller.process.futexes.wake(address, value, bits) +
           (mayBeShared(caller, word.pointer, operation)
                ? wakeInLinux(caller, word.pointer, value, bits)
                : 0);
  case FUTEX_REQUEUE:
    return caller.process.futexes.wake(
        address, value, bits,
        {.address = otherWord.pointer.address(), .count = timeOrCount.number()});
  default:
    return -ENOSYS;
  }
}

Result nameOwner(Caller &caller) { return caller.process.lockOwners.nameCaller(); }

Result ownerHasEnded(Caller &caller, int64_t name) {
  return caller.process.lockOwners.hasEnded(name) ? 1 : 0;
}

using enum Admission;
constexpr std::array kRows{
    row<startThread>(CHERI_GATE_START_THREAD, Syscall),
    row<nameOwner>(CHERI_GATE_NAME_OWNER, Free),
    row<ownerHasEnded>(CHERI_GATE_OWNER_HAS_ENDED, Free),
    row<futex>(SYS_futex, Free),
    row<forward<SYS_gettid>>(SYS_gettid, Free),
    row<forward<SYS_sched_yield>>(SYS_sched_yield, Free),
};

} // namespace

std::span<const Row> threadCalls() { return kRows; }

} // namespace cheri::kernel
