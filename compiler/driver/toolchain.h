// The installed files and the programs that the driver runs.
#pragma once

#include "driver/command_line.h"

#include <llvm/Support/FileUtilities.h>

#include <deque>

namespace cheri::compiler {

/// A failure that another program has already explained.
class Reported : public llvm::ErrorInfo<Reported> {
public:
  static char ID; // NOLINT(readability-identifier-naming): LLVM's name.
  void log(llvm::raw_ostream &) const override {}
  [[nodiscard]] std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }
};

class Toolchain {
public:
  /// Everything is found relative to the running executable, so an installation can be moved.
  explicit Toolchain(const char *programName);

  /// Runs clang on the whole command line, with the sandbox's target and headers.
  [[nodiscard]] llvm::Error delegate(const CommandLine &line) const;

  /// Refuses the flags that clang does not know, for a link that compiles nothing.
  [[nodiscard]] llvm::Error checkFlags(const CommandLine &line) const;

  /// Build systems ask this to learn which flags the linker takes.
  static llvm::Error printLinkerVersion();

  /// Has clang write `source` to `bitcode`, unoptimised. Assembly becomes a native object. `target`
  /// is what a dependency file names.
  [[nodiscard]] llvm::Error translate(const CommandLine &line, const Input &source,
                                      llvm::StringRef bitcode, llvm::StringRef target) const;

  /// Links our own native objects with the host's side of a sandbox class or a program.
  [[nodiscard]] llvm::Error linkNative(llvm::ArrayRef<std::string> objects, llvm::StringRef output,
                                       bool shared, bool keepDebugInfo) const;

  /// Links our own native objects into one that is still relocatable.
  static llvm::Error combine(llvm::ArrayRef<std::string> objects, llvm::StringRef output);

  /// The sysroot's bitcode archives.
  [[nodiscard]] std::vector<std::string> runtimeArchives() const;

  /// The parts of this installation that a command runs or links.
  [[nodiscard]] std::vector<std::string> installedFiles(const CommandLine &line) const;

  /// A new file that is removed with this object.
  llvm::Expected<std::string> temporaryFile(llvm::StringRef suffix);

private:
  [[nodiscard]] std::vector<std::string> compileFlags(const CommandLine &line) const;
  [[nodiscard]] std::vector<std::string> filesIn(llvm::StringRef folder) const;

  std::string self_;
  std::string home_;
  bool cxx_;
  std::deque<llvm::FileRemover> temporaries_;
};

} // namespace cheri::compiler
