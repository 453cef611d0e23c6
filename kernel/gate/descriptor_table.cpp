#include "gate/descriptor_table.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/file.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "cheri/speculation.h"

namespace cheri::kernel {
namespace {

/// Closing is not enough: a waiting thread, or a child that the host has just forked, may share it.
void unlock(int holder) {
  struct flock everything{};
  everything.l_type = F_UNLCK;
  fcntl(holder, F_OFD_SETLK, &everything);
}

} // namespace

bool mayWait(const struct stat &status) {
  // The memory devices up to /dev/urandom never do.
  if (S_ISCHR(status.st_mode))
    return major(status.st_rdev) != MEM_MAJOR || minor(status.st_rdev) > 9;
  return !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISBLK(status.st_mode);
}

OpenFile::OpenFile(HostFile file, Right right, Sharing sharing)
    : owner(std::move(file)), host(owner.number()), right(right), sharing(sharing) {
  struct stat status{};
  orThrow(hostCall(SYS_fstat, host, &status));
  type = status.st_mode & S_IFMT;
  inode = {status.st_dev, status.st_ino};
  mayBlock = mayWait(status);
}

OpenFile::~OpenFile() {
  if (type != S_IFREG)
    return;
  if (locked && sharing == Sharing::Alone) {
    flock(host, LOCK_UN);
    unlock(host);
  }
  closeKeepingHostLocks(std::move(owner), inode, sharing);
}

const DescriptorTable::Slots &DescriptorTable::standardSlots() {
  // Never destroyed, since threads may be in the gate when the host exits. Standard input is taken,
  // so that no file is mistaken for it, but leads nowhere.
  static const auto *const kSlots = new Slots{{std::make_shared<OpenFile>(-1, Right::Write)},
                                              {std::make_shared<OpenFile>(1, Right::Write)},
                                              {std::make_shared<OpenFile>(2, Right::Write)}};
  return *kSlots;
}

const DescriptorTable::Slots &DescriptorTable::slots() const {
  return state_ == State::Standard ? standardSlots() : slots_;
}

DescriptorTable::Slots &DescriptorTable::changeSlots() {
  if (state_ == State::Closed)
    throw Errno{EBADF};
  if (state_ == State::Standard)
    slots_ = standardSlots();
  state_ = State::Changed;
  return slots_;
}

size_t DescriptorTable::checkOpen(int number) const {
  const size_t index = confine(number, slots().size());
  if (static_cast<size_t>(number) >= slots().size() || !slots()[index].file)
    throw Errno{EBADF};
  return index;
}

std::shared_ptr<OpenFile> DescriptorTable::find(int number) const {
  const std::scoped_lock lock(mutex_);
  const Slots &all = slots();
  if (static_cast<size_t>(number) >= all.size())
    return nullptr;
  const Slot &slot = all[confine(number, all.size())];
  if (slot.isOrphan) [[unlikely]]
    slot.isOrphan = false;
  return slot.file;
}

std::optional<size_t> DescriptorTable::freeNumber(size_t lowest, bool needsTicket) const {
  size_t number = lowest;
  while (number < slots().size() && slots()[number].file)
    ++number;
  if (number >= limit_ || (needsTicket && ticket_.use_count() > limit_))
    return std::nullopt;
  return number;
}

bool DescriptorTable::hasRoom() const {
  const std::scoped_lock lock(mutex_);
  return freeNumber(0, true).has_value();
}

std::optional<int> DescriptorTable::add(std::shared_ptr<OpenFile> file, bool closeOnExec,
                                        int lowest, uint32_t callNumber) {
  const std::scoped_lock lock(mutex_);
  Slots &slots = changeSlots();
  const bool needsTicket = file->owner.number() >= 0 && !file->ticket;
  const std::optional<size_t> number = freeNumber(lowest, needsTicket);
  if (!number)
    return std::nullopt;
  if (!ticket_)
    ticket_ = std::make_shared<bool>();
  if (needsTicket)
    file->ticket = ticket_;
  slots.resize(std::max(slots.size(), *number + 1));
  slots[*number] = {.file = std::move(file), .closeOnExec = closeOnExec, .callNumber = callNumber};
  return static_cast<int>(*number);
}

void DescriptorTable::put(int number, std::shared_ptr<OpenFile> file, bool closeOnExec) {
  if (static_cast<size_t>(number) >= limit_)
    throw Errno{EBADF};
  // Declared before the lock, so that the host closes the old file without it.
  Slot slot{.file = std::move(file), .closeOnExec = closeOnExec};
  const std::scoped_lock lock(mutex_);
  Slots &slots = changeSlots();
  slots.resize(std::max<size_t>(slots.size(), number + 1));
  std::swap(slots[confine(number, slots.size())], slot);
  if (slot.file)
    dropLocks(*slot.file);
}

void DescriptorTable::close(int number) {
  Slot slot;
  const std::scoped_lock lock(mutex_);
  const size_t index = checkOpen(number);
  std::swap(changeSlots()[index], slot);
  dropLocks(*slot.file);
}

bool DescriptorTable::closesOnExec(int number) const {
  const std::scoped_lock lock(mutex_);
  return slots()[checkOpen(number)].closeOnExec;
}

void DescriptorTable::setCloseOnExec(int number, bool closeOnExec) {
  const std::scoped_lock lock(mutex_);
  const size_t index = checkOpen(number);
  changeSlots()[index].closeOnExec = closeOnExec;
}

std::shared_ptr<OpenFile> DescriptorTable::lockHolder(const OpenFile &file) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = lockHolders_.find(file.inode); found != lockHolders_.end())
    return found->second;
  // If a racing thread has closed the file, nothing would ever drop this holder.
  if (std::ranges::none_of(slots_, [&](const Slot &slot) { return slot.file.get() == &file; }))
    throw Errno{EBADF};

  // A later descriptor of the same file may want the other kind of lock.
  const auto reopen = [&](Result mode) {
    const int flags = static_cast<int>(mode) | O_CLOEXEC | O_NONBLOCK;
    const Result kept = takeKeptDescriptor(file.host, flags);
    return kept >= 0 ? kept : hostCall(SYS_open, magicLink(file.host).c_str(), flags);
  };
  Result opened = file.right == Right::Modify ? reopen(O_RDWR) : -EACCES;
  if (opened < 0)
    opened = reopen(orThrow(hostCall(SYS_fcntl, file.host, F_GETFL)) & O_ACCMODE);
  const Sharing sharing = opened < 0 ? Sharing::Shared : Sharing::Alone;
  if (opened < 0)
    opened = duplicateHostDescriptor(file.host);
  auto holder = std::make_shared<OpenFile>(HostFile(opened), Right::Use, sharing);
  holder->locked = true;
  lockHolders_.emplace(file.inode, holder);
  return holder;
}

