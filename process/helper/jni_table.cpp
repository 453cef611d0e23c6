#include "jni_table.h"

#include <bit>
#include <cstdarg>
#include <cstring>
#include <type_traits>

#include "arrays.h"
#include "buffers.h"
#include "calls.h"
#include "functions.h"

namespace cheri::helper {
namespace {

using ArgumentList = std::decay_t<va_list>;

constinit JNINativeInterface_ envFunctions{};
constinit JNIInvokeInterface_ vmFunctions{};
constinit thread_local JNIEnv env{&envFunctions};
constinit JavaVM vm{&vmFunctions};

/// What a function may do to the memory that the helper has copies of.
enum class Effect : uint8_t {
  None,
  Publishes, ///< Another Java thread may learn that the library has stored something.
  RunsJava,
};

constexpr Effect effectOf(Operation operation) {
  using enum Operation;
  const auto isAmong = [&](Operation first, Operation last) {
    return first <= operation && operation <= last;
  };
  if (isAmong(NewObject, NewObjectA) || isAmong(CallObjectMethod, CallNonvirtualVoidMethodA) ||
      isAmong(CallStaticObjectMethod, CallStaticVoidMethodA) ||
      isAmong(MonitorEnter, MonitorExit) || isAmong(DefineClass, FindClass) ||
      operation == ThrowNew || operation == ExceptionDescribe || operation == AllocObject)
    return Effect::RunsJava;
  return isAmong(SetObjectField, SetDoubleField) || operation == SetObjectArrayElement ||
                 isAmong(SetStaticObjectField, SetStaticDoubleField)
             ? Effect::Publishes
             : Effect::None;
}

void prepareFor(Lane &lane, Effect effect) {
  if (effect == Effect::None)
    return;
  publishArrays(lane);
  if (!publishBuffers(lane, false))
    abandonCall();
  if (effect == Effect::RunsJava) {
    completeElements(lane);
    ++lane.epoch;
  }
}

const std::string &parametersOf(Lane &lane, uint64_t method) {
  if (const auto found = lane.methods.find(method); found != lane.methods.end())
    return found->second;
  const auto *letters = reinterpret_cast<char *>(lane.scratch(UINT8_MAX));
  const size_t count = lane.request({Request::DescribeMethod, {method, addressOf(letters)}})[0];
  return lane.methods.try_emplace(method, letters, count).first->second;
}

constexpr bool isReference(char letter) { return letter == 'L' || letter == '['; }

/// Turns a function's arguments into words.
class Packer {
public:
  explicit Packer(Lane &lane) : lane_(lane) {}

  void add(const char *text) { addWord(lane_.stage(text)); }
  void add(const void *name) { addWord(addressOf(name)); }
  void add(std::integral auto number) { addWord(static_cast<uint64_t>(number)); }
  void add(jfloat number) { addWord(std::bit_cast<uint32_t>(number)); }
  void add(jdouble number) { addWord(std::bit_cast<uint64_t>(number)); }

  void add(const jvalue *values) {
    addArguments([&](char) { return static_cast<uint64_t>(values++->j); });
  }
  void add(ArgumentList given) {
    va_list list;
    va_copy(list, given);
    addArguments([&](char letter) {
      if (letter == 'F' || letter == 'D')
        return std::bit_cast<uint64_t>(va_arg(list, double));
      return isReference(letter) || letter == 'J' ? va_arg(list, uint64_t)
                                                  : static_cast<uint64_t>(va_arg(list, int));
    });
    va_end(list);
  }

  Words words{};

private:
  void addWord(uint64_t word) { words[count_++] = word; }

  /// The method's ID is the word before.
  template <typename Next> void addArguments(const Next &next) {
    const std::string &letters = parametersOf(lane_, words[count_ - 1]);
    auto *values = reinterpret_cast<uint64_t *>(lane_.scratch(letters.size() * sizeof(uint64_t)));
    auto *kinds = reinterpret_cast<bool *>(lane_.scratch(letters.size()));
    for (size_t index = 0; index < letters.size(); ++index) {
      values[index] = next(letters[index]);
      kinds[index] = isReference(letters[index]);
    }
    addWord(addressOf(values));
    addWord(letters.size());
    addWord(addressOf(kinds));
  }

