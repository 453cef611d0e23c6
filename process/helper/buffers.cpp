#include "buffers.h"

#include <sys/mman.h>

#include <deque>
#include <span>
#include <unordered_map>

#include "calls.h"
#include "lending.h"
#include "mapped_files.h"
#include "unsettled.h"
#include "window.h"

namespace cheri::helper {
namespace {

/// A buffer up to this size is fetched at once, which saves a signal.
constexpr size_t kLargestFetchedAtOnce = 64 << 10;
/// The library may keep an address for as long as it likes, so a window is closed only when there
/// are this many that have been used since. One that it is known to keep waits for Java to free it.
constexpr size_t kMostWindows = wire::kMostOpenBuffers / 2;

struct Buffers {
  Mutex mutex;
  std::unordered_map<uint64_t, std::shared_ptr<Window>> byNumber;
  /// In the order in which they are offered for closing.
  std::deque<std::shared_ptr<Window>> queue;
};

Buffers &buffers() {
  static Buffers &made = *new Buffers;
  return made;
}

void unlist(Window &window, const Lane *lister) {
  window.lister.compare_exchange_strong(lister, nullptr);
}

/// False if there is none.
bool closeOne(Lane &lane, Buffers &all) {
  for (size_t tried = 0; tried < 2 * all.queue.size(); ++tried) {
    std::shared_ptr<Window> window = std::move(all.queue.front());
    all.queue.pop_front();
    const auto closesInJvm = [&] {
      const auto closed = lane.tryRequest({Request::CloseBuffer, {window->name(), window->isKept}});
      return !closed || closed->front() != 0;
    };
    if (window->wasUsed.exchange(false) || window->lister != nullptr || window->isUnsettled ||
        window->isHeld() || !closesInJvm()) {
      all.queue.push_back(std::move(window));
      continue;
    }
    all.byNumber.erase(window->name());
    window->close();
    return true;
  }
  return false;
}

/// Takes the words that `OpenBuffer` gave. Null if there is no room.
std::shared_ptr<Window> windowFor(Lane &lane, const Words &opened) {
  const auto [place, lead, number, size, offset, isWritable, ownSize] = opened;
  Buffers &all = buffers();
  const std::scoped_lock lock(all.mutex);
  if (const auto found = all.byNumber.find(number); found != all.byNumber.end())
    return found->second;
  if (all.byNumber.size() >= kMostWindows)
    closeOne(lane, all);
  std::shared_ptr<Window> window;
  do
    window = Window::open({nullptr, number, 0, isWritable != 0, true}, size, lead);
  while (window == nullptr && closeOne(lane, all));
  if (window != nullptr)
    all.queue.push_back(all.byNumber[number] = window);
  return window;
}

enum class Outcome : uint8_t { Done, Faulted, Overflowed, NoRoom };

Outcome settle(Window &window) {
  if (!window.settle())
    return Outcome::Faulted;
  return window.isIntact() ? Outcome::Done : Outcome::Overflowed;
}

Outcome settleAll(std::span<const std::shared_ptr<Window>> windows) {
  for (const std::shared_ptr<Window> &window : windows)
    if (const Outcome outcome = settle(*window); outcome != Outcome::Done)
      return outcome;
  return Outcome::Done;
}

bool conclude(Outcome outcome) {
  if (outcome == Outcome::Overflowed)
    fail(FaultKind::Bounds, "store", "it was just outside a direct buffer");
  if (outcome == Outcome::NoRoom)
    fail(FaultKind::JniMisuse, "GetDirectBufferAddress",
         "a helper cannot have more than 16 GiB of Java's buffers and arrays in use at once");
  return outcome == Outcome::Done;
}

Outcome openWindow(Lane &lane, const Words &opened, void *&bytes) {
  const auto [place, lead, number, size, offset, isWritable, ownSize] = opened;
  const std::shared_ptr<Window> window = windowFor(lane, opened);
  if (window == nullptr)
    return Outcome::NoRoom;
  bytes = window->bytes() + offset;
  // What another thread has fetched may be older than this call.
  if (window->lister != &lane)
    if (const Outcome outcome = settle(*window); outcome != Outcome::Done)
      return outcome;
  window->wasUsed = true;
  if (lane.call != nullptr && window->lister.exchange(&lane) != &lane)
    lane.buffers.push_back(window);
  if (ownSize <= kLargestFetchedAtOnce && !window->fetch(addressOf(bytes), ownSize))
    return Outcome::Faulted;
  Window::freeIdlePages();
  return Outcome::Done;
}

Outcome settleStrays() {
  for (const std::shared_ptr<Window> &window : unsettledFor(Lane::get())) {
    if (!window->settle())
      return Outcome::Faulted;
    // Otherwise a store outside it is a fault of the call that asked for it.
    if ((window->isKept || window->lister == nullptr) && !window->isIntact())
      return Outcome::Overflowed;
  }
  return Outcome::Done;
}

/// The request for a buffer over memory that is in a window. Nothing after a fault.
std::optional<Message> lendWindow(uint64_t address, uint64_t size) {
  const std::shared_ptr<Window> window = Window::find(address);
  if (window != nullptr && window->isOfBuffer())
    return Message(Request::LendBuffer,
                   {window->name(), address - addressOf(window->bytes()), size});
  if (window != nullptr && !window->complete())
    return std::nullopt;
  return Message(Request::LendShared, {Window::inArena(address), size});
}

} // namespace

void *getDirectBufferAddress(JNIEnv * /*env*/, jobject buffer) {
  Lane &lane = Lane::get();
  const Words opened = lane.request({Request::OpenBuffer, {addressOf(buffer)}});
  void *bytes = Window::fromArena(opened[1]);
  if (static_cast<wire::Place>(opened[0]) == wire::Place::Jvm &&
      !conclude(openWindow(lane, opened, bytes)))
    abandonCall();
  return bytes;
}

jobject newDirectByteBuffer(JNIEnv * /*env*/, void *start, jlong capacity) {
  Lane &lane = Lane::get();
  const uint64_t address = addressOf(start);
  const auto size = static_cast<uint64_t>(capacity);
  std::optional message = Message(Request::LendShared, {address, size});
  if (size != 0 && size <= INT32_MAX && !setup.arena.contains(address) &&
      !setup.offHeap.contains(address)) {
    if (Window::isInView(address))
      message = lendWindow(address, size);
    else if (const uint64_t offset = address - wire::kWindowBacking; offset < wire::kWindowsSize)
      message = lendWindow(wire::kWindowView + offset, size);
    else if (!shareForGood(address, size))
      message = lendReadOnly(lane, address, size);
  }
  if (!message)
    abandonCall();
  return at<_jobject>(lane.request(*message)[0]);
}

void noteBufferTouched(const std::shared_ptr<Window> &window) {
  window->wasUsed = true;
  const Lane *lane = Lane::find();
  if (lane != nullptr && std::ranges::find(lane->buffers, window) != lane->buffers.end())
    return;
  window->isKept = true;
  // A thread of the library's may just be working for the call that asked.
  if ((lane != nullptr && lane->call != nullptr) || window->lister == nullptr)
    noteKeptAddress();
}

bool publishBuffers(Lane &lane, bool isLeaving) {
  if (!lane.buffers.empty()) {
    const Outcome outcome = settleAll(lane.buffers);
    if (isLeaving && outcome == Outcome::Done) {
      for (const std::shared_ptr<Window> &window : lane.buffers)
        unlist(*window, &lane);
      lane.buffers.clear();
    }
    if (!conclude(outcome))
      return false;
  }
  return publishStrayBuffers();
}

bool publishStrayBuffers() { return !isAnyUnsettled() || conclude(settleStrays()); }

/// A window may be on a file that Java has mapped.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CHERI_EXPORT int msync(void *start, size_t size, int flags) {
  std::shared_ptr<Window> window = Window::find(addressOf(start));
  if (window == nullptr || !window->isOfBuffer())
    return static_cast<int>(syscall(SYS_msync, start, size, flags));
  // `start` is that of a page, so it may come before the buffer's.
  const uint64_t first = addressOf(window->bytes());
  const uint64_t from = std::clamp(addressOf(start), first, first + window->size());
  const uint64_t to = std::clamp(addressOf(start) + size, from, first + window->size());
  std::optional<Words> error;
  if (window->settle())
    error =
        Lane::get().tryRequest({Request::SyncBuffer, {window->name(), from - first, to - from}});
  window.reset();
  if (!error)
    abandonCall();
  if (error->front() == 0)
    return 0;
  errno = static_cast<int>(error->front());
  return -1;
}

} // namespace cheri::helper
