#include "delegation/reference.h"

namespace cheri::jvm {

SealedGlobal::SealedGlobal(Instance &instance, Anchor::Kept handle, Facts facts, bool isWeak,
                           bool isKept)
    : Holding(instance, 0), target(std::make_shared<GlobalTarget>(std::move(handle), facts)),
      isWeak(isWeak), isKept(isKept) {
  ++instance.globalReferences;
}

SealedGlobal::~SealedGlobal() { --instance().globalReferences; }

Payload Reference::unsealOther(Call &call, Pointer sealed) {
  if (sealed.isNull())
    return {};
  const auto &delegation =
      static_cast<SealedGlobal &>(call.thread().unsealShared(sealed, kReference));
  const Facts facts = delegation.target->facts.load(std::memory_order_acquire);
  const bool isUnloaded = call.instance().isUnloading;
  // Threads share references to classes most, so leave the count alone.
  if (const Type *type = facts.denoted(); type != nullptr && !isUnloaded)
    return {type->handle, facts.bits()};
  jobject handle = useGlobal(call, delegation.target, /*isKept=*/delegation.isKept && !isUnloaded);
  return {handle, handle != nullptr ? facts.with(Facts::kTransient).bits() : 0};
}

Facts Reference::learn(Facts facts) const {
  if (isTransient())
    targetOf(*call_, handle_).facts.store(facts.ofObject(), std::memory_order_release);
  else if (Payload *local = call_->thread().unsealPrivate(sealed_, kReference);
           local != nullptr && local->object == handle_)
    local->detail = facts.bits();
  return facts;
}

std::optional<Facts> Reference::findOut(const Type &type) const {
  if (isNull())
    return std::nullopt;
  if (type.key == keyFor(Builtin::Object) ||
      (type.key == keyFor(Builtin::Class) && facts_.denoted() != nullptr))
    return facts_;
  if (facts_.hasKey() && !call_->instance().isUnloading &&
      call_->loaded().catalog().isSubtype(call_->env(), facts_.key(), type))
    return facts_;
  if (!call_->env()->IsInstanceOf(handle_, type.handle))
    return std::nullopt;
  return learn(facts_.withType(type));
}

void Reference::fault(std::string_view expected, std::string_view role) const {
  if (isNull())
    misuse("{} is {}; expected {}", role,
           sealed_.isNull() ? "null" : "a weak reference whose object has been collected",
           expected);
  JNIEnv *env = call_->env();
  const std::string actual = call_->inJava(
      [&] { return className(env, Local<jclass>(env, env->GetObjectClass(handle_)).get()); });
  misuse("{} is an instance of {}; expected {}", role, actual, expected);
}

Facts Reference::findDenoted() {
  requireNonNull(builtin(Builtin::Class), "the class argument");
  Call &call = *call_;
  const Type *type =
      call.inJava([&] { return &call.loaded().catalog().typeOf(call.env(), get<jclass>()); });
  return learn(facts_.withDenoted(*type));
}

Facts Reference::findArrayType() {
  for (const Builtin type : {arrayOf(Kind::Byte), Builtin::ObjectArray, arrayOf(Kind::Int),
                             arrayOf(Kind::Long), arrayOf(Kind::Float), arrayOf(Kind::Double),
                             arrayOf(Kind::Short), arrayOf(Kind::Char), arrayOf(Kind::Boolean)})
    if (is(builtin(type)))
      return learn(facts_.withType(builtin(type)));
  refuse("an array", "the argument");
}

Facts Reference::construct(const Type &type) const {
  JNIEnv *env = call_->env();
  if (!facts_.has(Facts::kUnconstructed))
    misuse("a constructor of {} can run only once, on the reference that AllocObject returned",
           type.name);
  if (!env->IsSameObject(Local<>(env, env->GetObjectClass(handle_)).get(), type.handle))
    refuse("exactly " + type.name, "the object to construct");
  return learn(facts_.without(Facts::kUnconstructed));
}

} // namespace cheri::jvm
