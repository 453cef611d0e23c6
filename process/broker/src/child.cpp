#include "cheri/process/child.h"

#include "src/handlers.h"

namespace cheri::process {

Child::Child(const Launch &launch, kernel::Process &process) : process_(process) {
  try {
    state_ = std::make_shared<ChildState>(launch, process);
  } catch (const Errno &error) {
    failToStart(launch.name, "a system call failed", error.number);
  } catch (const FilterError &error) {
    throw LoadError("cannot confine " + printable(launch.name) + ": " + error.what());
  }
  process.answerFor(state_);
}

Child::~Child() {
  state_->spawned.reap();
  process_.answerFor(nullptr);
}

int Child::pid() const { return state_->spawned.id(); }

int Child::exitFile() const { return state_->spawned.pidfd(); }

int Child::listener() const { return state_->listener.number(); }

void Child::kill() { state_->kill(); }

std::string Child::ending() {
  state_->endWaits();
  return state_->spawned.ending();
}

std::optional<Notification> Child::receive() { return state_->listener.receive(); }

void Child::serve(Thread &thread, const Notification &notification) {
  Answer answer;
  try {
    // It ends before the answer, so that the host has closed its copies by then.
    BrokerCall call(thread, process_, *state_, notification);
    answer = handle(call);
  } catch (const Errno &error) {
    answer = -error.number;
  }
  if (answer)
    state_->listener.answer(notification.id, *answer);
  else
    state_->listener.letThrough(notification.id);
}

void Child::refuse(const Notification &notification, int error) {
  state_->listener.answer(notification.id, -error);
}

void Child::setRuntimeThreads(unsigned count) { state_->quotas.setRuntimeThreads(count); }

uint64_t Child::memoryUsed() const {
  const std::optional<uint64_t> used = state_->quotas.memoryUsed();
  // With no figure, it is ending, or has ended its first thread and could use any amount unseen.
  if (!used || state_->porter.hasSpokenOutOfTurn())
    state_->spawned.sendKill();
  state_->usedNumbers.sample();
  return used.value_or(0);
}

std::optional<uint64_t> Child::passedWatchLimit() const {
  if (!state_->quotas.hasTooManyWatches(state_->numbering.stale))
    return std::nullopt;
  return state_->quotas.mostWatches();
}

int Child::readFile(int number, const std::function<void(int)> &use) const {
  try {
    if (number >= state_->numbering.porterSocket)
      return -EBADF;
    const HostFile file(state_->proc.openFile(number));
    struct stat status{};
    orThrow(hostCall(SYS_fstat, file.number(), &status));
    if (!S_ISREG(status.st_mode))
      return -ENODEV;
    if (const int mode = state_->proc.accessMode(number, file.number());
        mode != O_RDONLY && mode != O_RDWR)
      return ProcFolder::tellsAccessMode(file.number()) ? -EACCES : -ENOSYS;
    kernel::whileOpenToRead(file, use);
    return 0;
  } catch (const Errno &error) {
    return -error.number;
  }
}

} // namespace cheri::process
