#include "mapped_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "calls.h"
#include "lending.h"

namespace cheri::helper {
namespace {

/// A library can remap with its own system calls, unseen. So Linux is asked again unless the buffer
/// is a small one in mid-page, as a database's records are.
constexpr uint64_t kLargestUnchecked = 64 << 10;

struct FileMapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  dev_t device = 0;
  ino_t inode = 0;
  bool isWritable = false;
  std::string path;

  [[nodiscard]] bool holds(uint64_t address, uint64_t size) const {
    return address >= start && address + size <= end;
  }
  [[nodiscard]] bool isOfSameFile(const FileMapping &other) const {
    return device == other.device && inode == other.inode;
  }
  [[nodiscard]] bool liesAlike(const FileMapping &other) const {
    return isOfSameFile(other) && start - offset == other.start - other.offset;
  }
};

struct Known {
  FileMapping mapping;
  /// False if Java gets copies of it.
  bool isInJvm;
};

constinit Mutex knownMutex;
/// All that is known lies between these.
constinit std::atomic<uint64_t> knownStart = UINT64_MAX;
constinit std::atomic<uint64_t> knownEnd = 0;
constinit std::atomic<bool> isOutOfDate = false;

std::vector<Known> &known() {
  static auto &made = *new std::vector<Known>;
  return made;
}

/// A line is `start-end rwxs offset major:minor inode path`.
std::optional<FileMapping> parseShared(char *line) {
  constexpr size_t kAccessLetters = 4;
  // Each number has one character after it.
  const auto number = [&](int base) {
    const uint64_t value = std::strtoull(line, &line, base);
    ++line;
    return value;
  };
  FileMapping mapping;
  mapping.start = number(16);
  mapping.end = number(16);
  if (line[kAccessLetters - 1] != 's')
    return std::nullopt;
  mapping.isWritable = line[1] == 'w';
  line += kAccessLetters;
  mapping.offset = number(16);
  const uint64_t driver = number(16);
  mapping.device = makedev(driver, number(16));
  mapping.inode = number(10);
  line += std::strspn(line, " ");
  mapping.path.assign(line, std::strcspn(line, "\n"));
  return mapping;
}

/// The shared ones, with those that continue one another joined. Nothing if Linux cannot be asked.
std::optional<std::vector<FileMapping>> readMappings() {
  FILE *list = std::fopen("/proc/self/maps", "re");
  if (list == nullptr)
    return std::nullopt;
  std::vector<FileMapping> all;
  char *line = nullptr;
  for (size_t room = 0; getline(&line, &room, list) > 0;) {
    std::optional<FileMapping> parsed = parseShared(line);
    if (!parsed)
      continue;
    FileMapping &next = *parsed;
    if (!all.empty() && all.back().end == next.start && all.back().liesAlike(next)) {
      all.back().end = next.end;
      all.back().isWritable |= next.isWritable;
    } else {
      all.push_back(std::move(next));
    }
  }
  std::free(line);
  std::ignore = std::fclose(list);
  return all;
}

/// False after a fault.
bool forgetAllBut(Lane &lane, const std::vector<FileMapping> &current) {
  bool isSound = true;
  std::erase_if(known(), [&](const Known &each) {
    const bool remains = std::ranges::any_of(current, [&](const FileMapping &now) {
      return now.liesAlike(each.mapping) && now.start == each.mapping.start &&
             now.end == each.mapping.end;
    });
    if (!remains && each.isInJvm && isSound)
      isSound = lane.tryRequest({Request::UnmapFile, {each.mapping.start}}).has_value();
    return !remains;
  });
  return isSound;
}

/// One that the library can read the file through, or -1.
int findOpen(dev_t device, ino_t inode) {
  for (int number = STDERR_FILENO + 1; number < porterSocket(); ++number)
    if (struct stat status{}; syscall(SYS_fstat, number, &status) == 0 && status.st_ino == inode &&
                              status.st_dev == device &&
                              (fcntl(number, F_GETFL) & (O_WRONLY | O_PATH)) == 0)
      return number;
  return -1;
}

/// Gives zero or errno, which is `ENOENT` if the file has no name and is closed. Nothing after a
/// fault.
std::optional<int> mapInJvm(Lane &lane, const FileMapping &mapping) {
  const bool hasName = !mapping.path.ends_with(" (deleted)");
  int file = findOpen(mapping.device, mapping.inode);
  // On a layered file system, `stat` gives other numbers than the mapping does.
  struct stat named{};
  if (file < 0 && hasName && stat(mapping.path.c_str(), &named) == 0 &&
      named.st_dev != mapping.device)
    file = findOpen(named.st_dev, named.st_ino);
  // Closing this drops no lock of the library's, which would need the file to be open.
  const int opened = file < 0 && hasName ? open(mapping.path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0 && opened < 0)
    return hasName ? errno : ENOENT;
  std::optional<Words> reply = Words{ENOENT};
  if (file >= 0 || (syscall(SYS_fstat, opened, &named) == 0 &&
                    (named.st_dev != mapping.device || named.st_ino == mapping.inode)))
    reply = lane.tryRequest({Request::MapFile,
                             {static_cast<uint64_t>(std::max(file, opened)), mapping.offset,
                              mapping.end - mapping.start, mapping.start}});
  if (opened >= 0)
    close(opened);
  return reply ? std::optional(static_cast<int>(reply->front())) : std::nullopt;
}

struct Loan {
  enum class Kind : uint8_t { File, Copy, Refused, Faulted } kind;
  int error = 0;
};

Loan prepare(Lane &lane, uint64_t address, uint64_t size) {
  const KeptErrno kept;
  const std::scoped_lock lock(knownMutex);
  const auto find = [&]() -> std::optional<Loan> {
    for (const Known &each : known())
      if (each.mapping.holds(address, size))
        return Loan{each.isInJvm ? Loan::Kind::File : Loan::Kind::Copy};
    return std::nullopt;
  };
  if (!isOutOfDate && size <= kLargestUnchecked && address % kPage != 0)
    if (const std::optional<Loan> found = find())
      return *found;
  if (!isShared(address & -kPage))
    return {Loan::Kind::Copy};

  isOutOfDate = false;
  const std::optional<std::vector<FileMapping>> all = readMappings();
  if (!all) {
    isOutOfDate = true;
    return {Loan::Kind::Refused, errno};
  }
  if (!forgetAllBut(lane, *all))
    return {Loan::Kind::Faulted};
  if (const std::optional<Loan> found = find())
    return *found;
  const auto mapping = std::ranges::find_if(
      *all, [&](const FileMapping &each) { return each.holds(address, size); });
  if (mapping == all->end())
    return {Loan::Kind::Refused, EFAULT};
  // These are private pages that an earlier buffer has moved.
  if (mapping->path.starts_with("/memfd:cheri-jni-memory"))
    return {Loan::Kind::Copy};

  const std::optional<int> error = mapInJvm(lane, *mapping);
  if (!error)
    return {Loan::Kind::Faulted};
  // The library can change a file that it cannot open only through another mapping.
  const bool isFinal = *error == ENOENT && std::ranges::none_of(*all, [&](const FileMapping &each) {
    return each.isWritable && each.isOfSameFile(*mapping);
  });
  if (*error != 0 && *error != ENOSYS && !isFinal)
    return {Loan::Kind::Refused, *error};
  knownStart = std::min<uint64_t>(knownStart, mapping->start);
  knownEnd = std::max<uint64_t>(knownEnd, mapping->end);
  known().push_back({*mapping, *error == 0});
  return {*error == 0 ? Loan::Kind::File : Loan::Kind::Copy};
}

} // namespace

