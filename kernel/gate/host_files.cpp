#include "gate/host_files.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

#include "gate/file_grants.h"
#include "gate/host_locks.h"

namespace cheri::kernel {
namespace {

namespace fs = std::filesystem;

/// The libraries that the host has loaded. Thread-safe.
class Libraries {
public:
  bool include(const std::string &path) {
    const std::scoped_lock lock(mutex_);
    refresh();
    return paths_.contains(path) || (!jdk_.empty() && isBeneath(path, jdk_));
  }

private:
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
    paths_.clear();
    for (const std::string &name : survey.names) {
      std::error_code error;
      const fs::path path = fs::canonical(name.empty() ? "/proc/self/exe" : name, error);
      if (!error)
        paths_.insert(path);
      // The JDK's modules, classes and other libraries are in this folder and below it.
      if (path.filename() == "libjava.so")
        jdk_ = path.parent_path();
    }
  }

  std::mutex mutex_;
  uint64_t changes_ = 0;
  std::set<std::string> paths_;
  std::string jdk_;
};

} // namespace

bool isMonitoringFile(const std::string &path) {
  // HotSpot has these names built in, whatever `java.io.tmpdir` says.
  return path.starts_with("/tmp/hsperfdata_") || path.starts_with("/tmp/.java_pid");
}

bool isHostCode(const std::string &path) {
  // Never destroyed, since threads may be in the gate when the host exits.
  static auto *const kLibraries = new Libraries;
  if (kLibraries->include(path))
    return true;
  struct stat status{};
  return path.ends_with(".jar") && lstat(path.c_str(), &status) == 0 &&
         std::ranges::any_of(hostDescriptorsOf({status.st_dev, status.st_ino}), [](int number) {
           return (hostCall(SYS_fcntl, number, F_GETFL) & O_ACCMODE) == O_RDONLY;
         });
}

} // namespace cheri::kernel
