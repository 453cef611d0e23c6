#include "src/proc_folder.h"

#include <dirent.h>

#include <charconv>
#include <cstring>

namespace cheri::process {
namespace {

/// The number on the line that starts with `name`, which is not the first line.
std::optional<uint64_t> fieldOf(std::string_view text, const std::string &name, int base = 10) {
  const size_t line = text.find("\n" + name + ":");
  if (line == std::string_view::npos)
    return std::nullopt;
  text.remove_prefix(line + name.size() + 2);
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  uint64_t value = 0;
  const bool isNumber = std::from_chars(text.begin(), text.end(), value, base).ec == std::errc();
  return isNumber ? std::optional(value) : std::nullopt;
}

std::string describeOwnFile(int file) {
  return readWhole(AT_FDCWD, "/proc/self/fdinfo/" + std::to_string(file));
}

std::string linkName(int file) { return "fd/" + std::to_string(file); }

} // namespace

ProcFolder::ProcFolder(int pidfd)
    : number_(static_cast<int>(fieldOf(describeOwnFile(pidfd), "Pid").value_or(0))),
      folder_(hostCall(SYS_open, ("/proc/" + std::to_string(number_)).c_str(),
                       O_PATH | O_DIRECTORY | O_CLOEXEC)),
      status_(hostCall(SYS_openat, folder_.number(), "status", O_RDONLY | O_CLOEXEC)) {}

Result ProcFolder::openFile(int file) const {
  return hostCall(SYS_openat, folder_.number(), linkName(file).c_str(), O_PATH | O_CLOEXEC);
}

std::optional<struct stat> ProcFolder::statusOf(int file) const {
  struct stat status{};
  if (hostCall(SYS_newfstatat, folder_.number(), linkName(file).c_str(), &status, 0) != 0)
    return std::nullopt;
  return status;
}

int ProcFolder::accessMode(int file, int fetched) const {
  // Linux describes one open file at once. It names the inode from version 5.14.
  const std::string theirs = readWhole(folder_.number(), "fdinfo/" + std::to_string(file));
  const std::string ours = describeOwnFile(fetched);
  for (const char *name : {"mnt_id", "ino"})
    if (!fieldOf(ours, name) || fieldOf(ours, name) != fieldOf(theirs, name))
      return O_PATH;
  return static_cast<int>(fieldOf(theirs, "flags", 8).value_or(O_PATH) & (O_ACCMODE | O_PATH));
}

bool ProcFolder::tellsAccessMode(int fetched) {
  return fieldOf(describeOwnFile(fetched), "ino").has_value();
}

bool ProcFolder::isOpenForWriting(int file) const {
  struct stat link{};
  return hostCall(SYS_newfstatat, folder_.number(), linkName(file).c_str(), &link,
                  AT_SYMLINK_NOFOLLOW) == 0 &&
         (link.st_mode & S_IWUSR) != 0;
}

std::vector<int> ProcFolder::files() const {
  std::vector<int> numbers;
  const Result opened = hostCall(SYS_openat, folder_.number(), "fd", O_RDONLY | O_CLOEXEC);
  if (opened < 0)
    return numbers;
  const HostFile list(opened);
  alignas(dirent64) std::array<char, 4096> entries{};
  for (Result size = 0;
       (size = hostCall(SYS_getdents64, list.number(), entries.data(), entries.size())) > 0;) {
    for (Result offset = 0; offset < size;) {
      const char *entry = &entries[offset];
      const std::string_view name(entry + offsetof(dirent64, d_name));
      if (int number = 0; std::from_chars(name.begin(), name.end(), number).ec == std::errc())
        numbers.push_back(number);
      uint16_t length = 0;
      std::memcpy(&length, entry + offsetof(dirent64, d_reclen), sizeof length);
      offset += length;
    }
  }
  return numbers;
}

bool ProcFolder::hasRoom(int limit) const {
  return !statusOf(limit - 1) ||
         std::ranges::count_if(files(), [&](int number) { return number < limit; }) < limit;
}

uint64_t ProcFolder::watches(std::span<const int> files, uint64_t most) const {
  constexpr std::string_view kSet = "anon_inode:[eventpoll]";
  constexpr std::string_view kWatch = "\ntfd:";
  uint64_t count = 0;
  for (const int file : files) {
    std::array<char, kSet.size()> name{};
    hostCall(SYS_readlinkat, folder_.number(), linkName(file).c_str(), name.data(), name.size());
    if (!std::ranges::equal(name, kSet))
      continue;
    const std::string text = readWhole(folder_.number(), "fdinfo/" + std::to_string(file));
    for (size_t place = 0; (place = text.find(kWatch, place)) != std::string::npos; ++place)
      ++count;
    if (count > most)
      break;
  }
  return count;
}

bool ProcFolder::hasDefaultAction(int signal) const {
  const std::string status = readWhole(folder_.number(), "status");
  const uint64_t taken =
      fieldOf(status, "SigCgt", 16).value_or(-1) | fieldOf(status, "SigIgn", 16).value_or(-1);
  return (taken >> (signal - 1) & 1) == 0;
}

void ProcFolder::offerToMemoryKiller() const {
  constexpr std::string_view kFirst = "1000";
  const Result file = hostCall(SYS_openat, folder_.number(), "oom_score_adj", O_WRONLY | O_CLOEXEC);
  if (file >= 0)
    hostCall(SYS_write, HostFile(file).number(), kFirst.data(), kFirst.size());
}

uint64_t ProcFolder::threads() const {
  struct stat status{};
  orThrow(hostCall(SYS_newfstatat, folder_.number(), "task", &status, 0));
  return status.st_nlink - 2;
}

std::optional<uint64_t> ProcFolder::privateMemory() const {
  const std::string status = readWhole(status_.number());
  if (fieldOf(status, "Threads") && !fieldOf(status, "RssAnon"))
    return std::nullopt;
  uint64_t kibibytes = 0;
  for (const char *name : {"RssAnon", "VmSwap", "VmPTE"})
    kibibytes += fieldOf(status, name).value_or(0);
  return kibibytes << 10;
}

} // namespace cheri::process
