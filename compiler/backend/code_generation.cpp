#include "backend/code_generation.h"

#include "backend/assembly.h"
#include "backend/division.h"
#include "backend/parts.h"
#include "capabilities/instrument.h"
#include "frontend/frontend.h"
#include "support/caution.h"
#include "support/ir.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Regex.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Native frames hold only spills, so a real one is far below this.
constexpr uint64_t kLargestNativeFrame = 1 << 20;

/// What a frame's reported size leaves out: the return address, realignment, and the red zone
/// or what the routines for tags push instead.
constexpr uint64_t kFrameOverhead = 256;

/// Block copies of checked ranges, and libgcc's arithmetic on values in registers.
constexpr StringLiteral kHelpers =
    "^(memcpy|memmove|memset|__(u?div|u?mod|mul|ashl|ashr|lshr)ti3|__powi[sdxt]f2|"
    "__(add|sub|mul|div)tf3|__(eq|ne|lt|le|gt|ge|unord)tf2|__(extend|trunc)[hsdxt]f[hsdxt]f2|"
    "__fix(uns)?[hsdxt]f[sdt]i|__float(un)?[sdt]i[hsdxt]f)$";

/// LLVM reports the size of each frame as a warning, if asked to.
struct Diagnostics : DiagnosticHandler {
  uint64_t largestFrame = 0;
  Refusals refusals;

  bool handleDiagnostics(const DiagnosticInfo &diagnostic) override {
    if (const auto *frame = dyn_cast<DiagnosticInfoStackSize>(&diagnostic)) {
      largestFrame = std::max(largestFrame, frame->getStackSize());
      if (frame->getStackSize() > kLargestNativeFrame)
        refusals.add(frame->getFunction(), "this function keeps over 1 MiB of values in registers",
                     "keep large vectors in arrays");
    } else if (diagnostic.getSeverity() == DS_Error) {
      std::string text;
      raw_string_ostream stream(text);
      DiagnosticPrinterRawOStream printer(stream);
      diagnostic.print(printer);
      refusals.add("cheri-cc", text, "check the -m flags against the instructions that it uses");
    }
    return true;
  }
};

/// The most that a call can push for its arguments and results.
uint64_t largestCall(Function &function) {
  uint64_t largest = 0;
  for (const CallBase *call : all<CallBase>(function)) {
    uint64_t bytes = 0;
    for (const Value *argument : call->args())
      if (argument->getType()->isSized())
        bytes += alignTo(function.getDataLayout().getTypeAllocSize(argument->getType()), 8);
    largest = std::max(largest, bytes);
  }
  return largest;
}

void setOption(StringRef name, StringRef value) {
  cl::getRegisteredOptions().lookup(name)->addOccurrence(0, "", value);
}

Error checkImports(StringRef object) {
  Expected<std::unique_ptr<object::ObjectFile>> file =
      object::ObjectFile::createObjectFile({object, "code"});
  if (!file)
    return file.takeError();
  const Regex helpers(kHelpers);
  for (const object::SymbolRef &symbol : (*file)->symbols()) {
    const StringRef name = cantFail(symbol.getName());
    if ((cantFail(symbol.getFlags()) & object::SymbolRef::SF_Undefined) && name != kFramesSymbol &&
        name != "_GLOBAL_OFFSET_TABLE_" && !helpers.match(name))
      return createStringError("an operation needs the host's '" + printable(name) +
                               "', which a sandbox may not call; use a narrower type for it");
  }
  return Error::success();
}

/// `part` is what `module` has been cut down to, if anything.
Expected<NativeCode> generate(Module &module, TargetMachine &machine, Part *part) {
  const bool resistsSpeculation = any_of(module, [](const Function &function) {
    return speculationOf(function) != Speculation::Ignore;
  });
  // The verifier takes a select not to be a branch.
  if (resistsSpeculation) {
    setOption("x86-cmov-converter", "false");
    setOption("disable-cgp-select2branch", "true");
  } else {
    cacheBounds(module);
  }
  if (part)
    part->separate();
  lowerChecks(module, resistsSpeculation);
  lowerTags(module, resistsSpeculation);
  uint64_t outgoing = 0;
  for (Function *function : definitions(module)) {
    function->setSection(kCodeSection);
    function->setUWTableKind(UWTableKind::Async);
    function->addFnAttr("warn-stack-size", "0");
    outgoing = std::max(outgoing, largestCall(*function));
  }
  auto handler = std::make_unique<Diagnostics>();
  Diagnostics &diagnostics = *handler;
  module.getContext().setDiagnosticHandler(std::move(handler));

  NativeCode code{emitObject(module, machine)};
  code.largestFrame = diagnostics.largestFrame + outgoing + kFrameOverhead;
  if (Error error = diagnostics.refusals.take())
    return error;
  return code;
}

} // namespace

std::unique_ptr<TargetMachine> createTargetMachine() {
  const std::array flags{
      "cheri-cc",
      // A loop that copies bytes must not become a memcpy, which would carry tags.
      "-disable-loop-idiom-memcpy",
      // A trip count found by running the loop at compile time can differ from the real one, under
      // another rounding mode for example, and checks are removed on the strength of trip counts.
      "-scalar-evolution-max-iterations=0",
      // Each half of a check is a branch that is never taken, not a flag to be computed.
      "-x86-br-merging-base-cost=-1",
      // The verifier can follow an unrolled loop whose odd iterations come last.
      "-unroll-runtime-epilog",
  };
  cl::ParseCommandLineOptions(flags.size(), flags.data());

  const Triple triple(kTriple);
  std::string failure;
  TargetOptions options;
  options.TrapUnreachable = true;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, failure)
          ->createTargetMachine(triple, "x86-64", "", options, Reloc::PIC_));
}

SmallString<0> emitObject(Module &module, TargetMachine &machine) {
  SmallString<0> object;
  raw_svector_ostream stream(object);
  // See check_assembly.cpp for why.
  setOption("disable-basic-aa", "true");
  legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::ObjectFile);
  passes.run(module);
  return object;
}

std::vector<NativeCode> generateParts(Module &module, TargetMachine &machine,
                                      function_ref<bool(const Part &)> prepare) {
  if (TimePassesIsEnabled)
    return {};
  const Division division(module, countParts(module));
  return runParts(division.size(), [&](size_t index) -> std::optional<NativeCode> {
    // This needs the whole module, but the other parts need not wait for it.
    if (index == 0 && verifyModule(module))
      return std::nullopt;
    Part part(division, index);
    if (!prepare(part) || !part.matchesItsStandIns())
      return std::nullopt;
    return expectedToOptional(generate(module, machine, &part));
  });
}

Expected<NativeCode> joinParts(ArrayRef<NativeCode> parts, Combiner combine) {
  NativeCode whole;
  SmallVector<std::string> objects;
  for (const NativeCode &part : parts) {
    objects.emplace_back(part.object);
    whole.largestFrame = std::max(whole.largestFrame, part.largestFrame);
  }
  Expected<std::string> object = combine(objects);
  if (!object)
    return object.takeError();
  whole.object = *object;
  if (Error error = checkImports(whole.object))
    return error;
  return whole;
}

Expected<NativeCode> generateCode(Module &module, TargetMachine &machine, Combiner combine) {
  const std::vector<NativeCode> parts =
      generateParts(module, machine, [](const Part &) { return true; });
  if (!parts.empty())
    return joinParts(parts, combine);
  Expected<NativeCode> code = generate(module, machine, /*part=*/nullptr);
  if (!code)
    return code;
  if (Error error = checkImports(code->object))
    return error;
  return code;
}

} // namespace cheri::compiler
