#include "gate/host_locks.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>

namespace cheri::kernel {
namespace {

namespace fs = std::filesystem;

struct Kept {
  HostFile file;
  Sharing sharing;
};

struct Store {
  std::mutex mutex;
  std::map<Inode, std::vector<Kept>> files;
  std::atomic<bool> isUsed = false;
};

/// Never destroyed, since threads may be in the gate when the host exits.
Store &store() {
  static auto *const kStore = new Store;
  return *kStore;
}

std::optional<Inode> inodeOf(int fileDescriptor) {
  struct stat status{};
  if (hostCall(SYS_fstat, fileDescriptor, &status) != 0)
    return std::nullopt;
  return Inode{status.st_dev, status.st_ino};
}

/// Whether the process took a record lock through this file descriptor. True if in doubt.
bool tookLock(int fileDescriptor) {
  const std::string path = "/proc/self/fdinfo/" + std::to_string(fileDescriptor);
  const Result opened = hostCall(SYS_open, path.c_str(), O_RDONLY | O_CLOEXEC);
  if (opened < 0)
    return opened != -ENOENT;
  const HostFile file(opened);
  std::string text(4096, '\0');
  const Result size = hostCall(SYS_read, file.number(), text.data(), text.size());
  return size == std::ssize(text) || text.find(" POSIX ") != std::string::npos;
}

template <typename Test> Result takeIf(int fileDescriptor, const Test &suits) {
  if (!areFileDescriptorsKept())
    return -ENOENT;
  const std::optional<Inode> inode = inodeOf(fileDescriptor);
  const std::scoped_lock lock(store().mutex);
  const auto all = inode ? store().files.find(*inode) : store().files.end();
  if (all == store().files.end())
    return -ENOENT;
  const auto found = std::ranges::find_if(all->second, suits);
  if (found == all->second.end())
    return -ENOENT;
  const int number = found->file.release();
  all->second.erase(found);
  if (all->second.empty())
    store().files.erase(all);
  return number;
}

} // namespace

bool hostHasLock(int fileDescriptor, Inode inode) {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  if (hostCall(SYS_fcntl, fileDescriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
    return false;
  if (lock.l_pid == getpid())
    return true;
  // Linux names only one lock, which may hide the host's. The list is empty only if it failed.
  const std::vector<int> all = hostFileDescriptorsOf(inode);
  return all.empty() || std::ranges::any_of(all, tookLock);
}

void closeKeepingHostLocks(HostFile file, Inode inode, Sharing sharing) noexcept {
  if (!hostHasLock(file.number(), inode)) {
    // At once, since the host could take a lock at any moment.
    hostCall(SYS_close, file.release());
    if (!areFileDescriptorsKept())
      return;
  }
  const std::scoped_lock lock(store().mutex);
  if (file.number() >= 0)
    store().files[inode].push_back({.file = std::move(file), .sharing = sharing});
  std::erase_if(store().files, [](const auto &entry) {
    return !hostHasLock(entry.second.front().file.number(), entry.first);
  });
  store().isUsed = !store().files.empty();
}

bool areFileDescriptorsKept() { return store().isUsed; }

Result takeKeptFileDescriptor(int object, int flags) {
  // Alone, `O_EXCL` means nothing for a regular file.
  if ((flags & (O_PATH | O_DIRECTORY)) != 0 || (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
    return -ENOENT;
  const bool truncates = (flags & O_TRUNC) != 0;
  const int mode = flags & O_ACCMODE;
  const int rights = (mode != O_WRONLY ? R_OK : 0) | (mode != O_RDONLY || truncates ? W_OK : 0);
  const std::string link = magicLink(object);
  return takeIf(object, [&](const Kept &kept) {
    const int number = kept.file.number();
    std::error_code ignored;
    // The gate checks rights by a file descriptor's path, so another hard link will not do.
    return kept.sharing == Sharing::Alone &&
           ((hostCall(SYS_fcntl, number, F_GETFL) ^ flags) & (O_ACCMODE | O_SYNC)) == 0 &&
           fs::read_symlink(link, ignored) == fs::read_symlink(magicLink(number), ignored) &&
           hostCall(SYS_access, link.c_str(), rights) == 0 &&
           hostCall(SYS_fcntl, number, F_SETFL, flags) == 0 &&
           hostCall(SYS_lseek, number, 0L, SEEK_SET) == 0 &&
           (!truncates || hostCall(SYS_truncate, link.c_str(), 0L) == 0);
  });
}

Result duplicateHostFileDescriptor(int fileDescriptor) {
  const Result kept = takeIf(fileDescriptor, [&](const Kept &each) {
    return hostCall(SYS_kcmp, getpid(), getpid(), KCMP_FILE, fileDescriptor, each.file.number()) ==
           0;
  });
  return kept >= 0 ? kept : hostCall(SYS_fcntl, fileDescriptor, F_DUPFD_CLOEXEC, 0);
}

std::vector<int> hostFileDescriptorsOf(Inode inode) {
  std::vector<int> numbers;
  std::error_code error;
  for (fs::directory_iterator entry("/proc/self/fd", error), end; !error && entry != end;
       entry.increment(error))
    if (const int number = std::stoi(entry->path().filename()); inodeOf(number) == inode)
      numbers.push_back(number);
  return numbers;
}

} // namespace cheri::kernel
