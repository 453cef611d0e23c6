// Bounds-safe interfaces. A handler's signature declares the bounds and direction of each pointer,
// and `row` checks them all before the handler runs:
//
//     Result fstat(Caller &caller, const File<Right::Write> &file, Out<struct stat> status);
//
// A parameter's type takes `kWords` arguments of the system call. Input is copied once. Output is
// checked again when it is stored, since the call may have waited.
#pragma once

#include <climits>
#include <concepts>
#include <cstring>
#include <optional>
#include <tuple>
#include <type_traits>

#include "gate/caller.h"
#include "gate/table.h"

namespace cheri::kernel {

/// The base of a parameter that takes one argument for each of `Types`, which are what rules see.
template <typename... Types> struct Takes {
  static constexpr size_t kWords = sizeof...(Types);
  static void describe(const Word *words, uint64_t *values) {
    ((*values++ = static_cast<uint64_t>(static_cast<Types>(words++->value))), ...);
  }
};

/// A pointer to one `T` that the call reads.
template <typename T> struct In : Takes<uint64_t> {
  In(Caller &caller, const Word *words) : value(caller.thread.load<T>(Pointer(*words))) {}
  T value;
};

/// A pointer to one `T` that the call writes.
template <typename T> class Out : public Takes<uint64_t> {
public:
  Out(Caller &caller, const Word *words) : thread_(&caller.thread), pointer_(*words) {
    std::ignore = thread_->writable(pointer_, sizeof(T));
  }

  void store(const T &value) const {
    static_assert(std::has_unique_object_representations_v<T>,
                  "padding would show the host's stack");
    thread_->store(pointer_, value);
  }
  /// Runs a host call on a zeroed `T`, and stores that if the call succeeds.
  template <typename Attempt> [[nodiscard]] Result fill(const Attempt &call) const {
    T value;
    std::memset(&value, 0, sizeof value);
    const Result result = call(&value);
    if (result >= 0)
      thread_->store(pointer_, value);
    return result;
  }

private:
  Thread *thread_;
  Pointer pointer_;
};

template <typename T> struct InOut : Out<T> {
  InOut(Caller &caller, const Word *words)
      : Out<T>(caller, words), value(In<T>(caller, words).value) {}
  T value;
};

/// A parameter whose first argument may be null.
template <typename T> struct Nullable : std::optional<T> {
  static constexpr size_t kWords = T::kWords;
  static void describe(const Word *words, uint64_t *values) { T::describe(words, values); }

  Nullable(Caller &caller, const Word *words) {
    if (words->value != 0)
      this->emplace(caller, words);
  }
};

/// An argument whose type depends on another, such as the last of `fcntl`. Rules see an `int`, and
/// so does a handler that takes it as a number.
class Dependent : public Takes<int> {
public:
  Dependent(Caller &caller, const Word *words) : caller_(&caller), word_(*words) {}

  [[nodiscard]] int number() const { return static_cast<int>(word_.value); }
  template <typename T> [[nodiscard]] T as() const {
    static_assert(T::kWords == 1);
    return T(*caller_, &word_);
  }

private:
  Caller *caller_;
  Word word_;
};

/// A pointer that the gate does not follow: it passes it to the machine, or uses it as a name.
struct Opaque : Takes<uint64_t> {
  Opaque(Caller & /*caller*/, const Word *words) : pointer(*words) {}
  Pointer pointer;
};

/// A C string of less than `PATH_MAX` bytes.
struct String : Takes<uint64_t> {
  String(Caller &caller, const Word *words)
      : text(caller.thread.copyString(Pointer(*words), PATH_MAX)) {
    if (text.size() >= PATH_MAX)
      throw Errno{ENAMETOOLONG};
  }
  std::string text;
};

/// An open file descriptor that has `kRight`.
template <Right kRight> struct File : Takes<int> {
  File(Caller &caller, const Word *words) : File(caller, static_cast<int>(words->value)) {}
  File(Caller &caller, int number) : number(number), open(caller.find(number, kRight)) {
    if (!open)
      throw Errno{EBADF};
    if (open->right < kRight)
      throw Errno{open->right == Right::Write ? EBADF : EACCES};
  }

  [[nodiscard]] int host() const { return open->host; }

  int number;
  std::shared_ptr<OpenFile> open;
};

using AnyFile = File<Right::Write>;
using OwnFile = File<Right::Use>;

namespace detail {

template <typename T> struct Parameter {
  using Shape = T;
  static T take(Caller &caller, const Word *words) { return T(caller, words); }
};

template <std::integral T> struct Parameter<T> {
  using Shape = Takes<T>;
  static T take(Caller & /*caller*/, const Word *words) { return static_cast<T>(words->value); }
};

template <typename T> using ParameterOf = Parameter<std::remove_cvref_t<T>>;

template <typename Signature> struct Interface;

template <typename Returned, typename... Types> struct Interface<Returned (*)(Caller &, Types...)> {
  static constexpr size_t kArity = (0 + ... + ParameterOf<Types>::Shape::kWords);
  static_assert(kArity <= Words().size());

  template <auto handler> static Word run(Caller &caller, const Words &words) {
    [[maybe_unused]] const Word *next = words.data();
    // Braces take the arguments from left to right.
    const std::tuple<std::remove_cvref_t<Types>...> arguments{ParameterOf<Types>::take(
        caller, std::exchange(next, next + ParameterOf<Types>::Shape::kWords))...};
    const Returned result =
        std::apply([&](const auto &...each) { return handler(caller, each...); }, arguments);
    if constexpr (std::is_same_v<Returned, Pointer>)
      return result.word();
    else
      return integer(static_cast<uint64_t>(result));
  }

  static policy::RuleArguments ruleArguments([[maybe_unused]] const Words &words) {
    policy::RuleArguments values{};
    [[maybe_unused]] size_t next = 0;
    ((ParameterOf<Types>::Shape::describe(&words[next], &values[next]),
      next += ParameterOf<Types>::Shape::kWords),
     ...);
    return values;
  }
};

} // namespace detail

template <auto handler> constexpr Row row(uint32_t number, Admission admission) {
  using Interface = detail::Interface<decltype(handler)>;
  return {.number = number,
          .admission = admission,
          .arity = Interface::kArity,
          .run = Interface::template run<handler>,
          .ruleArguments = Interface::ruleArguments};
}

/// The handler of a call that takes only numbers, and that is safe with any.
template <long kNumber, typename... Numbers>
Result forward(Caller & /*caller*/, Numbers... numbers) {
  return hostCall(kNumber, numbers...);
}

} // namespace cheri::kernel
