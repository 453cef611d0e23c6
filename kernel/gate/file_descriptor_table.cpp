#include "gate/file_descriptor_table.h"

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
  noteFlags();
}

void OpenFile::noteFlags() {
  if (S_ISSOCK(type) && sharing == Sharing::Alone)
    isNonBlockingSocket = (orThrow(hostCall(SYS_fcntl, host, F_GETFL)) & O_NONBLOCK) != 0;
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

const FileDescriptorTable::Entries &FileDescriptorTable::standardEntries() {
  // Never destroyed, since threads may be in the gate when the host exits. Standard input is taken,
  // so that no file is mistaken for it, but leads nowhere.
  static const auto *const kEntries = new Entries{{std::make_shared<OpenFile>(-1, Right::Write)},
                                                  {std::make_shared<OpenFile>(1, Right::Write)},
                                                  {std::make_shared<OpenFile>(2, Right::Write)}};
  return *kEntries;
}

const FileDescriptorTable::Entries &FileDescriptorTable::entries() const {
  return state_ == State::Standard ? standardEntries() : entries_;
}

FileDescriptorTable::Entries &FileDescriptorTable::changeEntries() {
  if (state_ == State::Closed)
    throw Errno{EBADF};
  if (state_ == State::Standard)
    entries_ = standardEntries();
  state_ = State::Changed;
  return entries_;
}

size_t FileDescriptorTable::checkOpen(int number) const {
  const size_t index = confine(number, entries().size());
  if (static_cast<size_t>(number) >= entries().size() || !entries()[index].file)
    throw Errno{EBADF};
  return index;
}

void FileDescriptorTable::avoid(StaleNumbers stale) {
  stale_ = std::move(stale);
  end_ = stale_.endOfFresh(0, static_cast<int>(limit_));
}

std::vector<int> FileDescriptorTable::openNumbers() const {
  const std::scoped_lock lock(mutex_);
  std::vector<int> numbers;
  for (size_t number = 0; number < entries().size(); ++number)
    if (entries()[number].file)
      numbers.push_back(static_cast<int>(number));
  return numbers;
}

int FileDescriptorTable::limitNumbers(int spare) {
  const std::scoped_lock lock(mutex_);
  auto used = static_cast<int>(entries().size());
  while (used > STDERR_FILENO + 1 && !entries()[used - 1].file)
    --used;
  end_ = std::min<uint32_t>(end_, stale_.endOfFresh(used, spare));
  return static_cast<int>(end_);
}

std::shared_ptr<OpenFile> FileDescriptorTable::find(int number) const {
  const std::scoped_lock lock(mutex_);
  const Entries &all = entries();
  if (static_cast<size_t>(number) >= all.size())
    return nullptr;
  const Entry &entry = all[confine(number, all.size())];
  if (entry.isOrphan) [[unlikely]]
    entry.isOrphan = false;
  return entry.file;
}

std::optional<size_t> FileDescriptorTable::freeNumber(size_t lowest, bool needsTicket) const {
  size_t number = lowest;
  for (;; ++number) {
    if (number < entries().size() && entries()[number].file)
      continue;
    const size_t fresh = stale_.endOfFresh(static_cast<int>(number), 1) - 1;
    if (fresh == number)
      break;
    number = fresh - 1;
  }
  if (number >= end_ || (needsTicket && ticket_.use_count() > limit_))
    return std::nullopt;
  return number;
}

bool FileDescriptorTable::hasRoom() const {
  const std::scoped_lock lock(mutex_);
  return freeNumber(0, true).has_value();
}

std::optional<int> FileDescriptorTable::add(std::shared_ptr<OpenFile> file, bool closeOnExec,
                                            int lowest, uint32_t callNumber) {
  const std::scoped_lock lock(mutex_);
  Entries &entries = changeEntries();
  const bool needsTicket = file->owner.number() >= 0 && !file->ticket;
  const std::optional<size_t> number = freeNumber(lowest, needsTicket);
  if (!number)
    return std::nullopt;
  if (!ticket_)
    ticket_ = std::make_shared<bool>();
  if (needsTicket)
    file->ticket = ticket_;
  entries.resize(std::max(entries.size(), *number + 1));
  entries[*number] = {
      .file = std::move(file), .closeOnExec = closeOnExec, .callNumber = callNumber};
  return static_cast<int>(*number);
}

void FileDescriptorTable::put(int number, std::shared_ptr<OpenFile> file, bool closeOnExec) {
  if (static_cast<size_t>(number) >= end_ || stale_.contains(number))
    throw Errno{EBADF};
  // Declared before the lock, so that the host closes the old file without it.
  Entry entry{.file = std::move(file), .closeOnExec = closeOnExec};
  const std::scoped_lock lock(mutex_);
  Entries &entries = changeEntries();
  entries.resize(std::max<size_t>(entries.size(), number + 1));
  std::swap(entries[confine(number, entries.size())], entry);
  if (entry.file)
    dropLocks(*entry.file);
}

void FileDescriptorTable::close(int number) {
  Entry entry;
  const std::scoped_lock lock(mutex_);
  const size_t index = checkOpen(number);
  std::swap(changeEntries()[index], entry);
  dropLocks(*entry.file);
}

void FileDescriptorTable::closeIfHolding(int number, const OpenFile &file) {
  Entry closing;
  const std::scoped_lock lock(mutex_);
  if (static_cast<size_t>(number) >= entries_.size() || entries_[number].file.get() != &file)
    return;
  std::swap(entries_[number], closing);
  dropLocks(file);
}

bool FileDescriptorTable::closesOnExec(int number) const {
  const std::scoped_lock lock(mutex_);
  return entries()[checkOpen(number)].closeOnExec;
}

void FileDescriptorTable::setCloseOnExec(int number, bool closeOnExec) {
  const std::scoped_lock lock(mutex_);
  const size_t index = checkOpen(number);
  changeEntries()[index].closeOnExec = closeOnExec;
}

std::shared_ptr<OpenFile> FileDescriptorTable::lockHolder(const OpenFile &file) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = lockHolders_.find(file.inode); found != lockHolders_.end())
    return found->second;
  // If a racing thread has closed the file, nothing would ever drop this holder.
  if (std::ranges::none_of(entries_, [&](const Entry &entry) { return entry.file.get() == &file; }))
    throw Errno{EBADF};

  // A later file descriptor of the same file may want the other kind of lock.
  const auto reopen = [&](Result mode) {
    const int flags = static_cast<int>(mode) | O_CLOEXEC | O_NONBLOCK;
    const Result kept = takeKeptFileDescriptor(file.host, flags);
    return kept >= 0 ? kept : hostCall(SYS_open, magicLink(file.host).c_str(), flags);
  };
  Result opened = file.right == Right::Modify ? reopen(O_RDWR) : -EACCES;
  if (opened < 0)
    opened = reopen(orThrow(hostCall(SYS_fcntl, file.host, F_GETFL)) & O_ACCMODE);
  const Sharing sharing = opened < 0 ? Sharing::Shared : Sharing::Alone;
  if (opened < 0)
    opened = duplicateHostFileDescriptor(file.host);
  auto holder = std::make_shared<OpenFile>(HostFile(opened), Right::Use, sharing);
  holder->locked = true;
  lockHolders_.emplace(file.inode, holder);
  return holder;
}

