// The files that a helper may use with no grant: the shared objects that the loader looks for, what
// the C and C++ libraries read of their own accord, and its own description in `/proc`.
#pragma once

#include <mutex>
#include <set>

#include "cheri/kernel/remote.h"
#include "cheri/process/child.h"

namespace cheri::process {

/// Thread-safe.
class Exemptions {
public:
  Exemptions(const Launch &launch, const kernel::Process &process);

  /// The launch's, with the loader's variables made safe.
  [[nodiscard]] const std::vector<std::string> &environment() const { return environment_; }
  /// A line for each thing that was left out of that.
  [[nodiscard]] const std::vector<std::string> &warnings() const { return warnings_; }

  /// As `RemoteCall::exemption`. `self` is the helper's number in `/proc`.
  [[nodiscard]] kernel::Exemption find(const std::string &path, std::span<const std::string> links,
                                       int self) const;

private:
  using Folders = std::set<std::string, std::less<>>;

  void chooseEnvironment(const Launch &launch, const kernel::Process &process);
  void addLibraryFolders(const Launch::Library &library, const kernel::Process &process);
  [[nodiscard]] bool isLibrary(const std::string &path) const;

  std::vector<std::string> environment_;
  std::vector<std::string> warnings_;
  /// Beyond the system's, and without their subfolders.
  Folders libraryFolders_;
  /// Where the loader will look in vain, such as folders of the machine that built the library.
  Folders missingFolders_;
  mutable std::once_flag hasReadCache_;
  mutable std::string loaderCache_;
};

} // namespace cheri::process
