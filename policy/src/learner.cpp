#include "cheri/policy/learner.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <vector>

#include "cheri/policy/policy.h"

namespace cheri::policy {
namespace {

constexpr std::string_view kHeading =
    "# What a trial run needed. Read each line before you put this policy in force.\n";

/// Look-ups are written again after each change, so only this many stay open to revision.
constexpr size_t kMostLookUps = 256;

std::string makeLine(const std::string &sandboxClass, const std::string &key,
                     const std::string &item) {
  return escapeItem(sandboxClass) + "." + key + " = " + item + "\n";
}

/// `path` and each folder above it.
std::vector<std::string> wayTo(std::string path) {
  std::vector<std::string> way{"/"};
  for (; path.size() > 1 && path.starts_with('/'); path.resize(path.rfind('/')))
    way.push_back(path);
  return way;
}

/// `mode` is as for `fopen`. On failure it sets `errno`.
bool writeFile(const std::string &path, const char *mode, const std::string &text) {
  FILE *file = std::fopen(path.c_str(), mode);
  if (file == nullptr)
    return false;
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  return std::fclose(file) == 0 && written;
}

/// Whether replacing the file would lose nothing but an earlier trial's result.
bool mayReplace(const std::string &path, const std::string &start) {
  std::error_code error;
  FILE *file =
      std::filesystem::is_regular_file(path, error) ? std::fopen(path.c_str(), "re") : nullptr;
  if (file == nullptr)
    return true;
  std::string old(2 * Policy::kMaxBytes, '\0');
  old.resize(std::fread(old.data(), 1, old.size(), file));
  std::fclose(file);
  // A trial with no policy would drop the one that an earlier trial copied above its heading.
  const size_t heading = old.find(kHeading);
  return start.starts_with(old) ||
         (start == kHeading ? heading == 0 : heading != std::string::npos);
}

} // namespace

Learner::Learner(const std::string &path, const std::string &base)
    : path_(std::filesystem::absolute(path)) {
  const std::string start = (base.empty() ? "" : base + "\n\n") + std::string(kHeading);
  size_ = start.size();
  if (!mayReplace(path_, start))
    throw PolicyError(path + ": learning would overwrite this file; to add to it, also pass " +
                      "-Dcherijni.policy=" + path + ", or else name a new file");
  if (!writeFile(path_, "we", start))
    throw PolicyError(
        path + ": cannot write the learned policy: " + std::generic_category().message(errno));
}

void Learner::add(const std::string &sandboxClass, const std::string &key,
                  const std::string &item) {
  const std::string line = makeLine(sandboxClass, key, item);
  const bool isPath = key == "read" || key == "write";
  const std::scoped_lock lock(mutex_);
  if (size_ + line.size() > Policy::kMaxBytes || lines_.contains(line) ||
      (isPath && isCovered({sandboxClass, item}, key)))
    return;
  append(line);
  if (isPath) {
    for (const std::string &folder : wayTo(item)) {
      ways_.emplace(sandboxClass, folder);
      lookUps_.erase({sandboxClass, folder});
    }
    std::erase_if(lookUps_, [&](const Place &place) { return isCovered(place, key); });
  }
  saveLookUps();
}

void Learner::addLookUp(const std::string &sandboxClass, const std::string &item) {
  const Place place(sandboxClass, item);
  const std::scoped_lock lock(mutex_);
  if (size_ >= Policy::kMaxBytes || ways_.contains(place) || isCovered(place, "read") ||
      isCovered(place, "write"))
    return;
  for (const std::string &folder : wayTo(item)) {
    ways_.emplace(sandboxClass, folder);
    lookUps_.erase({sandboxClass, folder});
  }
  if (lookUps_.size() == kMostLookUps) {
    const Place settled = lookUps_.extract(lookUps_.begin()).value();
    append(makeLine(settled.first, "read", settled.second));
  }
  lookUps_.insert(place);
  saveLookUps();
}

bool Learner::isCovered(const Place &place, const std::string &key) const {
  for (const std::string &folder : wayTo(place.second))
    if (lines_.contains(makeLine(place.first, key, folder)))
      return true;
  return false;
}

void Learner::append(const std::string &line) {
  std::error_code error;
  std::filesystem::resize_file(path_, size_, error);
  if (!error && writeFile(path_, "ae", line)) {
    lines_.insert(line);
    size_ += line.size();
  }
}

void Learner::saveLookUps() const {
  std::error_code error;
  std::filesystem::resize_file(path_, size_, error);
  std::string lines;
  for (const auto &[sandboxClass, item] : lookUps_)
    lines += makeLine(sandboxClass, "read", item);
  writeFile(path_, "ae", lines);
}

} // namespace cheri::policy
