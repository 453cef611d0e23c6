#include "driver/command_line.h"

#include "driver/linker_flags.h"
#include "driver/speculation_request.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/VirtualFileSystem.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

bool isOneOf(StringRef flag, StringRef list) { return is_contained(split(list, ' '), flag); }

bool startsWithOneOf(StringRef flag, StringRef list) {
  return any_of(split(list, ' '), [&](StringRef prefix) { return flag.starts_with(prefix); });
}

constexpr StringLiteral kTakesValue =
    "-o -x -l -L -I -D -U -include -include-pch -imacros -isystem -iquote -idirafter -isysroot "
    "-iprefix -MF -MT "
    "-MQ -MJ -Xclang -Xpreprocessor -Xlinker -Xassembler -mllvm -u -z -T -e -target --param "
    "--sysroot --output";

/// These shape a native link or harden native code. A sandbox class has no use for them.
constexpr StringLiteral kIgnored =
    "-static -pie -no-pie -static-pie -rdynamic -s -nostdlib -z -e -nodefaultlibs -nostartfiles "
    "-nostdlib++ -pipe -Xassembler -target -isysroot -gsplit-dwarf -ffat-lto-objects -fopenmp-simd";
constexpr StringLiteral kIgnoredPrefixes =
    "-flto -fuse-ld= -fuse-linker-plugin -fstack-protector -fstack-clash -fcf-protection -Wa, "
    "-static-lib -stdlib= -rtlib= --target= --sysroot -fno-fat-lto";

/// These would add code that runs outside the sandbox.
constexpr StringLiteral kRefusedPrefixes = "-fsanitize= -fprofile-arcs -fprofile-generate "
                                           "-fprofile-instr-generate --coverage -pg -fopenmp";

class Parser {
public:
  Expected<CommandLine> parse(ArrayRef<const char *> arguments) {
    for (size_t index = 0; index < arguments.size(); ++index) {
      const StringRef argument = arguments[index];
      const bool takesValue = isOneOf(argument, kTakesValue);
      if (takesValue && index + 1 == arguments.size())
        return createStringError("'" + argument + "' needs a value");
      if (argument.size() < 2 || argument[0] != '-')
        addPath(argument);
      else if (Error error = addFlag(argument, takesValue ? arguments[++index] : nullptr))
        return error;
    }
    if (const char *folders = std::getenv("LIBRARY_PATH"))
      for (const StringRef folder : split(folders, ':'))
        line_.libraryFolders.push_back(folder.str());
    if (line_.inputs.empty() && line_.action == CommandLine::Action::Link && line_.hasFlag("-v"))
      line_.action = CommandLine::Action::Delegate;
    return std::move(line_);
  }

private:
  void addPath(StringRef path) {
    const StringRef extension = sys::path::extension(path);
    const bool isAssembly = language_.empty() ? isOneOf(extension, ".s .S .sx .asm")
                                              : language_.starts_with("assembler");
    // A precompiled header holds no code.
    if (language_.empty() ? isOneOf(extension, ".h .hh .hpp .hxx") : language_.ends_with("-header"))
      line_.action = std::max(line_.action, CommandLine::Action::Delegate);
    const bool isSource = isAssembly || !language_.empty() || path == "-" ||
                          isOneOf(extension, ".c .i .cc .cpp .cxx .c++ .C .ii");
    line_.inputs.push_back({isSource ? Input::Kind::Source : Input::Kind::File, path.str(),
                            language_.str(), wholeArchive_, isAssembly});
  }

  /// Takes the words for the linker one at a time.
  Error addLinkerWord(StringRef word) {
    if (const auto meaning = std::exchange(awaitingValue_, std::nullopt)) {
      applyLinkerFlag(*meaning, word);
    } else if (word.starts_with("-")) {
      Expected<LinkerFlag> flag = parseLinkerFlag(word);
      if (!flag)
        return flag.takeError();
      if (flag->value)
        applyLinkerFlag(flag->meaning, *flag->value);
      else
        awaitingValue_ = flag->meaning;
    } else if (!word.empty()) {
      line_.inputs.push_back({Input::Kind::File, word.str(), "", wholeArchive_});
    }
    return Error::success();
  }

  void applyLinkerFlag(LinkerFlag::Meaning meaning, StringRef value) {
    using enum LinkerFlag::Meaning;
    switch (meaning) {
    case Library:
      line_.inputs.push_back({Input::Kind::Library, value.str(), "", wholeArchive_});
      break;
    case Folder:
      line_.libraryFolders.push_back(value.str());
      break;
    case Root:
      line_.roots.push_back(value.str());
      break;
    case WholeArchive:
    case NoWholeArchive:
      wholeArchive_ = meaning == WholeArchive;
      break;
    case PushState:
      pushedStates_.push_back(wholeArchive_);
      break;
    case PopState:
      wholeArchive_ = !pushedStates_.empty() && pushedStates_.pop_back_val();
      break;
    case Version:
      line_.action = CommandLine::Action::LinkerVersion;
      break;
    case None:
      break;
    }
  }

