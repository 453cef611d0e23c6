#include "src/child_state.h"

#include <sys/uio.h>

#include "cheri/stop_signal.h"

namespace cheri::process {
namespace {

std::shared_ptr<const Filter> filterFor(const std::shared_ptr<const policy::ClassPolicy> &policy,
                                        const Numbering &numbering) {
  if (!numbering.stale.runs().empty())
    return std::make_shared<const Filter>(merge(defaultCallsWith(numbering), *policy));
  struct Caches {
    std::mutex mutex;
    std::map<int, FilterCache> byPorterSocket;
  };
  // Never destroyed, since a helper may be starting when the host exits.
  static auto *const kCaches = new Caches;
  const int socket = numbering.porterSocket;
  std::unique_lock lock(kCaches->mutex);
  auto found = kCaches->byPorterSocket.find(socket);
  if (found == kCaches->byPorterSocket.end())
    found = kCaches->byPorterSocket.try_emplace(socket, defaultCallsWith(numbering)).first;
  lock.unlock();
  return found->second.get(policy);
}

std::map<std::string, HostFile, std::less<>> copyLibraries(const Launch &launch) {
  std::map<std::string, HostFile, std::less<>> copies;
  for (const auto &[path, file] : launch.libraries)
    copies.insert_or_assign(path, HostFile(hostCall(SYS_fcntl, file, F_DUPFD_CLOEXEC, 0)));
  return copies;
}

void interruptWaiter(pid_t thread) { hostCall(SYS_tgkill, getpid(), thread, stopSignal()); }

} // namespace

ChildState::ChildState(const Launch &launch, const kernel::Process &process)
    : policy(launch.policy), libraries(copyLibraries(launch)),
      numbering(*policy, process.staleNumbers()), exemptions(launch, process),
      spawned(launch, exemptions.environment(), relay.takeEnds()),
      filter(filterFor(policy, numbering)), proc(spawned.pidfd()),
      quotas(launch, spawned.id(), proc), usedNumbers(numbering, spawned.id(), proc),
      confined_(spawned.confine(launch, numbering, filter->instructions())),
      listener(std::move(confined_.listener)), porter(std::move(confined_.socket)) {
  if (!listener.canAdd())
    failToStart(launch.name, "it could not be given files", 0);
  char byte = 0;
  const iovec here{.iov_base = &byte, .iov_len = 1};
  const iovec nowhere{.iov_base = nullptr, .iov_len = 1};
  const Result read = hostCall(SYS_process_vm_readv, spawned.id(), &here, 1, &nowhere, 1, 0);
  if (read == -EPERM || read == -ENOSYS)
    failToStart(launch.name, "its memory could not be read", static_cast<int>(-read));
  proc.offerToMemoryKiller();
  for (const int file : launch.files)
    orThrow(hostCall(SYS_fstat, file, &launchFiles_.emplace_back()));
}

int ChildState::give(int host) { return static_cast<int>(porter.give(host, false)); }

bool ChildState::has(int number, dev_t device, ino_t inode) const {
  const std::optional<struct stat> status = proc.statusOf(number);
  return status && status->st_dev == device && status->st_ino == inode;
}

void ChildState::close(int number) { porter.close(number); }

bool ChildState::writesFiles() const {
  return std::ranges::any_of(proc.files(), [&](int number) {
    const std::optional<struct stat> status = proc.statusOf(number);
    if (!status || !(S_ISREG(status->st_mode) || S_ISBLK(status->st_mode)))
      return false;
    const auto isSame = [&](const struct stat &other) {
      return other.st_dev == status->st_dev && other.st_ino == status->st_ino;
    };
    return proc.isOpenForWriting(number) && std::ranges::none_of(launchFiles_, isSame) &&
           !quotas.isMemoryFile(*status);
  });
}

void ChildState::kill() {
  usedNumbers.limit(0);
  spawned.kill();
  endWaits();
}

Result ChildState::await(uint64_t id, const std::function<Result()> &call) {
  std::unique_lock lock(mutex_);
  // Before Linux 5.19 any signal withdraws a call, so one thread could leave many waiting here.
  if (!confined_.waitsKillably)
    for (const Waiter &other : waiters_)
      if (!listener.isPending(other.id))
        interruptWaiter(other.thread);
  const auto waiter = waiters_.insert(
      waiters_.end(), {.thread = static_cast<pid_t>(hostCall(SYS_gettid)), .id = id});
  lock.unlock();
  const auto leave = [&] {
    lock.lock();
    waiters_.erase(waiter);
    waiterLeft_.notify_all();
  };
  try {
    const Result result = listener.isPending(id) ? call() : -ESRCH;
    leave();
    return result;
  } catch (...) {
    leave();
    throw;
  }
}

void ChildState::endWaits() {
  // A signal is lost on a thread that is only about to wait. One that is resolving a host's name
  // cannot be hurried, and returns by itself.
  constexpr int kMostRounds = 100;
  std::unique_lock lock(mutex_);
  for (int round = 0; round < kMostRounds && !waiters_.empty(); ++round) {
    for (const Waiter &waiter : waiters_)
      interruptWaiter(waiter.thread);
    waiterLeft_.wait_until(lock, std::chrono::system_clock::now() + std::chrono::milliseconds(10),
                           [&] { return waiters_.empty(); });
  }
}

} // namespace cheri::process
