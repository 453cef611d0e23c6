// Finds the files that a command line names.
#pragma once

#include "driver/toolchain.h"

namespace cheri::compiler {

/// These are parts of the sysroot, which is always linked.
inline constexpr std::array kBuiltInLibraries{
    "c",   "m",     "pthread", "dl",     "rt",     "util", "crypt",  "resolv", "xnet",
    "gcc", "gcc_s", "gcc_eh",  "atomic", "stdc++", "c++",  "c++abi", "unwind"};

/// The file of an input, or the empty string for a library that is part of the sysroot.
llvm::Expected<std::string> pathOf(const CommandLine &line, const Input &input);

/// What records the `--replaces` flags among a sandbox class's options.
llvm::Expected<std::string> describeReplaced(const CommandLine &line);

/// Prints each file that the command would read now, apart from headers.
llvm::Error printInputs(const Toolchain &toolchain, const CommandLine &line);

} // namespace cheri::compiler
