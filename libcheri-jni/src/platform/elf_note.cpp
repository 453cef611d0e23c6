// Tells a sandbox class from a plain library without loading either.
#include <elf.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>

#include "arch/x86_64/processor.h"
#include "cheri/sandbox.h"
#include "platform/addresses.h"

namespace cheri {
namespace {

class ElfFile {
public:
  explicit ElfFile(const std::string &path) : path_(path), file_(path, std::ios::binary) {
    if (!file_)
      throw LoadError("cannot open " + path + ": " + std::generic_category().message(errno));
    file_.seekg(0, std::ios::end);
    size_ = file_.tellg();
  }

  [[noreturn]] void refuse() const {
    throw LoadError(path_ + " is not a whole x86-64 ELF file: rebuild it with cheri-cc");
  }

  void require(uint64_t offset, uint64_t size) const {
    if (!covers(0, size_, offset, size))
      refuse();
  }

  template <typename T> T read(uint64_t offset) {
    require(offset, sizeof(T));
    T value{};
    if (!file_.seekg(static_cast<std::streamoff>(offset))
             .read(reinterpret_cast<char *>(&value), sizeof(T)))
      refuse();
    return value;
  }

private:
  const std::string &path_;
  std::ifstream file_;
  uint64_t size_;
};

std::optional<uint32_t> findNote(ElfFile &file, const Elf64_Phdr &segment) {
  using Owner = std::array<char, std::string_view(abi::kNoteOwner).size() + 1>;
  const uint64_t alignment = segment.p_align == 8 ? 8 : 4;
  for (uint64_t offset = 0; offset + sizeof(Elf64_Nhdr) <= segment.p_filesz;) {
    const auto note = file.read<Elf64_Nhdr>(segment.p_offset + offset);
    const uint64_t name = offset + sizeof(note);
    const uint64_t payload = alignUp(name + note.n_namesz, alignment);
    if (note.n_type == abi::kNoteType && note.n_namesz == sizeof(Owner) &&
        note.n_descsz == sizeof(uint32_t) &&
        std::memcmp(file.read<Owner>(segment.p_offset + name).data(), abi::kNoteOwner,
                    sizeof(Owner)) == 0)
      return file.read<uint32_t>(segment.p_offset + payload);
    offset = alignUp(payload + note.n_descsz, alignment);
  }
  return std::nullopt;
}

} // namespace

std::optional<uint32_t> SandboxClass::formatOf(const std::string &path) {
  ElfFile file(path);
  const auto header = file.read<Elf64_Ehdr>(0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_machine != arch::kElfMachine)
    file.refuse();
  std::optional<uint32_t> format;
  for (unsigned index = 0; index < header.e_phnum; ++index) {
    const auto segment = file.read<Elf64_Phdr>(header.e_phoff + index * sizeof(Elf64_Phdr));
    // The dynamic loader would die of SIGBUS on a file that was cut short.
    if (segment.p_filesz != 0)
      file.require(segment.p_offset, segment.p_filesz);
    if (segment.p_type == PT_NOTE && !format)
      format = findNote(file, segment);
  }
  return format;
}

} // namespace cheri
