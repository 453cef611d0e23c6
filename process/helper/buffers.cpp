#include "buffers.h"

#include <deque>
#include <span>
#include <unordered_map>

#include "calls.h"
#include "lending.h"
#include "window.h"

namespace cheri::helper {
namespace {

/// A buffer up to this size is fetched at once, which saves a signal.
constexpr size_t kLargestFetchedAtOnce = 64 << 10;
/// The library may keep an address for as long as it likes, so a window is closed only when there
/// are this many that have been used since.
constexpr size_t kMostWindows = wire::kMostOpenBuffers / 2;

struct Buffers {
  Mutex mutex;
  std::unordered_map<uint64_t, std::shared_ptr<Window>> byNumber;
  /// In the order in which they are offered for closing.
  std::deque<std::shared_ptr<Window>> queue;
  std::vector<std::shared_ptr<Window>> strays;
};

Buffers &buffers() {
  static Buffers &made = *new Buffers;
  return made;
}

constinit std::atomic<bool> hasStrays = false;
/// Held while they are settled, so that no other thread crosses before that is done.
constinit Mutex straysMutex;

void unlist(Window &window, const void *lister) {
  window.lister.compare_exchange_strong(lister, nullptr);
}

/// False if there is none.
bool closeOne(Lane &lane, Buffers &all) {
  for (size_t tried = 0; tried < 2 * all.queue.size(); ++tried) {
    std::shared_ptr<Window> window = std::move(all.queue.front());
    all.queue.pop_front();
    if (window->wasUsed.exchange(false) || window->lister != nullptr) {
      all.queue.push_back(std::move(window));
      continue;
    }
    all.byNumber.erase(window->name());
    window->close();
    std::ignore = lane.tryRequest({Request::CloseBuffer, {window->name()}});
    return true;
  }
  return false;
}

/// Takes the words that `OpenBuffer` gave. Null if there is no room.
std::shared_ptr<Window> windowFor(Lane &lane, const Words &opened) {
  const auto [place, address, number, size, offset, isWritable, ownSize] = opened;
  Buffers &all = buffers();
  const std::scoped_lock lock(all.mutex);
  if (const auto found = all.byNumber.find(number); found != all.byNumber.end())
    return found->second;
  if (all.byNumber.size() >= kMostWindows)
    closeOne(lane, all);
  std::shared_ptr<Window> window;
  do
    window = Window::open({nullptr, number, 0, isWritable != 0, true}, size, address % kPage);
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
  const auto [place, address, number, size, offset, isWritable, ownSize] = opened;
  const std::shared_ptr<Window> window = windowFor(lane, opened);
  if (window == nullptr)
    return Outcome::NoRoom;
  bytes = window->bytes() + offset;
  // What another thread has fetched may be older than this call.
  if (window->lister != &lane)
    if (const Outcome outcome = settle(*window); outcome != Outcome::Done)
      return outcome;
  noteBufferUsed(window);
  if (ownSize <= kLargestFetchedAtOnce && !window->fetch(addressOf(bytes), ownSize))
    return Outcome::Faulted;
  Window::freeIdlePages();
  return Outcome::Done;
}

Outcome settleStrays() {
  const std::scoped_lock alone(straysMutex);
  Buffers &all = buffers();
  std::unique_lock lock(all.mutex);
  const std::vector strays = std::exchange(all.strays, {});
  for (const std::shared_ptr<Window> &window : strays)
    unlist(*window, &all);
  lock.unlock();
  const Outcome outcome = settleAll(strays);
  lock.lock();
  hasStrays = !all.strays.empty();
  return outcome;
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
  void *bytes = at(opened[1]);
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
    else if (!shareForGood(address, size))
      message = Message(Request::LendCopy, {lane.stage(start, size), size});
  }
  if (!message)
    abandonCall();
  return at<_jobject>(lane.request(*message)[0]);
}

void noteBufferUsed(const std::shared_ptr<Window> &window) {
  window->wasUsed = true;
  if (Lane *lane = Lane::find(); lane != nullptr && lane->call != nullptr) {
    if (window->lister.exchange(lane) != lane)
      lane->buffers.push_back(window);
    return;
  }
  Buffers &all = buffers();
  const std::scoped_lock lock(all.mutex);
  if (window->lister.exchange(&all) != &all)
    all.strays.push_back(window);
  hasStrays = true;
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

bool publishStrayBuffers() { return !hasStrays || conclude(settleStrays()); }

} // namespace cheri::helper
