// The memory that the JVM shares with one helper, and the addresses by which the helper names it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "cheri/process/library.h"
#include "cheri/process/wire.h"
#include "file_views.h"
#include "loans.h"
#include "memory_file.h"

namespace cheri::process {

/// Thread-safe.
class SharedMemory {
public:
  /// Delegates the arena to the thread's sandbox. `offHeap` must outlive it. Throws `LoadError`.
  SharedMemory(Thread &thread, const Library &library, uint64_t quota, const OffHeap &offHeap);
  ~SharedMemory() { loans_->freeTheRest(file(), {}); }
  SharedMemory(const SharedMemory &) = delete;
  SharedMemory &operator=(const SharedMemory &) = delete;

  [[nodiscard]] int file() const { return file_.number(); }
  [[nodiscard]] wire::Mailbox &mailbox(uint32_t lane) const {
    return *reinterpret_cast<wire::Mailbox *>(arena_.bytes + wire::kMailboxesOffset +
                                              lane * wire::kMailboxSize);
  }
  [[nodiscard]] wire::ArenaHead &head() const {
    return *reinterpret_cast<wire::ArenaHead *>(arena_.bytes);
  }

  [[nodiscard]] bool isInArena(uint64_t address) const {
    return address - arena_.address < arena_.size;
  }
  /// Its bounds are the arena's, so the handlers' own checks refuse any other address.
  [[nodiscard]] Pointer pointerTo(uint64_t address) const {
    return address == 0 ? Pointer() : arena_.whole + (address - arena_.address);
  }

  [[nodiscard]] Pointer pointerInMailbox(const std::byte *place) const {
    return arena_.whole + (place - arena_.bytes);
  }

  /// For a direct buffer over any part of the file, or over off-heap memory.
  [[nodiscard]] Pointer lend(Thread &thread, uint64_t address);
  /// For one over a copy of what is at `address`, which stands for the helper's `original`.
  [[nodiscard]] Pointer lendCopy(Thread &thread, uint64_t address, uint64_t size,
                                 uint64_t original);
  /// For one over part of one of `files`.
  [[nodiscard]] Pointer lendFile(Thread &thread, uint64_t address, uint64_t size);
  /// The helper's address for one of the JVM's, if both have the memory or it is such a copy.
  [[nodiscard]] std::optional<uint64_t> helperAddressOf(uint64_t address);

  /// Once the helper has ended: frees the pages that no direct buffer needs.
  void freeUnlent();

  FileViews files;

private:
  /// The JVM's mapping of part of the file.
  struct View {
    uint64_t address;
    uint64_t size;
    std::byte *bytes;
    Pointer whole;
    std::shared_ptr<const void> mapping;
  };
  struct Copy {
    wire::Range original;
    std::weak_ptr<const void> life;
  };

  [[nodiscard]] View map(Thread &thread, uint64_t address, uint64_t size) const;
  void noteCopy(uint64_t address, Copy copy);
  [[nodiscard]] const View &viewOutsideArena(Thread &thread, uint64_t address);

  Host &host_;
  const OffHeap &offHeap_;
  const OwnedFile file_;
  const std::shared_ptr<Loans> loans_ = std::make_shared<Loans>();
  View arena_;

  std::mutex mutex_;
  std::map<uint64_t, View> views_;
  /// With the views of files, by the JVM's address. Dead ones are dropped when there are
  /// `mostCopies_`.
  std::map<uint64_t, Copy> copies_;
  size_t mostCopies_ = 0;
};

} // namespace cheri::process
