// What code that was written for glibc expects to find.
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <error.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/cdefs.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(_Generic((__uint64_t)0, uint64_t: 1) && _Generic((__off_t)0, off_t: 1) &&
                   _Generic((__mode_t)0, mode_t: 1) && _Generic((__int8_t)0, int8_t: 1),
               "the types are the usual ones");

struct Item {
  int digit;
  SLIST_ENTRY(Item) SLIST;
  STAILQ_ENTRY(Item) STAILQ;
  SIMPLEQ_ENTRY(Item) SIMPLEQ;
  LIST_ENTRY(Item) LIST;
  TAILQ_ENTRY(Item) TAILQ;
  CIRCLEQ_ENTRY(Item) CIRCLEQ;
};

static struct Item one = {.digit = 1}, two = {.digit = 2}, three = {.digit = 3},
                   four = {.digit = 4};

/// The digits that a FOREACH macro passes, as one number.
#define DIGITS(each, ...)                                                                          \
  ({                                                                                               \
    int digits = 0;                                                                                \
    struct Item *item;                                                                             \
    each(item, __VA_ARGS__) digits = digits * 10 + item->digit;                                    \
    digits;                                                                                        \
  })

TEST(listsInsertAndRemove) {
  SLIST_HEAD(, Item) single = SLIST_HEAD_INITIALIZER(single);
  SLIST_INSERT_HEAD(&single, &three, SLIST);
  SLIST_INSERT_HEAD(&single, &one, SLIST);
  SLIST_INSERT_AFTER(&one, &two, SLIST);
  CHECK(DIGITS(SLIST_FOREACH, &single, SLIST) == 123);
  SLIST_REMOVE(&single, &three, Item, SLIST);
  SLIST_REMOVE_HEAD(&single, SLIST);
  CHECK(DIGITS(SLIST_FOREACH, &single, SLIST) == 2);

  LIST_HEAD(, Item) list = LIST_HEAD_INITIALIZER(list);
  LIST_INSERT_HEAD(&list, &three, LIST);
  LIST_INSERT_HEAD(&list, &one, LIST);
  LIST_INSERT_BEFORE(&three, &two, LIST);
  LIST_INSERT_AFTER(&three, &four, LIST);
  CHECK(DIGITS(LIST_FOREACH, &list, LIST) == 1234);
  LIST_REMOVE(&three, LIST);
  LIST_REMOVE(LIST_FIRST(&list), LIST);
  LIST_REMOVE(&four, LIST);
  CHECK(DIGITS(LIST_FOREACH, &list, LIST) == 2);
}

