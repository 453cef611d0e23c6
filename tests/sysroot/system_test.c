// Files, signals, and the parts of POSIX that a sandbox does not have.
#include "check.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

TEST(streamsWriteSeekAndRead) {
  FILE *file = fopen("lines", "w+");
  for (int line = 0; line < 1000; ++line)
    CHECK(fprintf(file, "line %03d\n", line) == 9);
  CHECK(fseek(file, -18, SEEK_END) == 0 && ungetc(getc(file), file) == 'l');
  char *line = NULL;
  size_t capacity = 0;
  CHECK(getline(&line, &capacity, file) == 9 && strcmp(line, "line 998\n") == 0);
  CHECK(fgets(line, 10, file) && getc(file) == EOF && feof(file) && fclose(file) == 0);
  free(line);

  struct stat64 status;
  CHECK(stat64("lines", &status) == 0 && status.st_size == 9000 && remove("lines") == 0);
  CHECK(!fopen("lines", "r") && errno == ENOENT);
}

TEST(memoryStreamsGrow) {
  char *text = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&text, &size);
  CHECK(fprintf(stream, "%5000d", 42) == 5000 && fclose(stream) == 0 && size == 5000);
  int number = 0;
  stream = fmemopen(text, size, "r");
  CHECK(fscanf(stream, "%d", &number) == 1 && number == 42 && fclose(stream) == 0);
  free(text);
}

TEST(foldersList) {
  CHECK(mkdir("folder", 0700) == 0 && close(creat("folder/a.txt", 0600)) == 0);
  struct dirent **entries = NULL;
  CHECK(scandir("folder", &entries, NULL, alphasort) == 3);
  CHECK(strcmp(entries[2]->d_name, "a.txt") == 0);
  glob_t found;
  CHECK(glob("fold*/*.txt", 0, NULL, &found) == 0 && found.gl_pathc == 1);
  char *path = realpath(found.gl_pathv[0], NULL);
  CHECK(path[0] == '/' && unlink(path) == 0 && rmdir("folder") == 0);
  globfree(&found);
  free(path);
}

TEST(optionalArgumentsMayBeLeftOut) {
  int file = open("plain", O_RDWR | O_CREAT, 0600);
  CHECK((fcntl(file, F_GETFL) & O_ACCMODE) == O_RDWR);
  CHECK(ioctl(-1, FIOCLEX) == -1);
  CHECK(syscall(SYS_getpid) == getpid() && syscall(SYS_write, file, "abc", 3) == 3);
  // A small structure, like C23's `nullptr`, has the call use the ABI's registers.
  const struct {
    long bytes;
  } count = {2};
  CHECK(syscall(SYS_write, file, "abc", count) == 2);
  struct flock lock = {.l_type = F_WRLCK};
  CHECK(fcntl(file, F_SETLK, &lock) == 0);
  CHECK(close(open("plain", O_RDONLY | O_CREAT)) == 0 && close(file) == 0 && unlink("plain") == 0);
}

TEST(mappingsAreCapabilities) {
  char *map = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  map[4095] = 7;
  CHECK(map[(1 << 20) - 1] == 0);
  map = mremap(map, 1 << 20, 4096, MREMAP_MAYMOVE);
  CHECK(map != MAP_FAILED && map[4095] == 7 && munmap(map, 4096) == 0);
  CHECK(mmap(NULL, 4096, PROT_READ, MAP_SHARED, -1, 0) == MAP_FAILED && errno == EBADF);
}

static volatile int handled;
static sigjmp_buf escape;

static void note(int signal) { handled = signal; }

static void leave(int signal, siginfo_t *information, void *context) {
  (void)context;
  siglongjmp(escape, signal == information->si_signo ? signal : -1);
}

TEST(raisedSignalsReachTheirHandlersOnceUnblocked) {
  CHECK(signal(SIGPIPE, SIG_IGN) == SIG_DFL && raise(SIGPIPE) == 0 && raise(SIGCHLD) == 0);
  CHECK(signal(SIGKILL, note) == SIG_ERR && errno == EINVAL);
  CHECK(signal(SIGUSR1, note) == SIG_DFL && kill(getpid(), SIGUSR1) == 0 && handled == SIGUSR1);

  sigset_t set, pending;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  handled = 0;
  CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && raise(SIGUSR1) == 0 && !handled);
  CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1));
  CHECK(sigprocmask(SIG_UNBLOCK, &set, NULL) == 0 && handled == SIGUSR1);
  CHECK(signal(SIGUSR1, SIG_DFL) == note);
}

TEST(anIgnoredBrokenPipeIsAnError) {
  int ends[2];
  CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR && pipe(ends) == 0 && close(ends[0]) == 0);
  CHECK(write(ends[1], "x", 1) == -1 && errno == EPIPE && close(ends[1]) == 0);
}

TEST(aHandlerCanJumpOutOfAbort) {
  struct sigaction action = {.sa_sigaction = leave, .sa_flags = SA_SIGINFO | SA_RESETHAND};
  CHECK(sigaction(SIGABRT, &action, NULL) == 0);
  int signal = sigsetjmp(escape, 1);
  if (!signal)
    abort();
  CHECK(signal == SIGABRT && sigaction(SIGABRT, NULL, &action) == 0 && !action.sa_handler);
}

#ifdef __CHERI_JNI__
TEST(whatIsAbsentFailsCleanly) {
  CHECK(fork() == -1 && errno == ENOSYS);
  CHECK(system(NULL) == 0 && system("true") == -1 && errno == ENOSYS);
  CHECK(!popen("true", "r") && errno == ENOSYS);
  CHECK(execl("true", "true", NULL) == -1 && errno == ENOSYS);
  void *frames[4];
  CHECK(backtrace(frames, 4) == 0);
}
#endif

TEST(theProgramKnowsItsNameAndMachine) {
  CHECK(strcmp(program_invocation_short_name, "program") == 0);
  CHECK(sysconf(_SC_PAGESIZE) == 4096 && sysconf(_SC_NPROCESSORS_ONLN) >= 1);
  CHECK(__builtin_cpu_supports("sse2"));
}
