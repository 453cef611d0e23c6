// The table of the checked JNI. A handler's signature is its interface: each argument has been
// unsealed and checked against its parameter's type before the body runs.
#pragma once

#include <cheri/jni_operations.h>

#include <array>
#include <type_traits>
#include <utility>

#include "delegation/call.h"
#include "delegation/reference.h"
#include "host/lax_jvm.h"

namespace cheri::jvm {

using jni::Operation;

/// The body of `CHERI_SERVICE_JNI`.
Word serveJni(Thread &thread, uint32_t operation);
/// The same, for where `java.isLax`.
Word serveJniOnLaxJvm(Thread &thread, uint32_t operation);
/// Throws `std::logic_error` if the table lacks a function.
void initializeFunctions();

/// A class, as a parameter.
struct NamedClass {
  [[gnu::always_inline]] NamedClass(Call &call, Pointer sealed)
      : type(Reference(call, sealed).denoted()) {}
  const Type &type;
};

/// Faults unless `sealed` is an ID of that type.
[[gnu::noinline]] const Member &unsealId(Call &call, Pointer sealed, SealType type);

/// A field ID or method ID, as a parameter.
template <SealType kSeal> struct Id {
  [[gnu::always_inline]] Id(Call &call, Pointer sealed) : member(unseal(call, sealed)) {}
  const Member &member;

private:
  [[gnu::always_inline]] static const Member &unseal(Call &call, Pointer sealed) {
    const Member *known = call.instance().ids.recall(sealed, kSeal);
    return known != nullptr ? *known : unsealId(call, sealed, kSeal);
  }
};
using FieldId = Id<kFieldId>;
using MethodId = Id<kMethodId>;

/// A result that is `JNI_ERR`, rather than zero, when the handler throws a Java exception.
struct Status {
  jint code = JNI_OK;
};

/// The member of a family of functions for one kind, given the member for `first`.
constexpr Operation forKind(Operation operation, Kind first, Kind kind, unsigned stride = 1) {
  return static_cast<Operation>(static_cast<unsigned>(operation) +
                                stride *
                                    (static_cast<unsigned>(kind) - static_cast<unsigned>(first)));
}

class FunctionTable {
public:
  using Handler = Word (*)(Call &);

  template <auto kHandler> void add(Operation operation) {
    add<kHandler>(static_cast<size_t>(operation), kHandler);
  }
  [[nodiscard]] Handler handler(size_t operation) const { return handlers_[operation]; }
  /// What the function returns when it throws.
  [[nodiscard]] jint failure(size_t operation) const { return failures_[operation]; }

private:
  template <typename T> [[gnu::always_inline]] static T decode(Call &call, Word word) {
    if constexpr (std::is_arithmetic_v<T>)
      return fromBits<T>(word.value);
    else if constexpr (std::is_same_v<T, Pointer>)
      return Pointer(word);
    else
      return T(call, Pointer(word));
  }

  static Word encode(Pointer result) { return result.word(); }
  static Word encode(Status result) { return integer(toBits(result.code)); }
  template <typename T> static Word encode(T result) { return integer(toBits(result)); }

  template <auto kHandler, typename Result, typename... Parameters>
  void add(size_t operation, Result (* /*handler*/)(Call &, Parameters...)) {
    failures_[operation] = std::is_same_v<Result, Status> ? JNI_ERR : 0;
    handlers_[operation] = [](Call &call) {
      const Word result = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        [[maybe_unused]] const std::array<Word, sizeof...(kIndex)> words{
            call.thread().argument(kIndex)...};
        if constexpr (std::is_void_v<Result>) {
          kHandler(call, decode<Parameters>(call, words[kIndex])...);
          return Word{};
        } else {
          return encode(kHandler(call, decode<Parameters>(call, words[kIndex])...));
        }
      }(std::index_sequence_for<Parameters...>{});
      endGlobalUses(call);
      return result;
    };
  }

  std::array<Handler, static_cast<size_t>(Operation::Count)> handlers_{};
  std::array<jint, static_cast<size_t>(Operation::Count)> failures_{};
};

void addArrayFunctions(FunctionTable &table);
void addBufferFunctions(FunctionTable &table);
void addClassFunctions(FunctionTable &table);
void addExceptionFunctions(FunctionTable &table);
void addFieldFunctions(FunctionTable &table);
void addMethodFunctions(FunctionTable &table);
void addReferenceFunctions(FunctionTable &table);
void addStringFunctions(FunctionTable &table);
void addThreadFunctions(FunctionTable &table);

// What several families share.

/// Copies a name or a signature, which must not be null.
std::string copyName(Call &call, Pointer name);
const Member &lookUpMember(Call &call, const Catalog::Query &query);
/// These fault unless `type` declares or inherits the static `member`.
[[gnu::noinline]] void requireSubtype(Call &call, const Type &type, const Member &member);
inline void requireInherits(Call &call, const Type &type, const Member &member) {
  if (&type != member.declaring)
    requireSubtype(call, type, member);
}
/// Faults unless the host JVM has the functions that `version` added.
void requireVersion(jint version, std::string_view jdk);
/// Stores through `isCopy`, unless that is null.
inline void reportCopy(Call &call, Pointer isCopy, bool value) {
  if (!isCopy.isNull())
    call.thread().store<jboolean>(isCopy, value);
}

} // namespace cheri::jvm
