// Sandbox classes, sandboxes, and the calls that threads make into them.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cheri/abi.h"
#include "cheri/capability.h"
#include "cheri/fault.h"
#include "cheri/machine_calls.h"

namespace cheri {

class Sandbox;
class Thread;

/// A file is not a sandbox class that this runtime can run. The message says why.
struct LoadError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// There is no room for another sandbox, or for another thread in one.
struct Exhausted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A service throws this to end the current call with no fault. `Thread::call` returns `result`.
struct Leave {
  Word result{};
};

/// The layers above the machine, which keep state of their own with sandboxes and threads.
enum class Layer : uint8_t { Gate, Host, Helper };
inline constexpr size_t kLayers = 3;

class Attachment {
public:
  Attachment() = default;
  Attachment(const Attachment &) = delete;
  Attachment &operator=(const Attachment &) = delete;
  virtual ~Attachment() = default;
};

struct Counters {
  uint64_t calls = 0;
  uint64_t liveSandboxes = 0;
  uint64_t createdSandboxes = 0;
  /// Bytes charged to the quotas of the live sandboxes.
  uint64_t memory = 0;
  uint64_t sweeps = 0;
  uint64_t leaksReleased = 0;
};

/// The code that sandboxes share. Thread-safe.
class SandboxClass {
public:
  /// Checks the file's ELF note before any of it runs. Throws `LoadError`.
  static std::shared_ptr<SandboxClass> load(const std::string &path);
  /// For a class that is in memory already, and stays there. Throws `LoadError`.
  static std::shared_ptr<SandboxClass> adopt(const abi::Class &layout);
  /// The format version in the file's note; nothing for a plain library. Throws `LoadError` if the
  /// file cannot be read or is not x86-64 ELF.
  static std::optional<uint32_t> formatOf(const std::string &path);

  SandboxClass(const SandboxClass &) = delete;
  SandboxClass &operator=(const SandboxClass &) = delete;

  [[nodiscard]] const abi::Class &layout() const;
  [[nodiscard]] std::string_view name() const { return layout().name; }
  /// The exported function of that name, or null.
  [[nodiscard]] const abi::Function *find(std::string_view name) const;
  /// The function that a guest's pointer names. Throws `Fault` if it names none.
  [[nodiscard]] const abi::Function &function(Pointer entry) const;
  [[nodiscard]] Counters counters() const;

protected:
  SandboxClass() = default;
  ~SandboxClass() = default;
};

/// Serves one `CheriService`. Its arguments are `Thread::argument`. It may throw `Fault` or
/// `Leave`; any other exception becomes an `Abort` fault.
using Service = Word (*)(Thread &thread, uint32_t operation);

struct SandboxOptions {
  /// For the heap, mappings and descriptors. Larger values than `kMostMemory` mean that.
  uint64_t memory = uint64_t{1} << 30;
  /// The sandbox stack of the first thread, and of each further one that runs at the same time.
  uint64_t firstStack = uint64_t{2} << 20;
  uint64_t otherStacks = uint64_t{2} << 20;
  /// For each `Visit`. Zero is none.
  std::chrono::nanoseconds timeout{0};
  /// A service that is null faults.
  Service gate = nullptr;
  /// Made by `Thread::serve`, since sandboxed code calls it with nothing in between.
  abi::Service jni = nullptr;
  /// For reports: a literal for each `SealType`. Private seals are all of the first.
  std::array<const char *, kSealTypes> sealedNames{"object", "object", "object"};
  /// Called on a thread that is ending, if it has set `CHERI_HOOK_THREAD_EXIT` in the sandbox.
  void (*threadEnding)(Sandbox &sandbox) noexcept = nullptr;
  /// If set, it is called when `malloc` or `mmap` fails for want of `memory`. It must not throw.
  void (*memoryFull)(Sandbox &) = nullptr;
  /// If set, a cast of an address that is not the sandbox's own asks this first. Nothing means that
  /// it does not know the address, and null that what was there has gone. It may use
  /// `delegateShared`, but must not wait `outside`: its caller may still hold bounds.
  std::optional<Pointer> (*castOutside)(Thread &, uint64_t address) = nullptr;

