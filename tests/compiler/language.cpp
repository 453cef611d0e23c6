// Correct C++ that leans on the parts of the language which the compiler has to rework.
// NOLINTBEGIN: the old idioms are the subject.
#include "cases.h"

#include <coroutine>
#include <csetjmp>
#include <cstdarg>

struct First {
  virtual ~First() = default;
};
struct Second {
  virtual int pick(int index, ...) = 0;
};
struct Both : First, Second {
  int pick(int index, ...) override {
    va_list arguments;
    va_start(arguments, index);
    return va_arg(arguments, int *)[index];
  }
};
CASE(thunks_forward_variadic_arguments, OK) {
  Second *volatile second = new Both;
  int values[] = {1, 2};
  EXPECT(second->pick(1, values) == 2);
}

struct Counter {
  struct promise_type {
    int value;
    Counter get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int next) {
      value = next;
      return {};
    }
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};
static Counter countFrom(const int *start) {
  for (int step = 0;; step++)
    co_yield *start + step;
}
CASE(coroutines, OK) {
  const Counter counter = countFrom(new int(5));
  counter.handle.resume();
  EXPECT(counter.handle.promise().value == 6);
  counter.handle.destroy();
}

static std::jmp_buf target;
static void leave(bool byJump) {
  if (byJump)
    std::longjmp(target, 1);
  throw 2;
}
static void swallow(bool byJump) {
  try {
    leave(byJump);
  } catch (...) {
  }
}
CASE(jumps_and_exceptions_pass_each_other, OK) {
  volatile int reached = 0;
  if (setjmp(target) == 0) {
    swallow(false);
    reached = 1;
    swallow(true);
    reached = 2;
  }
  try {
    if (setjmp(target) == 0)
      leave(false);
  } catch (int thrown) {
    reached = reached + thrown;
  }
  EXPECT(reached == 3);
}

CASE(exception_that_nothing_catches, ABORT) { leave(false); }
// NOLINTEND
