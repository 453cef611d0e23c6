#include "src/exemptions.h"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "src/base.h"
#include "src/run_path.h"

namespace cheri::process {
namespace {

using kernel::Exemption;

template <typename... Names> constexpr auto namesOf(Names... names) {
  return std::array{std::string_view(names)...};
}

constexpr auto kSystemFolders =
    namesOf("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64");

/// The loader tries these below each folder.
constexpr auto kVariantFolders = namesOf("glibc-hwcaps", "x86-64-v2", "x86-64-v3", "x86-64-v4",
                                         "tls", "x86_64", "haswell", "xeon_phi", "avx512_1");

constexpr std::string_view kLoaderCache = "/etc/ld.so.cache";

/// These, and all below them, describe the machine or hold its locales, and tell nothing of a user.
constexpr auto kReadable = namesOf(
    kLoaderCache, "/dev/random", "/dev/urandom", "/dev/zero", "/etc/locale.alias", "/etc/timezone",
    "/proc/cpuinfo", "/proc/filesystems", "/proc/loadavg", "/proc/meminfo", "/proc/stat",
    "/proc/sys/crypto/fips_enabled", "/proc/sys/kernel/cap_last_cap",
    "/proc/sys/kernel/ngroups_max", "/proc/sys/kernel/osrelease", "/proc/sys/kernel/random/uuid",
    "/proc/sys/net/core/somaxconn", "/proc/sys/net/ipv4/tcp_fastopen", "/proc/sys/vm/max_map_count",
    "/proc/sys/vm/mmap_min_addr", "/proc/sys/vm/overcommit_memory", "/proc/uptime", "/proc/version",
    "/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm/transparent_hugepage",
    "/usr/lib/gconv", "/usr/lib/locale", "/usr/lib/x86_64-linux-gnu/gconv", "/usr/lib64/gconv",
    "/usr/share/locale", "/usr/share/locale-langpack");

/// Libraries size their pools of threads, and their caches, by a container's limits.
constexpr std::string_view kControlGroups = "/sys/fs/cgroup";
constexpr auto kLimitFiles = namesOf("cpu.cfs_period_us", "cpu.cfs_quota_us", "cpu.max",
                                     "memory.high", "memory.limit_in_bytes", "memory.max");

/// Libraries look here, or follow links from here, to tune themselves, and manage without. Other
/// devices are not hidden, since a library that needs one must be told of the grant.
constexpr auto kHidden = namesOf("/etc/malloc.conf", "/etc/selinux", "/selinux", "/sys/block",
                                 "/sys/dev", "/sys/devices/cpu_atom", "/sys/devices/cpu_core",
                                 "/sys/devices/system", "/sys/fs/selinux", "/sys/kernel/mm");

/// Of the helper's own files in `/proc`. The host opens them, perhaps as root, so those that would
/// then show something of Linux's own are not here.
constexpr auto kOwnFiles =
    namesOf("", "auxv", "cgroup", "cmdline", "comm", "exe", "fd", "limits", "maps", "smaps",
            "smaps_rollup", "stat", "statm", "status", "task");

bool isAtOrBelow(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder == "/" || path[folder.size()] == '/');
}

bool isBelowAny(std::string_view path, const auto &folders) {
  return std::ranges::any_of(folders, [&](const auto &each) { return isAtOrBelow(path, each); });
}

bool leadsToAny(std::string_view path, const auto &folders) {
  return std::ranges::any_of(folders, [&](const auto &each) { return isAtOrBelow(each, path); });
}

bool isAnyOf(std::string_view name, const auto &names) {
  return std::ranges::find(names, name) != names.end();
}

std::string_view lastName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view folderOf(std::string_view path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

/// Whether the loader would try `path` as a folder on account of one of `folders`.
bool isSearched(std::string_view path, const std::set<std::string, std::less<>> &folders) {
  while (!folders.contains(path) && isAnyOf(lastName(path), kVariantFolders))
    path = folderOf(path);
  return folders.contains(path);
}

bool isNamedAsLibrary(std::string_view path) {
  return path.ends_with(".so") || lastName(path).find(".so.") != std::string_view::npos;
}

/// `rest` is what follows the number of the process.
Exemption findOwnFile(std::string_view rest) {
  constexpr std::string_view kThreads = "/task/";
  if (rest.starts_with(kThreads)) {
    rest.remove_prefix(std::min(rest.find('/', kThreads.size()), rest.size()));
    // This is how `pthread_setname_np` names another thread.
    if (rest == "/comm")
      return Exemption::ReadAndWrite;
  }
  return isAnyOf(rest.substr(rest.empty() ? 0 : 1), kOwnFiles) ? Exemption::Read : Exemption::None;
}

/// The host may be root, and a few files in `/sys` then show addresses of Linux's own.
bool isForSomeUsers(const std::string &path) {
  struct stat status{};
  return hostCall(SYS_lstat, path.c_str(), &status) == 0 && (status.st_mode & S_IROTH) == 0;
}

std::string plainFolder(const std::string &path) {
  std::error_code error;
  std::string plain = std::filesystem::weakly_canonical(path, error);
  if (plain.size() > 1 && plain.ends_with('/'))
    plain.pop_back();
  return plain;
}

} // namespace

Exemptions::Exemptions(const Launch &launch, const kernel::Process &process) {
  chooseEnvironment(launch, process);
  for (const Launch::Library &library : launch.libraries)
    addLibraryFolders(library, process);
  libraryFolders_.erase("");
  missingFolders_.erase("");
}

void Exemptions::chooseEnvironment(const Launch &launch, const kernel::Process &process) {
  const std::string prefix = "LD_LIBRARY_PATH=";
  const char *inherited = std::getenv("LD_LIBRARY_PATH");
  std::string wanted = inherited != nullptr ? inherited : "";
  for (const std::string &variable : launch.environment) {
    if (variable.starts_with(prefix))
      wanted = variable.substr(prefix.size());
    else if (!variable.starts_with("LD_"))
      environment_.push_back(variable);
    else
      warnings_.push_back(policy::escapeItem(variable.substr(0, variable.find('='))) +
                          " is not passed on: the loader would obey it before confinement begins");
  }
  if (wanted.empty())
    return;

  std::string kept;
  for (const std::string &part : splitSearchPath(wanted, ":;")) {
    std::error_code error;
    const std::string folder = std::filesystem::absolute(part.empty() ? "." : part, error);
    // The next helper would take its C library from there before it is confined.
    if (error || folder.find_first_of("$:;") != std::string::npos || process.couldChange(folder)) {
      warnings_.push_back(policy::escapeItem(folder) +
                          " is left out of LD_LIBRARY_PATH: the sandbox could change it");
      continue;
    }
    kept += (kept.empty() ? "" : ":") + folder;
    libraryFolders_.insert(plainFolder(folder));
  }
  if (!kept.empty())
    environment_.push_back(prefix + kept);
}

void Exemptions::addLibraryFolders(const Launch::Library &library, const kernel::Process &process) {
  const std::string origin(folderOf(library.path));
  libraryFolders_.insert(plainFolder(origin));
  for (const std::string &entry : runPathOf(library.file)) {
    const std::string_view first = std::string_view(entry).substr(0, entry.find('/'));
    const bool isRelative = first == "$ORIGIN" || first == "${ORIGIN}";
    const std::string folder = isRelative ? origin + entry.substr(first.size()) : entry;
    if (!folder.starts_with('/'))
      continue;
    // The library chose these names, so it gets only those that are near it.
    const std::string plain = plainFolder(folder);
    const std::string home = plainFolder(origin);
    const bool isNear =
        isRelative && (isAtOrBelow(plain, home) || folderOf(plain) == folderOf(home));
    std::error_code error;
    if (isNear && std::filesystem::is_directory(plain, error) && !process.couldChange(folder))
      libraryFolders_.insert(plain);
    else if (hostCall(SYS_access, folder.c_str(), F_OK) != 0)
      missingFolders_.insert(plain);
  }
}

bool Exemptions::isLibrary(const std::string &path) const {
  if (!isNamedAsLibrary(path))
    return false;
  if (isBelowAny(path, kSystemFolders) || isSearched(folderOf(path), libraryFolders_))
    return true;
  std::call_once(hasReadCache_,
                 [&] { loaderCache_ = readWhole(AT_FDCWD, std::string(kLoaderCache)); });
  return loaderCache_.find('\0' + path + '\0') != std::string::npos;
}

Exemption Exemptions::find(const std::string &path, std::span<const std::string> links,
                           int self) const {
  if (!path.starts_with('/'))
    return Exemption::None;
  if (path == "/dev/null")
    return Exemption::ReadAndWrite;
  if (const std::string own = "/proc/" + std::to_string(self); isAtOrBelow(path, own))
    return findOwnFile(std::string_view(path).substr(own.size()));
  if (isBelowAny(path, kReadable) ||
      (isAtOrBelow(path, kControlGroups) && isAnyOf(lastName(path), kLimitFiles)))
    return isForSomeUsers(path) ? Exemption::Hidden : Exemption::Read;
  if (isLibrary(path) ||
      (isNamedAsLibrary(path) &&
       std::ranges::any_of(links, [&](const auto &link) { return isLibrary(link); })))
    return Exemption::SharedObject;
  if (isBelowAny(path, kSystemFolders) || isSearched(path, libraryFolders_) ||
      leadsToAny(path, kSystemFolders) || leadsToAny(path, libraryFolders_) ||
      leadsToAny(path, kReadable) || isAtOrBelow(path, kControlGroups) || path == "/proc/self" ||
      path == "/proc/thread-self")
    return Exemption::LookUp;
  // `/proc/self/exe` leads to such a name, which no grant could open.
  if (path.starts_with("/memfd:"))
    return Exemption::Hidden;
  const auto isHidden = [](const std::string &each) { return isBelowAny(each, kHidden); };
  if (isHidden(path) || std::ranges::any_of(links, isHidden) || isSearched(path, missingFolders_) ||
      (isNamedAsLibrary(path) && isSearched(folderOf(path), missingFolders_)))
    return Exemption::Hidden;
  return Exemption::None;
}

} // namespace cheri::process
