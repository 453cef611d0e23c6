#include "driver/inputs.h"

#include "cheri/replaced_libraries.h"
#include "driver/container.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Object/Archive.h>
#include <llvm/Support/SHA256.h>

#include <set>

using namespace llvm;

namespace cheri::compiler {
namespace {

Expected<std::string> findLibrary(const CommandLine &line, StringRef name) {
  const SmallVector<std::string> candidates =
      name.consume_front(":")
          ? SmallVector<std::string>{name.str()}
          : SmallVector<std::string>{("lib" + name + ".a").str(), ("lib" + name + ".so").str()};
  for (const std::string &folder : line.libraryFolders)
    for (const std::string &candidate : candidates)
      if (std::string path = (Twine(folder) + "/" + candidate).str(); sys::fs::exists(path))
        return path;
  return createStringError("cannot find -l" + name +
                           "; build that library with cheri-cc, and name its folder with -L");
}

bool isChecksum(StringRef replaced) {
  return replaced.starts_with_insensitive(abi::kChecksumPrefix);
}

/// The digits for the value of a `--replaces` flag.
Expected<std::string> checksumOf(StringRef replaced) {
  if (isChecksum(replaced)) {
    const StringRef digits = replaced.drop_front(abi::kChecksumPrefix.size());
    if (digits.size() != abi::kChecksumDigits || !all_of(digits, isHexDigit))
      return createStringError("--replaces=" + replaced +
                               " needs 64 hexadecimal digits, as sha256sum prints them");
    return digits.lower();
  }
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(replaced);
  if (!file)
    return createStringError("cannot read --replaces=" + replaced + ": " +
                             file.getError().message() +
                             "; give a plain library, or sha256: and its checksum");
  if (identify_magic((*file)->getBuffer()) != file_magic::elf_shared_object ||
      expectedToOptional(unwrapBitcode(**file)))
    return createStringError("--replaces=" + replaced +
                             " is not a plain library; give the .so file that the jar would load");
  return toHex(SHA256::hash(arrayRefFromStringRef((*file)->getBuffer())), /*LowerCase=*/true);
}

/// A thin archive holds only the names of its members.
Error addThinMembers(StringRef path, std::vector<std::string> &files) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(path);
  if (!file)
    return createFileError(path, file.getError());
  if (!(*file)->getBuffer().starts_with(object::ThinArchiveMagic))
    return Error::success();
  Expected<std::unique_ptr<object::Archive>> archive = object::Archive::create(**file);
  if (!archive)
    return createFileError(path, archive.takeError());
  Error damage = Error::success();
  for (const object::Archive::Child &child : (*archive)->children(damage)) {
    Expected<std::string> member = child.getFullName();
    if (!member)
      return joinErrors(member.takeError(), std::move(damage));
    files.push_back(*member);
  }
  return damage;
}

} // namespace

Expected<std::string> pathOf(const CommandLine &line, const Input &input) {
  if (input.kind != Input::Kind::Library)
    return input.name;
  return is_contained(kBuiltInLibraries, input.name) ? "" : findLibrary(line, input.name);
}

Expected<std::string> describeReplaced(const CommandLine &line) {
  if (!line.replaced.empty() && !line.shared)
    return createStringError("only a sandbox class replaces a library; add -shared");
  std::set<std::string> checksums;
  for (const std::string &replaced : line.replaced) {
    Expected<std::string> digits = checksumOf(replaced);
    if (!digits)
      return digits.takeError();
    checksums.insert(*digits);
  }
  std::string options;
  for (const std::string &digits : checksums)
    options.append(abi::kReplacesOption).append(abi::kChecksumPrefix).append(digits);
  return options;
}

Error printInputs(const Toolchain &toolchain, const CommandLine &line) {
  const bool links = line.action == CommandLine::Action::Link;
  std::vector<std::string> files = toolchain.installedFiles(line);
  append_range(files, line.responseFiles);
  for (const Input &input : line.inputs) {
    if (!links && input.kind != Input::Kind::Source)
      continue;
    Expected<std::string> path = pathOf(line, input);
    if (!path)
      return path.takeError();
    if (path->empty())
      continue;
    files.push_back(*path);
    if (Error error = addThinMembers(*path, files))
      return error;
  }
  if (links)
    append_range(files, make_filter_range(line.replaced, std::not_fn(isChecksum)));
  for (const std::string &file : files)
    outs() << file << '\n';
  return Error::success();
}

} // namespace cheri::compiler
