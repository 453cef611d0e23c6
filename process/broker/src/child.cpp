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
  return used.value_or(0);
}

} // namespace cheri::process
