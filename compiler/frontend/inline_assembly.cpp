// Lowers inline assembly by running it symbolically: registers and operands hold IR values.
#include "frontend/frontend.h"
#include "support/ir.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Support/Regex.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr StringLiteral kOpaqueConstraints = "=r,0";
constexpr StringLiteral kKeepConstraints = "r";
constexpr StringLiteral kCpuidConstraints = "={ax},={bx},={cx},={dx},{ax},{cx}";

bool fitsRegister(const Type *type) {
  return type->isPointerTy() || type->isIntegerTy(8) || type->isIntegerTy(16) ||
         type->isIntegerTy(32) || type->isIntegerTy(64);
}

FunctionType *cpuidType(LLVMContext &context) {
  Type *word = Type::getInt32Ty(context);
  return FunctionType::get(StructType::get(word, word, word, word), {word, word}, false);
}

/// Splits a template into statements, without comments and in the AT&T dialect.
SmallVector<std::string> statements(StringRef text) {
  std::string plain = text.lower();
  for (const Regex dialects(R"(\$\(([^|]*)\$\|[^)]*\$\))"); dialects.match(plain);)
    plain = dialects.sub("\\1", plain);
  SmallVector<std::string> found;
  for (const StringRef line : split(plain, '\n'))
    for (const StringRef statement : split(line.split('#').first.split("/*").first, ';'))
      if (!statement.trim().empty())
        found.push_back(statement.trim().str());
  return found;
}

class Interpreter {
public:
  explicit Interpreter(CallInst &call) : call_(call), builder_(&call) {}

  /// Returns the statement that it does not know, if any. The IR is then of no further use.
  std::optional<std::string> lower() {
    const auto &assembly = *cast<InlineAsm>(call_.getCalledOperand());
    const SmallVector<std::string> program = statements(assembly.getAsmString());
    bindOperands(assembly, /*keepInputs=*/program.empty());
    for (const std::string &statement : program)
      if (!execute(statement))
        return statement;
    if (!stack_.empty())
      return "push";
    if (!resultsKeepTheirClass())
      return assembly.getConstraintString().str();
    replace(call_, results());
    return std::nullopt;
  }

private:
  /// Names each operand's place: its register if the constraint fixes one, else its number.
  void bindOperands(const InlineAsm &assembly, bool keepInputs) {
    unsigned argument = 0;
    for (const InlineAsm::ConstraintInfo &operand : assembly.ParseConstraints()) {
      const StringRef code = operand.Codes.empty() ? "" : StringRef(operand.Codes.front());
      if (operand.Type == InlineAsm::isClobber) {
        if (code == "{memory}")
          builder_.CreateFence(AtomicOrdering::SequentiallyConsistent, SyncScope::SingleThread);
        continue;
      }
      unsigned tied = 0;
      if (operand.isIndirect)
        places_.emplace_back();
      else if (!code.getAsInteger(10, tied) && tied < places_.size())
        places_.push_back(std::string(places_[tied]));
      else
        places_.push_back(code.starts_with("{") ? registerName(code.trim("{}"))
                                                : "$" + utostr(places_.size()));
      if (operand.Type == InlineAsm::isOutput && !operand.isIndirect) {
        outputs_.push_back(places_.back());
        continue;
      }
      Value *input = call_.getArgOperand(argument++);
      values_[places_.back()] = input;
      if (keepInputs && fitsRegister(input->getType()))
        emit(builder_.getVoidTy(), kKeepConstraints, input);
    }
  }

  static std::string registerName(StringRef name) {
    return (name.size() == 3 && (name[0] == 'e' || name[0] == 'r') ? name.drop_front() : name)
        .str();
  }

  /// The place that `%eax`, `$1` or `${1:q}` names. Empty for memory, for immediates, and for a
  /// part of a value.
  std::string place(StringRef operand) const {
    std::string name;
    StringRef modifier;
    if (operand.consume_front("%")) {
      name = registerName(operand);
      modifier = operand.starts_with("e") ? "k" : operand.starts_with("r") ? "q" : "w";
    } else if (unsigned number = 0; operand.consume_front("$")) {
      std::tie(operand, modifier) = operand.trim("{}").split(':');
      if (!operand.getAsInteger(10, number) && number < places_.size())
        name = places_[number];
    }
    const Value *value = values_.lookup(name);
    const bool whole = modifier.empty() || modifier == "q" ||
                       (modifier == "k" && (!value || value->getType()->isIntegerTy(32)));
    return whole && (!value || fitsRegister(value->getType())) ? name : "";
  }

