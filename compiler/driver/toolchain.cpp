#include "driver/toolchain.h"

#include "frontend/frontend.h"

#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/Signals.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

using Arguments = std::vector<std::string>;

void append(Arguments &arguments, const Arguments &more) { append_range(arguments, more); }

Error runClang(const Arguments &arguments) {
  ErrorOr<std::string> clang = sys::findProgramByName("clang-22", {CHERI_LLVM_TOOLS});
  if (!clang)
    clang = sys::findProgramByName("clang-22");
  if (!clang)
    return createStringError("clang-22 is not on the PATH; install clang 22 and lld 22");
  SmallVector<StringRef> command{*clang};
  append_range(command, arguments);
  std::string failure;
  const int status = sys::ExecuteAndWait(*clang, command, std::nullopt, {}, 0, 0, &failure);
  if (status < 0)
    return createStringError(*clang + ": " + failure);
  return status == 0 ? Error::success() : make_error<Reported>();
}

void appendInput(Arguments &arguments, const Input &input) {
  append(arguments, {"-x", input.language.empty() ? "none" : input.language, input.name});
}

} // namespace

char Reported::ID = 0;

Toolchain::Toolchain(const char *programName)
    : self_(sys::fs::getMainExecutable(programName, &Reported::ID)),
      home_((sys::path::parent_path(sys::path::parent_path(self_)) + "/lib/cheri-jni").str()),
      cxx_(sys::path::filename(programName).contains("++")) {}

Arguments Toolchain::compileFlags(const CommandLine &line) const {
  Arguments flags{cxx_ ? "--driver-mode=g++" : "--driver-mode=gcc",
                  ("--target=" + kTriple).str(),
                  "-D__CHERI_JNI__=1",
                  "-Qunused-arguments",
                  "-nostdlibinc",
                  "-mcx16"};
  // libc++ wraps the C headers, so it comes first; clang's own headers come last.
  for (const std::string &flag : line.compileFlags)
    if (flag != "-nostdinc")
      flags.push_back(flag);
  if (line.standardIncludes) {
    if (line.standardCxxIncludes)
      append(flags, {"-stdlib++-isystem", home_ + "/sysroot/include/c++/v1"});
    append(flags, {"-Xclang", "-internal-isystem", "-Xclang", home_ + "/sysroot/include"});
    append(flags, {"-isystem", home_ + "/sysroot/include/cheri/before_clang"});
    append(flags, {"-Xclang", "-include", "-Xclang", "cheri/predefined.h"});
  }
  // Without AddressSanitizer, the second flag only keeps the implicit copies of C++ from copying
  // several members through the address of the first.
  if (line.subobjectBounds)
    append(flags, {"-fplugin=" + home_ + "/clang-plugin.so", "-Xclang",
                   "-fsanitize-address-field-padding=1"});
  // Refusals and fault reports need lines and the names of locals. Type-based alias information is
  // never used to optimise: it tells the stores of plain integers from copies of pointers.
  if (!line.debugInfo)
    flags.emplace_back("-gline-tables-only");
  append(flags, {"-fno-discard-value-names", "-fstrict-aliasing", "-fno-stack-protector",
                 "-fno-finite-loops", "-fno-delete-null-pointer-checks"});
  return flags;
}

Error Toolchain::delegate(const CommandLine &line) const {
  Arguments arguments = compileFlags(line);
  if (is_contained(line.compileFlags, "-S"))
    arguments.emplace_back("-emit-llvm");
  if (!line.output.empty())
    append(arguments, {"-o", line.output});
  for (const Input &input : line.inputs)
    if (input.kind != Input::Kind::Library)
      appendInput(arguments, input);
  return runClang(arguments);
}

Error Toolchain::checkFlags(const CommandLine &line) const {
  if (line.compileFlags.empty())
    return Error::success();
  Arguments arguments = compileFlags(line);
  llvm::erase(arguments, "-v");
  append(arguments, {"-fdriver-only", "-w", "/dev/null"});
  return runClang(arguments);
}

Error Toolchain::printLinkerVersion() { return runClang({"-fuse-ld=lld", "-Wl,--version"}); }

Error Toolchain::translate(const CommandLine &line, const Input &source, StringRef bitcode,
                           StringRef target) const {
  Arguments arguments = compileFlags(line);
  if (!source.isAssembly)
    append(arguments, {"-Xclang", "-disable-llvm-passes", "-emit-llvm"});
  append(arguments, {"-c", "-o", bitcode.str()});
  if (line.hasFlag("-MD") || line.hasFlag("-MMD")) {
    SmallString<128> dependencies(target);
    sys::path::replace_extension(dependencies, "d");
    if (!line.hasFlag("-MF"))
      append(arguments, {"-MF", dependencies.str().str()});
    if (!line.hasFlag("-MT") && !line.hasFlag("-MQ"))
      append(arguments, {"-MQ", target.str()});
  }
  appendInput(arguments, source);
  return runClang(arguments);
}

Error Toolchain::linkNative(ArrayRef<std::string> objects, StringRef output, bool shared,
                            bool keepDebugInfo) const {
  Arguments arguments{"-fuse-ld=lld", "-Wl,-z,defs,-z,now,-z,relro,-z,noexecstack,--gc-sections",
                      "-o", output.str()};
  append_range(arguments, objects);
  if (!keepDebugInfo)
    arguments.emplace_back("-Wl,--strip-debug");
  if (shared) {
    append(arguments, {"-shared", "-nostartfiles", "-static-libgcc", "-Wl,-Bsymbolic"});
    append(arguments, filesIn("class"));
  } else {
    // The runtime uses little of these libraries, and loading them would cost a program 1.5 MB.
    append(arguments, {"--driver-mode=g++", "-pthread", "-static-libstdc++", "-static-libgcc",
                       "-Wl,--as-needed"});
    append(arguments, filesIn("program"));
  }
  return runClang(arguments);
}

Error Toolchain::combine(ArrayRef<std::string> objects, StringRef output) {
  Arguments arguments{"-fuse-ld=lld", "-r", "-nostdlib", "-Wl,--build-id=none", "-o", output.str()};
  append_range(arguments, objects);
  return runClang(arguments);
}

Arguments Toolchain::runtimeArchives() const { return filesIn("sysroot/lib"); }

Arguments Toolchain::installedFiles(const CommandLine &line) const {
  Arguments files{self_};
  if (line.subobjectBounds)
    files.push_back(home_ + "/clang-plugin.so");
  if (line.action == CommandLine::Action::Link) {
    append(files, runtimeArchives());
    append(files, filesIn(line.shared ? "class" : "program"));
  }
  return files;
}

Arguments Toolchain::filesIn(StringRef folder) const {
  Arguments files;
  std::error_code failure;
  for (sys::fs::directory_iterator entry(home_ + "/" + folder, failure), end;
       !failure && entry != end; entry.increment(failure))
    if (is_contained({".a", ".o", ".so"}, sys::path::extension(entry->path())))
      files.push_back(entry->path());
  sort(files);
  return files;
}

Expected<std::string> Toolchain::temporaryFile(StringRef suffix) {
  SmallString<128> path;
  if (const std::error_code failure = sys::fs::createTemporaryFile("cheri-cc", suffix, path))
    return createStringError("cannot create a temporary file: " + failure.message());
  sys::RemoveFileOnSignal(path);
  temporaries_.emplace_back(path);
  return path.str().str();
}

} // namespace cheri::compiler
