// Classes, the look-up of their members, reflection, and the registering of native methods.
#include <algorithm>

#include "delegation/charged_memory.h"
#include "host/unicode.h"
#include "jni/functions.h"

namespace cheri::jvm {
namespace {

using ClassObject = Required<Builtin::Class>;

Facts classFacts() { return Facts::instanceOf(builtin(Builtin::Class)); }

jint getVersion(Call & /*call*/) { return std::min(java.version, JNI_VERSION_24); }

Pointer findClass(Call &call, Pointer name) {
  JNIEnv *env = call.env();
  jobject javaHalf = call.javaHalf();
  const std::string text = copyName(call, name);
  // A repeated call must not wait for the initialiser that first made it, which may be waiting for
  // this sandbox.
  const jboolean initialize = !call.isReplaying();
  Local<> found = call.inJava([&] {
    return Local<>(env, env->CallObjectMethod(javaHalf, java.callbacks.findClass,
                                              newString(env, text).get(), initialize));
  });
  return newLocal(call, std::move(found), classFacts());
}

/// The class always goes into the sandbox class's own loader.
Pointer defineClass(Call &call, Pointer name, Reference loader, Pointer bytes, jsize length) {
  JNIEnv *env = call.env();
  jobject javaHalf = call.javaHalf();
  loader.require(builtin(Builtin::ClassLoader), "the loader");
  if (length < 0)
    misuse("the length is {}", length);
  const std::string text = encodeModifiedUtf8(decodeUtf8(copyName(call, name)));
  ChargedMemory copy(call.thread(), length);
  std::ranges::copy(call.thread().readable(bytes, length), copy.bytes().begin());
  Local<> defined = call.inJava([&] {
    env->CallVoidMethod(javaHalf, java.callbacks.checkDefine, newString(env, text).get());
    propagate(env);
    const Local<> ownLoader(env, env->CallObjectMethod(javaHalf, java.callbacks.loader));
    return Local<>(env, env->DefineClass(text.c_str(), ownLoader.get(),
                                         reinterpret_cast<jbyte *>(copy.bytes().data()), length));
  });
  return newLocal(call, std::move(defined), classFacts());
}

Pointer getSuperclass(Call &call, ClassObject type) {
  return newLocal(call, call.env()->GetSuperclass(type.get<jclass>()), classFacts());
}

jboolean isAssignableFrom(Call &call, ClassObject from, ClassObject to) {
  return call.env()->IsAssignableFrom(from.get<jclass>(), to.get<jclass>());
}

Pointer getObjectClass(Call &call, Object object) {
  return newLocal(call, call.env()->GetObjectClass(object.get()), classFacts());
}

jboolean isInstanceOf(Call &call, Reference object, ClassObject type) {
  return object.isNull() || call.env()->IsInstanceOf(object.get(), type.get<jclass>());
}

Pointer getModule(Call &call, ClassObject type) {
  requireVersion(JNI_VERSION_9, "9");
  JNIEnv *env = call.env();
  return newLocal(call,
                  call.inJava([&] { return Local<>(env, env->GetModule(type.get<jclass>())); }));
}

Pointer allocObject(Call &call, NamedClass allocated) {
  JNIEnv *env = call.env();
  const Type &type = allocated.type;
  if (type.kind != Kind::Object)
    call.raise("java/lang/InstantiationException", type.name);
  jobject javaHalf = call.javaHalf();
  Local<> object = call.inJava([&] {
    env->CallVoidMethod(javaHalf, java.callbacks.checkAllocate, type.handle);
    propagate(env);
    return Local<>(env, env->AllocObject(type.handle));
  });
  return newLocal(call, std::move(object), Facts::instanceOf(type).with(Facts::kUnconstructed));
}

template <bool kField, bool kStatic>
Pointer getMemberId(Call &call, NamedClass named, Pointer name, Pointer signature) {
  const Member &member = lookUpMember(
      call, {&named.type, kField, kStatic, copyName(call, name), copyName(call, signature)});
  return call.instance().ids.seal(call.thread(), member);
}

Pointer fromReflected(Call &call, jobject reflected) {
  JNIEnv *env = call.env();
  jobject javaHalf = call.javaHalf();
  const Member *member =
      call.inJava([&] { return &call.loaded().catalog().admit(env, javaHalf, reflected); });
  return call.instance().ids.seal(call.thread(), *member);
}

Pointer fromReflectedField(Call &call, Required<Builtin::Field> field) {
  return fromReflected(call, field.get());
}

Pointer fromReflectedMethod(Call &call, Object method) {
  if (!method.is(builtin(Builtin::Method)) && !method.is(builtin(Builtin::Constructor)))
    method.refuse("a Method or a Constructor", "the argument");
  return fromReflected(call, method.get());
}

template <typename MemberId>
Pointer toReflectedMember(Call &call, NamedClass named, MemberId id, jboolean isStatic) {
  const Member &member = id.member;
  requireInherits(call, named.type, member);
  if (member.isStatic != (isStatic != 0))
    misuse("{} is {}static", member.name, member.isStatic ? "" : "not ");
  return newLocal(call, call.inJava([&] { return toReflected(call.env(), member); }));
}

Status registerNatives(Call &call, ClassObject type, Pointer methods, jint count) {
  JNIEnv *env = call.env();
  jobject javaHalf = call.javaHalf();
  const SandboxClass &code = *call.loaded().code();
  for (jint i = 0; i < count; ++i) {
    const auto pointerAt = [&](size_t offset) {
      return call.thread().loadCapability(methods + (i * sizeof(JNINativeMethod) + offset));
    };
    const std::string name = copyName(call, pointerAt(offsetof(JNINativeMethod, name)));
    const std::string signature = copyName(call, pointerAt(offsetof(JNINativeMethod, signature)));
    const abi::Function &function = code.function(pointerAt(offsetof(JNINativeMethod, fnPtr)));
    call.inJava([&] {
      env->CallVoidMethod(javaHalf, java.callbacks.registerNative, type.get(),
                          newString(env, name).get(), newString(env, signature).get(),
                          static_cast<jint>(&function - code.layout().functions.data));
      propagate(env);
    });
  }
  return {};
}

Status unregisterNatives(Call &call, ClassObject type) {
  jobject javaHalf = call.javaHalf();
  call.inJava(
      [&] { call.env()->CallVoidMethod(javaHalf, java.callbacks.unregisterNatives, type.get()); });
  propagate(call.env());
  return {};
}

} // namespace

void addClassFunctions(FunctionTable &table) {
  table.add<getVersion>(Operation::GetVersion);
  table.add<findClass>(Operation::FindClass);
  table.add<defineClass>(Operation::DefineClass);
  table.add<getSuperclass>(Operation::GetSuperclass);
  table.add<isAssignableFrom>(Operation::IsAssignableFrom);
  table.add<getObjectClass>(Operation::GetObjectClass);
  table.add<isInstanceOf>(Operation::IsInstanceOf);
  table.add<getModule>(Operation::GetModule);
  table.add<allocObject>(Operation::AllocObject);
  table.add<getMemberId<true, false>>(Operation::GetFieldID);
  table.add<getMemberId<true, true>>(Operation::GetStaticFieldID);
  table.add<getMemberId<false, false>>(Operation::GetMethodID);
  table.add<getMemberId<false, true>>(Operation::GetStaticMethodID);
  table.add<fromReflectedField>(Operation::FromReflectedField);
  table.add<fromReflectedMethod>(Operation::FromReflectedMethod);
  table.add<toReflectedMember<FieldId>>(Operation::ToReflectedField);
  table.add<toReflectedMember<MethodId>>(Operation::ToReflectedMethod);
  table.add<registerNatives>(Operation::RegisterNatives);
  table.add<unregisterNatives>(Operation::UnregisterNatives);
}

} // namespace cheri::jvm
