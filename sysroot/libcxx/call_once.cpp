// `std::call_once`, on the C library's one-time initialisation, which recovery sees as a lock.
#include <__mutex/once_flag.h>
#include <__utility/exception_guard.h>

#include "../libc/thread/once.h"

_LIBCPP_BEGIN_NAMESPACE_STD

void __call_once(volatile once_flag::_State_type &flag, void *argument, void (*function)(void *)) {
  // The caller's own test passes once both halves have every bit set.
  static_assert(once_flag::_Complete == ~0UL && sizeof flag == 2 * sizeof(int));
  auto *halves = reinterpret_cast<volatile int *>(&flag);
  if (!__cheri_begin_once(halves))
    return;
  auto guard = std::__make_exception_guard([&] { __cheri_end_once(halves, false); });
  function(argument);
  guard.__complete();
  halves[1] = -1;
  __cheri_end_once(halves, true);
}

_LIBCPP_END_NAMESPACE_STD
