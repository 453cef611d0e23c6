// A handler here lets a call through only for what its registers hold, which cannot change.

#include "src/handlers.h"

#include <sys/mman.h>
#include <sys/utsname.h>

#include <csignal>

#include "cheri/format.h"

namespace cheri::process {
namespace {

/// Names the call, and whatever in its arguments the table objects to.
std::string describeRefused(const BrokerCall &call) {
  const uint32_t number = call.notification.number;
  switch (number) {
  case SYS_fcntl:
    return call.number(1) == F_SETFL ? "O_ASYNC"
                                     : cheri::format("fcntl command {}", call.number(1));
  case SYS_prctl:
    return cheri::format("prctl option {}", call.number(0));
  case SYS_clone:
    return "clone, other than for a thread,";
  case SYS_mmap:
    return "MAP_GROWSDOWN";
  default:
    return callName(number) + (call.helper.filter->table().calls.contains(number) &&
                                       call.helper.filter->table().calls.at(number).size() > 1
                                   ? ", with these arguments,"
                                   : "");
  }
}

[[noreturn]] void faultByRule(BrokerCall &call, std::string_view name, const std::string &rule) {
  call.countDenial();
  throw Fault(FaultKind::Permission,
              cheri::format("system call {} met the policy's rule '{}'", name, rule));
}

/// The rule that forbids the library to start threads, or null. `merge` refuses one with
/// conditions.
const policy::Rule *ruleAgainstThreads(const policy::ClassPolicy &policy) {
  const auto found = policy.rules.find("start_thread");
  const policy::Rule *rule =
      found != policy.rules.end() ? policy::firstMatch(found->second, {}) : nullptr;
  return rule != nullptr && rule->action != policy::Action::Allow ? rule : nullptr;
}

Answer startThread(BrokerCall &call) {
  // A thread that has been joined stays in Linux's count for a moment.
  constexpr std::chrono::milliseconds kEndingTime{100};
  const bool isForRuntime = call.helper.quotas.startsRuntimeThread(call.notification.thread);
  if (!isForRuntime)
    call.askSecurityManager();
  // A helper cannot go on without such a thread.
  const auto deadline =
      std::chrono::steady_clock::now() + (isForRuntime ? kHelperPatience : kEndingTime);
  const policy::Rule *rule = ruleAgainstThreads(*call.helper.policy);
  const uint32_t quota = rule != nullptr ? 0 : call.helper.policy->threads;
  for (;; call.pause()) {
    const Quotas::Room room = call.helper.quotas.takeThread(call.notification.thread, quota);
    if (room == Quotas::Room::Taken)
      return kLetThrough;
    if (room == Quotas::Room::Full && std::chrono::steady_clock::now() > deadline)
      break;
  }
  if (rule == nullptr)
    call.exceed("threads", "threads", quota, EAGAIN);
  if (rule->action == policy::Action::Fault)
    faultByRule(call, "start_thread", toString(*rule));
  call.countDenial();
  return -rule->error;
}

Answer signalSelf(BrokerCall &call) {
  // With `tgkill`, Linux makes sure that the thread is of that process.
  const int process =
      call.notification.number == SYS_tkill ? call.notification.thread : call.helper.spawned.id();
  if (call.number(0) != process)
    call.deny(EPERM, "denied a signal to another process; no policy can grant it");
  // This is how a helper ends after a crash, and the last chance to see its file descriptors.
  constexpr std::array kOfCrashes{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
  if (const int signal = call.number(2); call.notification.number == SYS_tgkill &&
                                         std::ranges::count(kOfCrashes, signal) != 0 &&
                                         call.helper.proc.hasDefaultAction(signal))
    call.helper.usedNumbers.limit(0);
  return kLetThrough;
}

/// Other processes are out of sight.
Answer ifOwnThread(const BrokerCall &call, int thread) {
  return hostCall(SYS_tgkill, call.helper.spawned.id(), thread, 0) == 0 ? kLetThrough : -ESRCH;
}

Answer ifOwnClock(const BrokerCall &call) {
  return ~(call.number(0) >> 3) == call.helper.spawned.id() ? kLetThrough : -EINVAL;
}

Answer mapSharedMemory(BrokerCall &call) {
  if (!call.helper.quotas.takeSharedMapping(call.word(1)))
    call.deny(ENOMEM, "denied a shared mapping: each counts towards the policy's memory until the "
                      "sandbox ends, and this one does not fit");
  return kLetThrough;
}

Result makeMemoryFile(BrokerCall &call) {
  // Huge pages would count nowhere.
  const auto flags = static_cast<unsigned>(call.word(1));
  if ((flags & MFD_HUGETLB) != 0)
    return -EINVAL;
  std::optional<HostFile> file =
      call.helper.quotas.makeMemoryFile(call.readString(call.word(0)), flags);
  if (!file)
    call.exceed("memory files", "descriptors", call.helper.policy->fileDescriptors, EMFILE);
  return call.install(std::move(*file), (flags & MFD_CLOEXEC) != 0);
}

/// Libraries ask for Linux's version, and seldom look for an error. The machine gets the name that
/// Java gives it when a security manager hides the real one.
Result describeSystem(const BrokerCall &call) {
  utsname real{};
  orThrow(hostCall(SYS_uname, &real));
  utsname shown{};
  std::ranges::copy(real.sysname, shown.sysname);
  std::ranges::copy(real.release, shown.release);
  std::ranges::copy(real.version, shown.version);
  std::ranges::copy(real.machine, shown.machine);
  std::ranges::copy("localhost", shown.nodename);
  std::ranges::copy("(none)", shown.domainname);
  call.write(call.word(0), std::as_bytes(std::span(&shown, 1)));
  return 0;
}

/// The filter has allowed a known request that has a rule, so this is for the log or a learner.
Answer controlDevice(BrokerCall &call, const Verdict &verdict) {
  if (verdict.rule.empty())
    call.demandRule(SYS_ioctl, call.notification.arguments);
  if (const auto request = static_cast<uint32_t>(call.word(1)); !isKnownRequest(request))
    call.deny(ENOTTY, cheri::format("ioctl {:#x} is not available in a sandbox", request));
  return kLetThrough;
}

Answer runHandler(BrokerCall &call, const Verdict &verdict) {
  switch (call.notification.number) {
  case SYS_write:
  case SYS_writev:
    return writeStandardStream(call);
  case SYS_sendto:
    return sendTo(call);
  case SYS_sendmsg:
    return sendMessage(call);
  case SYS_sendmmsg:
    return sendMessages(call);
  case SYS_accept:
  case SYS_accept4:
    // The `listen` grant covers every peer, but a security manager is asked about each.
    return call.hasSecurityManager() ? runOnCopies(call) : kLetThrough;
  case SYS_fchmod:
  case SYS_fchown:
    return changeFile(call);
  case SYS_utime:
  case SYS_utimes:
  case SYS_futimesat:
    return changeTimes(call);
  case SYS_clone:
    return startThread(call);
  case SYS_kill:
  case SYS_tkill:
  case SYS_tgkill:
  case SYS_rt_sigqueueinfo:
  case SYS_rt_tgsigqueueinfo:
    return signalSelf(call);
  case SYS_getpgid:
  case SYS_getsid:
  case SYS_sched_getaffinity:
  case SYS_sched_setaffinity:
  case SYS_sched_getattr:
  case SYS_sched_setattr:
  case SYS_sched_getparam:
  case SYS_sched_setparam:
  case SYS_sched_getscheduler:
  case SYS_sched_setscheduler:
  case SYS_sched_rr_get_interval:
    return ifOwnThread(call, call.number(0));
  case SYS_getpriority:
  case SYS_setpriority:
  case SYS_ioprio_get:
  case SYS_ioprio_set:
    return ifOwnThread(call, call.number(1));
  case SYS_clock_gettime:
  case SYS_clock_getres:
  case SYS_clock_nanosleep:
  case SYS_timer_create:
    return ifOwnClock(call);
  case SYS_mmap:
    return mapSharedMemory(call);
  case SYS_memfd_create:
    return makeMemoryFile(call);
  case SYS_ioctl:
    return controlDevice(call, verdict);
  case SYS_uname:
    return describeSystem(call);
  default:
    return runOnCopies(call);
  }
}

} // namespace

Answer handle(BrokerCall &call) {
  if (!call.helper.hasWarned.exchange(true))
    for (const std::string &warning : call.helper.exemptions.warnings())
      call.logOnce(warning);
  const Notification &notification = call.notification;
  const Verdict &verdict =
      call.helper.filter->table().decide(notification.number, notification.arguments);
  switch (verdict.kind) {
  case Verdict::Kind::Broker:
    return runHandler(call, verdict);
  case Verdict::Kind::Deny:
    call.deny(verdict.error, describeRefused(call) + " is not available in a sandbox");
  case Verdict::Kind::Refuse:
    call.countDenial();
    return -verdict.error;
  case Verdict::Kind::Fault:
    faultByRule(call, callName(notification.number), verdict.rule);
  case Verdict::Kind::Allow:
  case Verdict::Kind::Errno:
    // Linux carries these out itself, so the notification is not the filter's.
    break;
  }
  return -ENOSYS;
}

} // namespace cheri::process
