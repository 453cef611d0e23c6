#include "helper.h"

#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <thread>

#include "cheri/format.h"
#include "cheri/kernel/gate.h"
#include "keeper.h"

namespace cheri::process {
namespace {

constexpr uint64_t kLeastOverhead = uint64_t{128} << 20;
/// As long as a call waits in a superseded sandbox for another that cannot come.
constexpr std::chrono::seconds kGrace{10};

} // namespace

Helper::Helper(Library &library, Sandbox &proxy, std::shared_ptr<const policy::ClassPolicy> policy,
               std::vector<std::string> environment, OffHeap offHeap)
    : library_(library), proxy_(proxy), policy_(std::move(policy)),
      environment_(std::move(environment)), offHeap_(std::move(offHeap)) {}

uint64_t Helper::mostMemory(const policy::ClassPolicy &policy) {
  const uint64_t quota = std::min(policy.memory, SandboxOptions::kMostMemory);
  return quota + std::max(kLeastOverhead, quota / 4);
}

void Helper::start(Thread &thread) {
  memory_.emplace(thread, library_, policy_->memory, offHeap_);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    failToLoad("make a socket pair");
  control_ = OwnedFile(ends[0], "");
  const OwnedFile farEnd(ends[1], "");

  Launch launch{.name = library_.name(),
                .policy = policy_,
                .environment = environment_,
                .program = helperProgram(),
                .libraries = {},
                .files = {farEnd.number(), memory_->file()},
                .sharedMemory = memory_->file()};
  for (const auto &[path, file] : library_.images())
    launch.libraries.push_back({path, file->number()});
  if (offHeap_.file >= 0)
    launch.files.push_back(offHeap_.file);

  const auto wrapper =
      std::make_shared<const kernel::Supervisor::ThreadWrapper>(host().supervisor().wrapThread());
  wrapper_ = wrapper;
  const auto spawned = std::make_shared<std::promise<void>>();
  // Linux kills the helper when the thread that spawned it ends.
  const bool hasKeeper = startThread([this, &launch, spawned] {
    std::optional<Keeper> keeper;
    try {
      child_ = std::make_unique<Child>(launch, kernel::Process::of(proxy_));
      keeper.emplace(*this);
    } catch (const std::exception &error) {
      child_.reset();
      return spawned->set_exception(std::make_exception_ptr(LoadError(error.what())));
    }
    state_ = State::Running;
    spawned->set_value();
    keeper->run();
  });
  if (!hasKeeper)
    failToLoad("start a thread");
  thread.outside([&] { spawned->get_future().get(); });
}

bool Helper::startThread(std::function<void()> body) const {
  try {
    std::thread([wrapper = wrapper_.lock(), body = std::move(body)] {
      pthread_setname_np(pthread_self(), "cheri-helper");
      (*wrapper)(body);
    }).detach();
    return true;
  } catch (const std::system_error &) {
    return false;
  }
}

std::shared_ptr<Lane> Helper::addLane(bool isOfJavaThread) {
  const std::scoped_lock lock(mutex_);
  if (lanes_.size() == wire::kMostLanes)
    return nullptr;
  auto number = static_cast<uint32_t>(lanes_.size());
  if (!freeLanes_.empty()) {
    number = freeLanes_.back();
    freeLanes_.pop_back();
  }
  wire::Mailbox &mailbox = memory_->mailbox(number);
  mailbox.up.bell.ring(0);
  mailbox.down.bell.ring(0);
  mailbox.thread = 0;
  if (isOfJavaThread)
    child_->setRuntimeThreads(++runtimeThreads_);
  return lanes_[number] = std::make_shared<Lane>(number, mailbox, isOfJavaThread);
}

std::shared_ptr<Lane> Helper::startLane() {
  std::shared_ptr<Lane> lane = addLane(true);
  if (lane == nullptr)
    throw Exhausted(
        cheri::format("a helper process cannot serve more than {} threads", wire::kMostLanes));
  post({wire::Notice::Kind::StartThread, lane->number(), 0});
  return lane;
}

void Helper::closeLane(const Lane &lane) {
  const std::scoped_lock lock(mutex_);
  if (lane.isOfJavaThread)
    child_->setRuntimeThreads(--runtimeThreads_);
  freeLanes_.push_back(lane.number());
  lanes_.erase(lane.number());
}

bool Helper::tryToPost(const wire::Notice &notice) {
  // A socket that is closed is the keeper's to notice.
  return send(control_.number(), &notice, sizeof notice, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ||
         errno != EAGAIN;
}

void Helper::post(const wire::Notice &notice) {
  const Clock::time_point deadline = Clock::now() + kGrace;
  while (!tryToPost(notice)) {
    if (Clock::now() >= deadline)
      return kill({FaultKind::Crash, "the helper process has stopped answering"});
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool Helper::offerToLane(const Notification &notification) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(lanes_, [&](const auto &each) {
    return each.second->helperThread() == notification.thread && each.second->offer(notification);
  });
}

void Helper::kill(const Fault &fault) {
  if (const std::scoped_lock lock(mutex_); !verdict_ && state_ != State::Ended)
    verdict_ = fault;
  child_->kill();
}

void Helper::condemn() {
  Clock::time_point never = Clock::time_point::max();
  condemnedUntil_.compare_exchange_strong(never, Clock::now() + kGrace);
}

void Helper::checkAlive(const Lane &lane) {
  if (state_ == State::Ended) {
    Fault fault = faultFor(&lane);
    const bool mayTell = culprit_ != nullptr ? culprit_ == &lane : lane.isOfJavaThread;
    fault.aftermath = {.supersededSandbox = mayTell && hasUntoldRestart_.exchange(false)};
    throw std::move(fault);
  }
  if (const Clock::time_point limit = condemnedUntil_;
      limit != Clock::time_point::max() && Clock::now() > limit)
    kill({FaultKind::Reset,
          "the sandbox was restarted, and this call may need a lock that an abandoned call held: " +
              proxy_.reason()});
}

void Helper::checkMemory() {
  offHeap_.blocks->dropStrayPages();
  const uint64_t used = child_->memoryUsed();
  if (used > mostMemory(*policy_))
    return kill(
        {FaultKind::Abort,
         cheri::format("the helper process used {} MiB of memory; to allow more, raise {}.memory",
                       used >> 20, library_.name())});
  if (const std::optional<uint64_t> most = child_->passedWatchLimit())
    return kill({FaultKind::Abort,
                 cheri::format("the helper process had more than {} epoll watches; to allow more, "
                               "raise {}.descriptors",
                               *most, library_.name())});
  // This is how the counters come to show it.
  const std::scoped_lock lock(mutex_);
  if (used < charged_)
    proxy_.refund(charged_ - used);
  if (used <= charged_ || (isRunning() && proxy_.charge(used - charged_)))
    charged_ = used;
}

void Helper::checkMemoryNowAndThen() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const auto now = std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  if (now >= nextMemoryCheck_.load(std::memory_order_relaxed)) [[unlikely]] {
    nextMemoryCheck_ = now + kMemoryCheckPeriod;
    checkMemory();
  }
}

Fault Helper::faultFor(const Lane *lane) const {
  if (verdict_)
    return *verdict_;
  if (proxy_.retired())
    return {FaultKind::Reset, "the sandbox was reset during this call: " + proxy_.reason()};
  std::string message = "the helper process " + ending_;
  if (crash_ && !crash_->message.empty())
    message += ": " + crash_->message;
  if (crash_ && lane != nullptr && crash_->thread != lane->helperThread())
    message += ", on another thread";
  Fault fault(ending_.starts_with("exited") ? FaultKind::Abort : FaultKind::Crash, message);
  if (crash_)
    fault.setFrames(crash_->frames);
  return fault;
}

std::optional<Fault> Helper::noteEnd() {
  const std::scoped_lock lock(mutex_);
  ending_ = child_->ending();
  crash_ = Report::read(memory_->head().crash);
  const Fault fault = faultFor(nullptr);
  hasUntoldRestart_ =
      proxy_.supersede(cheri::format("{} fault: {}", name(fault.kind()), fault.message()));
  bool isUntold = hasUntoldRestart_;
  for (const auto &[number, lane] : lanes_) {
    if (!lane->isOfJavaThread || !lane->isInCall())
      continue;
    isUntold = false;
    if (crash_ && crash_->thread == lane->helperThread())
      culprit_ = lane.get();
  }
  proxy_.refund(std::exchange(charged_, 0));
  state_ = State::Ended;
  for (const auto &[number, lane] : lanes_)
    lane->rouse();
  return isUntold ? std::optional(fault) : std::nullopt;
}

} // namespace cheri::process
