#include "src/quotas.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "src/spawn.h"

namespace cheri::process {
namespace {

struct stat statusOfOwn(const HostFile &file) {
  struct stat status{};
  hostCall(SYS_fstat, file.number(), &status);
  return status;
}

} // namespace

Quotas::Quotas(const Launch &launch, pid_t process, const ProcFolder &proc)
    : policy_(launch.policy), process_(process), proc_(proc) {
  if (launch.sharedMemory >= 0)
    memoryFiles_.emplace_back(hostCall(SYS_fcntl, launch.sharedMemory, F_DUPFD_CLOEXEC, 0));
  mostMemoryFiles_ = memoryFiles_.size() + policy_->fileDescriptors;
  orThrow(limitPrivateMappings());
}

Result Quotas::limitPrivateMappings() const {
  // For the data of the helper's program and of the system's libraries.
  constexpr uint64_t kOverhead = 16 << 20;
  rlimit limits{};
  if (const Result result = hostCall(SYS_prlimit64, process_, RLIMIT_DATA, nullptr, &limits))
    return result;
  const uint64_t stacks = (policy_->threads + runtimeThreads_) * stackSize();
  limits.rlim_cur = std::min<uint64_t>(
      std::min(policy_->memory, uint64_t{1} << 60) + stacks + kOverhead, limits.rlim_max);
  return hostCall(SYS_prlimit64, process_, RLIMIT_DATA, &limits, nullptr);
}

void Quotas::setRuntimeThreads(unsigned count) {
  const std::scoped_lock lock(mutex_);
  announced_ += count - std::min<uint64_t>(count, runtimeThreads_);
  runtimeThreads_ = count;
  // It fails only if the helper has gone.
  limitPrivateMappings();
}

bool Quotas::startsRuntimeThread(int creator) const {
  const std::scoped_lock lock(mutex_);
  return creator == process_ && announced_ > 0;
}

Quotas::Room Quotas::takeThread(int creator, uint32_t quota) {
  // A creator that is held up for longer can pass the quota by one. Each has one call at a time.
  constexpr std::chrono::milliseconds kStartingTime{20};
  constexpr uint64_t kPorter = 1;
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  std::erase_if(starting_, [&](const auto &entry) {
    return entry.first == creator || now - entry.second > kStartingTime;
  });
  const bool isForRuntime = creator == process_ && announced_ > 0;
  const uint64_t reserved = isForRuntime ? 0 : std::min(announced_, runtimeThreads_);
  const uint64_t limit = quota + runtimeThreads_ - reserved + kPorter;
  const uint64_t running = proc_.threads();
  if (running >= limit)
    return Room::Full;
  if (running + starting_.size() >= limit)
    return Room::Uncertain;
  starting_[creator] = now;
  announced_ -= isForRuntime ? 1 : 0;
  return Room::Taken;
}

bool Quotas::takeSharedMapping(uint64_t size) {
  constexpr uint64_t kPage = 4096;
  const uint64_t used = memoryUsed().value_or(policy_->memory);
  const std::scoped_lock lock(mutex_);
  if (size > policy_->memory - std::min(std::max(used, sharedMappings_), policy_->memory))
    return false;
  sharedMappings_ += (size + kPage - 1) / kPage * kPage;
  return true;
}

std::optional<HostFile> Quotas::makeMemoryFile(const std::string &name, unsigned flags) {
  const std::scoped_lock lock(mutex_);
  if (memoryFiles_.size() >= mostMemoryFiles_)
    return std::nullopt;
  HostFile file(hostCall(SYS_memfd_create, name.c_str(), flags | MFD_CLOEXEC));
  memoryFiles_.emplace_back(
      hostCall(SYS_open, kernel::magicLink(file.number()).c_str(), O_PATH | O_CLOEXEC));
  return file;
}

bool Quotas::isMemoryFile(const struct stat &status) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(memoryFiles_, [&](const HostFile &file) {
    const struct stat own = statusOfOwn(file);
    return own.st_dev == status.st_dev && own.st_ino == status.st_ino;
  });
}

std::optional<uint64_t> Quotas::memoryUsed() const {
  constexpr uint64_t kBlock = 512;
  const std::optional<uint64_t> own = proc_.privateMemory();
  if (!own)
    return std::nullopt;
  const std::scoped_lock lock(mutex_);
  uint64_t used = *own + sharedMappings_;
  for (const HostFile &file : memoryFiles_)
    used += statusOfOwn(file).st_blocks * kBlock;
  return used;
}

uint64_t Quotas::mostWatches() const {
  constexpr uint64_t kForEachFile = 64;
  static const uint64_t kOfUser = std::strtoull(
      readWhole(AT_FDCWD, "/proc/sys/fs/epoll/max_user_watches").c_str(), nullptr, 10);
  const uint64_t files = policy_->fileDescriptors;
  return std::min(kForEachFile * files, kOfUser != 0 ? std::max(kOfUser / 4, files) : UINT64_MAX);
}

bool Quotas::hasTooManyWatches(const kernel::StaleNumbers &stale) {
  // Reading about this many files or watches takes a hundredth of the time between two checks.
  constexpr uint64_t kFilesForEachCheck = 128;
  constexpr uint64_t kWatchesForEachCheck = 1024;
  if (checksToSkip_-- > 0)
    return false;
  std::vector<int> files = proc_.files();
  const uint64_t listed = files.size();
  std::erase_if(files, [&](int number) { return stale.contains(number); });
  const uint64_t watches = proc_.watches(files, mostWatches());
  checksToSkip_ = static_cast<int>(listed / kFilesForEachCheck + watches / kWatchesForEachCheck);
  return watches > mostWatches();
}

} // namespace cheri::process