Message lendReadOnly(Lane &lane, uint64_t address, uint64_t size) {
  const auto [kind, error] = prepare(lane, address, size);
  if (kind == Loan::Kind::File)
    return {Request::LendFile, {address, size}};
  if (kind == Loan::Kind::Copy)
    return {Request::LendCopy, {lane.stage(at(address), size), size, address}};
  if (kind == Loan::Kind::Faulted)
    abandonCall();
  std::array<char, 384> problem{};
  std::snprintf(problem.data(), problem.size(),
                "the JVM cannot map the file behind this shared mapping (%s); keep the file open "
                "or grant reading it, or rebuild the library with cheri-cc",
                std::strerror(error));
  fail(FaultKind::Permission, "NewDirectByteBuffer", problem.data());
}

void noteRemapped(uint64_t start, uint64_t size) {
  if (start < knownEnd && start + size > knownStart)
    isOutOfDate = true;
}

bool releaseUnmappedFiles(Lane &lane) {
  if (!isOutOfDate.load(std::memory_order_relaxed)) [[likely]]
    return true;
  const std::scoped_lock lock(knownMutex);
  isOutOfDate = false;
  const std::optional<std::vector<FileMapping>> all = readMappings();
  if (!all)
    return isOutOfDate = true;
  const bool isSound = forgetAllBut(lane, *all);
  if (known().empty()) {
    knownStart = UINT64_MAX;
    knownEnd = 0;
  }
  return isSound;
}

} // namespace cheri::helper
