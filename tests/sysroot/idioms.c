// The idioms of docs/guide/idioms.md. With no argument this runs every fix; with an idiom's name it
// runs that idiom, which must fault. Each function returns 42.
#include "check.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static int *newAnswer(void) {
  int *answer = malloc(sizeof *answer);
  *answer = 42;
  return OPAQUE(answer);
}

static int wordReadPastEnd(bool fixed) {
  const size_t size = OPAQUE(5);
  unsigned char *bytes = OPAQUE((unsigned char *)calloc(size, 1));
  bytes[0] = 42;
  uint64_t word = 0;
  memcpy(&word, bytes, fixed ? size : sizeof word);
  return (int)(OPAQUE(word) & 0xff);
}

static int shortAllocation(bool fixed) {
  struct Node {
    int kind;
    long payload[8];
  } *node = OPAQUE((struct Node *)malloc(OPAQUE(sizeof(int)))), copy;
  node->kind = 42;
  if (fixed)
    copy.kind = node->kind;
  else
    copy = *node;
  return OPAQUE(&copy)->kind;
}

static int offsetBetweenObjects(bool fixed) {
  char *first = OPAQUE((char *)malloc(1)), *second = (char *)newAnswer();
  const long distance = OPAQUE((long)(double)(second - first));
  return *(int *)(fixed ? second : first + distance);
}

static int rebaseAfterRealloc(bool fixed) {
  char *old = (char *)newAnswer(), *cursor = OPAQUE(old + 1);
  const size_t offset = cursor - old;
  char *grown = OPAQUE((char *)realloc(old, 100000));
  if (fixed)
    cursor = grown + offset;
  else
    cursor += grown - old;
  return cursor[-1];
}

static int bytewiseCopy(bool fixed) {
  int **from = OPAQUE((int **)malloc(sizeof *from)), **to = OPAQUE((int **)calloc(1, sizeof *to));
  *from = newAnswer();
  if (fixed)
    memcpy(to, from, sizeof *to);
  else
    for (size_t index = 0; index < OPAQUE(sizeof *to); ++index)
      ((volatile char *)to)[index] = ((char *)from)[index];
  return **OPAQUE(to);
}

static int pointerThroughPipe(bool fixed) {
  int ends[2];
  static int *received;
  static uintptr_t address;
  int *sent = newAnswer();
  CHECK(pipe(ends) == 0 && write(ends[1], &sent, sizeof sent) == sizeof sent);
  CHECK(read(ends[0], fixed ? (void *)&address : &received, sizeof sent) == sizeof sent);
  return fixed ? *(int *)address : *received;
}

static int readAfterFree(bool fixed) {
  int *volatile answer = newAnswer();
  const int saved = *answer;
  free(answer);
  return fixed ? saved : *answer;
}

__attribute__((noinline)) static void pointAtLocal(int **out) {
  int local = 42;
  *OPAQUE(out) = OPAQUE(&local);
}

static int escapedLocal(bool fixed) {
  int *answer = newAnswer();
  if (!fixed)
    pointAtLocal(&answer);
  return *answer;
}

static int writeToLiteral(bool fixed) {
  char array[] = "x";
  char *text = OPAQUE(fixed ? array : "x");
  text[0] = 42;
  return text[0];
}

static int firstOfTwo(int unused, ...) {
  va_list arguments;
  va_start(arguments, unused);
  const int first = va_arg(arguments, int);
  (void)OPAQUE(va_arg(arguments, int));
  va_end(arguments);
  return first;
}

static int missingArgument(bool fixed) { return fixed ? firstOfTwo(0, 42, 0) : firstOfTwo(0, 42); }

static int takesTwo(int first, int unused) { return first + 0 * unused; }

static int wrongFunctionType(bool fixed) {
  void *volatile function = takesTwo;
  return fixed ? ((int (*)(int, int))function)(42, 0) : ((int (*)(int))function)(42);
}

static int overstatedBuffer(bool fixed) {
  int ends[2];
  char byte = 0;
  CHECK(pipe(ends) == 0 && write(ends[1], "*", 1) == 1);
  CHECK(read(ends[0], &byte, fixed ? sizeof byte : OPAQUE(4096)) == 1);
  return byte;
}

static int unterminatedString(bool fixed) {
  char *field = OPAQUE((char *)memset(malloc(42), 'x', 42));
  return (int)(fixed ? strnlen(field, 42) : strlen(field));
}

#define IDIOM(name) {#name, name}
static const struct {
  const char *name;
  int (*run)(bool fixed);
} idioms[] = {IDIOM(wordReadPastEnd),    IDIOM(shortAllocation),   IDIOM(offsetBetweenObjects),
              IDIOM(rebaseAfterRealloc), IDIOM(bytewiseCopy),      IDIOM(pointerThroughPipe),
              IDIOM(readAfterFree),      IDIOM(escapedLocal),      IDIOM(writeToLiteral),
              IDIOM(missingArgument),    IDIOM(wrongFunctionType), IDIOM(overstatedBuffer),
              IDIOM(unterminatedString)};

int main(int count, char **arguments) {
  for (size_t index = 0; index < sizeof idioms / sizeof *idioms; ++index)
    if (count == 1 || strcmp(arguments[1], idioms[index].name) == 0)
      CHECK(idioms[index].run(count == 1) == 42);
  return 0;
}
