// The Java classes, fields and methods that one sandbox class has met, with their true signatures.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/anchor.h"
#include "host/java_vm.h"
#include "types/kind.h"

namespace cheri::jvm {

/// The classes that the checked JNI itself asks about. An array of primitives has the number of its
/// elements' `Kind`.
enum class Builtin : uint8_t {
  Object,
  ObjectArray = static_cast<uint8_t>(Kind::Double) + 1,
  String,
  Class,
  Throwable,
  ClassLoader,
  Field,
  Method,
  Constructor,
  Count,
};

constexpr Builtin arrayOf(Kind kind) { return static_cast<Builtin>(kind); }

constexpr Kind elementKind(Builtin array) {
  return array == Builtin::ObjectArray ? Kind::Object : static_cast<Kind>(array);
}

/// Stands for a type in a reference's `Facts`, where only odd keys occur.
using TypeKey = uint16_t;
/// For the types that come after the keys have run out.
inline constexpr TypeKey kNoKey = 2;

constexpr TypeKey keyFor(size_t number) { return number <= INT16_MAX ? 2 * number + 1 : kNoKey; }
constexpr TypeKey keyFor(Builtin type) { return keyFor(static_cast<size_t>(type)); }

/// A Java class, or a primitive type.
struct Type {
  jclass handle;
  TypeKey key;
  Kind kind;
  std::string name;
};

void initializeBuiltins(JNIEnv *env);
const Type &builtin(Builtin which);

/// A field, method or constructor.
struct Member {
  enum class Role : uint8_t { Field, Method, Constructor };

  Role role;
  bool isStatic;
  /// Whether the sandbox may store to the field. Learning mode can set it later. Accessed
  /// atomically.
  mutable bool isWritable;
  /// Whether it is `FileDescriptor.fd`, which reads as the sandbox's own number.
  bool isFileNumber;
  /// False for a method that is private or final, or whose class is final.
  bool isOverridable;
  /// Whether it may read or write a direct buffer that is its receiver or an argument.
  bool mayUseBuffers;
  /// That of `type`, or `Void`.
  Kind kind;
  const Type *declaring;
  /// A field's type or a method's result. A constructor has none.
  const Type *type;
  std::vector<const Type *> parameters;
  /// With its class, for messages.
  std::string name;
  /// As the JNI takes them.
  std::string jniName;
  std::string signature;
  /// Java's `Declaration`, once the member has been admitted.
  jobject declaration;
  jfieldID field;
  jmethodID method;
  /// The class of a receiver that `Catalog::checkReceiver` accepted. Accessed atomically.
  mutable jweak lastReceiver;
};

Local<> toReflected(JNIEnv *env, const Member &member);

/// Thread-safe. Entries last as long as the catalog, and keep their classes loaded. Its functions
/// may call Java, and throw `Thrown` if that fails.
class Catalog {
public:
  Catalog(JNIEnv *env, Anchor &anchor);

  const Type &typeOf(JNIEnv *env, jclass handle);
  /// Whether each instance of the type with the key `sub` is one of `super`. It never calls Java,
  /// and seldom the JVM. `sub` is not `kNoKey`.
  bool isSubtype(JNIEnv *env, TypeKey sub, const Type &super);
  /// Describes a `Declaration` without initialising its class, and so without its ID.
  Member describe(JNIEnv *env, jobject declaration);

  /// The member that the sandbox may use in place of `reflected`, as `javaHalf` decides.
  const Member &admit(JNIEnv *env, jobject javaHalf, jobject reflected);

  struct Query {
    const Type *type;
    bool isField;
    bool isStatic;
    std::string name;
    std::string signature;

    auto operator<=>(const Query &) const = default;
  };
  /// What `lookUp` gave for this query before, or null. This alone never calls Java.
  const Member *recall(const Query &query);
  /// Serves `GetFieldID` and its three relatives.
  const Member &lookUp(JNIEnv *env, jobject javaHalf, const Query &query);
  /// Has Java's half refuse a virtual call that would land in a method which is out of reach.
  void checkReceiver(JNIEnv *env, jobject javaHalf, const Member &method, jobject receiver);
  /// Makes Java's half decide again, after a change of policy.
  void forgetDecisions();

private:
  const Member &add(JNIEnv *env, jobject javaHalf, jobject admitted);
  const Type *find(JNIEnv *env, jint hash, jclass handle);
  [[gnu::noinline]] void checkReceiverClass(JNIEnv *env, jobject javaHalf, const Member &method,
                                            jobject receiver);

  /// An answer of `isSubtype`. No type has the key zero.
  struct alignas(8) Verdict {
    TypeKey sub;
    TypeKey super;
    bool holds;
  };

  struct KeptType {
    Type type;
    Anchor::Kept handle;
  };

  Anchor &anchor_;
  std::array<std::atomic<Verdict>, 256> verdicts_{};
  std::mutex mutex_;
  std::deque<KeptType> types_;
  std::unordered_multimap<jint, const Type *> typesByHash_;
  /// An instance field's ID is only an offset, so the key has the class too.
  std::map<std::pair<const Type *, const void *>, Member> members_;
  std::deque<Anchor::Kept> declarations_;
  std::map<Query, const Member *> decisions_;
  /// The accepted classes of receivers, by their hash. Weak, since a callback may well come from a
  /// loader that is dropped sooner.
  std::multimap<std::pair<const Member *, jint>, Global> receivers_;
};

} // namespace cheri::jvm
