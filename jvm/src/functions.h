// The table of the checked JNI. A handler's signature is its interface: each argument has been
// unsealed and checked against its parameter's type before the body runs.
#pragma once

#include <cheri/jni_operations.h>

#include <array>
#include <type_traits>
#include <utility>

#include "call.h"
#include "reference.h"

namespace cheri::jvm {

using jni::Operation;

/// The body of `CHERI_SERVICE_JNI`.
Word serveJni(Thread &thread, uint32_t operation);
/// Throws `std::logic_error` if the table lacks a function.
void initializeFunctions();

/// A class, as a parameter.
struct Class {
  Class(Call &call, Pointer sealed) : type(Reference(call, sealed).denoted()) {}
  const Type &type;
};

/// A field ID or method ID, as a parameter.
template <SealType kSeal> struct Id {
  [[gnu::always_inline]] Id(Call &call, Pointer sealed) : member(unseal(call, sealed)) {}
  const Member &member;

private:
  [[gnu::always_inline]] static const Member &unseal(Call &call, Pointer sealed) {
    call.requireClasses();
    if (sealed.isNull())
      misuse("the {} ID is null; if another call cached it, do that in JNI_OnLoad, which runs in "
             "each new sandbox",
             kSeal == SealType::FieldId ? "field" : "method");
    return Instance::unseal(call.thread(), sealed, kSeal);
  }
};
using FieldId = Id<SealType::FieldId>;
using MethodId = Id<SealType::MethodId>;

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
  struct Entry {
    Word (*handler)(Call &) = nullptr;
    jint failure = 0;
  };

  template <auto kHandler> void add(Operation operation) {
    add<kHandler>(entries_[static_cast<size_t>(operation)], kHandler);
  }
  [[nodiscard]] const auto &entries() const { return entries_; }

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
  static void add(Entry &entry, Result (* /*handler*/)(Call &, Parameters...)) {
    entry.failure = std::is_same_v<Result, Status> ? JNI_ERR : 0;
    entry.handler = [](Call &call) {
      return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        [[maybe_unused]] const std::array<Word, sizeof...(kIndex)> words{
            call.thread().argument(kIndex)...};
        if constexpr (std::is_void_v<Result>) {
          kHandler(call, decode<Parameters>(call, words[kIndex])...);
          return Word{};
        } else {
          return encode(kHandler(call, decode<Parameters>(call, words[kIndex])...));
        }
      }(std::index_sequence_for<Parameters...>{});
    };
  }

  std::array<Entry, static_cast<size_t>(Operation::Count)> entries_;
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

/// Copies a name or a descriptor, which must not be null.
std::string copyName(Call &call, Pointer name);
const Member &lookUpMember(Call &call, const Catalog::Query &query);
/// Faults unless `type` declares or inherits the static `member`.
void requireInherits(Call &call, const Type &type, const Member &member);
/// Faults unless the host JVM has the functions that `version` added.
void requireVersion(jint version, std::string_view jdk);
/// Stores through `isCopy`, unless that is null.
void reportCopy(Call &call, Pointer isCopy, bool value);

} // namespace cheri::jvm
