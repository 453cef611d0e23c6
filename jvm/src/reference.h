// Unsealed references, and the checks that make one fit for the JVM.
#pragma once

#include <atomic>
#include <memory>

#include "array_copy.h"
#include "call.h"
#include "facts.h"

namespace cheri::jvm {

/// What a global or weak reference is sealed around.
class GlobalGrant final : public Holding {
public:
  /// Shared with each use in progress, which a racing delete therefore cannot harm.
  struct Target {
    Anchor::Kept handle;
    std::atomic<Facts> facts;
  };

  /// `isWeak` is what the sandbox asked for. `isKept` says whether `handle` keeps the object alive.
  GlobalGrant(Instance &instance, Anchor::Kept handle, Facts facts, bool isWeak, bool isKept);
  ~GlobalGrant() override;

  const std::shared_ptr<Target> target;
  const bool isWeak;
  const bool isKept;
};

/// A reference from the sandbox, which may be null. Its handle stays valid for as long as this
/// exists, whatever the sandbox deletes on this thread or another, short of a `PopLocalFrame`.
class Reference {
public:
  /// Faults unless `sealed` is null or a live reference.
  [[gnu::always_inline]] Reference(Call &call, Pointer sealed) : call_(call), sealed_(sealed) {
    if (sealed.isNull())
      return;
    if (const Payload *local = call.thread().unsealPrivate(sealed, SealType::Reference))
        [[likely]] {
      handle_ = static_cast<jobject>(local->object);
      facts_ = Facts(local->detail);
    } else {
      unsealGlobal();
    }
  }
  Reference(Reference &&other) noexcept
      : call_(other.call_), sealed_(other.sealed_), handle_(other.handle_), facts_(other.facts_),
        global_(std::move(other.global_)), ownsHandle_(std::exchange(other.ownsHandle_, false)) {}
  Reference &operator=(Reference &&) = delete;
  [[gnu::always_inline]] ~Reference() {
    if (global_ != nullptr) [[unlikely]]
      releaseGlobal();
  }

  template <typename T = jobject> [[nodiscard]] T get() const { return static_cast<T>(handle_); }
  [[nodiscard]] bool isNull() const { return handle_ == nullptr; }
  [[nodiscard]] Pointer sealed() const { return sealed_; }
  [[nodiscard]] Facts facts() const { return facts_; }
  [[nodiscard]] bool isArgument() const { return facts_.has(Facts::kArgument); }
  /// Whether the handle is good only while this exists.
  [[nodiscard]] bool isTransient() const { return global_ != nullptr; }

  /// Null is an instance of every type. `role` says in the fault what the reference was for.
  void require(const Type &type, std::string_view role) {
    if (!isNull() && !is(type))
      refuse(type.name, role);
  }
  [[gnu::always_inline]] void requireNonNull(const Type &type, std::string_view role) {
    if (isNull() || !is(type))
      refuse(type.name, role);
  }
  /// The reference must not be null.
  [[gnu::always_inline]] bool is(const Type &type) {
    return (type.number != 0 && facts_.typeNumber() == type.number) ||
           &type == &builtin(Builtin::Object) || askJvm(type);
  }
  /// Faults unless this is a `Class`.
  const Type &denoted();
  /// Faults unless this is an array. That of an array of references has the kind `Object`.
  [[gnu::always_inline]] ArrayShape shape() {
    const uint16_t known = isNull() ? 0 : facts_.typeNumber();
    const bool isArray = known != 0 && known <= static_cast<uint16_t>(Builtin::ObjectArray);
    return {isArray ? elementKind(static_cast<Builtin>(known)) : askElementKind(), arrayLength()};
  }
  /// The reference must be to an array, or to a string.
  jsize arrayLength();
  jsize stringLength();
  /// Faults unless this is the result of `AllocObject` for `type`, and uses that up.
  void beginConstruction(const Type &type);

  [[noreturn, gnu::cold]] void refuse(std::string_view expected, std::string_view role) const;

private:
  [[gnu::noinline]] void unsealGlobal();
  [[gnu::noinline]] void releaseGlobal();
  [[gnu::noinline]] Kind askElementKind();
  [[gnu::noinline]] bool askJvm(const Type &type);
  void learn(Facts facts);

  Call &call_;
  Pointer sealed_;
  jobject handle_ = nullptr;
  Facts facts_;
  std::shared_ptr<GlobalGrant::Target> global_;
  /// Only ever with `global_`.
  bool ownsHandle_ = false;
};

/// A reference that is known not to be null, and to be an instance of `kType`.
template <Builtin kType> class Required : public Reference {
public:
  [[gnu::always_inline]] Required(Call &call, Pointer sealed) : Reference(call, sealed) {
    requireNonNull(builtin(kType), "the argument");
  }
};

using Object = Required<Builtin::Object>;

} // namespace cheri::jvm
