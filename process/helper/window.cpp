#include "window.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "buffers.h"
#include "calls.h"
#include "changes.h"
#include "system_call_trap.h"
#include "unsettled.h"

namespace cheri::helper {
namespace {

/// A touch fetches this much, or twice as much as a piece that it is near, on either side.
constexpr size_t kFirstFetch = 2 * kPage;
constexpr size_t kLargestFetch = 1 << 20;
/// Fetching this much costs about as much as a few more touches would.
constexpr size_t kLongestGap = 128 << 10;
/// Each piece may cost two of the process's mappings.
constexpr size_t kMostPieces = 2048;
/// A window that writes through gives back its pages when it has more than this.
constexpr size_t kMostFetched = 32 << 20;
constexpr size_t kMostSpareWindows = 8;

/// Where windows lie in the view.
struct Space {
  Mutex mutex;
  std::map<uint64_t, std::shared_ptr<Window>> open;
  /// Closed windows of arrays. The next array of the same size finds its pages ready.
  std::deque<std::shared_ptr<Window>> spare;
  /// Addresses are used in turn, so that a stale pointer faults for as long as can be.
  uint64_t next = 0;
  std::atomic<size_t> warmBytes = 0;
};

Space &space() {
  static Space &made = *[] {
    const uint64_t windows = setup.arena.start + wire::kWindowsOffset;
    for (const auto [start, access] :
         {std::pair(wire::kWindowView, PROT_NONE), {wire::kWindowBacking, PROT_READ | PROT_WRITE}})
      if (mmap(at(start), wire::kWindowsSize, access, MAP_SHARED | MAP_NORESERVE,
               numberOf(wire::File::Memory), static_cast<off_t>(windows)) != at(start))
        die("the addresses for large arrays and direct buffers are taken");
    trapSystemCalls();
    return new Space;
  }();
  return made;
}

} // namespace

std::shared_ptr<Window> Window::open(const Source &source, size_t size, size_t lead) {
  Space &all = space();
  const size_t span = roundUp(lead + size, kPage);
  const std::scoped_lock lock(all.mutex);
  const auto place = [&](uint64_t offset) {
    return all.open[offset] = std::make_shared<Window>(source, offset, size, lead);
  };
  if (const auto spare = std::ranges::find(all.spare, span, &Window::span);
      source.lane != nullptr && spare != all.spare.end()) {
    std::shared_ptr<Window> window = place((*spare)->offset_);
    window->warmBytes_ = std::exchange((*spare)->warmBytes_, 0);
    all.spare.erase(spare);
    return window;
  }
  for (uint64_t offset : {all.next, uint64_t{0}}) {
    auto after = all.open.lower_bound(offset);
    if (after != all.open.begin())
      --after;
    for (; after != all.open.end() && after->first < offset + span + kPage; ++after)
      offset = std::max(offset, after->first + after->second->span() + kPage);
    if (offset + span + kPage <= kView.size) {
      all.next = offset + span + kPage;
      return place(offset);
    }
  }
  return nullptr;
}

void Window::close() {
  std::unique_lock lock(mutex_);
  isClosed_ = true;
  hidePieces();
  dropPieces();
  lock.unlock();

  Space &all = space();
  const std::scoped_lock spaceLock(all.mutex);
  std::shared_ptr<Window> gone = shared_from_this();
  if (!isOfBuffer()) {
    all.spare.push_front(std::move(gone));
    if (all.spare.size() <= kMostSpareWindows)
      return;
    gone = std::move(all.spare.back());
    all.spare.pop_back();
  }
  // A closed window fetches nothing, so the space's mutex is enough to guard its pages.
  gone->freePages();
  all.open.erase(gone->offset_);
}

std::shared_ptr<Window> Window::find(uint64_t address) {
  if (!isInView(address))
    return nullptr;
  Space &all = space();
  const uint64_t offset = address - kView.start;
  const std::scoped_lock lock(all.mutex);
  const auto after = all.open.upper_bound(offset);
  if (after == all.open.begin())
    return nullptr;
  const auto &[start, window] = *std::prev(after);
  return offset - start <= window->span() ? window : nullptr;
}

bool Window::serveAccess(uint64_t address, bool isStore) {
  std::shared_ptr<Window> window = find(address);
  if (window == nullptr)
    return false;
  const size_t place = address - kView.start - window->offset_;
  std::unique_lock lock(window->mutex_);
  if (window->isClosed_ || place >= window->span())
    return false;
  const bool isReadOnly = isStore && !window->source_.isWritable;
  const bool isFetched = !isReadOnly && window->fetchAround(place);
  lock.unlock();
  if (isFetched) {
    if (window->isOfBuffer())
      noteBufferTouched(window);
    freeIdlePages();
    return true;
  }
  if (!isReadOnly && &window->lane() != Lane::find())
    die("a thread touched a Java array that another thread's call no longer had");
  // What follows leaves by a jump.
  window.reset();
  if (isReadOnly)
    fail(FaultKind::Permission, "store", "the direct buffer is read-only");
  abandonCall();
}

uint64_t Window::inArena(uint64_t address) {
  return setup.arena.start + wire::kWindowsOffset + (address - kView.start);
}

void *Window::fromArena(uint64_t address) {
  const uint64_t offset = address - inArena(kView.start);
  return at(offset < kView.size ? wire::kWindowBacking + offset : address);
}

std::byte *Window::backingAt(size_t place) const {
  return at(wire::kWindowBacking + offset_ + place);
}

bool Window::fetch(uint64_t address, uint64_t size) {
  const size_t place = std::min<size_t>(address - kView.start - offset_, span());
  const std::scoped_lock lock(mutex_);
  return isClosed_ ||
         fetchPages(place & -kPage, roundUp(place + std::min(size, span() - place), kPage));
}

bool Window::complete() {
  const std::scoped_lock lock(mutex_);
  return isComplete_.exchange(true) || fetchPages(0, span());
}

bool Window::settle() {
  const std::scoped_lock lock(mutex_);
  return isComplete_ || settlePieces();
}

bool Window::writeBack(uint64_t array) {
  const std::scoped_lock lock(mutex_);
  return sendPieces(Lane::get(), array);
}

bool Window::isIntact() {
  const std::scoped_lock lock(mutex_);
  checkMargins();
  return std::exchange(isIntact_, true);
}

void Window::hold(Hold hold) {
  const std::scoped_lock lock(mutex_);
  holds_.push_back(hold);
}

void Window::letGo(Hold hold) {
  const std::scoped_lock lock(mutex_);
  holds_.erase(std::ranges::find(holds_, hold));
  // The call may have stored to pages that are out of view.
  noteUnsettled(*this);
}

bool Window::canStandIn(wire::Range range, bool isStore) const {
  const uint64_t offset = range.start - addressOf(bytes());
  return isOfBuffer() && (source_.isWritable || !isStore) && offset <= size_ &&
         range.size <= size_ - offset;
}

bool Window::isHeld() {
  const std::scoped_lock lock(mutex_);
  return !holds_.empty();
}

bool Window::fetchAround(size_t place) {
  place &= -kPage;
  if (source_.writesThrough && !isComplete_ && holds_.empty() &&
      (fetchedBytes_ > kMostFetched || pieces_.size() > kMostPieces)) {
    if (!settlePieces())
      return false;
    freePages();
  }
  const size_t least = pieces_.size() > kMostPieces ? kLargestFetch : kFirstFetch;
  size_t start = place - std::min(place, kPage);
  size_t end = place + least;
  const auto after = pieces_.upper_bound(place);
  const size_t reach = std::clamp(2 * fetchedBytes_, least, kLargestFetch);
  const size_t longestGap = std::min(reach, kLongestGap);
  if (after != pieces_.end() && after->first - place <= longestGap) {
    start = place - std::min(place, std::min(reach, 2 * after->second.size));
    end = after->first;
  }
  if (after != pieces_.begin()) {
    auto &[from, before] = *std::prev(after);
    // Another thread has fetched it meanwhile, or a system call has it.
    if (place < from + before.size)
      return reveal(from, before);
    if (const size_t gap = place - (from + before.size); gap <= longestGap) {
      start = from + before.size;
      end = std::max(end, place + std::clamp(2 * (before.size + gap), least, reach));
    }
  }
  return fetchPages(start, std::min(end, span()));
}

bool Window::fetchPages(size_t from, size_t to) {
  auto next = pieces_.upper_bound(from);
  if (next != pieces_.begin()) {
    auto &[start, before] = *std::prev(next);
    if (from < start + before.size && !reveal(start, before))
      return false;
    from = std::max(from, start + before.size);
  }
  for (; from < to; ++next) {
    const size_t end = next != pieces_.end() ? std::min(to, next->first) : to;
    if (from < end && !fetchPiece(from, end))
      return false;
    if (end == to)
      break;
    if (!reveal(next->first, next->second))
      return false;
    from = next->first + next->second.size;
  }
  return true;
}

bool Window::read(size_t first, size_t end, uint64_t into) {
  const size_t unit = wire::kElementSizes[source_.element];
  return lane()
      .tryRequest(isOfBuffer()
                      ? Message(Request::ReadBuffer, {name(), first - lead_, into, end - first})
                      : Message(operationFor(Operation::GetBooleanArrayRegion, source_.element),
                                {name(), (first - lead_) / unit, (end - first) / unit, into}))
      .has_value();
}

bool Window::fetchPiece(size_t from, size_t to) {
  const size_t first = std::max(from, lead_);
  const size_t end = std::min(to, lead_ + size_);
  if (!read(first, end, inArena(kView.start + offset_ + first)))
    return false;
  std::memset(backingAt(from), kCanary, first - from);
  std::memset(backingAt(end), kCanary, to - end);

  Piece piece{to - from, nullptr};
  if (source_.isWritable) {
    piece.twin = std::make_unique_for_overwrite<std::byte[]>(piece.size);
    std::memcpy(piece.twin.get(), backingAt(from), piece.size);
  }
  fetchedBytes_ += piece.size;
  const size_t warmer = std::min(piece.size, span() - warmBytes_);
  warmBytes_ += warmer;
  space().warmBytes += warmer;
  pieces_.emplace(from, std::move(piece));
  show(from, to - from);
  return true;
}

bool Window::reveal(size_t from, Piece &piece) {
  if (!piece.isHidden)
    return true;
  if (!refresh(from, piece))
    return false;
  piece.isHidden = false;
  show(from, piece.size);
  return true;
}

void Window::show(size_t from, size_t size) {
  noteUnsettled(*this);
  if (mprotect(at(kView.start + offset_ + from), size,
               source_.isWritable ? PROT_READ | PROT_WRITE : PROT_READ) != 0)
    die("the process has too many mappings");
}

bool Window::send(Lane &lane, uint64_t target, size_t from, const Piece &piece) {
  const size_t first = std::max(from, lead_);
  const size_t end = std::min(from + piece.size, lead_ + size_);
  return !source_.isWritable ||
         sendChanges(lane, isOfBuffer() ? Request::WriteBuffer : Request::WriteArray, target,
                     first - lead_, backingAt(first), piece.twin.get() + (first - from),
                     end - first);
}

bool Window::sendPieces(Lane &lane, uint64_t target) {
  return std::ranges::all_of(
      pieces_, [&](const auto &each) { return send(lane, target, each.first, each.second); });
}

/// Takes in the bytes that Java has changed, and leaves the others to whoever is writing them.
bool Window::refresh(size_t from, const Piece &piece) {
  const size_t first = std::max(from, lead_);
  const size_t end = std::min(from + piece.size, lead_ + size_);
  if (!source_.isWritable)
    return read(first, end, inArena(kView.start + offset_ + first));
  const auto latest = std::make_unique_for_overwrite<std::byte[]>(end - first);
  if (!read(first, end, addressOf(latest.get())))
    return false;
  takeChanges(latest.get(), backingAt(first), piece.twin.get() + (first - from), end - first);
  return true;
}

bool Window::settleAroundHolds() {
  checkMargins();
  bool isAnyInView = false;
  for (auto next = pieces_.begin(); next != pieces_.end();) {
    auto &[from, piece] = *next;
    const wire::Range pages{kView.start + offset_ + from, piece.size};
    bool isHeld = false;
    bool staysInView = false;
    for (const auto &[range, needsView] : holds_) {
      const bool overlaps = range.contains(pages.start) || pages.contains(range.start);
      isHeld |= overlaps;
      staysInView |= overlaps && needsView && !piece.isHidden;
    }
    if (!staysInView && !std::exchange(piece.isHidden, true))
      mprotect(at(pages.start), pages.size, PROT_NONE);
    isAnyInView |= staysInView;
    const bool isSettled =
        send(lane(), name(), from, piece) && (!staysInView || refresh(from, piece));
    fetchedBytes_ -= isHeld ? 0 : piece.size;
    next = isHeld ? std::next(next) : pieces_.erase(next);
    if (!isSettled)
      return false;
  }
  if (!isAnyInView)
    noteSettled(*this);
  return true;
}

bool Window::settlePieces() {
  if (pieces_.empty()) {
    noteSettled(*this);
    return true;
  }
  if (!holds_.empty())
    return settleAroundHolds();
  // A thread that stores from now on waits for the mutex.
  hidePieces();
  checkMargins();
  const bool isSent = sendPieces(lane(), name());
  dropPieces();
  return isSent;
}

void Window::hidePieces() {
  if (pieces_.empty())
    return;
  const size_t from = pieces_.begin()->first;
  const size_t to = pieces_.rbegin()->first + pieces_.rbegin()->second.size;
  mprotect(at(kView.start + offset_ + from), to - from, PROT_NONE);
}

void Window::checkMargins() {
  if (pieces_.empty())
    return;
  if (pieces_.begin()->first == 0)
    isIntact_ &= isCanary(backingAt(0), lead_);
  if (pieces_.rbegin()->first + pieces_.rbegin()->second.size == span())
    isIntact_ &= isCanary(backingAt(lead_ + size_), span() - lead_ - size_);
}

void Window::dropPieces() {
  pieces_.clear();
  fetchedBytes_ = 0;
  noteSettled(*this);
}

void Window::freePages() {
  if (warmBytes_ != 0)
    syscall(SYS_madvise, backingAt(0), span(), MADV_REMOVE);
  space().warmBytes -= std::exchange(warmBytes_, 0);
}

void Window::freeIdlePages() {
  constexpr size_t kLeastBudget = 64 << 20;
  static constinit std::atomic<size_t> inUse = 0;
  Space &all = space();
  if (all.warmBytes <= inUse + std::max(kLeastBudget, setup.quota / 5))
    return;
  const std::scoped_lock lock(all.mutex);
  for (const auto &[offset, window] : all.open)
    if (const std::unique_lock idle(window->mutex_, std::try_to_lock);
        idle && window->pieces_.empty())
      window->freePages();
  inUse = all.warmBytes.load();
}

} // namespace cheri::helper
