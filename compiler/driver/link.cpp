#include "driver/link.h"

#include "backend/code_generation.h"
#include "backend/pipeline.h"
#include "driver/container.h"
#include "driver/inputs.h"
#include "driver/merger.h"
#include "driver/speculation_request.h"
#include "driver/symbol_table.h"
#include "frontend/frontend.h"
#include "lowering/lowering.h"
#include "lowering/member_bounds.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/Pass.h>
#include <llvm/Support/BuryPointer.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

std::unique_ptr<Module> emptyModule(StringRef name, LLVMContext &context) {
  auto module = std::make_unique<Module>(name, context);
  module->setTargetTriple(Triple(kTriple));
  module->setDataLayout(kDataLayout);
  return module;
}

Error addInputs(Merger &merger, const CommandLine &line, std::vector<std::string> &files) {
  for (const Input &input : line.inputs) {
    Expected<std::string> path = pathOf(line, input);
    if (!path)
      return path.takeError();
    if (path->empty())
      continue;
    files.push_back(*path);
    if (Error error = merger.add(*path, input.wholeArchive))
      return error;
  }
  return merger.resolve(SmallVector<StringRef>(line.roots.begin(), line.roots.end()));
}

Error addSysroot(Merger &merger, Module &program, const Toolchain &toolchain, bool shared) {
  for (const std::string &archive : toolchain.runtimeArchives())
    if (Error error = merger.add(archive, /*wholeArchive=*/false))
      return error;
  const std::array<StringRef, 4> roots{"__cheri_entry_thread", "__cheri_entry_start", kRaise,
                                       shared ? "__cheri_entry_jni_env" : "__cheri_entry_main"};
  if (Error error = merger.resolve(roots))
    return error;
  for (const StringRef root : roots) {
    const GlobalValue *found = program.getNamedValue(root);
    if (!found || found->isDeclaration())
      return createStringError("the sysroot lacks " + root + "; install CHERI JNI again");
    if (!isa<Function>(found))
      return createStringError("the name '" + root + "' is reserved; rename the symbol");
  }
  return program.getFunction(kPersonality) ? merger.resolve({kCatchesException}) : Error::success();
}

/// `libsum.so.1` is the sandbox class `sum`.
std::string className(StringRef output, bool shared) {
  StringRef name = sys::path::filename(output);
  if (shared) {
    name.consume_front("lib");
    name = name.ends_with(".so") ? name.drop_back(3) : name.split(".so.").first;
  }
  return name.str();
}

std::string describe(bool debugInfo, Speculation speculation) {
  std::string description = "cheri-cc " CHERI_VERSION;
  if (debugInfo)
    description += " -g";
  if (speculation != Speculation::Ignore)
    description += " " + flagFor(speculation).str();
  return description;
}

bool hasFullDebugInfo(const Module &module) {
  return any_of(module.debug_compile_units(), [](const DICompileUnit *unit) {
    return unit->getEmissionKind() == DICompileUnit::FullDebug;
  });
}

Expected<SmallVector<std::string>> asFiles(Toolchain &toolchain, ArrayRef<std::string> objects) {
  SmallVector<std::string> paths;
  for (const std::string &object : objects) {
    Expected<std::string> path = toolchain.temporaryFile("o");
    if (!path)
      return path.takeError();
    if (Error error = writeFile(*path, object))
      return error;
    paths.push_back(*path);
  }
  return paths;
}

Expected<std::string> combine(Toolchain &toolchain, ArrayRef<std::string> objects) {
  Expected<SmallVector<std::string>> paths = asFiles(toolchain, objects);
  if (!paths)
    return paths.takeError();
  Expected<std::string> output = toolchain.temporaryFile("o");
  if (!output)
    return output.takeError();
  if (Error error = Toolchain::combine(*paths, *output))
    return error;
  const auto contents = MemoryBuffer::getFile(*output);
  if (!contents)
    return createFileError(*output, contents.getError());
  return (*contents)->getBuffer().str();
}

} // namespace

Error link(Toolchain &toolchain, const CommandLine &line) {
  const std::string output = line.output.empty() ? "a.out" : line.output;
  TimePassesIsEnabled = line.hasFlag("-ftime-report");
  Expected<std::string> replaced = describeReplaced(line);
  if (!replaced)
    return replaced.takeError();
  // The context owns its modules. Taking them apart at the end would only waste time.
  LLVMContext &context = *new LLVMContext;
  BuryPointer(&context);
  Module *const program = emptyModule(output, context).release();
  Module *const tables = emptyModule("tables", context).release();
  Merger merger(*program);
  std::vector<std::string> files;
  if (Error error = addInputs(merger, line, files))
    return error;
  requestSpeculation(*program, line.speculation);
  if (line.relocatable)
    return writeFile(output, wrapBitcode(*program));
  SymbolTable symbols(*program, merger, files);
  if (Error error = symbols.addInputs())
    return error;
  const bool debugInfo = line.debugInfo || hasFullDebugInfo(*program);
  SmallVector<std::string> objects;
  if (line.shared)
    objects.push_back(wrapBitcode(*program));
  exemptContainedMembers(*program);
  if (Error error = addSysroot(merger, *program, toolchain, line.shared))
    return error;
  if (Error error = symbols.addSysroot(className(output, line.shared)))
    return error;

  const std::unique_ptr<TargetMachine> machine = createTargetMachine();
  const Speculation speculation = requestedSpeculation(*program);
  const ClassOptions options{className(output, line.shared),
                             describe(debugInfo, speculation) + *replaced, speculation};
  Locations locations;
  Expected<NativeCode> code = sandboxProgram(
      *program, *machine, options, locations,
      [&](ArrayRef<std::string> parts) { return combine(toolchain, parts); }, line.irOutput);
  if (!code)
    return code.takeError();
  if (Error error = describeFrames(*code, locations, *tables))
    return error;
  objects.emplace_back(code->object);
  objects.emplace_back(emitObject(*tables, *machine));
  Expected<SmallVector<std::string>> paths = asFiles(toolchain, objects);
  return paths ? toolchain.linkNative(*paths, output, line.shared, debugInfo) : paths.takeError();
}

} // namespace cheri::compiler
