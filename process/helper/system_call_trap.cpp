#include "system_call_trap.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <span>
#include <vector>

#include "buffers.h"
#include "calls.h"
#include "window.h"

// The one place from which the filter lets such a call pass.
extern "C" long cheriUntrappedCall(long, long, long, long, long, long, long number);
extern "C" const char cheriUntrappedCallEnd[];
asm(R"(
  .text
  .hidden cheriUntrappedCall, cheriUntrappedCallEnd
cheriUntrappedCall:
  .cfi_startproc
  mov %rcx, %r10
  mov 8(%rsp), %rax
  syscall
cheriUntrappedCallEnd:
  ret
  .cfi_endproc
)");

namespace cheri::helper {
namespace {

/// Marks the SIGSYS of this filter.
constexpr int kTrapCode = 0xc4e1;

constexpr int kFaccessat2 = 439;
constexpr int kEpollPwait2 = 441;

/// Their second argument is a buffer, and their third is its size.
constexpr std::array kSized{SYS_read,   SYS_write,    SYS_pread64,   SYS_pwrite64,
                            SYS_sendto, SYS_recvfrom, SYS_getdents64};
/// Their second argument leads to buffers, which a filter cannot follow.
constexpr std::array kVectored{SYS_readv,    SYS_writev,  SYS_preadv,  SYS_pwritev,  SYS_preadv2,
                               SYS_pwritev2, SYS_sendmsg, SYS_recvmsg, SYS_sendmmsg, SYS_recvmmsg};
/// Any of their arguments may be a buffer or a path.
constexpr std::array kOthers{
    SYS_getrandom,   SYS_poll,       SYS_ppoll,     SYS_select,     SYS_pselect6,  SYS_epoll_wait,
    SYS_epoll_pwait, kEpollPwait2,   SYS_epoll_ctl, SYS_ioctl,      SYS_fcntl,     SYS_getsockopt,
    SYS_setsockopt,  SYS_connect,    SYS_bind,      SYS_accept,     SYS_accept4,   SYS_getsockname,
    SYS_getpeername, SYS_open,       SYS_creat,     SYS_openat,     SYS_stat,      SYS_lstat,
    SYS_fstat,       SYS_newfstatat, SYS_statx,     SYS_statfs,     SYS_fstatfs,   SYS_access,
    SYS_faccessat,   kFaccessat2,    SYS_readlink,  SYS_readlinkat, SYS_mkdir,     SYS_mkdirat,
    SYS_rmdir,       SYS_unlink,     SYS_unlinkat,  SYS_rename,     SYS_renameat,  SYS_renameat2,
    SYS_link,        SYS_linkat,     SYS_symlink,   SYS_symlinkat,  SYS_chmod,     SYS_fchmodat,
    SYS_chown,       SYS_lchown,     SYS_fchownat,  SYS_truncate,   SYS_utimensat, SYS_fgetxattr,
    SYS_flistxattr,  SYS_getcwd};

std::vector<sock_filter> buildFilter() {
  const auto load = [](size_t offset) {
    return sock_filter BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
  };
  const auto jumpIf = [](uint64_t value, size_t ifEqual, size_t otherwise) {
    return sock_filter BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(value),
                                static_cast<uint8_t>(ifEqual), static_cast<uint8_t>(otherwise));
  };
  const sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  constexpr size_t kArguments = std::size(seccomp_data{}.args);
  constexpr size_t kPerArgument = 3;
  constexpr size_t kAtArguments = 1 + kSized.size() + kOthers.size() + kVectored.size() + 1;
  constexpr size_t kAtFile = kAtArguments + kArguments * kPerArgument + 1;
  constexpr size_t kAtCaller = kAtFile + 3;
  static_assert(kAtCaller <= UINT8_MAX);

  std::vector<sock_filter> filter{load(offsetof(seccomp_data, nr))};
  const auto goTo = [&](size_t target, uint64_t value) {
    filter.push_back(jumpIf(value, target - filter.size() - 1, 0));
  };
  for (const std::span<const int> calls : {std::span<const int>(kSized), {kOthers}})
    for (const int number : calls)
      goTo(kAtArguments, number);
  for (const int number : kVectored)
    goTo(kAtFile, number);
  filter.push_back(allow);

  for (size_t index = 0; index < kArguments; ++index) {
    filter.push_back(load(offsetof(seccomp_data, args) + index * sizeof(uint64_t) + 4));
    filter.push_back(
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, static_cast<uint32_t>(-Window::kView.size >> 32)));
    goTo(kAtCaller, Window::kView.start >> 32);
  }
  filter.push_back(allow);

  // The porter takes no signal.
  filter.insert(filter.end(),
                {load(offsetof(seccomp_data, args)), jumpIf(porterSocket(), 0, 1), allow});

