// What libc++abi expects of an unwinder and a personality routine, on top of <cheri/unwind.h>.
#include <cheri/unwind.h>
#include <unwind.h>

#include "cxa_exception.h"
#include "private_typeinfo.h"

using namespace __cxxabiv1;

extern "C" {

/// There is no search phase, so this cannot return to say that nothing would catch the exception.
_Unwind_Reason_Code _Unwind_RaiseException(_Unwind_Exception *exception) {
  __cheri_raise(exception);
}

void _Unwind_DeleteException(_Unwind_Exception *exception) {
  if (exception->exception_cleanup)
    exception->exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, exception);
}

/// Records for `__cxa_begin_catch` the address that the handler's parameter is bound to.
int __cheri_catches_exception(void *exception, const void *type) {
  auto *unwindHeader = static_cast<_Unwind_Exception *>(exception);
  if (!__isOurExceptionClass(unwindHeader))
    return type == nullptr;
  auto *header = reinterpret_cast<__cxa_exception *>(unwindHeader + 1) - 1;
  void *object = header + 1;
  if (__getExceptionClass(unwindHeader) == kOurDependentExceptionClass)
    object = reinterpret_cast<__cxa_dependent_exception *>(header)->primaryException;

  const auto *thrown = static_cast<const __shim_type_info *>(header->exceptionType);
  if (type && !static_cast<const __shim_type_info *>(type)->can_catch(thrown, object))
    return false;
  header->adjustedPtr = object;
  return true;
}

/// An exception broke a `throw(...)` specification of C++14 or earlier.
[[noreturn]] void __cxa_call_unexpected(void *exception) {
  __cxa_begin_catch(exception);
  std::terminate();
}

/// Unwinding reached the entry of the current call. The default terminate handler's fault names the
/// exception; for a `longjmp` this returns, and the entry faults.
void __cheri_entry_uncaught() {
  if (__cheri_catches(nullptr))
    __cxa_call_unexpected(__cheri_raised());
}

} // extern "C"
