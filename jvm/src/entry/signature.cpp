#include "entry/signature.h"

#include <string_view>

#include "cheri/entry_stub.h"
#include "cheri/format.h"
#include "cheri/sandbox.h"

namespace cheri::jvm {
namespace {

/// Whether a letter of a C signature can carry a Java value. Real libraries are loose about the
/// widths of integers, which harms nothing, and keep pointers in longs.
bool fits(char letter, Kind kind) {
  const bool isInteger = std::string_view("zbsil").find(letter) != std::string_view::npos;
  switch (kind) {
  case Kind::Object:
    return letter == 'p';
  case Kind::Float:
    return letter == 'f';
  case Kind::Double:
    return letter == 'd';
  case Kind::Long:
    return isInteger || letter == 'p';
  case Kind::Void:
    return true;
  default:
    return isInteger;
  }
}

void checkSignature(const Member &method, const abi::Function &function,
                    const std::vector<Parameter> &parameters) {
  const auto refuse = [&](std::string_view problem) {
    throw LoadError(cheri::format("{} cannot be bound to the C function {}: {}", method.name,
                                  function.name, problem));
  };
  const std::string_view signature = function.signature;
  if (function.invoker == nullptr)
    refuse("it uses a type that the JNI does not have");
  if (signature.size() > parameters.size() + 2)
    refuse("it takes more parameters than Java passes");
  if (!fits(signature[0], method.type->kind))
    refuse(cheri::format("its result cannot be a Java {}", method.type->name));
  for (size_t i = 1; i < signature.size(); ++i) {
    const Kind kind = i == 1 ? Kind::Object : parameters[i - 2].kind;
    if (!fits(signature[i], kind))
      refuse(cheri::format("its parameter {} cannot take a Java {}", i, name(kind)));
  }
}

} // namespace

std::vector<Parameter> matchParameters(const Member &method, const abi::Function &function) {
  using Passing = Parameter::Passing;
  std::vector<Parameter> parameters;
  ArgumentLayout layout;
  const auto add = [&](Kind kind, Facts facts) {
    const size_t place = layout.place(isFloat(kind));
    const Passing passing = kind == Kind::Object    ? Passing::Reference
                            : kind == Kind::Boolean ? Passing::Boolean
                            : kind == Kind::Long    ? Passing::Long
                                                    : Passing::Number;
    parameters.emplace_back(static_cast<uint32_t>(place), kind, passing,
                            facts.with(Facts::kArgument), Widening(kind));
  };
  layout.place(false); // The JNIEnv.
  const Type &declaring = *method.declaring;
  add(Kind::Object, method.isStatic ? Facts::denoting(declaring) : Facts::instanceOf(declaring));
  for (const Type *type : method.parameters)
    add(type->kind, Facts::instanceOf(*type));
  checkSignature(method, function, parameters);
  const std::string_view signature = function.signature;
  while (!parameters.empty() && parameters.size() + 2 > signature.size())
    parameters.pop_back();
  for (size_t i = 0; i < parameters.size(); ++i)
    if (parameters[i].kind == Kind::Long && signature[i + 2] == 'p')
      parameters[i].passing = Passing::Handle;
  return parameters;
}

Kind resultInC(Kind result, const abi::Function *function) {
  return result == Kind::Long && function != nullptr && function->signature[0] == 'i' ? Kind::Int
                                                                                      : result;
}

} // namespace cheri::jvm