  Error addSpeculation(StringRef flag) {
    using enum Speculation;
    for (const Speculation speculation : {Ignore, Mask, Fence})
      if (flag == flagFor(speculation) || (flag == "-fspectre" && speculation == Mask)) {
        line_.speculation = speculation;
        return Error::success();
      }
    return createStringError("unknown flag '" + flag +
                             "'; use -fspectre=mask, -fspectre=fence or -fno-spectre");
  }

  Error addFlag(StringRef flag, const char *separateValue) {
    const StringRef value = separateValue ? separateValue : flag.drop_front(2);
    if (isOneOf(flag, kIgnored) || startsWithOneOf(flag, kIgnoredPrefixes))
      return Error::success();
    if (startsWithOneOf(flag, kRefusedPrefixes) || flag == "-T")
      return createStringError("'" + flag + "' is not supported in a sandbox; build without it");
    if (startsWithOneOf(flag, "-fspectre -fno-spectre"))
      return addSpeculation(flag);
    if (flag == "-Xlinker")
      return addLinkerWord(value);
    if (flag.consume_front("-Wl,")) {
      for (const StringRef word : split(flag, ','))
        if (Error error = addLinkerWord(word))
          return error;
    } else if (flag.consume_front("--save-ir=")) {
      line_.irOutput = flag;
    } else if (flag.consume_front("--replaces=")) {
      line_.replaced.push_back(flag.str());
    } else if (flag == "--print-inputs") {
      line_.printInputs = true;
    } else if (flag.starts_with("-o") || flag == "--output") {
      line_.output = value;
    } else if (flag.starts_with("-x")) {
      language_ = value == "none" ? "" : value;
    } else if (startsWithOneOf(flag, "-l -L -u") && !startsWithOneOf(flag, "-undef -unwindlib")) {
      applyLinkerFlag(cantFail(parseLinkerFlag(flag.take_front(2))).meaning, value);
    } else if (!addMode(flag)) {
      line_.compileFlags.push_back(flag.str());
      if (separateValue)
        line_.compileFlags.emplace_back(separateValue);
    }
    return Error::success();
  }

  /// Notes what `flag` asks for. Returns false if clang needs it too.
  bool addMode(StringRef flag) {
    using enum CommandLine::Action;
    if (isOneOf(flag, "-shared --shared -r")) {
      (flag == "-r" ? line_.relocatable : line_.shared) = true;
      return true;
    }
    if (isOneOf(flag, "-fsubobject-bounds -fno-subobject-bounds")) {
      line_.subobjectBounds = flag == "-fsubobject-bounds";
      return true;
    }
    if (flag == "-c") {
      line_.action = std::max(line_.action, Compile);
      return true;
    }
    if (flag == "--help" || flag == "--version")
      line_.action = flag == "--help" ? Help : Version;
    else if (isOneOf(flag, "-E -S -M -MM -fsyntax-only -###") ||
             startsWithOneOf(flag, "-dump -print- --print-"))
      line_.action = std::max(line_.action, Delegate);

    else if (isOneOf(flag, "-g -g0 -g1 -g2 -g3") || startsWithOneOf(flag, "-ggdb -gdwarf -gline"))
      line_.debugInfo = flag != "-g0";
    else if (flag == "-nostdinc")
      line_.standardIncludes = false;
    else if (flag == "-nostdinc++")
      line_.standardCxxIncludes = false;
    return false;
  }

  CommandLine line_;
  StringRef language_;
  /// Of the linker flag whose value comes next.
  std::optional<LinkerFlag::Meaning> awaitingValue_;
  SmallVector<bool> pushedStates_;
  bool wholeArchive_ = false;
};

/// Notes the files that are read through it.
struct WatchedFiles : vfs::ProxyFileSystem {
  WatchedFiles() : ProxyFileSystem(vfs::getRealFileSystem()) {}

  ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &path) override {
    paths.push_back(path.str());
    return ProxyFileSystem::openFileForRead(path);
  }

  std::vector<std::string> paths;
};

} // namespace

bool CommandLine::hasFlag(StringRef prefix) const {
  return any_of(compileFlags, [&](StringRef flag) { return flag.starts_with(prefix); });
}

Expected<CommandLine> parseCommandLine(ArrayRef<const char *> arguments) {
  SmallVector<const char *> expanded(arguments);
  BumpPtrAllocator allocator;
  WatchedFiles files;
  if (Error error = cl::ExpansionContext(allocator, cl::TokenizeGNUCommandLine, &files)
                        .expandResponseFiles(expanded))
    return error;
  Expected<CommandLine> line = Parser().parse(expanded);
  if (line)
    line->responseFiles = std::move(files.paths);
  return line;
}

} // namespace cheri::compiler
