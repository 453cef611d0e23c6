// Sorts a C compiler's command line into what clang needs and what our linker needs.
#pragma once

#include "support/speculation.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/Error.h>

#include <string>
#include <vector>

namespace cheri::compiler {

struct Input {
  enum class Kind : uint8_t { Source, File, Library };
  Kind kind;
  /// A path, or the name after `-l`.
  std::string name;
  /// A source's `-x` language, if one was given.
  std::string language;
  bool wholeArchive = false;
  /// It is accepted only if nothing comes of it.
  bool isAssembly = false;
};

struct CommandLine {
  enum class Action : uint8_t {
    Link,
    Compile,
    Delegate, ///< Makes no code, so clang does it alone: `-E`, `-fsyntax-only`, `-dumpmachine`.
    LinkerVersion,
    Help,
    Version,
  };
  Action action = Action::Link;
  std::vector<std::string> compileFlags;
  std::vector<Input> inputs;
  std::vector<std::string> libraryFolders;
  /// Symbols to link even if nothing uses them.
  std::vector<std::string> roots;
  /// The plain libraries that the sandbox class stands for: each a path or a checksum.
  std::vector<std::string> replaced;
  std::vector<std::string> responseFiles;
  std::string output;
  /// Where to write the final IR, for people to read.
  std::string irOutput;
  Speculation speculation = Speculation::Ignore;
  /// Whether to list the files that the action would read, instead of taking it.
  bool printInputs = false;
  bool shared = false;
  bool relocatable = false;
  bool debugInfo = false;
  bool subobjectBounds = false;
  bool standardIncludes = true;
  bool standardCxxIncludes = true;

  [[nodiscard]] bool hasFlag(llvm::StringRef prefix) const;
};

llvm::Expected<CommandLine> parseCommandLine(llvm::ArrayRef<const char *> arguments);

} // namespace cheri::compiler
