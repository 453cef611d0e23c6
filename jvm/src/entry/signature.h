// How a Java method's arguments and result correspond to those of a C function.
#pragma once

#include <cstdint>
#include <vector>

#include "cheri/abi.h"
#include "types/catalog.h"
#include "types/facts.h"

namespace cheri::jvm {

struct Parameter {
  /// `Handle` is a long that C declares as a pointer.
  enum class Passing : uint8_t { Reference, Number, Boolean, Long, Handle };

  /// In the entry stub's words.
  uint32_t place;
  Kind kind;
  Passing passing;
  Facts facts;
  Widening widening;
};

/// Those that `function` takes after its `JNIEnv`, from the receiver on. Throws `LoadError` if its
/// C signature does not fit the method.
std::vector<Parameter> matchParameters(const Member &method, const abi::Function &function);

/// C may return 32 bits where Java expects a long, and then the sign must be extended.
Kind resultInC(Kind result, const abi::Function *function);

constexpr bool isFloat(Kind kind) { return kind == Kind::Float || kind == Kind::Double; }

} // namespace cheri::jvm
