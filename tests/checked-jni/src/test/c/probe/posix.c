// The native methods of jnitests.Posix. Each returns its call's result, or minus errno.
#include "cases.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static jint outcome(long result) { return result < 0 ? -errno : (jint)result; }

NATIVE(jint, Posix_open, jstring path, jint flags) {
  return outcome(open(JNI(GetStringUTFChars, path, NULL), flags, 0600));
}

static void *openForReading(void *path) { return (void *)(long)outcome(open(path, O_RDONLY)); }

NATIVE(jint, Posix_openOnAWorker, jstring path) {
  pthread_t worker;
  void *result = NULL;
  pthread_create(&worker, NULL, openForReading, (void *)JNI(GetStringUTFChars, path, NULL));
  pthread_join(worker, &result);
  return (jint)(long)result;
}

NATIVE(jint, Posix_numberOf, jobject descriptor) {
  return JNI(GetIntField, descriptor, JNI(GetFieldID, JNI(GetObjectClass, descriptor), "fd", "I"));
}

NATIVE(jint, Posix_close, jint file) { return outcome(close(file)); }

NATIVE(jint, Posix_duplicateTo, jint file, jint number) { return outcome(dup2(file, number)); }

NATIVE(jint, Posix_sizeOf, jint file) {
  struct stat status;
  return fstat(file, &status) < 0 ? -errno : (jint)status.st_size;
}

NATIVE(jint, Posix_isReadable, jint file) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(file, &set);
  return outcome(select(file + 1, &set, NULL, NULL, &(struct timeval){0}));
}

NATIVE(jint, Posix_00024Early_open, jstring path) {
  return Java_jnitests_Posix_open(env, self, path, O_RDONLY);
}

NATIVE(jint, Posix_00024Early_close, jint file) { return outcome(close(file)); }

NATIVE(jint, Posix_00024Early_openSecond, jstring path) {
  const int first = Java_jnitests_Posix_open(env, self, path, O_RDONLY);
  const int second = Java_jnitests_Posix_open(env, self, path, O_RDONLY);
  close(first);
  return second;
}

NATIVE(jint, Posix_readByte, jint file) {
  unsigned char byte = 0;
  return read(file, &byte, 1) < 0 ? -errno : byte;
}

NATIVE(jint, Posix_writeByte, jint file, jbyte byte) { return outcome(write(file, &byte, 1)); }

NATIVE(jint, Posix_lock, jint file) {
  return outcome(fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1}));
}

NATIVE(jint, Posix_connectToLoopback, jint port) {
  const struct sockaddr_in to = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  return client < 0 || connect(client, (const struct sockaddr *)&to, sizeof to) < 0 ? -errno
                                                                                    : client;
}

NATIVE(jint, Posix_processId) { return outcome(getpid()); }
NATIVE(void, Posix_fault) { __builtin_trap(); }

NATIVE(jint, Posix_readDelegated, jint file) {
  return Java_jnitests_Posix_readByte(env, self, file);
}

NATIVE(jobject, Posix_map, jint file, jint size) {
  return JNI(NewDirectByteBuffer, mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0), size);
}

NATIVE(jobject, Posix_mapAndUnmap, jint file, jint size) {
  void *mapped = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
  jobject buffer = JNI(NewDirectByteBuffer, mapped, size);
  return munmap(mapped, size) == 0 ? buffer : NULL;
}

NATIVE(jint, Posix_empty, jint file) { return outcome(ftruncate(file, 0)); }

NATIVE(jint, Posix_emptyByName, jstring path) {
  return outcome(truncate(JNI(GetStringUTFChars, path, NULL), 0));
}
