#include "driver/container.h"

#include "support/refusals.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Object/ObjectFile.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr StringLiteral kSection = ".cheri.bitcode";

template <typename T> StringRef bytesOf(const T &value) {
  return {reinterpret_cast<const char *>(&value), sizeof value};
}

} // namespace

std::string wrapBitcode(const Module &module) {
  std::string bitcode;
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(module, stream);
  std::string names = '\0' + kSection.str();
  names.resize(alignTo(names.size() + 1, 8));

  // The header, three section headers (null, names, bitcode), and then the two sections.
  ELF::Elf64_Ehdr header{};
  std::array<ELF::Elf64_Shdr, 3> sections{};
  copy(StringRef(ELF::ElfMagic), header.e_ident);
  header.e_ident[ELF::EI_CLASS] = ELF::ELFCLASS64;
  header.e_ident[ELF::EI_DATA] = ELF::ELFDATA2LSB;
  header.e_ident[ELF::EI_VERSION] = header.e_version = ELF::EV_CURRENT;
  header.e_type = ELF::ET_REL;
  header.e_machine = ELF::EM_X86_64;
  header.e_shoff = header.e_ehsize = sizeof header;
  header.e_shentsize = sizeof(ELF::Elf64_Shdr);
  header.e_shnum = sections.size();
  header.e_shstrndx = 1;
  sections[1].sh_type = ELF::SHT_STRTAB;
  sections[1].sh_offset = sizeof header + sizeof sections;
  sections[1].sh_size = names.size();
  sections[2].sh_name = 1;
  sections[2].sh_type = ELF::SHT_PROGBITS;
  sections[2].sh_offset = sections[1].sh_offset + names.size();
  sections[2].sh_size = bitcode.size();
  return (bytesOf(header) + bytesOf(sections) + names + bitcode).str();
}

Expected<MemoryBufferRef> unwrapBitcode(MemoryBufferRef file) {
  if (identify_magic(file.getBuffer()) == file_magic::bitcode)
    return file;
  Expected<std::unique_ptr<object::ObjectFile>> object = object::ObjectFile::createObjectFile(file);
  if (!object)
    return createFileError(printable(file.getBufferIdentifier()), object.takeError());
  for (const object::SectionRef &section : (*object)->sections())
    if (expectedToOptional(section.getName()) == kSection)
      if (const std::optional<StringRef> bytes = expectedToOptional(section.getContents()))
        return MemoryBufferRef(*bytes, file.getBufferIdentifier());
  return createStringError(printable(file.getBufferIdentifier()) +
                           " was not built by cheri-cc, and native code cannot be checked; "
                           "rebuild it from source with CC=cheri-cc");
}

Error writeFile(StringRef path, StringRef bytes) {
  return writeToOutput(path, [&](raw_ostream &stream) {
    stream << bytes;
    return Error::success();
  });
}

} // namespace cheri::compiler
