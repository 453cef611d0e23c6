#include "reference.h"

namespace cheri::jvm {

GlobalGrant::GlobalGrant(Instance &instance, Anchor::Kept handle, Facts facts, bool isWeak,
                         bool isKept)
    : Holding(instance, 0), target(std::make_shared<Target>(std::move(handle), facts)),
      isWeak(isWeak), isKept(isKept) {
  ++instance.globalReferences;
}

GlobalGrant::~GlobalGrant() { --instance().globalReferences; }

void Reference::unsealGlobal() {
  const auto &grant =
      static_cast<GlobalGrant &>(call_.thread().unsealShared(sealed_, SealType::Reference));
  facts_ = grant.target->facts.load(std::memory_order_acquire);
  const bool isUnloaded = call_.instance().isUnloading;
  if (const Type *type = facts_.denoted(); type != nullptr && !isUnloaded) {
    handle_ = type->handle; // Threads share such references most, so leave the count alone.
    return;
  }
  global_ = grant.target;
  handle_ = global_->handle.get();
  if (!grant.isKept || isUnloaded) {
    handle_ = call_.env()->NewLocalRef(handle_);
    ownsHandle_ = handle_ != nullptr;
  }
}

void Reference::releaseGlobal() {
  if (ownsHandle_)
    call_.env()->DeleteLocalRef(handle_);
  global_.reset();
}

void Reference::learn(Facts facts) {
  facts_ = facts;
  if (global_ != nullptr)
    global_->facts.store(facts, std::memory_order_release);
  else if (Payload *local = call_.thread().unsealPrivate(sealed_, SealType::Reference);
           local != nullptr && local->object == handle_)
    local->detail = facts.bits();
}

bool Reference::askJvm(const Type &type) {
  if (!call_.env()->IsInstanceOf(handle_, type.handle))
    return false;
  learn(facts_.withType(type));
  return true;
}

void Reference::refuse(std::string_view expected, std::string_view role) const {
  if (isNull())
    misuse("{} is {}; expected {}", role,
           sealed_.isNull() ? "null" : "a weak reference whose object has been collected",
           expected);
  JNIEnv *env = call_.env();
  const std::string actual = call_.inJava(
      [&] { return className(env, Local<jclass>(env, env->GetObjectClass(handle_)).get()); });
  misuse("{} is an instance of {}; expected {}", role, actual, expected);
}

const Type &Reference::denoted() {
  call_.requireClasses();
  requireNonNull(builtin(Builtin::Class), "the class argument");
  if (facts_.denoted() == nullptr)
    learn(facts_.withDenoted(*call_.inJava(
        [&] { return &call_.library().catalog().typeOf(call_.env(), get<jclass>()); })));
  return *facts_.denoted();
}

Kind Reference::askElementKind() {
  if (!isNull()) {
    for (const Builtin type : {arrayOf(Kind::Byte), Builtin::ObjectArray, arrayOf(Kind::Int),
                               arrayOf(Kind::Long), arrayOf(Kind::Float), arrayOf(Kind::Double),
                               arrayOf(Kind::Short), arrayOf(Kind::Char), arrayOf(Kind::Boolean)})
      if (askJvm(builtin(type)))
        return elementKind(type);
  }
  refuse("an array", "the argument");
}

jsize Reference::arrayLength() {
  if (!facts_.length())
    learn(facts_.withLength(call_.env()->GetArrayLength(get<jarray>())));
  return *facts_.length();
}

jsize Reference::stringLength() {
  if (!facts_.length())
    learn(facts_.withLength(call_.env()->GetStringLength(get<jstring>())));
  return *facts_.length();
}

void Reference::beginConstruction(const Type &type) {
  JNIEnv *env = call_.env();
  if (!facts_.has(Facts::kUnconstructed))
    misuse("a constructor of {} can run only once, on the reference that AllocObject returned",
           type.name);
  if (!env->IsSameObject(Local<>(env, env->GetObjectClass(handle_)).get(), type.handle))
    refuse("exactly " + type.name, "the object to construct");
  learn(facts_.without(Facts::kUnconstructed));
}

} // namespace cheri::jvm
