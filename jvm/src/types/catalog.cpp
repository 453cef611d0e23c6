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

/// Stands for a class in a signature that cannot be loaded. Only null passes for it.
auto &absentType = *new Type;

[[noreturn]] void throwNoSuchMember(JNIEnv *env, const Catalog::Query &query) {
  throwJava(env, query.isField ? "java/lang/NoSuchFieldError" : "java/lang/NoSuchMethodError",
            query.name);
}

/// Clears the pending exception if it is of this type, and otherwise propagates it.
void forgive(JNIEnv *env, const char *type) {
  jthrowable thrown = env->ExceptionOccurred();
  if (thrown == nullptr)
    return;
  env->ExceptionClear();
  const Local<jthrowable> owned(env, thrown);
  if (env->IsInstanceOf(thrown, Local<jclass>(env, env->FindClass(type)).get()))
    return;
  env->Throw(thrown);
  throw Thrown{};
}

jfieldID findField(JNIEnv *env, jclass type, bool isStatic, const std::string &name,
                   const std::string &signature) {
  const auto find = isStatic ? &JNIEnv::GetStaticFieldID : &JNIEnv::GetFieldID;
  return (env->*find)(type, name.c_str(), signature.c_str());
}

jmethodID findMethod(JNIEnv *env, jclass type, bool isStatic, const std::string &name,
                     const std::string &signature) {
  const auto find = isStatic ? &JNIEnv::GetStaticMethodID : &JNIEnv::GetMethodID;
  return (env->*find)(type, name.c_str(), signature.c_str());
}

/// Null if Java's half has to find the member for itself.
Local<> reflect(JNIEnv *env, const Catalog::Query &query) {
  jclass type = query.type->handle;
  if (query.type->kind != Kind::Object || query.name == "<clinit>" ||
      query.isField == query.signature.starts_with('('))
    throwNoSuchMember(env, query);

  const std::string name = normalizeName(query.name);
  const std::string signature = normalizeName(query.signature);
  jobject reflected = nullptr;
  if (query.isField) {
    jfieldID field = findField(env, type, query.isStatic, name, signature);
    // JamVM does not find an inherited static field.
    if (java.isLax)
      forgive(env, "java/lang/NoSuchFieldError");
    propagate(env);
    reflected = field != nullptr ? env->ToReflectedField(type, field, query.isStatic) : nullptr;
  } else {
    jmethodID method = findMethod(env, type, query.isStatic, name, signature);
    propagate(env);
    reflected = env->ToReflectedMethod(type, method, query.isStatic);
  }
  forgive(env, "java/lang/LinkageError");
  return {env, reflected};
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
  // No object is a `Void`, and with no key nothing is ever taken for one.
  absentType = {findPermanentClass(env, "java/lang/Void"), kNoKey, Kind::Object,
                "a class that is absent"};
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

Member Catalog::describe(JNIEnv *env, jobject declaration) {
  const auto get = [&](jmethodID getter) {
    return Local<>(env, env->CallObjectMethod(declaration, getter));
  };
  const auto text = [&](jmethodID getter) {
    return toUtf8(env, static_cast<jstring>(get(getter).get()));
  };
  const auto intern = [&](const Local<> &type) {
    return type.get() != nullptr ? &typeOf(env, static_cast<jclass>(type.get())) : &absentType;
  };

  Member member{};
  const jint modifiers = env->CallIntMethod(declaration, java.declaration.modifiers);
  propagate(env);
  member.isStatic = (modifiers & kStaticModifier) != 0;
  member.declaring = intern(get(java.declaration.declaringClass));
  const std::string name = text(java.declaration.name);
  member.name = member.declaring->name + '.' + name;
  member.jniName = normalizeName(name);
  member.signature = normalizeName(text(java.declaration.signature));

  const Local<> types = get(java.declaration.types);
  auto *array = static_cast<jobjectArray>(types.get());
  for (jsize i = 0, count = env->GetArrayLength(array); i < count; ++i)
    member.parameters.push_back(intern({env, env->GetObjectArrayElement(array, i)}));
  member.type = member.parameters.back();
  member.kind = member.type->kind;
  member.parameters.pop_back();

  if (!member.signature.starts_with('(')) {
    member.role = Member::Role::Field;
    // Only the JDK can define a class of that name.
    member.isFileNumber = member.name == "java.io.FileDescriptor.fd";
  } else if (name == "<init>") {
    member.role = Member::Role::Constructor;
    member.type = nullptr;
  } else {
    member.role = Member::Role::Method;
    const jint ofClass =
        env->CallIntMethod(member.declaring->handle, java.reflection.classModifiers);
    propagate(env);
    member.isOverridable =
        (modifiers & (kPrivateModifier | kFinalModifier)) == 0 && (ofClass & kFinalModifier) == 0;
  }
  member.mayUseBuffers = mayUseBuffers(env, member, name);
  return member;
}

const Member &Catalog::add(JNIEnv *env, jobject javaHalf, jobject admitted) {
  Member member = describe(env, admitted);
  jclass type = member.declaring->handle;
  const void *id = nullptr;
  if (member.role == Member::Role::Field) {
    member.isWritable = env->CallBooleanMethod(javaHalf, java.callbacks.mayStore, admitted) != 0;
    propagate(env);
    id = member.field = findField(env, type, member.isStatic, member.jniName, member.signature);
  } else {
    id = member.method = findMethod(env, type, member.isStatic, member.jniName, member.signature);
  }
  propagate(env);
  Anchor::Kept declaration = anchor_.keep(env, admitted);
  member.declaration = declaration.get();
  const std::pair key(member.declaring, id);
  const std::scoped_lock lock(mutex_);
  const auto [entry, isNew] = members_.try_emplace(key, std::move(member));
  if (isNew)
    declarations_.push_back(std::move(declaration));
  return entry->second;
}

const Member &Catalog::admit(JNIEnv *env, jobject javaHalf, jobject reflected) {
  const Local<> admitted(env,
                         env->CallObjectMethod(javaHalf, java.callbacks.admitReflected, reflected));
  return add(env, javaHalf, admitted.get());
}

const Member *Catalog::recall(const Query &query) {
  const std::scoped_lock lock(mutex_);
  const auto found = decisions_.find(query);
  return found == decisions_.end() ? nullptr : found->second;
}

const Member &Catalog::lookUp(JNIEnv *env, jobject javaHalf, const Query &query) {
  const Local<> reflected = reflect(env, query);
  const Local<> admitted(
      env, env->CallObjectMethod(javaHalf, java.callbacks.lookUp, query.type->handle,
                                 newString(env, query.name).get(),
                                 newString(env, query.signature).get(), reflected.get()));
  const Member &member = add(env, javaHalf, admitted.get());
  if (member.isStatic != query.isStatic)
    throwNoSuchMember(env, query);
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
    env->CallVoidMethod(javaHalf, java.callbacks.checkVirtual, receiver, method.declaration);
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
