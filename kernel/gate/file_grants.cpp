#include "gate/file_grants.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "cheri/kernel/host.h"
#include "gate/proc_files.h"

namespace cheri::kernel {
namespace {

/// Removes and returns the first name of `path`, leaving the slashes after it.
std::string takeName(std::string &path) {
  const size_t start = std::min(path.find_first_not_of('/'), path.size());
  const size_t end = std::min(path.find('/', start), path.size());
  std::string name = path.substr(start, end - start);
  path.erase(0, end);
  return name;
}

/// The folder above, with the root as the empty string.
std::string_view above(std::string_view path) {
  return path.substr(0, path.empty() ? 0 : path.rfind('/'));
}

} // namespace

std::optional<std::string> Self::readLink(std::string_view path) const {
  if (path == "/proc/self")
    return std::to_string(process);
  if (path == "/proc/thread-self")
    return std::to_string(process) + "/task/" + std::to_string(thread);
  return std::nullopt;
}

PlainPath makePlain(std::string_view path, LastLink lastLink,
                    const std::function<void(const Obstacle &)> &notice, std::optional<Self> self) {
  std::string done;
  std::string rest(path);
  using enum PlainPath::Ending;
  PlainPath::Ending ending = Name;
  int links = 0;
  for (std::string name; !(name = takeName(rest)).empty();) {
    const bool isLast = rest.find_first_not_of('/') == std::string::npos;
    ending = rest.empty() ? Name : Slash;
    if (name == "..")
      done.resize(above(done).size());
    if (name == "." || name == "..") {
      ending = Dots;
      continue;
    }
    done += "/" + name;
    if (done.size() + rest.size() >= 2 * PATH_MAX)
      throw Errno{ENAMETOOLONG};
    if (const std::optional<int> number =
            fileDescriptorNamed(done, self ? std::optional(self->process) : std::nullopt))
      return {.text = "/dev/fd/" + std::to_string(*number), .fileDescriptor = number, .rest = rest};
    // Even whether a name exists there can give an address away.
    if (isPrivateToProcess(done) && name != "fd")
      return {.text = done};
    if ((isLast && lastLink == LastLink::Entry) || (rest.empty() && lastLink == LastLink::Keep))
      break;

    struct stat status{};
    if (lstat(done.c_str(), &status) != 0) {
      if (!isLast)
        notice({.path = done, .error = errno});
    } else if (S_ISLNK(status.st_mode)) {
      std::error_code error;
      const std::optional<std::string> own = self ? self->readLink(done) : std::nullopt;
      const std::string target = own ? *own : std::filesystem::read_symlink(done, error).native();
      if (error || ++links > kMostLinks) {
        notice({.path = done, .error = ELOOP});
        continue;
      }
      notice({.path = done, .error = 0});
      done.resize(target.starts_with('/') ? 0 : above(done).size());
      rest.insert(0, target);
    } else if (!isLast && !S_ISDIR(status.st_mode)) {
      notice({.path = done, .error = ENOTDIR});
    }
  }
  return {.text = done.empty() ? "/" : done, .ending = ending};
}

bool isBeneath(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder == "/" || path[folder.size()] == '/');
}

FileGrants::FileGrants(const policy::ClassPolicy &policy) {
  struct Resolved {
    Paths &into;
    const std::string &spelling;
    std::string path;
    std::vector<std::string> links;
  };
  std::vector<Resolved> grants;
  const auto resolve = [&](const std::vector<std::string> &spellings, Paths &into) {
    for (const std::string &spelling : spellings) {
      std::vector<std::string> links;
      const auto noteLink = [&](const Obstacle &obstacle) {
        if (obstacle.error == 0)
          links.push_back(obstacle.path);
      };
      try {
        const PlainPath path = makePlain(spelling, LastLink::Follow, noteLink);
        grants.push_back({into, spelling, path.text, std::move(links)});
      } catch (const Errno &) {
        warnings_.push_back(policy::escapeItem(spelling) + " is not granted: it is too long");
      }
    }
  };
  resolve(policy.write, write_);
  Paths writable;
  for (const Resolved &grant : grants)
    writable.insert(grant.path);
  resolve(policy.read, read_);

  for (const Resolved &grant : grants) {
    // In an earlier run the sandbox could have planted such a link, to choose what it is granted.
    const auto planted = std::ranges::find_if(
        grant.links, [&](const std::string &link) { return covers(writable, link); });
    if (planted != grant.links.end()) {
      warnings_.push_back(policy::escapeItem(grant.spelling) +
                          " is not granted: the sandbox could change " + "the link " +
                          policy::escapeItem(*planted) + "; name the link's target instead");
      continue;
    }
    grant.into.insert(grant.path);
    addWayTo(above(grant.path));
    for (const std::string &link : grant.links)
      addWayTo(link);
  }
  // /dev/urandom gives no more than `getrandom`, and libraries that lack it make do with the time.
  for (const char *harmless : {"/etc/localtime", "/usr/share/zoneinfo", "/dev/urandom"}) {
    bool isSafe = !covers(writable, harmless);
    const PlainPath path = makePlain(harmless, LastLink::Follow, [&](const Obstacle &obstacle) {
      isSafe = isSafe && !covers(writable, obstacle.path);
    });
    if (isSafe)
      read_.insert(path.text);
  }
}

bool FileGrants::holdsReadable(std::string_view path) const {
  return mayRead(path) || std::ranges::any_of(read_, [&](const std::string &grant) {
           return isBeneath(grant, path);
         });
}

bool FileGrants::holdsWritable(std::string_view path) const {
  return mayWrite(path) || std::ranges::any_of(write_, [&](const std::string &grant) {
           return isBeneath(grant, path);
         });
}

bool FileGrants::covers(const Paths &grants, std::string_view path) {
  if (!path.starts_with('/'))
    return false;
  for (; !path.empty(); path = above(path))
    if (grants.contains(path))
      return true;
  return grants.contains("/");
}

void FileGrants::addWayTo(std::string_view path) {
  for (; !path.empty(); path = above(path))
    ways_.emplace(path);
  ways_.emplace("/");
}

} // namespace cheri::kernel
