#include "driver/linker_flags.h"

#include <llvm/ADT/StringExtras.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

using Meaning = LinkerFlag::Meaning;

/// Names are without their one or two dashes.
struct Row {
  Meaning meaning;
  bool takesValue;
  StringLiteral names;
};

constexpr std::array kFlags{
    Row{Meaning::Library, true, "l library"},
    Row{Meaning::Folder, true, "L library-path"},
    Row{Meaning::Root, true, "u undefined"},
    Row{Meaning::WholeArchive, false, "whole-archive"},
    Row{Meaning::NoWholeArchive, false, "no-whole-archive"},
    Row{Meaning::PushState, false, "push-state"},
    Row{Meaning::PopState, false, "pop-state"},
    Row{Meaning::Version, false, "version"},
    Row{Meaning::None, true,
        "z O h R m soname rpath rpath-link Map version-script dynamic-list exclude-libs "
        "export-dynamic-symbol retain-symbols-file hash-style icf sort-section pack-dyn-relocs "
        "compress-debug-sections dependency-file unresolved-symbols plugin-opt threads"},
    Row{Meaning::None, false,
        "( ) start-group end-group as-needed no-as-needed gc-sections no-gc-sections no-undefined "
        "allow-shlib-undefined no-allow-shlib-undefined undefined-version no-undefined-version "
        "copy-dt-needed-entries no-copy-dt-needed-entries Bstatic Bdynamic static pie no-pie "
        "Bsymbolic Bsymbolic-functions E export-dynamic no-export-dynamic default-symver "
        "s S x X strip-all strip-debug discard-all discard-locals build-id gdb-index eh-frame-hdr "
        "sort-common relax no-relax enable-new-dtags disable-new-dtags no-keep-memory "
        "v verbose color-diagnostics warn-common warn-once warn-shared-textrel fatal-warnings "
        "no-fatal-warnings"},
};

const Row *rowOf(StringRef name) {
  const auto *row =
      find_if(kFlags, [&](const Row &each) { return is_contained(split(each.names, ' '), name); });
  return row != kFlags.end() ? row : nullptr;
}

} // namespace

Expected<LinkerFlag> parseLinkerFlag(StringRef word) {
  const auto [name, value] = word.ltrim('-').split('=');
  if (const Row *row = rowOf(name))
    return LinkerFlag{row->meaning,
                      row->takesValue && !word.contains('=') ? std::nullopt : std::optional(value)};
  if (is_contained({"-l", "-L", "-u", "-z", "-O", "-h", "-R"}, word.take_front(2)))
    return LinkerFlag{rowOf(word.substr(1, 1))->meaning, word.drop_front(2)};
  return createStringError("the linker flag '" + word + "' is not supported; " +
                           (name == "wrap" || name == "defsym" ? "rename the symbol with -D instead"
                                                               : "link without it"));
}

} // namespace cheri::compiler