#define CHECK_SINGLE_QUEUE(Q)                                                                      \
  Q##_HEAD(, Item) queue = Q##_HEAD_INITIALIZER(queue);                                            \
  Q##_INSERT_HEAD(&queue, &one, Q);                                                                \
  Q##_INSERT_TAIL(&queue, &two, Q);                                                                \
  Q##_INSERT_AFTER(&queue, &two, &three, Q);                                                       \
  Q##_REMOVE(&queue, &three, Item, Q);                                                             \
  Q##_INSERT_TAIL(&queue, &four, Q);                                                               \
  CHECK(DIGITS(Q##_FOREACH, &queue, Q) == 124);                                                    \
  while (!Q##_EMPTY(&queue))                                                                       \
    Q##_REMOVE_HEAD(&queue, Q);                                                                    \
  Q##_INSERT_TAIL(&queue, &three, Q);                                                              \
  CHECK(DIGITS(Q##_FOREACH, &queue, Q) == 3)

TEST(simpleQueuesKeepTheirTails) { CHECK_SINGLE_QUEUE(SIMPLEQ); }

TEST(singleQueuesKeepTheirTails) {
  CHECK_SINGLE_QUEUE(STAILQ);
  __typeof__(queue) other = STAILQ_HEAD_INITIALIZER(other);
  STAILQ_INSERT_TAIL(&other, &one, STAILQ);
  STAILQ_CONCAT(&queue, &other);
  STAILQ_INSERT_TAIL(&queue, &two, STAILQ);
  CHECK(DIGITS(STAILQ_FOREACH, &queue, STAILQ) == 312 && STAILQ_EMPTY(&other));
}

TEST(doubleQueuesGoBothWays) {
  TAILQ_HEAD(Queue, Item)
  queue = TAILQ_HEAD_INITIALIZER(queue), other = TAILQ_HEAD_INITIALIZER(other);
  CHECK(TAILQ_LAST(&queue, Queue) == NULL);
  TAILQ_INSERT_HEAD(&queue, &two, TAILQ);
  TAILQ_INSERT_BEFORE(&two, &one, TAILQ);
  TAILQ_INSERT_AFTER(&queue, &two, &three, TAILQ);
  TAILQ_INSERT_TAIL(&other, &four, TAILQ);
  TAILQ_CONCAT(&queue, &other, TAILQ);
  CHECK(DIGITS(TAILQ_FOREACH_REVERSE, &queue, Queue, TAILQ) == 4321);
  TAILQ_REMOVE(&queue, TAILQ_LAST(&queue, Queue), TAILQ);
  TAILQ_REMOVE(&queue, &one, TAILQ);
  TAILQ_INSERT_TAIL(&queue, &one, TAILQ);
  CHECK(DIGITS(TAILQ_FOREACH, &queue, TAILQ) == 231);

  CIRCLEQ_HEAD(, Item) ring = CIRCLEQ_HEAD_INITIALIZER(ring);
  CIRCLEQ_INSERT_TAIL(&ring, &three, CIRCLEQ);
  CIRCLEQ_INSERT_HEAD(&ring, &one, CIRCLEQ);
  CIRCLEQ_INSERT_BEFORE(&ring, &three, &two, CIRCLEQ);
  CIRCLEQ_INSERT_AFTER(&ring, &three, &four, CIRCLEQ);
  CHECK(DIGITS(CIRCLEQ_FOREACH, &ring, CIRCLEQ) == 1234 &&
        CIRCLEQ_LOOP_NEXT(&ring, &four, CIRCLEQ) == &one);
  CIRCLEQ_REMOVE(&ring, &four, CIRCLEQ);
  CIRCLEQ_REMOVE(&ring, &one, CIRCLEQ);
  CHECK(DIGITS(CIRCLEQ_FOREACH_REVERSE, &ring, CIRCLEQ) == 32);
}

int exportedValue = 7;
int exportedTwice(int value) { return 2 * value; }
__attribute__((visibility("hidden"))) int exportedNot(void) { return 0; }

TEST(linkedSymbolsAreFoundByName) {
  char name[32];
  snprintf(name, sizeof name, "exported%s", OPAQUE("Twice"));
  void *self = dlopen(NULL, RTLD_NOW);
  CHECK(((int (*)(int))dlsym(self, name))(21) == 42 && dlclose(self) == 0);
  CHECK(*(int *)dlsym(RTLD_DEFAULT, "exportedValue") == 7 && !dlerror());
  CHECK(!dlsym(RTLD_DEFAULT, "exportedNot") && strstr(dlerror(), "exportedNot"));
  CHECK(!dlsym(RTLD_NEXT, "exportedValue") && dlerror());
  CHECK(((double (*)(double))dlsym(dlopen("libm.so.6", RTLD_LAZY), "cbrt"))(8) == 2);
  CHECK(!dlopen("libabsent.so", RTLD_NOW) && strstr(dlerror(), "libabsent.so") && !dlerror());
}

TEST(addressesNameTheirFile) {
  Dl_info found;
  CHECK(dladdr(exportedTwice, &found) && strstr(found.dli_fname, "program"));
  CHECK(strcmp(found.dli_sname, "exportedTwice") == 0 && found.dli_saddr == exportedTwice);
  CHECK(dladdr(&one, &found) && !found.dli_sname);
  void *block = malloc(1);
  CHECK(!dladdr(block, &found) && !dladdr(&found, &found) && !dladdr(NULL, &found));
  free(block);
}

TEST(temporaryFilesFollowTheEnvironment) {
  CHECK(setenv("TMPDIR", "temporary", 1) == 0 && !tmpfile() && errno == ENOENT);
  CHECK(mkdir("temporary", 0700) == 0);
  FILE *file = tmpfile();
  CHECK(file && fputs("x", file) >= 0 && fseek(file, 0, SEEK_SET) == 0 && getc(file) == 'x');
  char *name = tempnam(NULL, "ab");
  CHECK(strncmp(name, "temporary/ab", 12) == 0 && rmdir("temporary") == 0 && fclose(file) == 0);
  free(name);
  unsetenv("TMPDIR");
}

TEST(errorsAreReportedWithTheProgramsName) {
  int ends[2];
  const int saved = dup(2);
  CHECK(pipe(ends) == 0 && dup2(ends[1], 2) == 2);
  error_at_line(0, ENOENT, "a.c", 3, "no %d", 5);
  char text[PATH_MAX + 64] = "";
  CHECK(dup2(saved, 2) == 2 && read(ends[0], text, sizeof text - 1) > 0);
  CHECK(strstr(text, "program:a.c:3: no 5: No such file or directory\n") &&
        error_message_count == 1);
  CHECK(close(saved) == 0 && close(ends[0]) == 0 && close(ends[1]) == 0);
}
