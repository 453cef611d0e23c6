// The flags of a native linker, as they follow -Wl or -Xlinker.
#pragma once

#include <llvm/Support/Error.h>

#include <optional>

namespace cheri::compiler {

struct LinkerFlag {
  enum class Meaning : uint8_t {
    None, ///< It only shapes native code or its loading.
    Library,
    Folder,
    Root,
    WholeArchive,
    NoWholeArchive,
    PushState,
    PopState,
    Version,
  };
  Meaning meaning;
  /// Empty if the value is the next word.
  std::optional<llvm::StringRef> value;
};

/// Refuses a flag that is not known to be safe to ignore, since the build may depend on it.
llvm::Expected<LinkerFlag> parseLinkerFlag(llvm::StringRef word);

} // namespace cheri::compiler