/// As POSIX has it, closing any file descriptor of a file drops the process's locks on that file.
void FileDescriptorTable::dropLocks(const OpenFile &file) {
  if (const auto holder = lockHolders_.extract(file.inode))
    unlock(holder.mapped()->host);
}

bool FileDescriptorTable::holdsLocks() const {
  const std::scoped_lock lock(mutex_);
  return !lockHolders_.empty() || std::ranges::any_of(entries_, [](const Entry &entry) {
    return entry.file && entry.file->locked;
  });
}

bool FileDescriptorTable::writesFiles() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(entries_, [](const Entry &entry) {
    return entry.file && (S_ISREG(entry.file->type) || S_ISBLK(entry.file->type)) &&
           (fcntl(entry.file->host, F_GETFL) & O_ACCMODE) != O_RDONLY;
  });
}

size_t FileDescriptorTable::orphan(uint32_t callNumber) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(entries_, [&](const Entry &entry) {
    return entry.callNumber == callNumber && !std::exchange(entry.isOrphan, true);
  });
}

std::vector<int> FileDescriptorTable::orphans() const {
  const std::scoped_lock lock(mutex_);
  std::vector<int> numbers;
  for (size_t number = 0; number < entries_.size(); ++number)
    if (entries_[number].isOrphan)
      numbers.push_back(static_cast<int>(number));
  return numbers;
}

void FileDescriptorTable::keep(int number) {
  const std::scoped_lock lock(mutex_);
  if (static_cast<size_t>(number) < entries_.size())
    entries_[confine(number, entries_.size())].callNumber = 0;
}

void FileDescriptorTable::closeOrphans(std::span<const int> numbers) {
  Entries closing;
  const std::scoped_lock lock(mutex_);
  for (const int number : numbers) {
    if (static_cast<size_t>(number) >= entries_.size() || !entries_[number].isOrphan)
      continue;
    // The program did not close it, so its record locks on that file must stay.
    closing.push_back(std::exchange(entries_[number], {}));
  }
}

bool FileDescriptorTable::isPristine() const {
  const std::scoped_lock lock(mutex_);
  const Entries &standard = standardEntries();
  for (size_t number = 0; number < entries().size(); ++number)
    if (entries()[number].file != (number < standard.size() ? standard[number].file : nullptr))
      return false;
  return state_ != State::Closed;
}

void FileDescriptorTable::clear(State next) {
  Entries closing;
  const std::scoped_lock lock(mutex_);
  state_ = next;
  closing.swap(entries_);
  for (const Entry &entry : closing) {
    if (!entry.file)
      continue;
    dropLocks(*entry.file);
    // A mapping would keep these locks alive.
    if (entry.file->locked) {
      flock(entry.file->host, LOCK_UN);
      unlock(entry.file->host);
    }
  }
}

} // namespace cheri::kernel
