#include "entry_stubs.h"

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <mutex>
#include <new>
#include <vector>

namespace cheri::jvm {
namespace {

constexpr size_t kPageSize = 4096;
constexpr size_t kStubSize = 32;

/// Each stub has one of these a page above it, so code is written once and is never writable again.
struct StubData {
  void (*common)();
  EntryStub::Handler handler;
  const void *context;
  bool takesFloats;
};

struct DirectStubData {
  void (*common)();
  EntryStub::DirectHandler handler;
  const void *context;
};

constexpr std::array<uint8_t, 10> kStubCode{
    0x4c, 0x8d, 0x1d, 0xf9, 0x0f, 0x00, 0x00, // lea kPageSize-7(%rip), %r11
    0x41, 0xff, 0x23,                         // jmp *(%r11)
};
static_assert(sizeof(StubData) <= kStubSize && ArgumentLayout::kFirstOnStack == 16);

/// Entered with the stub's data in %r11.
[[gnu::naked]] void saveArguments() {
  asm(R"(
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $112, %rsp
    mov %rdi, 0(%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    cmpb $0, 24(%r11)
    je 1f
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movq %xmm\n, 48+8*\n(%rsp)
    .endr
  1:
    mov 16(%r11), %rdi
    mov %rsp, %rsi
    call *8(%r11)
    movq %rax, %xmm0
    leave
    .cfi_def_cfa %rsp, 8
    ret
  )");
}

[[gnu::naked]] void passContext() {
  asm(R"(
    mov 16(%r11), %r9
    jmp *8(%r11)
  )");
}

struct StubPool {
  std::mutex mutex;
  std::vector<std::byte *> unused;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
StubPool &stubPool = *new StubPool;

void addPage() {
  void *pages =
      mmap(nullptr, 2 * kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    throw std::bad_alloc();
  auto *code = static_cast<std::byte *>(pages);
  for (size_t offset = 0; offset < kPageSize; offset += kStubSize)
    std::memcpy(code + offset, kStubCode.data(), kStubCode.size());
  if (mprotect(code, kPageSize, PROT_READ | PROT_EXEC) != 0) {
    munmap(pages, 2 * kPageSize);
    throw std::bad_alloc();
  }
  for (size_t offset = 0; offset < kPageSize; offset += kStubSize)
    stubPool.unused.push_back(code + offset);
}

} // namespace

EntryStub::EntryStub() {
  const std::scoped_lock lock(stubPool.mutex);
  if (stubPool.unused.empty())
    addPage();
  code_ = stubPool.unused.back();
  stubPool.unused.pop_back();
}

EntryStub::EntryStub(DirectHandler handler, const void *context) : EntryStub() {
  new (code_ + kPageSize) DirectStubData{passContext, handler, context};
}

EntryStub::EntryStub(Handler handler, const void *context, bool takesFloats) : EntryStub() {
  new (code_ + kPageSize) StubData{saveArguments, handler, context, takesFloats};
}

EntryStub::~EntryStub() {
  const std::scoped_lock lock(stubPool.mutex);
  stubPool.unused.push_back(code_);
}

} // namespace cheri::jvm