  Value *read(const std::string &from) {
    Value *value = values_.lookup(from);
    return value ? value : builder_.getInt64(0);
  }

  Value *convert(Value *value, Type *type) {
    if (value->getType() == type)
      return value;
    if (!fitsRegister(value->getType()) || !fitsRegister(type))
      return Constant::getNullValue(type);
    if (value->getType()->isPointerTy())
      return builder_.CreatePtrToInt(value, type);
    return type->isPointerTy() ? builder_.CreateIntToPtr(value, type)
                               : builder_.CreateZExtOrTrunc(value, type);
  }

  Value *emit(Type *result, StringRef constraints, Value *operand) {
    auto *type = FunctionType::get(result, {operand->getType()}, false);
    CallInst *call =
        builder_.CreateCall(InlineAsm::get(type, "", constraints, result->isVoidTy()), {operand});
    if (!result->isVoidTy())
      call->setDoesNotAccessMemory();
    return call;
  }

  bool execute(StringRef statement) {
    const auto [mnemonic, rest] = getToken(statement);
    if (is_contained({".p2align", ".align", ".balign", "nop", "rep", "pause"}, mnemonic))
      return mnemonic != "rep" || rest.trim().empty() || rest.trim() == "nop";
    SmallVector<std::string> operands;
    if (!rest.trim().empty())
      for (const StringRef operand : split(rest, ','))
        operands.push_back(place(operand.trim()));
    if (is_contained(operands, "") || is_contained(operands, "sp"))
      return false;
    switch (operands.size()) {
    case 0:
      return executeNullary(mnemonic);
    case 1:
      return executeUnary(mnemonic, operands[0]);
    default:
      return operands.size() == 2 && executeBinary(mnemonic, operands[0], operands[1]);
    }
  }

  bool executeNullary(StringRef mnemonic) {
    Type *word = builder_.getInt32Ty();
    if (mnemonic == "cpuid") {
      Value *answer = builder_.CreateCall(
          InlineAsm::get(cpuidType(call_.getContext()), "cpuid", kCpuidConstraints, true),
          {convert(read("ax"), word), convert(read("cx"), word)});
      for (const auto [index, name] : enumerate(std::array{"ax", "bx", "cx", "dx"}))
        values_[name] = builder_.CreateExtractValue(answer, index);
    } else if (mnemonic == "xgetbv" || mnemonic == "rdtsc") {
      Value *answer = mnemonic == "rdtsc"
                          ? builder_.CreateIntrinsic(Intrinsic::x86_rdtsc, {})
                          : builder_.CreateIntrinsic(Intrinsic::x86_xgetbv, {builder_.getInt32(0)});
      values_["ax"] = builder_.CreateTrunc(answer, word);
      values_["dx"] = builder_.CreateTrunc(builder_.CreateLShr(answer, 32), word);
    } else if (is_contained({"mfence", "lfence", "sfence"}, mnemonic)) {
      builder_.CreateFence(AtomicOrdering::SequentiallyConsistent);
    } else {
      return false;
    }
    return true;
  }

  static bool is(StringRef mnemonic, StringRef stem) {
    return mnemonic.consume_front(stem) && is_contained({"", "l", "q"}, mnemonic);
  }

  bool executeUnary(StringRef mnemonic, const std::string &operand) {
    Value *value = read(operand);
    if (is(mnemonic, "push"))
      stack_.push_back(value);
    else if (is(mnemonic, "pop") && !stack_.empty())
      values_[operand] = stack_.pop_back_val();
    else if (is(mnemonic, "bswap") && hasWidth(mnemonic.drop_front(5), *value))
      values_[operand] = builder_.CreateUnaryIntrinsic(Intrinsic::bswap, value);
    else
      return false;
    return true;
  }

  static bool hasWidth(StringRef suffix, const Value &value) {
    return (value.getType()->isIntegerTy(32) && suffix != "q") ||
           (value.getType()->isIntegerTy(64) && suffix != "l");
  }

