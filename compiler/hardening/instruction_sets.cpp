#include "hardening/instruction_sets.h"

#include "support/builtins.h"
#include "support/ir.h"

#include <llvm/ADT/StringExtras.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr StringLiteral kExtensions =
    "+sse3 +ssse3 +sse4.1 +sse4.2 +crc32 +popcnt +lzcnt +bmi +bmi2 +adx +movbe +aes +pclmul +sha "
    "+gfni +xsave +prfchw +avx +avx2 +fma +f16c +vaes +vpclmulqdq +avxvnni +avx512f +avx512vl "
    "+avx512bw +avx512dq +avx512cd +avx512vbmi +avx512vbmi2 +avx512vnni +avx512ifma +avx512bitalg "
    "+avx512vpopcntdq";

StringRef featuresOf(const Function &function) {
  return function.getFnAttribute("target-features").getValueAsString();
}

/// Whether `type` travels alike under every extension: its vectors, if any, fit SSE registers.
bool isBaseline(const Type *type) {
  if (!type->isVectorTy())
    return all_of(type->subtypes(), isBaseline);
  const Type *element = type->getScalarType();
  return is_contained<uint64_t>({64, 128}, type->getPrimitiveSizeInBits()) &&
         (element->isFloatTy() || element->isDoubleTy() ||
          (element->isIntegerTy() &&
           is_contained({8U, 16U, 32U, 64U}, element->getIntegerBitWidth())));
}

bool hasAvxRegisters(StringRef features) {
  return is_contained(split(features, ','), "+avx") && !features.contains("avx512");
}

} // namespace

void restrictInstructionSets(Function &function) {
  SmallVector<StringRef> kept{"+cx16"};
  for (const StringRef feature : split(featuresOf(function), ','))
    if (is_contained(split(kExtensions, ' '), feature))
      kept.push_back(feature);
  function.addFnAttr("target-features", join(kept, ","));
  function.addFnAttr("target-cpu", "x86-64");
  function.addFnAttr("tune-cpu", "generic");
}

void checkVectorArguments(Function &function, Refusals &refusals) {
  const StringRef own = featuresOf(function);
  for (const CallBase *call : all<CallBase>(function)) {
    if (!callsSandboxedCode(*call) || isBaseline(call->getFunctionType()))
      continue;
    const Function *callee = directCallee(*call);
    if (!callee || (featuresOf(*callee) != own &&
                    !(hasAvxRegisters(own) && hasAvxRegisters(featuresOf(*callee)))))
      refusals.add(*call,
                   "a wide vector is passed through a function pointer, or between functions with "
                   "different instruction sets",
                   "pass its address instead");
  }
}

} // namespace cheri::compiler
