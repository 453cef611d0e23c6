// without-membarrier COMMAND...: runs the command as on a Linux that has no membarrier, and no
// userfaultfd either.
#include <errno.h>
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int removeMembarrier(void) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  return prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) ||
         syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) != -1;
}

int main(int count, char **words) {
  if (count < 2) {
    fputs("usage: without-membarrier COMMAND...\n", stderr);
    return 2;
  }
  if (removeMembarrier() == 0)
    execvp(words[1], words + 1);
  perror(words[1]);
  return 126;
}
