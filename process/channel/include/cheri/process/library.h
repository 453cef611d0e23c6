// A prebuilt library, dressed as a sandbox class.
//
// Each sandbox of that class is a proxy. It holds the references, the IDs and the quota, and its
// functions forward their calls to one helper process. So scopes, recovery, the checked JNI and the
// gate treat it as they treat any other.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cheri/policy/policy.h"
#include "cheri/process/host.h"
#include "cheri/process/off_heap.h"

namespace cheri::process {

class OwnedFile;
struct Target;

/// Thread-safe.
class Library : public std::enable_shared_from_this<Library> {
public:
  /// A sealed copy of the file that was at `path`.
  struct Image {
    std::string path;
    std::shared_ptr<const OwnedFile> file;
  };

  /// Copies the file and runs none of it. `exports` are its `Java_` functions, which come first in
  /// the class's table. Each helper loads the `dependencies` before it. Throws `LoadError`.
  Library(Host &host, std::string name, const std::string &path, std::vector<std::string> exports,
          std::span<const Library *const> dependencies);
  ~Library();
  Library(const Library &) = delete;
  Library &operator=(const Library &) = delete;

  [[nodiscard]] std::shared_ptr<SandboxClass> sandboxClass();
  /// A function of the class's table, for a Java method that has this signature. A prebuilt library
  /// does not say what its functions take.
  [[nodiscard]] const abi::Function &typed(const abi::Function &function,
                                           std::string_view signature);

  /// Makes a proxy. Attach its `kernel::Process`; `__cheri_entry_start` then starts its helper.
  [[nodiscard]] std::shared_ptr<Sandbox>
  createSandbox(SandboxOptions options, std::shared_ptr<const policy::ClassPolicy> policy,
                std::vector<std::string> environment, OffHeap offHeap);

  /// Whether `now` is an address in a proxy's helper, which another helper could have had as
  /// `earlier`.
  static bool isSamePointer(const Sandbox &proxy, uint64_t earlier, uint64_t now);

  // For the channel.

  [[nodiscard]] Host &host() const { return host_; }
  [[nodiscard]] const std::string &name() const { return name_; }
  /// In the order in which they are loaded, which ends with the library's own.
  [[nodiscard]] const std::vector<Image> &images() const { return images_; }

  /// The entry that stands for whatever a helper calls `key`. Faults when the table is full.
  [[nodiscard]] Pointer functionWithKey(const std::string &key);
  /// Empty if there is no such function.
  [[nodiscard]] std::string keyOf(uint64_t function);

private:
  Host &host_;
  const std::string name_;
  std::vector<Image> images_;
  std::vector<abi::Function> functions_;
  abi::Class layout_{};
  std::shared_ptr<SandboxClass> class_;

  std::mutex mutex_;
  /// By the index in `functions_`.
  std::deque<std::string> keys_;
  std::map<std::string, uint32_t, std::less<>> registered_;
  std::map<std::pair<uint32_t, std::string>, std::unique_ptr<Target>> targets_;
};

/// The memory that direct buffers keep after their helpers have ended. Only a collection frees it.
[[nodiscard]] uint64_t bytesLentByEndedHelpers();

} // namespace cheri::process
