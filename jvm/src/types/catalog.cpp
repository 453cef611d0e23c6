#include "types/catalog.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "host/unicode.h"

namespace cheri::jvm {
namespace {

constexpr size_t kBuiltins = static_cast<size_t>(Builtin::Count);
constexpr jint kPrivateModifier = 0x2;
constexpr jint kStaticModifier = 0x8;
constexpr jint kFinalModifier = 0x10;

/// Never destroyed, since threads may be in sandboxes while the process exits.
auto &builtins = *new std::array<Type, kBuiltins>;

std::string normalizeName(const std::string &name) { return encodeModifiedUtf8(decodeUtf8(name)); }

Local<> reflect(JNIEnv *env, const Catalog::Query &query) {
  jclass type = query.type->handle;
  if (query.type->kind != Kind::Object || query.name == "<clinit>" ||
      query.isField == query.signature.starts_with('('))
    throwJava(env, query.isField ? "java/lang/NoSuchFieldError" : "java/lang/NoSuchMethodError",
              query.name);

  const std::string name = normalizeName(query.name);
  const std::string signature = normalizeName(query.signature);
  if (query.isField) {
    const auto find = query.isStatic ? &JNIEnv::GetStaticFieldID : &JNIEnv::GetFieldID;
    jfieldID field = (env->*find)(type, name.c_str(), signature.c_str());
    propagate(env);
    return {env, env->ToReflectedField(type, field, query.isStatic)};
  }
  const auto find = query.isStatic ? &JNIEnv::GetStaticMethodID : &JNIEnv::GetMethodID;
  jmethodID method = (env->*find)(type, name.c_str(), signature.c_str());
  propagate(env);
  return {env, env->ToReflectedMethod(type, method, query.isStatic)};
}

/// Java's own classes take a buffer as any of its supertypes too, and hash, compare or print it.
bool mayUseBuffers(JNIEnv *env, const Member &method, std::string_view name) {
  static constexpr std::array kBookkeeping{
      "array",    "arrayOffset",  "capacity",  "clear",      "flip",  "getClass",
      "hasArray", "hasRemaining", "isDirect",  "isReadOnly", "limit", "mark",
      "order",    "position",     "remaining", "reset",      "rewind"};
  const bool isJavas = method.declaring->name.starts_with("java.");
  if (isJavas && std::ranges::find(kBookkeeping, name) != kBookkeeping.end())
    return false;
  const auto mayBeBuffer = [&](const Type *type) {
    return type->kind == Kind::Object &&
           (env->IsAssignableFrom(type->handle, java.buffer) ||
            (isJavas && env->IsAssignableFrom(java.charBuffer, type->handle)));
  };
  return (!method.isStatic && mayBeBuffer(method.declaring)) ||
         std::ranges::any_of(method.parameters, mayBeBuffer);
}

} // namespace

void initializeBuiltins(JNIEnv *env) {
  // clang-format off
  static constexpr std::array<const char *, kBuiltins> kNames{
      "java/lang/Object", "[Z", "[B", "[C", "[S", "[I", "[J", "[F", "[D", "[Ljava/lang/Object;",
      "java/lang/String", "java/lang/Class", "java/lang/Throwable", "java/lang/ClassLoader",
      "java/lang/reflect/Field", "java/lang/reflect/Method", "java/lang/reflect/Constructor"};
  // clang-format on
  for (size_t i = 0; i < kBuiltins; ++i) {
    jclass handle = findPermanentClass(env, kNames[i]);
    builtins[i] = {handle, keyFor(i), Kind::Object, className(env, handle)};
  }
}

const Type &builtin(Builtin which) { return builtins[static_cast<size_t>(which)]; }

Local<> toReflected(JNIEnv *env, const Member &member) {
  jclass type = member.declaring->handle;
  return {env, member.role == Member::Role::Field
                   ? env->ToReflectedField(type, member.field, member.isStatic)
                   : env->ToReflectedMethod(type, member.method, member.isStatic)};
}

Catalog::Catalog(JNIEnv *env, Anchor &anchor) : anchor_(anchor) {
  for (const Type &type : builtins)
    typesByHash_.emplace(identityHash(env, type.handle), &type);
}

const Type *Catalog::find(JNIEnv *env, jint hash, jclass handle) {
  for (auto [entry, end] = typesByHash_.equal_range(hash); entry != end; ++entry)
    if (env->IsSameObject(entry->second->handle, handle))
      return entry->second;
  return nullptr;
}

const Type &Catalog::typeOf(JNIEnv *env, jclass handle) {
  const jint hash = identityHash(env, handle);
  std::unique_lock lock(mutex_);
  if (const Type *known = find(env, hash, handle))
    return *known;
  lock.unlock();

  std::string name = className(env, handle);
  const bool isPrimitive = env->CallBooleanMethod(handle, java.reflection.isPrimitive);
  propagate(env);
  const Kind kind =
      isPrimitive ? static_cast<Kind>(std::ranges::find(kKindNames, name) - kKindNames.begin())
                  : Kind::Object;
  Anchor::Kept kept = anchor_.keep(env, handle);

  lock.lock();
  if (const Type *known = find(env, hash, handle))
    return *known;
  Type type{static_cast<jclass>(kept.get()), keyFor(kBuiltins + types_.size()), kind,
            std::move(name)};
  const Type &added = types_.emplace_back(std::move(type), std::move(kept)).type;
  typesByHash_.emplace(hash, &added);
  return added;
}

bool Catalog::isSubtype(JNIEnv *env, TypeKey sub, const Type &super) {
  std::atomic<Verdict> &place = verdicts_[(sub / 2 * 37 + super.key / 2) % verdicts_.size()];
  const Verdict known = place.load(std::memory_order_relaxed);
  if (known.sub == sub && known.super == super.key)
    return known.holds;
  const size_t number = sub / 2;
  std::unique_lock lock(mutex_);
  const Type &type = number < kBuiltins ? builtins[number] : types_[number - kBuiltins].type;
  lock.unlock();
  const bool holds = env->IsAssignableFrom(type.handle, super.handle);
  if (super.key != kNoKey)
    place.store({sub, super.key, holds}, std::memory_order_relaxed);
  return holds;
}

Member Catalog::describe(JNIEnv *env, jobject reflected) {
  const auto get = [&](jmethodID getter) {
    return Local<>(env, env->CallObjectMethod(reflected, getter));
  };
  const auto intern = [&](const Local<> &type) {
    return &typeOf(env, static_cast<jclass>(type.get()));
  };

  Member member{};
  const jint modifiers = env->CallIntMethod(reflected, java.reflection.modifiers);
  propagate(env);
  member.isStatic = (modifiers & kStaticModifier) != 0;
  member.isFinal = (modifiers & kFinalModifier) != 0;
  member.declaring = intern(get(java.reflection.declaringClass));
  const std::string name = toUtf8(env, static_cast<jstring>(get(java.reflection.name).get()));
  member.name = member.declaring->name + '.' + name;

  if (env->IsInstanceOf(reflected, builtin(Builtin::Field).handle)) {
    member.role = Member::Role::Field;
    member.type = intern(get(java.reflection.fieldType));
    member.kind = member.type->kind;
    return member;
  }
  const bool isMethod = env->IsInstanceOf(reflected, builtin(Builtin::Method).handle);
  if (isMethod) {
    member.role = Member::Role::Method;
    member.type = intern(get(java.reflection.returnType));
    member.kind = member.type->kind;
    const jint ofClass =
        env->CallIntMethod(member.declaring->handle, java.reflection.classModifiers);
    propagate(env);
    member.isOverridable =
        (modifiers & (kPrivateModifier | kFinalModifier)) == 0 && (ofClass & kFinalModifier) == 0;
  } else {
    member.role = Member::Role::Constructor;
    member.kind = Kind::Void;
    member.name = member.declaring->name + ".<init>";
  }
  const Local<> parameters =
      get(isMethod ? java.reflection.methodParameters : java.reflection.constructorParameters);
  auto *array = static_cast<jobjectArray>(parameters.get());
  for (jsize i = 0, count = env->GetArrayLength(array); i < count; ++i)
    member.parameters.push_back(intern({env, env->GetObjectArrayElement(array, i)}));
  member.mayUseBuffers = mayUseBuffers(env, member, name);
  return member;
}

const Member &Catalog::admit(JNIEnv *env, jobject javaHalf, jclass named, jobject reflected) {
  const Local<> admitted(env,
                         env->CallObjectMethod(javaHalf, java.callbacks.admit, named, reflected));
  Member member = describe(env, admitted.get());
  const void *id = nullptr;
  if (member.role == Member::Role::Field)
    id = member.field = env->FromReflectedField(admitted.get());
  else
    id = member.method = env->FromReflectedMethod(admitted.get());
  propagate(env);
  const std::pair key(member.declaring, id);
  const std::scoped_lock lock(mutex_);
  return members_.try_emplace(key, std::move(member)).first->second;
}

const Member *Catalog::recall(const Query &query) {
  const std::scoped_lock lock(mutex_);
  const auto found = decisions_.find(query);
  return found == decisions_.end() ? nullptr : found->second;
}

const Member &Catalog::lookUp(JNIEnv *env, jobject javaHalf, const Query &query) {
  const Member &member = admit(env, javaHalf, query.type->handle, reflect(env, query).get());
  const std::scoped_lock lock(mutex_);
  decisions_.emplace(query, &member);
  return member;
}

void Catalog::checkReceiver(JNIEnv *env, jobject javaHalf, const Member &method, jobject receiver) {
  // None of these can throw, so they need no `Local` and its question to the JVM.
  jclass handle = env->GetObjectClass(receiver);
  jweak last = std::atomic_ref(method.lastReceiver).load(std::memory_order_acquire);
  const bool isAccepted = last != nullptr && handle != nullptr && env->IsSameObject(last, handle);
  env->DeleteLocalRef(handle);
  if (!isAccepted)
    checkReceiverClass(env, javaHalf, method, receiver);
}

void Catalog::checkReceiverClass(JNIEnv *env, jobject javaHalf, const Member &method,
                                 jobject receiver) {
  const Local<jclass> handle(env, env->GetObjectClass(receiver));
  const std::pair key(&method, identityHash(env, handle.get()));
  std::unique_lock lock(mutex_);
  auto [entry, end] = receivers_.equal_range(key);
  while (entry != end && !env->IsSameObject(entry->second.get(), handle.get()))
    ++entry;
  if (entry == end) {
    lock.unlock();
    env->CallVoidMethod(javaHalf, java.callbacks.checkVirtual, receiver,
                        toReflected(env, method).get());
    propagate(env);
    lock.lock();
    entry = receivers_.emplace(key, Global::weak(env, handle.get()));
  }
  std::atomic_ref(method.lastReceiver).store(entry->second.get(), std::memory_order_release);
}

void Catalog::forgetDecisions() {
  const std::scoped_lock lock(mutex_);
  decisions_.clear();
}

} // namespace cheri::jvm
