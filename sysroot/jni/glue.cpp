// The JNIEnv and JavaVM that sandboxed code sees. Each entry only forwards to the checked JNI,
// which trusts none of this. The host knows the calling thread, so all threads share one JNIEnv.
#include <cheri/builtins.h>
#include <cheri/jni_operations.h>
#include <jni.h>

using cheri::jni::Operation;

#define INLINE static inline __attribute__((always_inline, nodebug))

using ArgumentList = __remove_extent(va_list) *;

template <typename T> INLINE T toWord(T value) { return value; }
INLINE int toWord(jfloat value) { return __builtin_bit_cast(int, value); }
INLINE long toWord(jdouble value) { return __builtin_bit_cast(long, value); }

/// As compiler/lowering/arguments.cpp lays it out, for the few calls that need one.
struct RegisterSaveArea {
  char registers[176];
  char *allInOrder;
  unsigned firstInteger;
  unsigned firstVector;
};

static __attribute__((noinline)) void *restInOrder(ArgumentList list) {
  auto *area = static_cast<RegisterSaveArea *>(list->reg_save_area);
  return area->allInOrder + (list->gp_offset - area->firstInteger) +
         ((list->fp_offset - area->firstVector) / 2) +
         (static_cast<char *>(list->overflow_arg_area) - reinterpret_cast<char *>(area + 1));
}

/// The host takes the arguments that are left as consecutive words.
INLINE void *toWord(ArgumentList list) {
  return list->reg_save_area == nullptr ? list->overflow_arg_area : restInOrder(list);
}

template <typename Result, Operation kOperation, typename... Arguments>
INLINE Result callHost(Arguments... arguments) {
  constexpr auto kNumber = static_cast<unsigned>(kOperation);
  if constexpr (__is_pointer(Result)) {
    return static_cast<Result>(
        __cheri_host_pointer(CHERI_SERVICE_JNI, kNumber, toWord(arguments)...));
  } else {
    const long word = __cheri_host(CHERI_SERVICE_JNI, kNumber, toWord(arguments)...);
    if constexpr (__is_same(Result, jfloat))
      return __builtin_bit_cast(jfloat, static_cast<int>(word));
    else if constexpr (__is_same(Result, jdouble))
      return __builtin_bit_cast(jdouble, word);
    else
      return static_cast<Result>(word);
  }
}

extern "C" {
JNIEnv *__cheri_entry_jni_env();
JavaVM *__cheri_entry_jni_vm();
}

#define NULLARY(result, name)                                                                      \
  static result name(JNIEnv *) { return callHost<result, Operation::name>(); }
#define FUNCTION(result, name, parameters, arguments)                                              \
  static result name(JNIEnv *, CHERI_JNI_UNPACK parameters) {                                      \
    return callHost<result, Operation::name> arguments;                                            \
  }
#define VARIADIC(result, name, parameters, arguments)                                              \
  static result name(JNIEnv *, CHERI_JNI_UNPACK parameters, ...) {                                 \
    va_list list;                                                                                  \
    va_start(list, method);                                                                        \
    return callHost<result, Operation::name>(CHERI_JNI_UNPACK arguments, list);                    \
  }
CHERI_JNI_ENV_FUNCTIONS(NULLARY, FUNCTION, VARIADIC)

#define VM_NULLARY(result, name)                                                                   \
  static result name(JavaVM *) { return callHost<result, Operation::name>(); }
#define VM_FUNCTION(result, name, parameters, arguments)                                           \
  static result name(JavaVM *, CHERI_JNI_UNPACK parameters) {                                      \
    const jint status = callHost<result, Operation::name> arguments;                               \
    *env = status == JNI_OK ? __cheri_entry_jni_env() : nullptr;                                   \
    return status;                                                                                 \
  }
CHERI_JNI_VM_FUNCTIONS(VM_NULLARY, VM_FUNCTION)

#define ENTRY(result, name, ...) name,
static constexpr JNINativeInterface_ kEnvFunctions = {nullptr, nullptr, nullptr, nullptr,
                                                      CHERI_JNI_ENV_FUNCTIONS(ENTRY, ENTRY, ENTRY)};
static constexpr JNIInvokeInterface_ kVmFunctions = {nullptr, nullptr, nullptr,
                                                     CHERI_JNI_VM_FUNCTIONS(ENTRY, ENTRY)};

static JNIEnv theEnv = {&kEnvFunctions};
static JavaVM theVm = {&kVmFunctions};

JNIEnv *__cheri_entry_jni_env() { return &theEnv; }
JavaVM *__cheri_entry_jni_vm() { return &theVm; }

jint JNI_GetCreatedJavaVMs(JavaVM **vms, jsize capacity, jsize *count) {
  if (capacity > 0)
    vms[0] = &theVm;
  if (count != nullptr)
    *count = 1;
  return JNI_OK;
}

jint JNI_CreateJavaVM(JavaVM ** /*vm*/, void ** /*env*/, void * /*arguments*/) {
  return JNI_EEXIST;
}

jint JNI_GetDefaultJavaVMInitArgs(void * /*arguments*/) { return JNI_ERR; }
