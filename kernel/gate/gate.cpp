#include "cheri/kernel/gate.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "cheri/format.h"
#include "cheri/speculation.h"
#include "gate/rules.h"

namespace cheri::kernel {
namespace {

[[gnu::noinline]] bool applyRules(const Caller &caller, std::span<const policy::Rule> rules,
                                  uint32_t number, const Row *row, const Words &words) {
  policy::RuleArguments arguments{};
  if (row != nullptr)
    arguments = row->ruleArguments(words);
  else
    std::ranges::transform(words, arguments.begin(), &Word::value);
  return applyRules(caller, rules, number, arguments);
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseCall(const Caller &caller, uint32_t number) {
  caller.deny(ENOSYS, cheri::format("{} is not available in a sandbox", callName(number)));
}

Word admitAndRun(Caller &caller, uint32_t number) {
  if (number >= kCallLimit)
    throw Errno{ENOSYS};
  number = confine(number, kCallLimit);
  Words words;
  for (size_t index = 0; index < words.size(); ++index)
    words[index] = caller.thread.argument(index);

  const auto &[row, rules] = caller.authority().call(number);
  const bool allowed = !rules.empty() && applyRules(caller, rules, number, row, words);
  if (row == nullptr || (row->admission == Admission::ProgramOnly && !caller.isProgram()))
    refuseCall(caller, number);
  if (row->admission == Admission::ByRule && !allowed && !caller.isProgram())
    demandRule(caller, *row, words);
  caller.demand(row->admission);
  return row->run(caller, words);
}

/// A program starts with the file descriptors that its parent left open.
void inheritFileDescriptors(FileDescriptorTable &table) {
  constexpr int kMostInherited = 64;
  for (int number = 0; number < kMostInherited; ++number) {
    if (fcntl(number, F_GETFD) != 0) {
      if (number <= STDERR_FILENO)
        table.close(number);
    } else if (number == STDERR_FILENO) {
      // It stays open for the report of a fault.
      table.put(number, std::make_shared<OpenFile>(number, Right::Modify), false);
    } else {
      table.put(number,
                std::make_shared<OpenFile>(HostFile(number), Right::Modify, Sharing::Shared),
                false);
    }
  }
}

std::vector<int> numbersToRemember(const ProcessState &state) {
  if (state.succession == nullptr)
    return {};
  const std::shared_ptr<Remote> remote = state.remote.find();
  return remote != nullptr ? remote->openNumbers() : state.fileDescriptors.openNumbers();
}

} // namespace

Gate::Gate(std::string sandboxClass, std::shared_ptr<const policy::ClassPolicy> policy,
           std::shared_ptr<policy::Learner> learner)
    : Gate(std::make_shared<Authority>(Authority::Kind::SandboxClass, std::move(sandboxClass),
                                       std::move(policy), std::move(learner))) {}

Gate Gate::forProgram(std::string name) {
  const auto policy = std::make_shared<policy::ClassPolicy>();
  policy->threads = 1 << 15;
  policy->fileDescriptors = 1 << 20;
  return Gate(
      std::make_shared<Authority>(Authority::Kind::Program, std::move(name), policy, nullptr));
}

std::vector<std::string> Gate::environment() const {
  std::vector<std::string> variables;
  for (const std::string &item : authority_->policy().env) {
    if (item.find('=') != std::string::npos)
      variables.push_back(item);
    else if (const char *value = std::getenv(item.c_str()))
      variables.push_back(item + "=" + value);
  }
  // Without it, local time would silently be another zone's.
  const char *zone = std::getenv("TZ");
  if (zone != nullptr &&
      std::ranges::none_of(variables, [](const auto &each) { return each.starts_with("TZ="); }))
    variables.push_back(std::string("TZ=") + zone);
  return variables;
}

Process::Process(const Gate &gate, Supervisor &supervisor, std::shared_ptr<Succession> succession)
    : state_(std::make_unique<ProcessState>(gate.authority_, supervisor)) {
  if (state_->authority->isProgram())
    inheritFileDescriptors(state_->fileDescriptors);
  if (succession != nullptr)
    state_->fileDescriptors.avoid(
        succession->admit(*this, static_cast<int>(state_->authority->policy().fileDescriptors)));
  state_->succession = std::move(succession);
}

Process::~Process() {
  if (state_->succession != nullptr)
    state_->succession->dismiss(*this);
}

const StaleNumbers &Process::staleNumbers() const { return state_->fileDescriptors.stale(); }

Process::RepeatedStep::RepeatedStep(Process &process)
    : process_(process), before_(numbersToRemember(*process.state_)) {}

Process::RepeatedStep::~RepeatedStep() {
  ProcessState &state = *process_.state_;
  const std::vector<int> after = numbersToRemember(state);
  if (after == before_)
    return;
  std::unique_lock lock(state.lastingMutex);
  std::set<int> &lasting = state.lastingNumbers;
  // A helper that has died lists nothing, not even the standard three.
  if (!after.empty())
    for (const int number : before_)
      if (!std::ranges::binary_search(after, number))
        lasting.erase(number);
  std::ranges::set_difference(after, before_, std::inserter(lasting, lasting.end()));
  lock.unlock();
  process_.fillGaps(after);
}

int Process::lastingEnd() const {
  const std::scoped_lock lock(state_->lastingMutex);
  return state_->lastingNumbers.empty() ? 0 : *state_->lastingNumbers.rbegin() + 1;
}

void Process::fillGaps(std::span<const int> open) {
  // They count towards the quota. A wide gap is most likely below a number that `dup2` chose.
  constexpr int kMostFillers = 8;
  const int end = lastingEnd();
  int gaps = 0;
  for (int number = STDERR_FILENO + 1; number < end; ++number)
    gaps += !staleNumbers().contains(number) && !std::ranges::binary_search(open, number) ? 1 : 0;
  if (gaps == 0 || open.empty() || state_->fillers + gaps > kMostFillers)
    return;
  const Result opened = hostCall(SYS_open, "/dev/null", O_PATH | O_CLOEXEC);
  if (opened < 0)
    return;
  for (const HostFile filler(opened); gaps > 0; --gaps) {
    const Adopted adopted = adopt(filler.number());
    if (adopted.number < 0 || adopted.number >= end)
      return takeBack(adopted);
    ++state_->fillers;
    const std::scoped_lock lock(state_->lastingMutex);
    state_->lastingNumbers.insert(adopted.number);
  }
}

std::vector<int> Process::giveUpNumbers(int spare) {
  const std::shared_ptr<Remote> remote = state_->remote.find();
  const int end =
      remote != nullptr ? remote->limitNumbers(spare) : state_->fileDescriptors.limitNumbers(spare);
  std::vector<int> numbers;
  const std::scoped_lock lock(state_->lastingMutex);
  for (int number = STDERR_FILENO + 1; number < end; ++number)
    if (!staleNumbers().contains(number) && !state_->lastingNumbers.contains(number))
      numbers.push_back(number);
  return numbers;
}

Word Process::serve(Thread &thread, uint32_t number) {
  Caller caller(thread, *of(thread.sandbox()).state_);
  try {
    return admitAndRun(caller, number);
  } catch (const Errno &error) {
    return integer(static_cast<uint64_t>(-Result{error.number}));
  }
}

bool Process::Adopted::isCopyOf(int hostFileDescriptor) const {
  const std::shared_ptr<OpenFile> copy = file.lock();
  struct stat status{};
  return copy != nullptr && fstat(hostFileDescriptor, &status) == 0 &&
         copy->inode == Inode(status.st_dev, status.st_ino);
}

void Process::answerFor(std::shared_ptr<Remote> remote) {
  const std::scoped_lock lock(state_->remote.mutex);
  state_->remote.isUsed = true;
  state_->remote.process.swap(remote);
  state_->remote.given.clear();
}

bool Process::couldChange(const std::string &path) const {
  const FileGrants &grants = state_->authority->files();
  bool could = state_->authority->policy().securityManager == policy::SecurityManagerRole::Decides;
  const auto notice = [&](const Obstacle &step) { could = could || grants.mayWrite(step.path); };
  try {
    return grants.holdsWritable(makePlain(path, LastLink::Follow, notice).text) || could;
  } catch (const Errno &) {
    return true;
  }
}

Process::Adopted Process::adopt(int hostFileDescriptor) {
  if (const std::shared_ptr<Remote> remote = state_->remote.find()) {
    struct stat status{};
    if (fstat(hostFileDescriptor, &status) != 0)
      return {-errno, {}};
    const int number = remote->give(hostFileDescriptor);
    if (number < 0)
      return {number, {}};
    if (!remote->has(number, status.st_dev, status.st_ino))
      return {-EBADF, {}};
    const auto record = std::make_shared<OpenFile>(-1, Right::Use);
    record->inode = {status.st_dev, status.st_ino};
    const std::scoped_lock lock(state_->remote.mutex);
    return {number, state_->remote.given[number] = record};
  }
  try {
    HostFile copy(duplicateHostFileDescriptor(hostFileDescriptor));
    const auto file = std::make_shared<OpenFile>(std::move(copy), Right::Use, Sharing::Shared);
    return {state_->fileDescriptors.add(file, false, STDERR_FILENO + 1).value_or(-EMFILE), file};
  } catch (const Errno &error) {
    return {-error.number, {}};
  }
}

bool Process::holds(const Adopted &adopted) const {
  const std::shared_ptr<OpenFile> file = adopted.file.lock();
  if (const std::shared_ptr<Remote> remote = state_->remote.find())
    return file != nullptr && remote->has(adopted.number, file->inode.first, file->inode.second);
  return file != nullptr && state_->fileDescriptors.find(adopted.number) == file;
}

void Process::takeBack(const Adopted &adopted) {
  const std::shared_ptr<OpenFile> file = adopted.file.lock();
  if (file == nullptr)
    return;
  const std::shared_ptr<Remote> remote = state_->remote.find();
  if (remote == nullptr)
    return state_->fileDescriptors.closeIfHolding(adopted.number, *file);
  std::unique_lock lock(state_->remote.mutex);
  const bool isFirst = std::erase_if(state_->remote.given,
                                     [&](const auto &each) { return each.second == file; }) != 0;
  lock.unlock();
  if (isFirst && remote->has(adopted.number, file->inode.first, file->inode.second))
    remote->close(adopted.number);
}

bool Process::isPristine() const {
  return !state_->hasStartedThreads && !state_->remote.isUsed && state_->fileMask.isHosts() &&
         state_->fileDescriptors.isPristine();
}

bool Process::hasThreads() const { return state_->threads != 0; }

bool Process::writesFiles() const {
  const std::shared_ptr<Remote> remote = state_->remote.find();
  return remote != nullptr ? remote->writesFiles() : state_->fileDescriptors.writesFiles();
}

void Process::wakeWaiters() { state_->futexes.wakeAll(); }

size_t Process::orphanFileDescriptors(uint32_t callNumber) {
  return state_->fileDescriptors.orphan(callNumber);
}

void Process::keepFileDescriptor(int number) { state_->fileDescriptors.keep(number); }

std::vector<int> Process::orphans() const { return state_->fileDescriptors.orphans(); }

void Process::closeOrphans(std::span<const int> numbers) {
  state_->fileDescriptors.closeOrphans(numbers);
}

void Process::closeFileDescriptors() {
  if (state_->succession != nullptr)
    state_->succession->dismiss(*this);
  if (const std::shared_ptr<Remote> remote = state_->remote.find())
    remote->kill();
  state_->fileDescriptors.closeAll();
  state_->lockOwners.close();
}

void Process::reset() {
  state_->fileDescriptors.reset();
  state_->fileMask.reset();
  state_->lockOwners.reset();
  state_->hasStartedThreads = false;
}

} // namespace cheri::kernel
