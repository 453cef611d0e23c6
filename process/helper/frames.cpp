#include "frames.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unwind.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

namespace cheri::helper {
namespace {

struct Symbols {
  const link_map *file = nullptr;
  std::span<const Elf64_Sym> table;
  const char *names = nullptr;
};

constinit Symbols symbols;

struct Walk {
  wire::Report &report;
  /// Frames are skipped until one is here.
  uint64_t first;
  uint64_t outermost;
};

const char *nameInTable(const link_map *file, uint64_t address) {
  if (file == symbols.file)
    for (const Elf64_Sym &symbol : symbols.table)
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
          address - file->l_addr - symbol.st_value < symbol.st_size)
        return symbols.names + symbol.st_name;
  return nullptr;
}

void addFrame(wire::Report &report, uint64_t address) {
  Dl_info found{};
  link_map *file = nullptr;
  const bool isInFile =
      dladdr1(at(address), &found, reinterpret_cast<void **>(&file), RTLD_DL_LINKMAP) != 0;
  if (isInFile && file->l_prev == nullptr)
    return;
  wire::Report::Frame &frame = report.frames[report.frameCount];
  const char *name =
      found.dli_sname != nullptr || !isInFile ? found.dli_sname : nameInTable(file, address);
  if (name != nullptr)
    std::snprintf(frame.function.data(), frame.function.size(), "%s", name);
  else
    std::snprintf(frame.function.data(), frame.function.size(), "%#" PRIx64,
                  address - (isInFile ? file->l_addr : 0));
  std::snprintf(frame.file.data(), frame.file.size(), "%s",
                isInFile ? basename(found.dli_fname) : "");
  ++report.frameCount;
  // This comes last, since it needs the heap.
  if (name != nullptr && std::strncmp(name, "_Z", 2) == 0) {
    if (char *plain = ::abi::__cxa_demangle(name, nullptr, nullptr, nullptr)) {
      std::snprintf(frame.function.data(), frame.function.size(), "%s", plain);
      std::free(plain);
    }
  }
}

_Unwind_Reason_Code visitFrame(_Unwind_Context *frame, void *argument) {
  Walk &walk = *static_cast<Walk *>(argument);
  int isExact = 0;
  const uint64_t next = _Unwind_GetIPInfo(frame, &isExact);
  if (walk.first != 0 && next != walk.first)
    return _URC_NO_REASON;
  walk.first = 0;
  // A signal's own stack may lie anywhere, so only the thread's is compared.
  constexpr uint64_t kLargestFrame = 64 << 10;
  if (next == 0 || _Unwind_GetCFA(frame) - walk.outermost < kLargestFrame)
    return _URC_END_OF_STACK;
  // A return address may be the first of another function.
  addFrame(walk.report, isExact != 0 ? next : next - 1);
  return walk.report.frameCount < walk.report.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

} // namespace

void readSymbols(void *library, const char *path) {
  link_map *file = nullptr;
  const int opened = open(path, O_RDONLY | O_CLOEXEC);
  if (opened < 0)
    return;
  const auto size = static_cast<uint64_t>(lseek(opened, 0, SEEK_END));
  void *mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, opened, 0);
  close(opened);
  if (mapped == MAP_FAILED || dlinfo(library, RTLD_DI_LINKMAP, &file) != 0)
    return;
  const uint64_t image = addressOf(mapped);
  const auto fits = [&](uint64_t offset, uint64_t bytes) {
    return offset <= size && bytes <= size - offset;
  };
  const auto &header = *at<Elf64_Ehdr>(image);
  if (!fits(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
    return;
  const std::span sections(at<Elf64_Shdr>(image + header.e_shoff), header.e_shnum);
  for (const Elf64_Shdr &section : sections)
    if (section.sh_type == SHT_SYMTAB && section.sh_link < sections.size() &&
        fits(section.sh_offset, section.sh_size))
      symbols = {file,
                 {at<Elf64_Sym>(image + section.sh_offset), section.sh_size / sizeof(Elf64_Sym)},
                 at<char>(image + sections[section.sh_link].sh_offset)};
}

void writeFrames(wire::Report &report, const ucontext_t *signal, const void *outermost) {
  report.frameCount = 0;
  Walk walk{report,
            signal != nullptr ? static_cast<uint64_t>(signal->uc_mcontext.gregs[REG_RIP]) : 0,
            addressOf(outermost)};
  _Unwind_Backtrace(visitFrame, &walk);
}

} // namespace cheri::helper
