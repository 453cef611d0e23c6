// Which files a policy grants.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cheri/policy/policy.h"

namespace cheri::kernel {

/// Linux's own limit, for one path.
inline constexpr int kMostLinks = 40;

/// An absolute path with no `.`, `..`, repeated slash or symbolic link in it.
///
/// Links can change at any moment, so by itself this proves nothing. The gate opens such a path
/// only with `openPlain`, so that Linux resolves it beneath the folders that it names.
struct PlainPath {
  /// How the original ended. After a slash, `.` or `..`, it must lead to a folder.
  enum class Ending : uint8_t { Name, Slash, Dots };

  std::string text;
  Ending ending = Ending::Name;
  /// Set if the way led to `/proc/self/fd/N`, where it stopped. `text` is then `/dev/fd/N`.
  std::optional<int> fileDescriptor{};
  /// What came after that.
  std::string rest{};
};

/// What to do if the path's last name is a symbolic link.
enum class LastLink : uint8_t {
  Follow,
  Keep,  ///< Unless a slash comes after it, as for `lstat`.
  Entry, ///< Keep it even then, as for `unlink`.
};

/// What `makePlain` finds at a path: a symbolic link, or the error that stops Linux there.
struct Obstacle {
  const std::string &path;
  /// Zero for a link.
  int error;
};

/// Whom `/proc/self` and `/proc/thread-self` mean, if not the host.
struct Self {
  int process;
  int thread;

  /// The text of the link at a plain path, or nothing if it is neither of those.
  [[nodiscard]] std::optional<std::string> readLink(std::string_view path) const;
};

/// Follows the links in an absolute path. Unless `notice` throws, it goes on past an error as if a
/// folder were there. It stops short at what is private to a process in `/proc`.
PlainPath makePlain(std::string_view path, LastLink lastLink,
                    const std::function<void(const Obstacle &)> &notice,
                    std::optional<Self> self = {});

/// Whether `path` is `folder` or is below it. Both are plain.
bool isBeneath(std::string_view path, std::string_view folder);

/// A policy's `read` and `write`, with their links followed once, at construction. The
/// time zones are always readable, since without them local time would silently be UTC.
class FileGrants {
public:
  explicit FileGrants(const policy::ClassPolicy &policy);

  // Each takes a plain path. No grant covers a relative one, or the name of a pipe.
  [[nodiscard]] bool mayRead(std::string_view path) const { return covers(read_, path); }
  [[nodiscard]] bool mayWrite(std::string_view path) const { return covers(write_, path); }
  /// Whether the policy names exactly this for reading.
  [[nodiscard]] bool isReadGrant(std::string_view path) const { return read_.contains(path); }
  /// Whether the policy names exactly this for writing.
  [[nodiscard]] bool isWriteGrant(std::string_view path) const { return write_.contains(path); }
  /// Whether it is on the way to a grant, by the policy's spelling or the true one.
  [[nodiscard]] bool leadsToGrant(std::string_view path) const { return ways_.contains(path); }
  /// Whether anything at or below `path` may be read.
  [[nodiscard]] bool holdsReadable(std::string_view path) const;
  [[nodiscard]] bool holdsWritable(std::string_view path) const;

  /// A line for each grant that was left out.
  [[nodiscard]] const std::vector<std::string> &warnings() const { return warnings_; }

private:
  using Paths = std::set<std::string, std::less<>>;

  static bool covers(const Paths &grants, std::string_view path);
  void addWayTo(std::string_view path);

  Paths read_;
  Paths write_;
  Paths ways_;
  std::vector<std::string> warnings_;
};

} // namespace cheri::kernel
