// A large array or a direct buffer of the JVM's, whose pages are fetched when they are touched.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "lane.h"

namespace cheri::helper {

/// The library sees it in a mapping of the arena's windows, the view, where a page that has
/// not been fetched faults. The page after it always does. Thread-safe.
///
/// A member that returns false has met a fault: let go of everything, and call `abandonCall`.
class Window : public std::enable_shared_from_this<Window> {
public:
  static constexpr wire::Range kView{wire::kWindowView, wire::kWindowsSize};

  struct Source {
    /// The thread that has the array, or null for a direct buffer.
    Lane *lane;
    /// The array's reference, or the buffer's number.
    uint64_t name;
    uint32_t element;
    bool isWritable;
    /// Whether a store may reach Java at any time. The elements of an array wait for its release.
    bool writesThrough;
  };

  /// Null if there is no room. The bytes start at `lead` in the first page.
  static std::shared_ptr<Window> open(const Source &source, size_t size, size_t lead);
  /// Drops what has not been written back.
  void close();

  static bool isInView(uint64_t address) { return kView.contains(address); }
  /// Null unless the address is in one, or just past it.
  static std::shared_ptr<Window> find(uint64_t address);
  /// For SIGSEGV. True if the access can be tried again.
  static bool serveAccess(uint64_t address, bool isStore);

  /// Windows keep their pages between uses, up to a budget. This enforces it.
  static void freeIdlePages();

  [[nodiscard]] std::byte *bytes() const { return at(kView.start + offset_ + lead_); }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool isOfBuffer() const { return source_.lane == nullptr; }
  [[nodiscard]] uint64_t name() const { return source_.name; }
  /// Where the JVM can reach the byte that the library sees at `address`.
  [[nodiscard]] static uint64_t inArena(uint64_t address);
  /// Where the helper can reach what the JVM calls `address`.
  [[nodiscard]] static void *fromArena(uint64_t address);

  /// Fetches the range, as far as it lies in the window.
  [[nodiscard]] bool fetch(uint64_t address, uint64_t size);
  /// Fetches all, after which the source's reference is not used again.
  [[nodiscard]] bool complete();
  [[nodiscard]] bool isComplete() const { return isComplete_; }
  /// Writes back the changes, and has the pages fetched again when they are next touched.
  [[nodiscard]] bool settle();
  /// Writes back the changes through a reference of the calling thread's.
  [[nodiscard]] bool writeBack(uint64_t array);
  /// False if the library has stored just outside the bytes.
  [[nodiscard]] bool isIntact();

  /// While a range is held, its fetched pages stay. A system call needs that.
  struct Hold {
    wire::Range range;
    /// False if the call uses the helper's own mapping, so that the pages can leave the view.
    bool needsView;

    bool operator==(const Hold &) const = default;
  };
  void hold(Hold hold);
  void letGo(Hold hold);
  /// Whether a system call can do with that mapping, which has no guard page and is writable.
  [[nodiscard]] bool canStandIn(wire::Range range, bool isStore) const;
  [[nodiscard]] bool isHeld();

  /// The last lane to have listed it, which only saves repeats.
  std::atomic<const Lane *> lister = nullptr;
  /// Whether unsettled.cpp has it in its list.
  std::atomic<bool> isUnsettled = false;
  /// Whether it has been used since the search for one to close last passed it.
  std::atomic<bool> wasUsed = true;
  /// Whether the library has used it in a call that did not ask for its address.
  std::atomic<bool> isKept = false;

  Window(const Source &source, uint64_t offset, size_t size, size_t lead)
      : source_(source), offset_(offset), size_(size), lead_(lead) {}

private:
  /// Pages that have been fetched.
  struct Piece {
    size_t size;
    /// What they held. Null if they cannot be written.
    std::unique_ptr<std::byte[]> twin;
    /// Only a system call has it. It is brought up to date when the library next touches it.
    bool isHidden = false;
  };

  [[nodiscard]] size_t span() const { return roundUp(lead_ + size_, kPage); }
  [[nodiscard]] std::byte *backingAt(size_t place) const;
  [[nodiscard]] Lane &lane() const { return source_.lane != nullptr ? *source_.lane : Lane::get(); }

  // The mutex is held for these. A place is an offset from the start of the first page.
  [[nodiscard]] bool fetchAround(size_t place);
  [[nodiscard]] bool fetchPages(size_t from, size_t to);
  [[nodiscard]] bool fetchPiece(size_t from, size_t to);
  [[nodiscard]] bool reveal(size_t from, Piece &piece);
  void show(size_t from, size_t size);
  [[nodiscard]] bool read(size_t first, size_t end, uint64_t into);
  [[nodiscard]] bool send(Lane &lane, uint64_t target, size_t from, const Piece &piece);
  [[nodiscard]] bool refresh(size_t from, const Piece &piece);
  [[nodiscard]] bool settleAroundHolds();
  [[nodiscard]] bool sendPieces(Lane &lane, uint64_t target);
  [[nodiscard]] bool settlePieces();
  void hidePieces();
  void checkMargins();
  void dropPieces();
  void freePages();

  const Source source_;
  /// From the start of the view.
  const uint64_t offset_;
  const size_t size_;
  const size_t lead_;

  Mutex mutex_;
  /// By their places.
  std::map<size_t, Piece> pieces_;
  size_t fetchedBytes_ = 0;
  /// At most this much of it has memory.
  size_t warmBytes_ = 0;
  std::vector<Hold> holds_;
  std::atomic<bool> isComplete_ = false;
  bool isClosed_ = false;
  bool isIntact_ = true;
};

} // namespace cheri::helper
