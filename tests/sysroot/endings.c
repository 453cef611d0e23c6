// The ways in which the C library ends a program. The argument chooses one.
#include "check.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static void sayAtExit(void) { printf("atexit, "); }

__attribute__((destructor)) static void sayDestructor(void) { printf("destructor"); }

static void *outlive(void *first) {
  void *result = NULL;
  CHECK(pthread_join(*(pthread_t *)first, &result) == 0);
  printf("%s, then the last thread, ", (char *)result);
  return NULL;
}

int main(int count, char **arguments) {
  const char *ending = count > 1 ? arguments[1] : "";
  char *full = OPAQUE((char *)memset(malloc(40), 'x', 40));
  char *longer = OPAQUE((char *)memset(calloc(99, 1), 'x', 98));
  atexit(sayAtExit);

  assert(strcmp(ending, "assert") != 0);
  if (strcmp(ending, "abort") == 0)
    abort();
  if (strcmp(ending, "raise") == 0)
    raise(SIGTERM);
  if (strcmp(ending, "memchr") == 0)
    return memchr(full, '!', OPAQUE(41)) != NULL;
  if (strcmp(ending, "memcmp") == 0)
    return memcmp(longer, full, OPAQUE(41));
  if (strcmp(ending, "strcmp") == 0)
    return strcmp(full, longer);
  if (strcmp(ending, "strlen") == 0)
    return (int)strlen(full + 31);
  if (strcmp(ending, "strcasecmp") == 0)
    return strcasecmp(longer, full);
  if (strcmp(ending, "strcspn") == 0)
    return (int)strcspn(full, ",;");
  if (strcmp(ending, "memrchr") == 0)
    return memrchr(full, '!', OPAQUE(41)) != NULL;
  if (strcmp(ending, "strcpy") == 0)
    return *OPAQUE(strcpy(full, longer + 58)); // NOLINT(*-strcpy): the overflow under test.
  if (strcmp(ending, "sprintf") == 0)
    return sprintf(full, "%40d", count);
  if (strcmp(ending, "pthread_exit") == 0) {
    static pthread_t first, last;
    first = pthread_self();
    CHECK(pthread_create(&last, NULL, outlive, &first) == 0);
    pthread_exit("the first");
  }
  return 3;
}