/// As POSIX has it, closing any descriptor of a file drops the process's locks on that file.
void DescriptorTable::dropLocks(const OpenFile &file) {
  if (const auto holder = lockHolders_.extract(file.inode))
    unlock(holder.mapped()->host);
}

bool DescriptorTable::holdsLocks() const {
  const std::scoped_lock lock(mutex_);
  return !lockHolders_.empty() || std::ranges::any_of(slots_, [](const Slot &slot) {
    return slot.file && slot.file->locked;
  });
}

bool DescriptorTable::writesFiles() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(slots_, [](const Slot &slot) {
    return slot.file && (S_ISREG(slot.file->type) || S_ISBLK(slot.file->type)) &&
           (fcntl(slot.file->host, F_GETFL) & O_ACCMODE) != O_RDONLY;
  });
}

size_t DescriptorTable::orphan(uint32_t callNumber) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(slots_, [&](const Slot &slot) {
    return slot.callNumber == callNumber && !std::exchange(slot.isOrphan, true);
  });
}

std::vector<int> DescriptorTable::orphans() const {
  const std::scoped_lock lock(mutex_);
  std::vector<int> numbers;
  for (size_t number = 0; number < slots_.size(); ++number)
    if (slots_[number].isOrphan)
      numbers.push_back(static_cast<int>(number));
  return numbers;
}

void DescriptorTable::keep(int number) {
  const std::scoped_lock lock(mutex_);
  if (static_cast<size_t>(number) < slots_.size())
    slots_[confine(number, slots_.size())].callNumber = 0;
}

void DescriptorTable::closeOrphans(std::span<const int> numbers) {
  Slots closing;
  const std::scoped_lock lock(mutex_);
  for (const int number : numbers) {
    if (static_cast<size_t>(number) >= slots_.size() || !slots_[number].isOrphan)
      continue;
    // The program did not close it, so its record locks on that file must stay.
    closing.push_back(std::exchange(slots_[number], {}));
  }
}

bool DescriptorTable::isPristine() const {
  const std::scoped_lock lock(mutex_);
  const Slots &standard = standardSlots();
  for (size_t number = 0; number < slots().size(); ++number)
    if (slots()[number].file != (number < standard.size() ? standard[number].file : nullptr))
      return false;
  return state_ != State::Closed;
}

void DescriptorTable::clear(State next) {
  Slots closing;
  const std::scoped_lock lock(mutex_);
  state_ = next;
  closing.swap(slots_);
  for (const Slot &slot : closing) {
    if (!slot.file)
      continue;
    dropLocks(*slot.file);
    // A mapping would keep these locks alive.
    if (slot.file->locked) {
      flock(slot.file->host, LOCK_UN);
      unlock(slot.file->host);
    }
  }
}

} // namespace cheri::kernel
