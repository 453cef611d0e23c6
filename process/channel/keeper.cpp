#include "keeper.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <csignal>

#include "cheri/format.h"
#include "target.h"

namespace cheri::process {
namespace {

/// It is sent to the keeper's thread alone, which blocks it.
constexpr int kTickSignal = SIGVTALRM;
constexpr long kTickNanoseconds = std::chrono::nanoseconds(Helper::kMemoryCheckPeriod).count();
/// A helper that is ending closes its socket first, and its own end is the better report.
constexpr std::chrono::milliseconds kLongestExit{2000};

constexpr size_t kLongestQueue = 4096;
constexpr unsigned kSpareWorkers = 4;
constexpr std::chrono::seconds kLongestIdleness{5};

/// Runs `body` in the proxy. A fault there is one on a thread that C started.
template <typename Body> void visit(Helper &helper, const Body &body) {
  try {
    const Visit visit(helper.proxy(), Visit::Timed::No);
    body(visit.thread());
  } catch (const Fault &fault) {
    helper.kill(fault);
  } catch (const std::exception &error) {
    helper.kill({FaultKind::Abort, error.what()});
  }
}

} // namespace

Keeper::Keeper(Helper &helper) : helper_(helper) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, kTickSignal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  ticks_ = OwnedFile(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "call signalfd");

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kTickSignal;
  event._sigev_un._tid = gettid();
  clockid_t clock{};
  if (clock_getcpuclockid(helper.child().pid(), &clock) != 0 ||
      timer_create(clock, &event, &timer_) != 0)
    failToLoad("watch its processor time");
  const itimerspec period{{0, kTickNanoseconds}, {0, kTickNanoseconds}};
  timer_settime(timer_, 0, &period, nullptr);
}

Keeper::~Keeper() { timer_delete(timer_); }

void Keeper::run() {
  try {
    watch();
  } catch (const std::exception &error) {
    helper_.kill({FaultKind::Abort, std::string("the runtime failed: ") + error.what()});
  }
  const std::optional<Fault> untold = helper_.noteEnd();
  std::unique_lock lock(crew_->mutex);
  crew_->isDismissed = true;
  lock.unlock();
  crew_->changed.notify_all();
  helper_.memory().freeUnlent();
  helper_.offHeap().blocks->dropStrayPages();
  if (untold)
    helper_.host().supervisor().threadFaulted(*untold);
}

void Keeper::watch() {
  Child &child = helper_.child();
  std::array<pollfd, 4> files{{{child.exitFile(), POLLIN, 0},
                               {child.listener(), POLLIN, 0},
                               {helper_.control_.number(), POLLIN, 0},
                               {ticks_.number(), POLLIN, 0}}};
  auto &[exit, listener, control, ticks] = files;
  auto deadline = Helper::Clock::time_point::max();
  while (exit.revents == 0) {
    control.events = unsent_ ? POLLOUT : POLLIN;
    if (poll(files.data(), files.size(), control.fd < 0 ? kLongestExit.count() : -1) < 0)
      continue;
    if ((listener.revents & POLLIN) != 0) {
      if (const std::optional<Notification> notification = child.receive())
        passOn(*notification);
    } else if (listener.revents != 0) {
      listener.fd = -1;
    }
    if (control.revents != 0 && !unsent_ && !readNotice()) {
      control.fd = -1;
      deadline = Helper::Clock::now() + kLongestExit;
    }
    if (unsent_ && helper_.tryToPost(*unsent_))
      unsent_.reset();
    if (Helper::Clock::now() >= deadline)
      helper_.kill({FaultKind::Crash, "the helper process broke its socket to the JVM"});
    if (signalfd_siginfo tick{}; ticks.revents != 0 && read(ticks.fd, &tick, sizeof tick) > 0)
      helper_.checkMemory();
  }
}

void Keeper::passOn(const Notification &notification) {
  if (helper_.offerToLane(notification))
    return;
  Crew &crew = *crew_;
  const std::scoped_lock lock(crew.mutex);
  if (crew.idleWorkers <= crew.queue.size() &&
      crew.workers < helper_.policy().threads + kSpareWorkers &&
      helper_.startThread([&helper = helper_, crew = crew_] { work(helper, *crew); }))
    ++crew.workers;
  if (crew.workers == 0 || crew.queue.size() == kLongestQueue)
    return helper_.child().refuse(notification, EAGAIN);
  crew.queue.push_back(notification);
  crew.changed.notify_one();
}

void Keeper::work(Helper &helper, Crew &crew) {
  std::unique_lock lock(crew.mutex);
  for (;;) {
    ++crew.idleWorkers;
    // glibc 2.17 can wait by no other clock.
    crew.changed.wait_until(lock, std::chrono::system_clock::now() + kLongestIdleness,
                            [&] { return crew.isDismissed || !crew.queue.empty(); });
    --crew.idleWorkers;
    if (crew.isDismissed || crew.queue.empty())
      break;
    const Notification notification = crew.queue.front();
    crew.queue.pop_front();
    lock.unlock();
    visit(helper, [&](Thread &thread) { serveSystemCall(thread, notification); });
    lock.lock();
  }
  --crew.workers;
}

bool Keeper::readNotice() {
  wire::Notice notice{};
  const ssize_t size = recv(helper_.control_.number(), &notice, sizeof notice, MSG_DONTWAIT);
  if (size < 0 && (errno == EAGAIN || errno == EINTR))
    return true;
  if (size != sizeof notice)
    return false;
  if (notice.kind == wire::Notice::Kind::WantLane)
    grantLane(notice.cookie);
  else if (const auto log = helper_.proxy().options().memoryFull;
           log != nullptr && notice.kind == wire::Notice::Kind::MemoryFull)
    log(helper_.proxy());
  return true;
}

void Keeper::grantLane(uint64_t cookie) {
  std::shared_ptr<Lane> lane;
  // The attendant of a thread that has just ended may not have left yet.
  if (crew_->attendants < helper_.policy().threads + kSpareWorkers)
    lane = helper_.addLane(false);
  const auto attend = [&helper = helper_, crew = crew_, lane] {
    visit(helper, [&](Thread &thread) {
      laneOf(thread) = lane;
      attendLane(thread);
    });
    --crew->attendants;
  };
  if (lane != nullptr) {
    ++crew_->attendants;
    if (!helper_.startThread(attend)) {
      --crew_->attendants;
      helper_.closeLane(*std::exchange(lane, nullptr));
    }
  }
  unsent_ = {wire::Notice::Kind::GrantLane, lane != nullptr ? lane->number() : wire::kMostLanes,
             cookie};
}

} // namespace cheri::process
