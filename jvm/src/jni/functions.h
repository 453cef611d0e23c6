// The table of the checked JNI. A handler's signature is its interface: each argument has been
// unsealed and checked against its parameter's type before the body runs.
#pragma once

#include <cheri/jni_operations.h>

#include <array>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "delegation/call.h"
#include "delegation/reference.h"
#include "host/lax_jvm.h"

namespace cheri::jvm {

using jni::Operation;

/// `CHERI_SERVICE_JNI`. It goes to the function's short cut if it has one, or else to `serveJni`.
Word dispatchJni(abi::Context *context, uint32_t operation);
/// Runs a function's handler, as the body of a service.
Word serveJni(Thread &thread, uint32_t operation);
/// The same, for where `java.isLax`.
Word serveJniOnLaxJvm(Thread &thread, uint32_t operation);
/// Throws `std::logic_error` if the table lacks a function.
void initializeFunctions();

/// In a catch block: gives the sandbox the Java exception that stands for what was caught.
[[gnu::cold, gnu::noinline]] Word failFunction(Thread &thread, uint32_t operation);
/// `serveJni`, for a short cut whose arguments are not at hand.
[[gnu::noinline]] Word leaveShortCut(Thread &thread, uint32_t operation);
/// `serveJni`, as a whole service.
[[gnu::noinline]] Word serveJniInFull(abi::Context *context, uint32_t operation) noexcept;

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
  [[gnu::always_inline]] static std::optional<Id> ifAtHand(Call &call, Thread & /*thread*/,
                                                           Pointer sealed) {
    const Member *known = call.instance().ids.recall(sealed, kSeal);
    return known != nullptr ? std::optional(Id(*known)) : std::nullopt;
  }

  const Member &member;

private:
  explicit Id(const Member &member) : member(member) {}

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
    const auto index = static_cast<size_t>(operation);
    handlers_[index] = [](Call &call) { return handle<kHandler>(call, kHandler); };
    services_[index] = serveJniInFull;
    failures_[index] = failureOf(kHandler);
  }
  /// For a quick handler that leaves nothing in its `Call` but pins and small copies, unless it
  /// throws, and makes no reference. It is compiled once more, as a service of its own for local
  /// references and IDs that have been used before: see `Thread::cutShort`.
  template <auto kHandler, Operation kOperation> void addWithShortCut() {
    add<kHandler>(kOperation);
    services_[static_cast<size_t>(kOperation)] =
        Thread::cutShort<shortCut<kHandler, static_cast<uint32_t>(kOperation)>, serveJniInFull>;
  }

  [[nodiscard]] abi::Service service(size_t operation) const { return services_[operation]; }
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

  /// Nothing if that would take a look-up, or would fault.
  template <typename T>
  [[gnu::always_inline]] static std::optional<T> decodeAtHand(Call &call, Thread &thread,
                                                              Word word) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, Pointer>)
      return decode<T>(call, word);
    else
      return T::ifAtHand(call, thread, Pointer(word));
  }

  static Word encode(Pointer result) { return result.word(); }
  static Word encode(Status result) { return integer(toBits(result.code)); }
  template <typename T> static Word encode(T result) { return integer(toBits(result)); }

  template <typename Result, typename... Parameters>
  static constexpr jint failureOf(Result (* /*handler*/)(Call &, Parameters...)) {
    return std::is_same_v<Result, Status> ? JNI_ERR : 0;
  }

  template <auto kHandler, typename... Parameters>
  [[gnu::always_inline]] static Word invoke(Call &call, const Parameters &...arguments) {
    if constexpr (std::is_void_v<decltype(kHandler(call, arguments...))>) {
      kHandler(call, arguments...);
      return {};
    } else {
      return encode(kHandler(call, arguments...));
    }
  }

  template <auto kHandler, typename Result, typename... Parameters>
  [[gnu::always_inline]] static Word handle(Call &call,
                                            Result (* /*handler*/)(Call &, Parameters...)) {
    const Word result = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      [[maybe_unused]] const std::array<Word, sizeof...(kIndex)> words{
          call.thread().argument(kIndex)...};
      return invoke<kHandler>(call, decode<Parameters>(call, words[kIndex])...);
    }(std::index_sequence_for<Parameters...>{});
    endGlobalUses(call);
    return result;
  }

  /// Decodes one more argument, or runs the handler once it has all of them.
  template <auto kHandler, typename Result, typename... Parameters, typename... Decoded>
  [[gnu::always_inline]] static std::optional<Word>
  handleAtHand(Call &call, Thread &thread, Result (*handler)(Call &, Parameters...),
               const Decoded &...decoded) {
    constexpr size_t kNext = sizeof...(Decoded);
    if constexpr (kNext == sizeof...(Parameters)) {
      return invoke<kHandler>(call, decoded...);
    } else {
      using Next = std::tuple_element_t<kNext, std::tuple<Parameters...>>;
      const std::optional<Next> next = decodeAtHand<Next>(call, thread, thread.argument(kNext));
      if (!next) [[unlikely]]
        return std::nullopt;
      return handleAtHand<kHandler>(call, thread, handler, decoded..., *next);
    }
  }

  template <auto kHandler, uint32_t kOperation>
  [[gnu::always_inline]] static Word shortCut(Thread &thread, void *note) {
    Call &call = *static_cast<Call *>(note);
    try {
      if (const std::optional<Word> result = handleAtHand<kHandler>(call, thread, kHandler))
          [[likely]] {
        endGlobalUses(call);
        return *result;
      }
    } catch (...) {
      return failFunction(thread, kOperation);
    }
    return leaveShortCut(thread, kOperation);
  }

  std::array<abi::Service, static_cast<size_t>(Operation::Count)> services_{};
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