  static constexpr uint64_t kMostMemory = uint64_t{128} << 30;
  /// Of shared sealed capabilities in a sandbox, and of private ones in a thread.
  static constexpr uint32_t kMostReferences = 1 << 20;
};

/// What `Sandbox::reclaim` leaves for its caller to close.
struct Reclaimed {
  /// Those of the given numbers that are nowhere in the sandbox's memory.
  std::vector<int> numbers;
  /// The addresses of abandoned calls' streams that nothing names, for `CHERI_HOOK_CLOSE_STREAM`.
  std::vector<uint64_t> streams;
};

/// One instance of a sandbox class. Thread-safe. Its owner keeps it alive during every `Visit`.
/// Destroying it destroys its delegations, then its attachments, the last layer's first.
class Sandbox : public std::enable_shared_from_this<Sandbox> {
public:
  /// Runs no sandboxed code: attach, then call `__cheri_entry_start`. Throws `Exhausted`.
  static std::shared_ptr<Sandbox> create(std::shared_ptr<SandboxClass> sandboxClass,
                                         const SandboxOptions &options);

  Sandbox(const Sandbox &) = delete;
  Sandbox &operator=(const Sandbox &) = delete;

  [[nodiscard]] SandboxClass &sandboxClass() const;
  [[nodiscard]] const SandboxOptions &options() const;

  /// Attach before the sandbox is shared between threads.
  void attach(Layer layer, std::unique_ptr<Attachment> attachment) {
    attachments_[static_cast<size_t>(layer)] = std::move(attachment);
  }
  [[nodiscard]] Attachment *attachment(Layer layer) const {
    return attachments_[static_cast<size_t>(layer)].get();
  }

  /// Says that new calls belong in another sandbox, where this one's handles are stale. The calls
  /// inside go on. Returns whether it is the first to say so. A fault does this if its thread held
  /// a lock.
  bool supersede(std::string_view reason);
  /// Supersedes it, ends the calls inside with `Reset`, even if they spin or wait in the gate, and
  /// refuses new ones. It does not wait for them.
  void retire(std::string_view reason);
  /// After that, waits until no other thread is running its code or is in one of its system calls.
  void awaitStops(std::chrono::nanoseconds patience);
  [[nodiscard]] bool superseded() const;
  [[nodiscard]] bool retired() const;
  /// The first that was given to either.
  [[nodiscard]] std::string reason() const;

  /// Whether an abandoned call held the lock at this address.
  [[nodiscard]] bool isAbandonedLock(uint64_t address) const;
  [[nodiscard]] size_t threadsInside() const;
  /// Whether a store could reach a file.
  [[nodiscard]] bool mapsFileForWriting();
  /// Whether a number is an address in this sandbox, or that of one of its sealed references.
  [[nodiscard]] bool hasIssued(uint64_t number) const;
  /// The function that the C library has set, or null.
  [[nodiscard]] const abi::Function *hook(CheriHook hook) const;

  /// Frees the blocks and mappings of abandoned calls that nothing names any more, and looks for
  /// `numbers` on the way. It waits as `sweep` does, and gives nothing if that was in vain.
  [[nodiscard]] std::optional<Reclaimed> reclaim(std::span<const int> numbers,
                                                 std::chrono::nanoseconds patience);
  /// How much abandoned calls have left since then.
  [[nodiscard]] uint64_t newOrphanBytes() const;

  /// Remembers the present state; no thread may be inside. From now on the sandbox is for one
  /// thread at a time, and each takes over the thread-locals of the one before.
  void snapshot();
  /// Goes back to the snapshot, destroying the delegations made since. False if it cannot: the
  /// sandbox was superseded, ran a second thread, mapped or lent memory, exposed a block, or
  /// revoked one of the snapshot's delegations. Drop it then. Attachments are left alone.
  [[nodiscard]] bool reset();

  /// Whether a sweep could release anything: there are delegations, and a call since the last
  /// sweep.
  [[nodiscard]] bool wantsSweep() const;
  /// Clears revoked tags and destroys the delegations that were leaked or revoked. It holds new
  /// calls back, and waits up to `patience` for each thread to leave, be `outside`, or be paused in
  /// sandboxed code. False if one was none of these; leaks then stay. That goes for the calling
  /// thread too, if it is inside.
  bool sweep(std::chrono::nanoseconds patience = {});

