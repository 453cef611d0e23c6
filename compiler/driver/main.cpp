// cheri-cc and cheri-c++.
#include "driver/command_line.h"
#include "driver/container.h"
#include "driver/inputs.h"
#include "driver/link.h"
#include "driver/speculation_request.h"
#include "driver/toolchain.h"
#include "frontend/frontend.h"
#include "frontend/object_file.h"

#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/InitLLVM.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/TargetSelect.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr StringLiteral kHelp = R"(Compiles C or C++ to run in a capability sandbox.

  cheri-cc -O2 -shared -o libNAME.so FILE...   the sandbox class NAME, for a JVM
  cheri-cc -O2 -o PROGRAM FILE...              a program that runs in a sandbox
  cheri-cc -O2 -c FILE.c                       an object, for either

It takes clang's flags, and these:
  -fspectre[=mask]     keep a mispredicted check from reading out of bounds, by masking
  -fspectre=fence      the same, with a barrier at every check
  -fno-spectre         neither (the default); the strongest among a link and its objects wins
  -fsubobject-bounds   give each array in a structure bounds of its own, and honour counted_by
  --replaces=FILE      record that the sandbox class stands for this plain library, and no other
  --replaces=sha256:X  the same, by the library's checksum; either may be repeated
  --print-inputs       only list the files that the command would read, apart from headers
  --save-ir=FILE       also write the final, checked LLVM IR
  --help, --version

The exit status is 1 when the input is refused.
)";

/// Whether a native object has no code, data or symbol. Notes and debug information do not count.
bool isEmpty(MemoryBufferRef bytes) {
  const std::unique_ptr<object::ObjectFile> file =
      expectedToOptional(object::ObjectFile::createObjectFile(bytes)).value_or(nullptr);
  if (!file || !file->isELF())
    return false;
  const auto holdsBytes = [](const object::ELFSectionRef &section) {
    return (section.getFlags() & ELF::SHF_ALLOC) != 0 && section.getType() != ELF::SHT_NOTE &&
           section.getSize() != 0;
  };
  const auto isDefinition = [](const object::ELFSymbolRef &symbol) {
    return symbol.getBinding() != ELF::STB_LOCAL &&
           (cantFail(symbol.getFlags()) & object::SymbolRef::SF_Undefined) == 0;
  };
  return none_of(file->sections(), holdsBytes) && none_of(file->symbols(), isDefinition);
}

/// A library's switch for portable C often leaves its assembly files in the build, but empty.
Error compileAssembly(Toolchain &toolchain, const CommandLine &line, const Input &source,
                      StringRef object, StringRef target) {
  Expected<std::string> native = toolchain.temporaryFile("o");
  if (!native)
    return native.takeError();
  const bool failed = errorToBool(toolchain.translate(line, source, *native, target));
  const ErrorOr<std::unique_ptr<MemoryBuffer>> bytes = MemoryBuffer::getFile(*native);
  if (failed || !bytes || !isEmpty(**bytes))
    return createStringError(source.name + ": assembly cannot be checked; build the library's "
                                           "portable C instead (often a NO_ASM option)");
  LLVMContext context;
  Module empty(source.name, context);
  empty.setTargetTriple(Triple(kTriple));
  empty.setDataLayout(kDataLayout);
  return writeFile(object, wrapBitcode(empty));
}

/// `target` is what a dependency file names.
Error compile(Toolchain &toolchain, const CommandLine &line, const Input &source, StringRef object,
              StringRef target) {
  if (source.isAssembly)
    return compileAssembly(toolchain, line, source, object, target);
  Expected<std::string> bitcode = toolchain.temporaryFile("bc");
  if (!bitcode)
    return bitcode.takeError();
  if (Error error = toolchain.translate(line, source, *bitcode, target))
    return error;
  ErrorOr<std::unique_ptr<MemoryBuffer>> bytes = MemoryBuffer::getFile(*bitcode);
  if (!bytes)
    return createFileError(*bitcode, bytes.getError());
  LLVMContext context;
  Expected<std::unique_ptr<Module>> module = readObject(**bytes, context);
  if (module) {
    requestSpeculation(**module, line.speculation);
    return writeFile(object, wrapBitcode(**module));
  }
  if (line.debugInfo || source.name == "-")
    return module.takeError();

  // Only full debug information has the lines of globals, so the refusal is made again with it.
  consumeError(module.takeError());
  CommandLine detailed = line;
  detailed.debugInfo = true;
  append_range(detailed.compileFlags, std::array{"-g", "-w"});
  return compile(toolchain, detailed, source, object, target);
}

