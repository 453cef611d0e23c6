// A program's libc reaches its user's files, network and threads through the gate.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
  ((condition) ? (void)0                                                                           \
               : (printf("line %d: %s: %s\n", __LINE__, #condition, strerror(errno)), exit(1)))

static void useFiles(void) {
  CHECK(mkdir("folder/", 0700) == 0 && chdir("folder") == 0);
  FILE *file = fopen("a", "w+");
  CHECK(file && fputs("text\n", file) >= 0 && fseek(file, 0, SEEK_SET) == 0);
  char line[8];
  CHECK(fgets(line, sizeof line, file) && strcmp(line, "text\n") == 0);
  CHECK(!isatty(fileno(file)) && errno == ENOTTY && fclose(file) == 0);

  CHECK(rename("a", "b") == 0 && symlink("b", "c") == 0 && link("b", "d") == 0);
  char *real = realpath("c", NULL);
  CHECK(real && strcmp(strrchr(real, '/'), "/b") == 0);
  free(real);
  const struct timespec times[2] = {{1, 0}, {2, 0}};
  CHECK(chmod("c", 0640) == 0 && truncate("c", 2) == 0 && utimensat(AT_FDCWD, "c", times, 0) == 0);
  struct stat status;
  CHECK(stat("d", &status) == 0 && status.st_size == 2 && status.st_mtime == 2);
  CHECK(status.st_nlink == 2 && (status.st_mode & 0777) == 0640 && access("d", R_OK) == 0);

  DIR *folder = opendir(".");
  CHECK(folder);
  int removed = 0;
  for (struct dirent *entry; (entry = readdir(folder));)
    removed += unlinkat(dirfd(folder), entry->d_name, 0) == 0;
  CHECK(removed == 3 && closedir(folder) == 0 && chdir("..") == 0 && rmdir("folder") == 0);
  CHECK(open("/proc/self/mem", O_RDONLY) == -1 && errno == EACCES);
}

static void nameDescriptors(void) {
  int ends[2];
  char text[3] = "";
  CHECK(pipe(ends) == 0 && dup2(ends[1], 77) == 77);
  const int again = open("/dev/fd/77", O_WRONLY);
  CHECK(write(again, "hi", 2) == 2 && read(ends[0], text, 2) == 2 && strcmp(text, "hi") == 0);
}

static void *answer(void *listener) {
  int peer = accept(*(int *)listener, NULL, NULL);
  struct iovec parts[2] = {{"pi", 2}, {"ng", 2}};
  CHECK(sendmsg(peer, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) == 4);
  return listener;
}

static void useNetwork(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
  CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, answer, &listener) == 0);

  int client = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(client, (struct sockaddr *)&address, size) == 0);
  fd_set readable;
  FD_ZERO(&readable);
  FD_SET(client, &readable);
  CHECK(select(client + 1, &readable, NULL, NULL, NULL) == 1 && FD_ISSET(client, &readable));
  char text[5] = "";
  struct iovec parts[2] = {{text, 1}, {text + 1, 3}};
  CHECK(recvmsg(client, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_WAITALL) == 4);
  void *result = NULL;
  CHECK(strcmp(text, "ping") == 0 && pthread_join(thread, &result) == 0 && result == &listener);
}

static void useClocksAndPipes(void) {
  struct timespec before;
  struct timespec after;
  CHECK(clock_gettime(CLOCK_MONOTONIC, &before) == 0 && usleep(2000) == 0);
  CHECK(clock_gettime(CLOCK_MONOTONIC, &after) == 0);
  CHECK(((after.tv_sec - before.tv_sec) * 1000000000) + after.tv_nsec - before.tv_nsec >= 2000000);
  int ends[2];
  CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR && pipe(ends) == 0 && close(ends[0]) == 0);
  CHECK(write(ends[1], "x", 1) == -1 && errno == EPIPE);
}

int main(int count, char **arguments) {
  CHECK(count == 2 && arguments[2] == NULL && getenv("PATH"));
  useFiles();
  nameDescriptors();
  useNetwork();
  useClocksAndPipes();
  printf("done with %s\n", arguments[1]);
  return 7;
}