  /// Revokes what `delegateShared` gave, if that is still live, from any thread. The delegation
  /// goes once no frame can hold it, which a later call may be the first to notice.
  void revoke(Pointer memory);
  /// Likewise, unless a sweep finds a copy of it. A handle in the host no longer counts as one.
  /// False if the sweep was incomplete.
  bool revokeIfLeaked(Pointer memory, std::chrono::nanoseconds patience);

  /// What the sandbox has freed or unmapped, and only `Loan`s keep.
  struct Unreturned {
    uint64_t bytes = 0;
    uint64_t mappings = 0;
  };
  [[nodiscard]] Unreturned unreturned();

  /// Counts host memory that is held for the sandbox against its quota. False if it does not fit.
  [[nodiscard]] bool charge(uint64_t bytes);
  void refund(uint64_t bytes);
  [[nodiscard]] uint64_t memoryCharged() const;

protected:
  Sandbox() = default;
  ~Sandbox() = default;

private:
  std::array<std::unique_ptr<Attachment>, kLayers> attachments_;
};

/// An operating-system thread while it is in a sandbox. Only that thread may use it.
class Thread : public Capabilities {
public:
  [[nodiscard]] Sandbox &sandbox() const { return *sandbox_; }

  /// Runs `function`, which must have an invoker, with one word for each parameter. Throws `Fault`.
  /// On new thread-locals it runs `__cheri_entry_thread` first. A service may call it too.
  Word call(const abi::Function &function, std::span<const Word> arguments = {});

  /// Leaves sandboxed code, runs `kService` as host code that no signal disturbs, and goes back.
  template <Service kService>
  static Word serve(abi::Context *context, uint32_t operation) noexcept {
    Thread &thread = leaveSandbox(context);
    try {
      return thread.returnToSandbox(kService(thread, operation));
    } catch (...) {
      thread.keepException();
    }
    thread.abandonCall();
  }

  /// The same with less to test and save, unless the call has no note or has changed the
  /// floating-point environment. Then it goes to `kOtherwise`. A short cut gets the note. It must
  /// call `noteEvent` if it leaves anything but pins for the end of the call to see to.
  template <Word (*kShortCut)(Thread &, void *note), abi::Service kOtherwise>
  static Word cutShort(abi::Context *context, uint32_t operation) noexcept {
    Thread &thread = of(context);
    void *note = thread.beginShortCut();
    if (note == nullptr) [[unlikely]]
      return kOtherwise(context, operation);
    try {
      return thread.endShortCut(kShortCut(thread, note));
    } catch (...) {
      thread.keepException();
    }
    thread.abandonCall();
  }
  /// See `StandingVisit::wasUneventful`.
  void noteEvent();

  /// An argument of the current service. Read them all before anything re-enters the sandbox.
  [[nodiscard]] Word argument(size_t index) const {
    const auto *context = reinterpret_cast<const abi::Context *>(reinterpret_cast<uintptr_t>(this) -
                                                                 kOffsetFromContext);
    // One wide load could not be forwarded from the two stores that have just written it.
    const Word &word = context->arguments[index];
    return {word.value, word.tag};
  }

  /// For a service that serves another on behalf of code that runs elsewhere.
  void setArguments(std::span<const Word> arguments);
  /// As `CHERI_MACHINE_SET_HOOK`.
  void setHook(CheriHook hook, const abi::Function &function);

  /// Names the innermost call, in the `Aftermath` of its fault too. Never zero.
  [[nodiscard]] uint32_t callNumber();
  /// Whether that has been asked during the call.
  [[nodiscard]] bool hasCallNumber() const;

  /// Throws the `Timeout` or `Reset` that is due, if any. Until it does, a blocking system call in
  /// the gate keeps failing with `EINTR`: call this, then retry. Each service ends with this check.
  void checkStop();

  /// Runs `wait`, which may take long, without holding up sweeps or the release of delegations. It
  /// must use no span or delegation, and nothing of this thread but `checkStop` or a new `Visit`.
  template <typename Wait> [[gnu::always_inline]] decltype(auto) outside(const Wait &wait) {
    const Parking parking(*this);
    return wait();
  }

  /// Whether the release of a pin may wait for this thread. If so, it must be `outside` for
  /// anything that waits for that release.
  [[nodiscard]] bool mayHoldUpPins() const;