  const uint64_t exempt = addressOf(cheriUntrappedCallEnd);
  filter.insert(filter.end(),
                {load(offsetof(seccomp_data, instruction_pointer)), jumpIf(exempt, 0, 3),
                 load(offsetof(seccomp_data, instruction_pointer) + 4), jumpIf(exempt >> 32, 0, 1),
                 allow, BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP | kTrapCode)});
  return filter;
}

/// Keeps the pages of a system call's buffers in place.
class Holds {
public:
  Holds() = default;
  Holds(const Holds &) = delete;
  Holds &operator=(const Holds &) = delete;
  ~Holds() {
    for (const auto &[window, hold] : held_) {
      window->letGo(hold);
      if (window->isOfBuffer())
        noteBufferTouched(window);
    }
  }

  void add(const void *start, uint64_t size) {
    if (std::shared_ptr<Window> window = Window::find(addressOf(start)))
      add(std::move(window), {{addressOf(start), std::min(size, Window::kView.size)}, true});
  }

  /// Points `argument` at the helper's own mapping if it can. Other threads then need not keep the
  /// pages up to date for as long as the call waits.
  void addArgument(uint64_t &argument, uint64_t size, bool isStore) {
    std::shared_ptr<Window> window = Window::find(argument);
    if (window == nullptr || !window->canStandIn({argument, size}, isStore))
      return add(at(argument), size);
    add(std::move(window), {{argument, size}, false});
    argument = addressOf(Window::fromArena(Window::inArena(argument)));
  }

  void addVector(const iovec *parts, size_t count) {
    if (parts == nullptr || count > IOV_MAX)
      return;
    add(parts, count * sizeof *parts);
    for (size_t index = 0; index < count && !hasFaulted; ++index)
      add(parts[index].iov_base, parts[index].iov_len);
  }

  void addMessage(const msghdr *message) {
    add(message, sizeof(mmsghdr));
    if (message == nullptr || hasFaulted)
      return;
    add(message->msg_name, message->msg_namelen);
    add(message->msg_control, message->msg_controllen);
    addVector(message->msg_iov, message->msg_iovlen);
  }

  bool hasFaulted = false;

private:
  void add(std::shared_ptr<Window> window, Window::Hold hold) {
    if (hasFaulted)
      return;
    window->hold(hold);
    hasFaulted = !window->fetch(hold.range.start, hold.range.size);
    if (window->isOfBuffer())
      noteBufferTouched(window);
    held_.emplace_back(std::move(window), hold);
  }

  std::vector<std::pair<std::shared_ptr<Window>, Window::Hold>> held_;
};

void holdBuffers(Holds &holds, int number, std::array<uint64_t, 6> &arguments) {
  // No structure or path is longer, but for the arrays of `poll` and its like.
  constexpr uint64_t kLongestOther = 1 << 20;
  if (number == SYS_sendmsg || number == SYS_recvmsg)
    return holds.addMessage(at<msghdr>(arguments[1]));
  if (number == SYS_sendmmsg || number == SYS_recvmmsg) {
    for (size_t index = 0; index < std::min<uint32_t>(arguments[2], IOV_MAX); ++index)
      holds.addMessage(&at<mmsghdr>(arguments[1])[index].msg_hdr);
    return;
  }
  if (std::ranges::count(kVectored, number) != 0)
    return holds.addVector(at<iovec>(arguments[1]), static_cast<uint32_t>(arguments[2]));
  if (std::ranges::count(kSized, number) != 0) {
    holds.addArgument(arguments[1], arguments[2],
                      number != SYS_write && number != SYS_pwrite64 && number != SYS_sendto);
    if (number == SYS_sendto || number == SYS_recvfrom)
      holds.add(at(arguments[4]), sizeof(sockaddr_storage));
    return;
  }
  if (number == SYS_epoll_wait || number == SYS_epoll_pwait || number == kEpollPwait2)
    holds.addArgument(arguments[1], static_cast<uint32_t>(arguments[2]) * sizeof(epoll_event),
                      true);
  for (const uint64_t argument : arguments)
    holds.add(at(argument), number == SYS_getrandom ? arguments[1] : kLongestOther);
}

} // namespace

void trapSystemCalls() {
  std::vector<sock_filter> filter = buildFilter();
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0)
    die("cannot install the filter that large arrays and direct buffers need");
}

bool serveTrappedCall(const siginfo_t &info, ucontext_t &context) {
  if (info.si_code <= 0 || info.si_errno != kTrapCode)
    return false;
  greg_t *registers = context.uc_mcontext.gregs;
  std::array<uint64_t, 6> arguments{};
  std::ranges::transform(std::array{REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9},
                         arguments.begin(), [&](int name) { return registers[name]; });
  {
    const KeptErrno kept;
    Holds holds;
    holdBuffers(holds, info.si_syscall, arguments);
    if (!holds.hasFaulted) {
      registers[REG_RAX] =
          cheriUntrappedCall(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                             arguments[5], info.si_syscall);
      return true;
    }
  }
  abandonCall();
}

} // namespace cheri::helper
