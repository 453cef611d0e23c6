#include "cheri/process/linux_calls.h"

#include <algorithm>
#include <array>

namespace cheri::process {
namespace {

struct LinuxCall {
  uint32_t number;
  // Arrays, since pointers would each need a relocation when the runtime is loaded.
  char name[28];
  /// A letter for each argument: `l` for `Long`, `i` for `Int`, `u` for `Unsigned`, `h` for
  /// `Short`.
  char widths[8];
};

// The widths are what Linux uses, which can be less than it declares: it takes the `unsigned long`
// file descriptor of `readv` as an `int`. The signs are those of the C library's prototypes. An
// argument that is an `int` or a pointer, as the last of `fcntl` is, is an `int`, as at the gate.
// clang-format off
constexpr auto kLinuxCalls = std::to_array<LinuxCall>({
    {0, "read", "ill"}, {1, "write", "ill"}, {2, "open", "lih"}, {3, "close", "i"},
    {4, "stat", "ll"}, {5, "fstat", "il"}, {6, "lstat", "ll"}, {7, "poll", "lui"},
    {8, "lseek", "ili"}, {9, "mmap", "lliiil"}, {10, "mprotect", "lli"}, {11, "munmap", "ll"},
    {12, "brk", "l"}, {13, "rt_sigaction", "illl"}, {14, "rt_sigprocmask", "illl"},
    {15, "rt_sigreturn", ""}, {16, "ioctl", "iui"}, {17, "pread64", "illl"},
    {18, "pwrite64", "illl"}, {19, "readv", "ili"}, {20, "writev", "ili"}, {21, "access", "li"},
    {22, "pipe", "l"}, {23, "select", "illll"}, {24, "sched_yield", ""}, {25, "mremap", "lllil"},
    {26, "msync", "lli"}, {27, "mincore", "lll"}, {28, "madvise", "lli"}, {29, "shmget", "ili"},
    {30, "shmat", "ili"}, {31, "shmctl", "iil"}, {32, "dup", "i"}, {33, "dup2", "ii"},
    {34, "pause", ""}, {35, "nanosleep", "ll"}, {36, "getitimer", "il"}, {37, "alarm", "u"},
    {38, "setitimer", "ill"}, {39, "getpid", ""}, {40, "sendfile", "iill"}, {41, "socket", "iii"},
    {42, "connect", "ilu"}, {43, "accept", "ill"}, {44, "sendto", "illilu"},
    {45, "recvfrom", "illill"}, {46, "sendmsg", "ili"}, {47, "recvmsg", "ili"},
    {48, "shutdown", "ii"}, {49, "bind", "ilu"}, {50, "listen", "ii"}, {51, "getsockname", "ill"},
    {52, "getpeername", "ill"}, {53, "socketpair", "iiil"}, {54, "setsockopt", "iiilu"},
    {55, "getsockopt", "iiill"}, {56, "clone", "ullll"}, {57, "fork", ""}, {58, "vfork", ""},
    {59, "execve", "lll"}, {60, "exit", "i"}, {61, "wait4", "ilil"}, {62, "kill", "ii"},
    {63, "uname", "l"}, {64, "semget", "iii"}, {65, "semop", "ilu"}, {66, "semctl", "iiii"},
    {67, "shmdt", "l"}, {68, "msgget", "ii"}, {69, "msgsnd", "illi"}, {70, "msgrcv", "illli"},
    {71, "msgctl", "iil"}, {72, "fcntl", "iii"}, {73, "flock", "ii"}, {74, "fsync", "i"},
    {75, "fdatasync", "i"}, {76, "truncate", "ll"}, {77, "ftruncate", "il"},
    {78, "getdents", "ilu"}, {79, "getcwd", "ll"}, {80, "chdir", "l"}, {81, "fchdir", "i"},
    {82, "rename", "ll"}, {83, "mkdir", "lh"}, {84, "rmdir", "l"}, {85, "creat", "lh"},
    {86, "link", "ll"}, {87, "unlink", "l"}, {88, "symlink", "ll"}, {89, "readlink", "lli"},
    {90, "chmod", "lh"}, {91, "fchmod", "ih"}, {92, "chown", "luu"}, {93, "fchown", "iuu"},
    {94, "lchown", "luu"}, {95, "umask", "h"}, {96, "gettimeofday", "ll"}, {97, "getrlimit", "il"},
    {98, "getrusage", "il"}, {99, "sysinfo", "l"}, {100, "times", "l"}, {101, "ptrace", "lill"},
    {102, "getuid", ""}, {103, "syslog", "ili"}, {104, "getgid", ""}, {105, "setuid", "u"},
    {106, "setgid", "u"}, {107, "geteuid", ""}, {108, "getegid", ""}, {109, "setpgid", "ii"},
    {110, "getppid", ""}, {111, "getpgrp", ""}, {112, "setsid", ""}, {113, "setreuid", "uu"},
    {114, "setregid", "uu"}, {115, "getgroups", "il"}, {116, "setgroups", "il"},
    {117, "setresuid", "uuu"}, {118, "getresuid", "lll"}, {119, "setresgid", "uuu"},
    {120, "getresgid", "lll"}, {121, "getpgid", "i"}, {122, "setfsuid", "u"},
    {123, "setfsgid", "u"}, {124, "getsid", "i"}, {125, "capget", "ll"}, {126, "capset", "ll"},
    {127, "rt_sigpending", "ll"}, {128, "rt_sigtimedwait", "llll"}, {129, "rt_sigqueueinfo", "iil"},
    {130, "rt_sigsuspend", "ll"}, {131, "sigaltstack", "ll"}, {132, "utime", "ll"},
    {133, "mknod", "lhu"}, {134, "uselib", "l"}, {135, "personality", "u"}, {136, "ustat", "ul"},
    {137, "statfs", "ll"}, {138, "fstatfs", "il"}, {139, "sysfs", "ill"},
    {140, "getpriority", "ii"}, {141, "setpriority", "iii"}, {142, "sched_setparam", "il"},
    {143, "sched_getparam", "il"}, {144, "sched_setscheduler", "iil"},
    {145, "sched_getscheduler", "i"}, {146, "sched_get_priority_max", "i"},
    {147, "sched_get_priority_min", "i"}, {148, "sched_rr_get_interval", "il"},
    {149, "mlock", "ll"}, {150, "munlock", "ll"}, {151, "mlockall", "i"}, {152, "munlockall", ""},
    {153, "vhangup", ""}, {154, "modify_ldt", "ill"}, {155, "pivot_root", "ll"},
    {156, "_sysctl", "l"}, {157, "prctl", "illll"}, {158, "arch_prctl", "il"},
    {159, "adjtimex", "l"}, {160, "setrlimit", "il"}, {161, "chroot", "l"}, {162, "sync", ""},
    {163, "acct", "l"}, {164, "settimeofday", "ll"}, {165, "mount", "lllll"},
    {166, "umount2", "li"}, {167, "swapon", "li"}, {168, "swapoff", "l"}, {169, "reboot", "iiul"},
    {170, "sethostname", "li"}, {171, "setdomainname", "li"}, {172, "iopl", "u"},
    {173, "ioperm", "lli"}, {174, "create_module", ""}, {175, "init_module", "lll"},
    {176, "delete_module", "lu"}, {177, "get_kernel_syms", ""}, {178, "query_module", ""},
    {179, "quotactl", "ulul"}, {180, "nfsservctl", ""}, {181, "getpmsg", ""}, {182, "putpmsg", ""},
    {183, "afs_syscall", ""}, {184, "tuxcall", ""}, {185, "security", ""}, {186, "gettid", ""},
    {187, "readahead", "ill"}, {188, "setxattr", "lllli"}, {189, "lsetxattr", "lllli"},
    {190, "fsetxattr", "illli"}, {191, "getxattr", "llll"}, {192, "lgetxattr", "llll"},
    {193, "fgetxattr", "illl"}, {194, "listxattr", "lll"}, {195, "llistxattr", "lll"},
    {196, "flistxattr", "ill"}, {197, "removexattr", "ll"}, {198, "lremovexattr", "ll"},
    {199, "fremovexattr", "il"}, {200, "tkill", "ii"}, {201, "time", "l"}, {202, "futex", "liiili"},
    {203, "sched_setaffinity", "iul"}, {204, "sched_getaffinity", "iul"},
    {205, "set_thread_area", "l"}, {206, "io_setup", "ul"}, {207, "io_destroy", "l"},
    {208, "io_getevents", "lllll"}, {209, "io_submit", "lll"}, {210, "io_cancel", "lll"},
    {211, "get_thread_area", "l"}, {212, "lookup_dcookie", "lll"}, {213, "epoll_create", "i"},
    {214, "epoll_ctl_old", ""}, {215, "epoll_wait_old", ""}, {216, "remap_file_pages", "lllll"},
    {217, "getdents64", "ilu"}, {218, "set_tid_address", "l"}, {219, "restart_syscall", ""},
    {220, "semtimedop", "ilul"}, {221, "fadvise64", "illi"}, {222, "timer_create", "ill"},
    {223, "timer_settime", "iill"}, {224, "timer_gettime", "il"}, {225, "timer_getoverrun", "i"},
    {226, "timer_delete", "i"}, {227, "clock_settime", "il"}, {228, "clock_gettime", "il"},
    {229, "clock_getres", "il"}, {230, "clock_nanosleep", "iill"}, {231, "exit_group", "i"},
    {232, "epoll_wait", "ilii"}, {233, "epoll_ctl", "iiil"}, {234, "tgkill", "iii"},
    {235, "utimes", "ll"}, {236, "vserver", ""}, {237, "mbind", "llillu"},
    {238, "set_mempolicy", "ill"}, {239, "get_mempolicy", "lllll"}, {240, "mq_open", "lihl"},
    {241, "mq_unlink", "l"}, {242, "mq_timedsend", "illul"}, {243, "mq_timedreceive", "illll"},
    {244, "mq_notify", "il"}, {245, "mq_getsetattr", "ill"}, {246, "kexec_load", "llll"},
    {247, "waitid", "iilil"}, {248, "add_key", "lllli"}, {249, "request_key", "llli"},
    {250, "keyctl", "illll"}, {251, "ioprio_set", "iii"}, {252, "ioprio_get", "ii"},
    {253, "inotify_init", ""}, {254, "inotify_add_watch", "ilu"}, {255, "inotify_rm_watch", "ii"},
    {256, "migrate_pages", "illl"}, {257, "openat", "ilih"}, {258, "mkdirat", "ilh"},
    {259, "mknodat", "ilhu"}, {260, "fchownat", "iluui"}, {261, "futimesat", "ill"},
    {262, "newfstatat", "illi"}, {263, "unlinkat", "ili"}, {264, "renameat", "ilil"},
    {265, "linkat", "ilili"}, {266, "symlinkat", "lil"}, {267, "readlinkat", "illi"},
    {268, "fchmodat", "ilh"}, {269, "faccessat", "ili"}, {270, "pselect6", "illlll"},
    {271, "ppoll", "lulll"}, {272, "unshare", "l"}, {273, "set_robust_list", "ll"},
    {274, "get_robust_list", "ill"}, {275, "splice", "ilillu"}, {276, "tee", "iilu"},
    {277, "sync_file_range", "illu"}, {278, "vmsplice", "iliu"}, {279, "move_pages", "illlli"},
    {280, "utimensat", "illi"}, {281, "epoll_pwait", "iliill"}, {282, "signalfd", "ill"},
    {283, "timerfd_create", "ii"}, {284, "eventfd", "u"}, {285, "fallocate", "iill"},
    {286, "timerfd_settime", "iill"}, {287, "timerfd_gettime", "il"}, {288, "accept4", "illi"},
    {289, "signalfd4", "illi"}, {290, "eventfd2", "ui"}, {291, "epoll_create1", "i"},
    {292, "dup3", "iii"}, {293, "pipe2", "li"}, {294, "inotify_init1", "i"},
    {295, "preadv", "ilill"}, {296, "pwritev", "ilill"}, {297, "rt_tgsigqueueinfo", "iiil"},
    {298, "perf_event_open", "liiil"}, {299, "recvmmsg", "iluil"}, {300, "fanotify_init", "uu"},
    {301, "fanotify_mark", "iulil"}, {302, "prlimit64", "iill"},
    {303, "name_to_handle_at", "illli"}, {304, "open_by_handle_at", "ili"},
    {305, "clock_adjtime", "il"}, {306, "syncfs", "i"}, {307, "sendmmsg", "ilui"},
    {308, "setns", "ii"}, {309, "getcpu", "lll"}, {310, "process_vm_readv", "ililll"},
    {311, "process_vm_writev", "ililll"}, {312, "kcmp", "iiill"}, {313, "finit_module", "ili"},
    {314, "sched_setattr", "ilu"}, {315, "sched_getattr", "iluu"}, {316, "renameat2", "ililu"},
    {317, "seccomp", "uul"}, {318, "getrandom", "llu"}, {319, "memfd_create", "lu"},
    {320, "kexec_file_load", "iilll"}, {321, "bpf", "ilu"}, {322, "execveat", "illli"},
    {323, "userfaultfd", "i"}, {324, "membarrier", "iui"}, {325, "mlock2", "lli"},
    {326, "copy_file_range", "ilillu"}, {327, "preadv2", "ililli"}, {328, "pwritev2", "ililli"},
    {329, "pkey_mprotect", "llii"}, {330, "pkey_alloc", "ll"}, {331, "pkey_free", "i"},
    {332, "statx", "iliul"}, {333, "io_pgetevents", "llllll"}, {334, "rseq", "luiu"},
    {424, "pidfd_send_signal", "iilu"}, {425, "io_uring_setup", "ul"},
    {426, "io_uring_enter", "iuuull"}, {427, "io_uring_register", "iulu"},
    {428, "open_tree", "ilu"}, {429, "move_mount", "ililu"}, {430, "fsopen", "lu"},
    {431, "fsconfig", "iulli"}, {432, "fsmount", "iuu"}, {433, "fspick", "ilu"},
    {434, "pidfd_open", "iu"}, {435, "clone3", "ll"}, {436, "close_range", "uuu"},
    {437, "openat2", "illl"}, {438, "pidfd_getfd", "iiu"}, {439, "faccessat2", "ilii"},
    {440, "process_madvise", "iliiu"}, {441, "epoll_pwait2", "ililll"},
    {442, "mount_setattr", "ilull"}, {443, "quotactl_fd", "iuul"},
    {444, "landlock_create_ruleset", "llu"}, {445, "landlock_add_rule", "iilu"},
    {446, "landlock_restrict_self", "iu"}, {447, "memfd_secret", "u"},
    {448, "process_mrelease", "iu"}, {449, "futex_waitv", "luuli"},
    {450, "set_mempolicy_home_node", "llll"}, {451, "cachestat", "illu"},
    {452, "fchmodat2", "ilhi"}, {453, "map_shadow_stack", "llu"}, {454, "futex_wake", "lliu"},
    {455, "futex_wait", "llluli"}, {456, "futex_requeue", "luii"}, {457, "statmount", "lllu"},
    {458, "listmount", "lllu"}, {459, "lsm_get_self_attr", "ullu"},
    {460, "lsm_set_self_attr", "uluu"}, {461, "lsm_list_modules", "llu"}, {462, "mseal", "lll"},
});
// clang-format on

const LinuxCall *findLinuxCall(uint32_t call) {
  const auto *found = std::ranges::lower_bound(kLinuxCalls, call, {}, &LinuxCall::number);
  return found != kLinuxCalls.end() && found->number == call ? found : nullptr;
}

} // namespace

uint64_t widen(uint64_t word, Width width) {
  switch (width) {
  case Width::Int:
    return static_cast<uint64_t>(static_cast<int32_t>(word));
  case Width::Unsigned:
    return static_cast<uint32_t>(word);
  case Width::Short:
    return static_cast<uint16_t>(word);
  case Width::Long:
    break;
  }
  return word;
}

std::optional<Width> argumentWidth(uint32_t call, size_t argument) {
  const LinuxCall *found = findLinuxCall(call);
  const std::string_view letters = found != nullptr ? found->widths : "";
  if (argument >= letters.size())
    return std::nullopt;
  constexpr std::string_view kLetters = "liuh"; // In the order of `Width`.
  return static_cast<Width>(kLetters.find(letters[argument]));
}

std::optional<uint32_t> callNumber(std::string_view name) {
  for (const LinuxCall &call : kLinuxCalls)
    if (name == call.name)
      return call.number;
  return std::nullopt;
}

std::string callName(uint32_t call) {
  const LinuxCall *found = findLinuxCall(call);
  return found != nullptr ? found->name : "system call " + std::to_string(call);
}

} // namespace cheri::process
