#include "gate/host_files.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "gate/file_grants.h"
#include "gate/host_locks.h"

namespace cheri::kernel {
namespace {

namespace fs = std::filesystem;

std::optional<Inode> inodeAt(const std::string &path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0)
    return std::nullopt;
  return Inode{status.st_dev, status.st_ino};
}

/// The libraries that the host has loaded. Thread-safe.
class Libraries {
public:
  bool include(const std::string &path, std::optional<Inode> inode) {
    const std::scoped_lock lock(mutex_);
    refresh();
    return (!jdk_.empty() && isBeneath(path, jdk_)) ||
           std::ranges::any_of(byName_, [&](const auto &entry) {
             const Library &library = entry.second;
             // Once the library has been replaced, Linux may have used that inode again.
             return library.path == path ||
                    (library.inode == inode && inodeAt(library.path).value_or(*inode) == inode);
           });
  }

  bool anyBeneath(const std::string &folder) {
    const std::scoped_lock lock(mutex_);
    refresh();
    return std::ranges::any_of(byName_, [&](const auto &entry) {
      const Library &library = entry.second;
      return isBeneath(library.path, folder);
    });
  }

private:
  struct Library {
    std::string path;
    Inode inode;
  };

  void refresh() {
    struct Survey {
      uint64_t known;
      uint64_t changes = 0;
      std::vector<std::string> names{};
    } survey{.known = changes_};
    dl_iterate_phdr(
        [](dl_phdr_info *library, size_t /*size*/, void *argument) {
          auto &survey = *static_cast<Survey *>(argument);
          survey.changes = library->dlpi_adds + library->dlpi_subs;
          if (survey.changes == survey.known)
            return 1;
          survey.names.emplace_back(library->dlpi_name);
          return 0;
        },
        &survey);
    if (std::exchange(changes_, survey.changes) == survey.changes)
      return;
    auto known = std::exchange(byName_, {});
    for (const std::string &name : survey.names) {
      std::error_code error;
      const fs::path path = fs::canonical(name.empty() ? "/proc/self/exe" : name, error);
      if (const std::optional<Inode> inode = inodeAt(path))
        byName_[name] = {.path = path, .inode = *inode};
      else
        byName_.insert(known.extract(name));
      // The JDK's modules, classes and other libraries are in this folder and below it.
      if (path.filename() == "libjava.so")
        jdk_ = path.parent_path();
    }
  }

  std::mutex mutex_;
  uint64_t changes_ = 0;
  std::map<std::string, Library> byName_;
  std::string jdk_;
};

Libraries &libraries() {
  // Never destroyed, since threads may be in the gate when the host exits.
  static auto *const kLibraries = new Libraries;
  return *kLibraries;
}

} // namespace

bool isMonitoringFile(const std::string &path) {
  // HotSpot has these names built in, whatever `java.io.tmpdir` says.
  return path.starts_with("/tmp/hsperfdata_") || path.starts_with("/tmp/.java_pid");
}

bool holdsHostCode(const std::string &path) { return libraries().anyBeneath(path); }

bool isHostCode(const std::string &path) {
  const std::optional<Inode> inode = inodeAt(path);
  if (libraries().include(path, inode))
    return true;
  return path.ends_with(".jar") && inode &&
         std::ranges::any_of(hostFileDescriptorsOf(*inode), [](int number) {
           return (hostCall(SYS_fcntl, number, F_GETFL) & O_ACCMODE) == O_RDONLY;
         });
}

} // namespace cheri::kernel
