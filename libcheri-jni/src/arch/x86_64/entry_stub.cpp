#include "cheri/entry_stub.h"

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <mutex>
#include <new>
#include <vector>

namespace cheri {
namespace {

constexpr size_t kStubPage = 4096;
constexpr size_t kStubSize = 64;

/// Each stub has one of these a page above it, so code is written once and is never writable again.
/// The stub goes to `target` with `sixthArgument` in %r9, and what was there in %r10.
struct StubData {
  const void *target;
  const void *sixthArgument;
  // For `saveArguments`.
  EntryStub::Handler handler = nullptr;
  const void *context = nullptr;
  bool takesFloats = false;
};

constexpr std::array<uint8_t, 16> kStubCode{
    0x4d, 0x89, 0xca,                         // mov %r9, %r10
    0x4c, 0x8b, 0x0d, 0xfe, 0x0f, 0x00, 0x00, // mov kStubPage+8-10(%rip), %r9
    0xff, 0x25, 0xf0, 0x0f, 0x00, 0x00,       // jmp *kStubPage-16(%rip)
};
static_assert(sizeof(StubData) <= kStubSize && ArgumentLayout::kFirstOnStack == 16);

/// Entered with the stub's data in %r9.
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
    mov %r10, 40(%rsp)
    cmpb $0, 32(%r9)
    je 1f
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movq %xmm\n, 48+8*\n(%rsp)
    .endr
  1:
    mov 24(%r9), %rdi
    mov %rsp, %rsi
    call *16(%r9)
    movq %rax, %xmm0
    leave
    .cfi_def_cfa %rsp, 8
    ret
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
      mmap(nullptr, 2 * kStubPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    throw std::bad_alloc();
  auto *code = static_cast<std::byte *>(pages);
  for (size_t offset = 0; offset < kStubPage; offset += kStubSize)
    std::memcpy(code + offset, kStubCode.data(), kStubCode.size());
  if (mprotect(code, kStubPage, PROT_READ | PROT_EXEC) != 0) {
    munmap(pages, 2 * kStubPage);
    throw std::bad_alloc();
  }
  for (size_t offset = 0; offset < kStubPage; offset += kStubSize)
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
  new (code_ + kStubPage) StubData{reinterpret_cast<const void *>(handler), context};
}

EntryStub::EntryStub(Handler handler, const void *context, bool takesFloats) : EntryStub() {
  std::byte *data = code_ + kStubPage;
  new (data)
      StubData{reinterpret_cast<const void *>(saveArguments), data, handler, context, takesFloats};
}

EntryStub::~EntryStub() {
  const std::scoped_lock lock(stubPool.mutex);
  stubPool.unused.push_back(code_);
}

} // namespace cheri