  Lane &lane_;
  size_t count_ = 0;
};

[[gnu::noinline]] uint64_t send(Lane &lane, Operation operation, const Words &words) {
  const uint64_t result = lane.request({operation, words})[0];
  if (effectOf(operation) == Effect::RunsJava) {
    ++arenaHead().crossings;
    if (!publishStrayBuffers())
      abandonCall();
  }
  return result;
}

template <typename Result, typename... Arguments>
Result forward(Operation operation, Arguments... arguments) {
  Lane &lane = Lane::get();
  prepareFor(lane, effectOf(operation));
  Packer packer(lane);
  (packer.add(arguments), ...);
  const uint64_t result = send(lane, operation, packer.words);
  if constexpr (std::is_pointer_v<Result>)
    return reinterpret_cast<Result>(result);
  else if constexpr (std::is_same_v<Result, jfloat>)
    return std::bit_cast<jfloat>(static_cast<uint32_t>(result));
  else if constexpr (std::is_same_v<Result, jdouble>)
    return std::bit_cast<jdouble>(result);
  else
    return static_cast<Result>(result);
}

namespace forwarded {

#define CHERI_NULLARY(result, name)                                                                \
  result name(JNIEnv *) { return forward<result>(Operation::name); }
#define CHERI_FUNCTION(result, name, parameters, arguments)                                        \
  result name(JNIEnv *, CHERI_JNI_UNPACK parameters) {                                             \
    return forward<result>(Operation::name, CHERI_JNI_UNPACK arguments);                           \
  }
#define CHERI_VARIADIC(result, name, parameters, arguments)                                        \
  result name(JNIEnv *, CHERI_JNI_UNPACK parameters, ...) {                                        \
    va_list list;                                                                                  \
    va_start(list, method);                                                                        \
    return forward<result>(Operation::name, CHERI_JNI_UNPACK arguments, list);                     \
  }
CHERI_JNI_ENV_FUNCTIONS(CHERI_NULLARY, CHERI_FUNCTION, CHERI_VARIADIC)

#define CHERI_ENTRY(result, name, ...) name,
constexpr JNINativeInterface_ kAll{nullptr, nullptr, nullptr, nullptr,
                                   CHERI_JNI_ENV_FUNCTIONS(CHERI_ENTRY, CHERI_ENTRY, CHERI_ENTRY)};

} // namespace forwarded

/// Whether the JVM would have nothing to say about an exception.
bool isCalm() {
  const Lane &lane = Lane::get();
  return lane.isAttached && !lane.hasException;
}

void addExceptionFunctions(JNINativeInterface_ &table) {
  table.ExceptionCheck = [](JNIEnv *given) -> jboolean {
    return isCalm() ? JNI_FALSE : forwarded::ExceptionCheck(given);
  };
  table.ExceptionOccurred = [](JNIEnv *given) {
    return isCalm() ? nullptr : forwarded::ExceptionOccurred(given);
  };
  table.ExceptionClear = [](JNIEnv *given) {
    if (!isCalm())
      forwarded::ExceptionClear(given);
  };
}

template <Operation kDelete> void deleteReference(JNIEnv * /*env*/, jobject object) {
  if (object == nullptr)
    return;
  Lane &lane = Lane::get();
  forgetReference(lane, addressOf(object));
  // Outside a call, the next letter may be a long time coming.
  if (const Message message(kDelete, {addressOf(object)});
      kDelete == Operation::DeleteLocalRef && lane.call != nullptr)
    lane.ride(message);
  else
    lane.request(message);
}

jobject popLocalFrame(JNIEnv *given, jobject result) {
  forgetReference(Lane::get(), 0);
  return forwarded::PopLocalFrame(given, result);
}

jclass defineClass(JNIEnv * /*env*/, const char *name, jobject loader, const jbyte *bytes,
                   jsize length) {
  Lane &lane = Lane::get();
  prepareFor(lane, Effect::RunsJava);
  return at<_jclass>(send(lane, Operation::DefineClass,
                          {lane.stage(name), addressOf(loader),
                           lane.stage(bytes, std::max(length, 0)), static_cast<uint64_t>(length)}));
}

jint registerNatives(JNIEnv * /*env*/, jclass type, const JNINativeMethod *methods, jint count) {
  Lane &lane = Lane::get();
  for (jint index = 0; index < count; ++index) {
    const JNINativeMethod &method = methods[index];
    if (method.fnPtr == nullptr)
      fail(FaultKind::Tag, "RegisterNatives", "the function is null");
    const Words words{addressOf(type), lane.stage(method.name), lane.stage(method.signature),
                      lane.stage(keyOf(method.fnPtr).data())};
    if (const auto status = static_cast<jint>(lane.request({Request::RegisterNative, words})[0]);
        status != JNI_OK)
      return status;
  }
  return JNI_OK;
}

bool isAttached() { return Lane::find() != nullptr && Lane::find()->isAttached; }

jint getEnv(JavaVM * /*vm*/, void **result, jint version) {
  const bool isOld = version == JNI_VERSION_1_6 || version == JNI_VERSION_1_4;
  const jint status = !isAttached() ? JNI_EDETACHED
                      : isOld       ? JNI_OK
                                    : forward<jint>(Operation::GetEnv, 0, version);
  *result = status == JNI_OK ? &env : nullptr;
  return status;
}

template <bool kAsDaemon> jint attach(JavaVM * /*vm*/, void **result, void *arguments) {
  jint status = JNI_OK;
  if (Lane &lane = Lane::get(); !lane.isAttached) {
    const char *name =
        arguments != nullptr ? static_cast<JavaVMAttachArgs *>(arguments)->name : nullptr;
    status = static_cast<jint>(lane.request({Request::Attach, {kAsDaemon, lane.stage(name)}})[0]);
    lane.isAttached = status == JNI_OK;
  }
  *result = status == JNI_OK ? &env : nullptr;
  return status;
}

jint detach(JavaVM * /*vm*/) {
  if (!isAttached())
    return JNI_OK;
  Lane &lane = Lane::get();
  if (lane.call == nullptr && !leaveCall(lane, nullptr))
    abandonCall();
  const auto status = forward<jint>(Operation::DetachCurrentThread);
  lane.isAttached = status != JNI_OK;
  return status;
}

} // namespace

void buildJniTables() {
  JNINativeInterface_ &table = envFunctions = forwarded::kAll;
  addArrayFunctions(table);
  addExceptionFunctions(table);
  addRegionFunctions(table);
  addStringFunctions(table);
  table.DeleteLocalRef = deleteReference<Operation::DeleteLocalRef>;
  table.DeleteGlobalRef = deleteReference<Operation::DeleteGlobalRef>;
  table.DeleteWeakGlobalRef = deleteReference<Operation::DeleteWeakGlobalRef>;
  table.PopLocalFrame = popLocalFrame;
  table.DefineClass = defineClass;
  table.RegisterNatives = registerNatives;
  table.NewDirectByteBuffer = newDirectByteBuffer;
  table.GetDirectBufferAddress = getDirectBufferAddress;
  table.GetJavaVM = [](JNIEnv *, JavaVM **result) { return *result = &vm, JNI_OK; };

  vmFunctions.DestroyJavaVM = [](JavaVM *) { return forward<jint>(Operation::DestroyJavaVM); };
  vmFunctions.AttachCurrentThread = attach<false>;
  vmFunctions.AttachCurrentThreadAsDaemon = attach<true>;
  vmFunctions.DetachCurrentThread = detach;
  vmFunctions.GetEnv = getEnv;
}

JNIEnv *jniEnv() { return &env; }
JavaVM *javaVm() { return &vm; }

void requestInto(Lane &lane, Operation operation, uint64_t object, jsize start, jsize length,
                 void *into, size_t size) {
  const bool isStaged = into != nullptr && !setup.arena.contains(addressOf(into));
  void *target = isStaged ? lane.scratch(size) : into;
  // There would be no telling whether it had failed.
  const bool wasPending = lane.hasException;
  if (isStaged && wasPending && target != nullptr)
    std::memcpy(target, into, size);
  lane.request(
      {operation,
       {object, static_cast<uint64_t>(start), static_cast<uint64_t>(length), addressOf(target)}});
  if (isStaged && target != nullptr && (wasPending || !lane.hasException))
    std::memcpy(into, target, size);
}

void throwOutOfMemory() {
  if (jclass type = env.FindClass("java/lang/OutOfMemoryError"))
    env.ThrowNew(type, "a copy does not fit in the helper process's memory");
}

// NOLINTNEXTLINE(readability-identifier-naming)
CHERI_EXPORT jint JNI_GetCreatedJavaVMs(JavaVM **vms, jsize capacity, jsize *count) {
  if (capacity > 0)
    *vms = &vm;
  if (count != nullptr)
    *count = 1;
  return JNI_OK;
}

} // namespace cheri::helper
