// A fault on any thread ends the program with that thread's report.
#include <pthread.h>
#include <unistd.h>

static void *readTooMuch(void *unused) {
  char buffer[4];
  volatile size_t size = sizeof buffer + 1;
  return read(STDIN_FILENO, buffer, size) > 0 ? unused : NULL;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, readTooMuch, NULL);
  return pthread_join(thread, NULL);
}
