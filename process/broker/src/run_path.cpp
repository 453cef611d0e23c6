#include "src/run_path.h"

#include <elf.h>

#include <climits>

#include "src/base.h"

namespace cheri::process {
namespace {

/// As many as the file has.
template <typename T> std::vector<T> readItems(int file, uint64_t offset, uint64_t count) {
  constexpr uint64_t kMostItems = PATH_MAX;
  std::vector<T> items(std::min(count, kMostItems));
  const Result size = hostCall(SYS_pread64, file, items.data(), items.size() * sizeof(T), offset);
  items.resize(std::max<Result>(size, 0) / sizeof(T));
  return items;
}

} // namespace

std::vector<std::string> splitSearchPath(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::vector<std::string> runPathOf(int library) {
  constexpr size_t kMostFolders = 32;
  const std::vector header = readItems<Elf64_Ehdr>(library, 0, 1);
  if (header.empty())
    return {};
  const std::vector segments = readItems<Elf64_Phdr>(library, header[0].e_phoff, header[0].e_phnum);
  const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
  if (dynamic == segments.end())
    return {};
  const std::vector entries =
      readItems<Elf64_Dyn>(library, dynamic->p_offset, dynamic->p_filesz / sizeof(Elf64_Dyn));
  const auto strings = std::ranges::find(entries, DT_STRTAB, &Elf64_Dyn::d_tag);
  // The loader ignores the older tag if there is the newer.
  auto path = std::ranges::find(entries, DT_RUNPATH, &Elf64_Dyn::d_tag);
  if (path == entries.end())
    path = std::ranges::find(entries, DT_RPATH, &Elf64_Dyn::d_tag);
  if (strings == entries.end() || path == entries.end())
    return {};

  const uint64_t address = strings->d_un.d_ptr + path->d_un.d_val;
  const auto holder = std::ranges::find_if(segments, [&](const Elf64_Phdr &segment) {
    return segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz;
  });
  if (holder == segments.end())
    return {};
  std::vector text =
      readItems<char>(library, address - holder->p_vaddr + holder->p_offset, PATH_MAX);
  text.push_back('\0');
  std::vector<std::string> folders = splitSearchPath(text.data(), ":");
  folders.resize(std::min(folders.size(), kMostFolders));
  return folders;
}

} // namespace cheri::process