  /// A word of the operating-system thread's that the host may use, since a service finds it more
  /// quickly than any thread-local. It starts null, and `clearHostNote` makes it so again, and
  /// voids the thread's ticket.
  [[nodiscard]] void *&hostNote();
  static void clearHostNote();

  /// State that follows the operating-system thread in this sandbox, as thread-locals do. It is
  /// destroyed with the sandbox or some time after the thread ends, on any thread.
  [[nodiscard]] std::unique_ptr<Attachment> &attachment(Layer layer);

protected:
  /// A thread lies this far past its `abi::Context`.
  static constexpr size_t kOffsetFromContext = abi::kTableOffset / 4;

  explicit Thread(Sandbox &sandbox) : sandbox_(&sandbox) {}
  ~Thread() = default;

  /// Where a parked thread's frames keep their tags. `saveRegisters` fills the first two members.
  struct Parking {
    [[gnu::always_inline]] explicit Parking(Thread &thread) : thread(thread) {
      saveRegisters(this);
      thread.park(*this);
    }
    [[gnu::always_inline]] ~Parking() { thread.unpark(*this); }
    Parking(const Parking &) = delete;
    Parking &operator=(const Parking &) = delete;

    std::array<uint64_t, 6> registers;
    uint64_t stackPointer;
    const Parking *outer;
    Thread &thread;
  };

private:
  static void saveRegisters(Parking *into) noexcept;
  void park(Parking &parking);
  void unpark(const Parking &parking);

  static Thread &of(abi::Context *context) noexcept;
  void *beginShortCut() noexcept;
  Word endShortCut(Word result) noexcept;
  static Thread &leaveSandbox(abi::Context *context) noexcept;
  Word returnToSandbox(Word result) noexcept;
  void keepException() noexcept;
  [[noreturn]] void abandonCall() noexcept;

  Sandbox *sandbox_;
};

/// What the trusted stack holds for each visit.
struct VisitRecord {
  Thread *thread;
  /// The visit before this one on the same operating-system thread, to any sandbox.
  const VisitRecord *outer;
  /// On the monotonic clock, in nanoseconds.
  int64_t deadline;
  bool isClosing;
};

/// While it exists, the calling thread is in the sandbox. It lives on the native stack. A visit
/// nested in another to the same sandbox has the same `Thread`.
class Visit {
public:
  /// `Closing` lasts `kClosingTime` at most, whatever the timeout, and may enter a retired sandbox.
  enum class Timed : uint8_t { No, Yes, Closing };
  static constexpr std::chrono::seconds kClosingTime{1};

  /// Throws `Exhausted`, or `LoadError` if the class resists speculation and this thread cannot. If
  /// the sandbox is retired by now, calls fault with `Reset`.
  explicit Visit(Sandbox &entered, Timed timed = Timed::Yes) {
    Thread *usual = timed != Timed::Closing ? beginUsually(entered) : nullptr;
    thread_ = usual != nullptr ? usual : beginUnusually(entered, timed);
    isUsual_ = usual != nullptr;
  }
  ~Visit();
  Visit(const Visit &) = delete;
  Visit &operator=(const Visit &) = delete;

  [[nodiscard]] Thread &thread() const { return *thread_; }
  /// Whether it has nothing to save or restore: the thread is in no other sandbox and has run in
  /// this one before, and the sandbox has no timeout and is not superseded.
  [[nodiscard]] bool isUsual() const { return isUsual_; }

  /// As `Thread::call`, for a caller that has already matched its arguments to the function's
  /// signature. It is not for a service to call. `note` is for the call's short cuts, which it has
  /// only if that is not null.
  Word call(const abi::Function &function, const Word *arguments, void *note = nullptr) const;

private:
  /// What the thread was doing in this sandbox before.
  enum class From : uint8_t { Nothing, Service, Outside };

  /// Null, with nothing changed, unless the visit is usual.
  static Thread *beginUsually(Sandbox &entered) noexcept;
  [[gnu::noinline]] Thread *beginUnusually(Sandbox &entered, Timed timed);
  [[gnu::noinline]] void endUnusually();

  Thread *thread_;
  bool isUsual_;
  // A usual visit leaves the rest unset.
  From from_;
  VisitRecord record_;
  SealMark seals_;
  uint64_t pins_;
};

} // namespace cheri