bool isSource(const Input &input) { return input.kind == Input::Kind::Source; }

std::string outputFor(const CommandLine &line, const Input &source) {
  return line.output.empty() ? sys::path::stem(source.name).str() + ".o" : line.output;
}

Error compileEach(Toolchain &toolchain, const CommandLine &line) {
  const auto sources = make_filter_range(line.inputs, isSource);
  if (sources.empty())
    return createStringError("no source files");
  if (!line.output.empty() && !hasSingleElement(sources))
    return createStringError("-o with -c needs exactly one source file");
  for (const Input &source : sources)
    if (Error error =
            compile(toolchain, line, source, outputFor(line, source), outputFor(line, source)))
      return error;
  return Error::success();
}

Error compileAndLink(Toolchain &toolchain, CommandLine line) {
  if (line.inputs.empty())
    return createStringError("no input files");
  if (none_of(line.inputs, isSource))
    if (Error error = toolchain.checkFlags(line))
      return error;
  for (Input &input : line.inputs) {
    if (!isSource(input))
      continue;
    Expected<std::string> object = toolchain.temporaryFile("o");
    if (!object)
      return object.takeError();
    if (Error error = compile(toolchain, line, input, *object, outputFor(line, input)))
      return error;
    input = {Input::Kind::File, *object, ""};
  }
  return link(toolchain, line);
}

Error run(ArrayRef<const char *> arguments) {
  Expected<CommandLine> line = parseCommandLine(arguments.drop_front());
  if (!line)
    return line.takeError();
  Toolchain toolchain(arguments.front());
  if (line->printInputs)
    return printInputs(toolchain, *line);
  switch (line->action) {
  case CommandLine::Action::Link:
    return compileAndLink(toolchain, *line);
  case CommandLine::Action::Compile:
    return compileEach(toolchain, *line);
  case CommandLine::Action::LinkerVersion:
    return Toolchain::printLinkerVersion();
  case CommandLine::Action::Help:
    outs() << kHelp;
    return Error::success();
  case CommandLine::Action::Version:
    outs() << "cheri-cc " CHERI_VERSION "\n";
    outs().flush();
    break;
  case CommandLine::Action::Delegate:
    break;
  }
  return toolchain.delegate(*line);
}

/// LLVM gives up on some inputs that are hostile, or that lack an instruction set. That is a
/// refusal.
void refuseInsteadOfAborting() {
  // This upgrade would give up on invalid bitcode before `readObject` can name the file.
  cl::getRegisteredOptions()
      .lookup("disable-auto-upgrade-debug-info")
      ->addOccurrence(0, "", "true");
  install_fatal_error_handler([](void *, const char *reason, bool) {
    errs() << "cheri-cc: error: " << printable(StringRef(reason).split('\n').first) << '\n';
    sys::RunInterruptHandlers();
    sys::Process::Exit(1, /*NoCleanup=*/true);
  });
}

} // namespace
} // namespace cheri::compiler

int main(int argc, const char **argv) {
  using namespace cheri::compiler;
  const InitLLVM initialisation(argc, argv);
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  refuseInsteadOfAborting();

  Error error = run(ArrayRef(argv, argc));
  if (!error)
    return 0;
  handleAllErrors(
      std::move(error), [](const Reported &) {},
      [](const Refusal &refusal) { errs() << refusal.message() << '\n'; },
      [](const ErrorInfoBase &other) { errs() << "cheri-cc: error: " << other.message() << '\n'; });
  return 1;
}
