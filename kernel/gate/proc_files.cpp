#include "gate/proc_files.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

namespace cheri::kernel {
namespace {

constexpr auto kPublic = std::to_array<std::string_view>(
    {"",     "cgroup",    "comm",      "cpuset", "cwd",  "exe",       "gid_map",
     "io",   "limits",    "mountinfo", "mounts", "net",  "oom_score", "oom_score_adj",
     "root", "schedstat", "statm",     "status", "task", "uid_map"});

/// Removes and returns the first name of a path that is empty or starts with a slash.
std::string_view takeFirst(std::string_view &path) {
  const std::string_view first = path.substr(0, path.find('/', 1));
  path.remove_prefix(first.size());
  return first.substr(first.empty() ? 0 : 1);
}

std::optional<int> toNumber(std::string_view name) {
  int number = -1;
  const char *end = std::from_chars(name.begin(), name.end(), number).ptr;
  return end == name.end() && number >= 0 ? std::optional(number) : std::nullopt;
}

/// A path below the folder of a process, or of one of its threads.
struct ProcessFile {
  int process;
  std::string_view name;
  std::string_view rest;

  [[nodiscard]] bool isPrivate() const { return std::ranges::find(kPublic, name) == kPublic.end(); }
};

/// `path` starts at the root of a `proc` file system.
std::optional<ProcessFile> parse(std::string_view path) {
  const std::optional<int> process = toNumber(takeFirst(path));
  if (!process)
    return std::nullopt;
  std::string_view name = takeFirst(path);
  if (name == "task") {
    takeFirst(path);
    name = takeFirst(path);
  }
  return ProcessFile{.process = *process, .name = name, .rest = path};
}

std::optional<ProcessFile> parseAbsolute(std::string_view path) {
  return takeFirst(path) == "proc" ? parse(path) : std::nullopt;
}

} // namespace

std::optional<int> hostProcess() {
  std::error_code ignored;
  return toNumber(std::filesystem::read_symlink("/proc/self", ignored).native());
}

std::optional<ProcessPath> splitProcessPath(std::string_view path) {
  const std::optional<int> process =
      takeFirst(path) == "proc" ? toNumber(takeFirst(path)) : std::nullopt;
  return process ? std::optional(ProcessPath{.process = *process, .rest = path}) : std::nullopt;
}

std::optional<int> fileDescriptorNamed(std::string_view path, std::optional<int> self) {
  std::optional<ProcessFile> file = parseAbsolute(path);
  if (!file || file->name != "fd" || file->process != (self ? self : hostProcess()))
    return std::nullopt;
  return toNumber(takeFirst(file->rest));
}

bool isPrivateToProcess(std::string_view path) {
  const std::optional<ProcessFile> file = parseAbsolute(path);
  return file && file->isPrivate();
}

bool isPrivateInProc(std::string_view path) {
  if (path.ends_with("/kcore") || path.ends_with("/vmcore"))
    return true;
  if (path.starts_with("/proc/"))
    return isPrivateToProcess(path);
  for (; !path.empty(); takeFirst(path))
    if (const std::optional<ProcessFile> file = parse(path); file && file->isPrivate())
      return true;
  return false;
}

} // namespace cheri::kernel
