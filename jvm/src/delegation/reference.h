// Unsealed references, and the checks that make one fit for the JVM.
#pragma once

#include <memory>
#include <optional>

#include "delegation/array_copy.h"
#include "delegation/call.h"
#include "delegation/handles.h"
#include "delegation/holding.h"
#include "host/hotspot.h"
#include "types/facts.h"

namespace cheri::jvm {

/// What a global or weak reference is sealed around.
class SealedGlobal final : public Holding {
public:
  /// `isWeak` is what the sandbox asked for. `isKept` says whether `handle` keeps the object alive.
  SealedGlobal(Instance &instance, Anchor::Kept handle, Facts facts, bool isWeak, bool isKept);
  ~SealedGlobal() override;

  const std::shared_ptr<GlobalTarget> target;
  const bool isWeak;
  const bool isKept;
};

/// A reference from the sandbox, which may be null. Its handle stays valid until the JNI function
/// returns, whatever the sandbox deletes on this thread or another, short of a `PopLocalFrame`.
///
/// What is out of line runs on a `copy`, so that the reference itself can stay in registers.
class Reference {
public:
  /// Faults unless `sealed` is null or a live reference.
  [[gnu::always_inline]] Reference(Call &call, Pointer sealed) : call_(&call), sealed_(sealed) {
    const Payload *local = call.thread().unsealPrivate(sealed, kReference);
    const Payload payload = local != nullptr ? *local : unsealOther(call, sealed);
    handle_ = static_cast<jobject>(payload.object);
    facts_ = Facts(payload.detail);
  }

  /// Nothing unless `sealed` is a live local reference, of the call's `thread`.
  [[gnu::always_inline]] static std::optional<Reference> ifAtHand(Call &call, Thread &thread,
                                                                  Pointer sealed) {
    const Payload *local = thread.unsealPrivate(sealed, kReference);
    if (local == nullptr) [[unlikely]]
      return std::nullopt;
    return Reference(&call, sealed, static_cast<jobject>(local->object), Facts(local->detail));
  }

  template <typename T = jobject> [[nodiscard]] T get() const { return static_cast<T>(handle_); }
  [[nodiscard]] bool isNull() const { return handle_ == nullptr; }
  [[nodiscard]] Pointer sealed() const { return sealed_; }
  [[nodiscard]] Facts facts() const { return facts_; }
  /// Whether the handle is good only until the JNI function returns.
  [[nodiscard]] bool isTransient() const { return facts_.has(Facts::kTransient); }

  /// Null is an instance of every type. `role` says in the fault what the reference was for.
  [[gnu::always_inline]] void require(const Type &type, std::string_view role) {
    if (!isNull())
      requireNonNull(type, role);
  }
  [[gnu::always_inline]] void requireNonNull(const Type &type, std::string_view role) {
    if (!is(type))
      refuse(type.name, role);
  }
  /// False for null, of which there are no facts.
  [[gnu::always_inline]] bool is(const Type &type) {
    if (facts_.key() == type.key) [[likely]]
      return true;
    const std::optional<Facts> learnt = copy().findOut(type);
    facts_ = learnt.value_or(facts_);
    return learnt.has_value();
  }
  /// Faults unless this is a `Class`.
  [[gnu::always_inline]] const Type &denoted() {
    call_->requireClasses();
    if (facts_.denoted() == nullptr) [[unlikely]]
      facts_ = copy().findDenoted();
    return *facts_.denoted();
  }
  /// Faults unless this is an array. That of an array of references is `Object`.
  [[gnu::always_inline]] Kind elementKind() {
    if (!facts_.isArray()) [[unlikely]]
      facts_ = copy().findArrayType();
    return facts_.elementKind();
  }
  /// The reference must be to an array, or to a string.
  [[gnu::always_inline]] jsize arrayLength() {
    if (hotSpot.getIntField != nullptr) [[likely]]
      return hotSpot.getIntField(call_->env(), handle_, hotSpot.arrayLength);
    if (!facts_.length())
      facts_ = copy().learn(facts_.withLength(call_->env()->GetArrayLength(get<jarray>())));
    return *facts_.length();
  }
  [[gnu::always_inline]] jsize stringLength() {
    if (!facts_.length())
      facts_ = copy().learn(facts_.withLength(call_->env()->GetStringLength(get<jstring>())));
    return *facts_.length();
  }
  /// Faults unless this is the result of `AllocObject` for `type`, and uses that up.
  [[gnu::always_inline]] void beginConstruction(const Type &type) {
    facts_ = copy().construct(type);
  }

  [[noreturn, gnu::always_inline]] void refuse(std::string_view expected,
                                               std::string_view role) const {
    copy().fault(expected, role);
  }

  /// A member at a time: the compiler would take a plain copy for the original.
  [[nodiscard, gnu::always_inline]] Reference copy() const {
    return {call_, sealed_ + 0, handle_, facts_};
  }

private:
  Reference(Call *call, Pointer sealed, jobject handle, Facts facts)
      : call_(call), sealed_(sealed), handle_(handle), facts_(facts) {}

  [[gnu::noinline]] static Payload unsealOther(Call &call, Pointer sealed);
  /// These give the new facts, and keep them for the reference's next use.
  [[nodiscard, gnu::noinline]] Facts learn(Facts facts) const;
  [[nodiscard, gnu::noinline]] std::optional<Facts> findOut(const Type &type) const;
  [[nodiscard, gnu::noinline]] Facts findDenoted();
  [[nodiscard, gnu::noinline]] Facts findArrayType();
  [[nodiscard, gnu::noinline]] Facts construct(const Type &type) const;
  [[noreturn, gnu::cold, gnu::noinline]] void fault(std::string_view expected,
                                                    std::string_view role) const;

  Call *call_;
  Pointer sealed_;
  jobject handle_;
  Facts facts_;
};

/// A reference that is known not to be null, and to be an instance of `kType`.
template <Builtin kType> class Required : public Reference {
public:
  [[gnu::always_inline]] Required(Call &call, Pointer sealed) : Reference(call, sealed) {
    if (!isKnown(*this)) [[unlikely]]
      requireNonNull(builtin(kType), "the argument");
  }
  [[gnu::always_inline]] static std::optional<Required> ifAtHand(Call &call, Thread &thread,
                                                                 Pointer sealed) {
    const std::optional<Reference> local = Reference::ifAtHand(call, thread, sealed);
    if (!local || !isKnown(*local)) [[unlikely]]
      return std::nullopt;
    return Required(*local);
  }

private:
  explicit Required(const Reference &known) : Reference(known) {}

  static bool isKnown(const Reference &reference) {
    return kType == Builtin::Object ? !reference.isNull()
                                    : reference.facts().key() == keyFor(kType);
  }
};

using Object = Required<Builtin::Object>;

} // namespace cheri::jvm
