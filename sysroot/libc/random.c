// `rand` and `random`, with the sequences that glibc gives, so that a seeded library's results do
// not change when it moves into a sandbox. The generator is x[n] = x[n - degree] + x[n - gap].
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#include "lock.h"

static const struct Shape {
  unsigned bytes, degree, gap;
} shapes[] = {{8, 0, 0}, {32, 7, 3}, {64, 15, 1}, {128, 31, 3}, {256, 63, 1}};
enum { SHAPES = sizeof shapes / sizeof *shapes, DEFAULT_SHAPE = 3 };

/// The layout of the buffer that `initstate` is given.
struct State {
  uint16_t shape;
  uint16_t position;
  uint32_t terms[];
};

static volatile int lock;
static struct State *current;

static long next(struct State *state) {
  struct Shape shape = shapes[state->shape];
  if (!shape.degree)
    return state->terms[0] = (state->terms[0] * 1103515245 + 12345) & INT32_MAX;
  unsigned behind = state->position, ahead = behind + shape.gap;
  if (ahead >= shape.degree)
    ahead -= shape.degree;
  state->position = behind + 1 == shape.degree ? 0 : behind + 1;
  return (state->terms[ahead] += state->terms[behind]) >> 1;
}

static void restart(struct State *state, unsigned seed) {
  unsigned degree = shapes[state->shape].degree;
  int32_t term = seed ? seed : 1;
  state->position = 0;
  state->terms[0] = term;
  for (unsigned index = 1; index < degree; ++index) {
    term = (int64_t)term * 16807 % INT32_MAX;
    state->terms[index] = term += term < 0 ? INT32_MAX : 0;
  }
  for (unsigned warmUp = 10 * degree; warmUp; --warmUp)
    next(state);
}

static struct State *lockState(void) {
  static uint32_t builtIn[32];
  LOCK(&lock);
  if (!current) {
    current = (struct State *)builtIn;
    current->shape = DEFAULT_SHAPE;
    restart(current, 1);
  }
  return current;
}

static long draw(void) {
  long number = next(lockState());
  UNLOCK(&lock);
  return number;
}
weak_alias(draw, random);

weak int rand(void) { return draw(); }

static void reseed(unsigned seed) {
  restart(lockState(), seed);
  UNLOCK(&lock);
}
weak_alias(reseed, srandom);
weak_alias(reseed, srand);

weak char *setstate(char *buffer) {
  struct State *previous = lockState();
  current = (struct State *)buffer;
  UNLOCK(&lock);
  return (char *)previous;
}

weak char *initstate(unsigned seed, char *buffer, size_t size) {
  for (unsigned shape = SHAPES; shape--;) {
    if (size >= shapes[shape].bytes) {
      struct State *state = (struct State *)buffer;
      state->shape = shape;
      restart(state, seed);
      return setstate(buffer);
    }
  }
  errno = EINVAL;
  return nullptr;
}