  bool executeBinary(StringRef mnemonic, const std::string &source, const std::string &target) {
    Value *from = read(source);
    Value *to = read(target);
    if (is(mnemonic, "mov")) {
      values_[target] = mnemonic == "movl" ? convert(from, builder_.getInt32Ty()) : from;
    } else if (is(mnemonic, "xchg") && (mnemonic != "xchgl" || !from->getType()->isIntegerTy(64) ||
                                        !to->getType()->isIntegerTy(64))) {
      values_[target] = from;
      values_[source] = to;
    } else if (is(mnemonic, "cmp") && from->getType() == to->getType() &&
               (to->getType()->isPointerTy() || hasWidth(mnemonic.drop_front(3), *to))) {
      compared_ = {to, from};
    } else if (mnemonic.consume_front("cmov") && compared_.first &&
               condition(mnemonic) != CmpInst::BAD_ICMP_PREDICATE) {
      Value *taken = builder_.CreateICmp(condition(mnemonic), compared_.first, compared_.second);
      Value *choice = builder_.CreateSelect(taken, convert(from, to->getType()), to);
      if (auto *select = dyn_cast<SelectInst>(choice))
        select->setMetadata(LLVMContext::MD_unpredictable,
                            MDBuilder(call_.getContext()).createUnpredictable());
      values_[target] = choice;
    } else {
      return false;
    }
    return true;
  }

  static CmpInst::Predicate condition(StringRef code) {
    return StringSwitch<CmpInst::Predicate>(code)
        .Cases({"e", "z"}, CmpInst::ICMP_EQ)
        .Cases({"ne", "nz"}, CmpInst::ICMP_NE)
        .Case("a", CmpInst::ICMP_UGT)
        .Case("ae", CmpInst::ICMP_UGE)
        .Case("b", CmpInst::ICMP_ULT)
        .Case("be", CmpInst::ICMP_ULE)
        .Case("g", CmpInst::ICMP_SGT)
        .Case("ge", CmpInst::ICMP_SGE)
        .Case("l", CmpInst::ICMP_SLT)
        .Case("le", CmpInst::ICMP_SLE)
        .Default(CmpInst::BAD_ICMP_PREDICATE);
  }

  /// Whether no value would have to move between an integer and a floating-point or vector type.
  [[nodiscard]] bool resultsKeepTheirClass() const {
    return all_of(enumerate(outputs_), [&](const auto &output) {
      const Type *type = outputs_.size() == 1
                             ? call_.getType()
                             : call_.getType()->getStructElementType(output.index());
      const Value *value = values_.lookup(output.value());
      return !value || value->getType() == type ||
             (fitsRegister(type) && fitsRegister(value->getType()));
    });
  }

  /// Integers stay opaque, because constant-time code relies on that.
  Value *result(const std::string &from, Type *type) {
    Value *value = convert(read(from), type);
    return type->isIntegerTy() && fitsRegister(type) ? emit(type, kOpaqueConstraints, value)
                                                     : value;
  }

  Value *results() {
    if (outputs_.size() < 2)
      return outputs_.empty() ? nullptr : result(outputs_.front(), call_.getType());
    Value *tuple = Constant::getNullValue(call_.getType());
    for (const auto [index, output] : enumerate(outputs_))
      tuple = builder_.CreateInsertValue(
          tuple, result(output, call_.getType()->getStructElementType(index)), index);
    return tuple;
  }

  CallInst &call_;
  IRBuilder<> builder_;
  SmallVector<std::string> places_;
  SmallVector<std::string> outputs_;
  StringMap<Value *> values_;
  SmallVector<Value *> stack_;
  std::pair<Value *, Value *> compared_{};
};

} // namespace

Assembly classifyAssembly(const Value &value) {
  const auto *call = dyn_cast<CallInst>(&value);
  const auto *assembly = call ? dyn_cast<InlineAsm>(call->getCalledOperand()) : nullptr;
  if (!assembly)
    return Assembly::Other;
  const StringRef constraints = assembly->getConstraintString();
  if (assembly->getAsmString() == "cpuid" && constraints == kCpuidConstraints &&
      call->getFunctionType() == cpuidType(value.getContext()))
    return Assembly::Cpuid;
  if (!assembly->getAsmString().empty() || call->arg_size() != 1)
    return Assembly::Other;
  Type *operand = call->getArgOperand(0)->getType();
  if (!fitsRegister(operand))
    return Assembly::Other;
  if (constraints == kOpaqueConstraints && call->getType() == operand && operand->isIntegerTy())
    return Assembly::Opaque;
  return constraints == kKeepConstraints ? Assembly::Keep : Assembly::Other;
}

void lowerInlineAssembly(Function &function, Refusals &refusals) {
  for (CallInst *call : all<CallInst>(function)) {
    if (!call->isInlineAsm() || classifyAssembly(*call) != Assembly::Other)
      continue;
    if (const std::optional<std::string> unknown = Interpreter(*call).lower())
      refusals.add(*call, "inline assembly '" + *unknown + "' cannot be checked",
                   "use the library's portable C (often a NO_ASM option), a compiler builtin, or "
                   "an intrinsic from <immintrin.h>");
  }
}

} // namespace cheri::compiler
