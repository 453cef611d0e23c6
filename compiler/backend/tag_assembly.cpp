// Lowers the builtins that reach the shadow through a capability. Each tests the descriptor by a
// branch, so that no address waits for it. All but a capability that already holds tags in the
// region go out of line, to a routine that keeps every register.
//
// A place in the shadow is handled as its *index*: its address, divided by the size of a tag.
#include "backend/assembly.h"

#include "capabilities/machine_builder.h"
#include "cheri/abi.h"
#include "support/builtins.h"
#include "support/ir.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/FormatVariadic.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

// Each of these is counted from the table.
constexpr int64_t inContext(size_t member) {
  return static_cast<int64_t>(member - abi::kTableOffset);
}
constexpr int64_t kShadow = inContext(offsetof(abi::Context, shadow));
constexpr int64_t kRegionMask = inContext(offsetof(abi::Context, tagMask));
constexpr int64_t kBias = inContext(abi::kTagContextOffset + offsetof(abi::TagContext, bias));
constexpr int64_t kFindInAnnex =
    inContext(abi::kTagContextOffset + offsetof(abi::TagContext, findInAnnex));
constexpr int64_t kStoreInAnnex =
    inContext(abi::kTagContextOffset + offsetof(abi::TagContext, storeInAnnex));
constexpr int64_t kMask = offsetof(abi::Descriptor, tagMask);

/// Jumps to the label 8 unless the capability holds tags in the region. The region's mask has every
/// bit of a tag, and no other mask has any. A test of a register fuses with its jump, where a test
/// of a constant does not.
std::string testOfRegion(unsigned table, unsigned tag) {
  static_assert(abi::kTagsInAnnex < abi::kTagStride);
  return formatv("test ${{{1}:k}, {2}(${0},${1})\n jz 8f\n", table, tag, kMask);
}

/// Correct programs take these cold paths, so they have a subsection of their own, and the pages of
/// the failure paths need never be loaded.
std::string outOfLine(const Twine &text) {
  return ("\n.pushsection cheri_cold, 1, \"ax\", @progbits\n" + text + "\n.popsection\n").str();
}

/// Takes the table, a tag and an address on the stack, and leaves an index in place of the last.
constexpr const char *kFindRoutine = R"(
cheri.find_tags{0}:
  push %rax
  push %rdi
  push %rsi
  mov 32(%rsp), %rdi
  mov 40(%rsp), %rax
  mov 48(%rsp), %rsi
  {1}
  mov cheri.mask(%rdi,%rax), %rax
  bt $cheri.in_annex, %rax
  jc 3f
  bt $cheri.no_tags_yet, %rax
  jc 1f
  test $cheri.in_region, %al
  jnz 1f
  xor %esi, %esi
1:
  and cheri.region_mask(%rdi), %rsi
  shr %rsi
  mov cheri.shadow(%rdi), %rax
  add %rsi, %rax
2:
  shr $2, %rax
  mov %rax, 48(%rsp)
  pop %rsi
  pop %rdi
  pop %rax
  {2}
  ret $16
3:
  mov {3}(%rdi), %rax
  call cheri.call_runtime
  jmp 2b
)";

/// Takes from the stack the table, a tag, the sum of an offset and a count, an address, and 16
/// bytes that start with that many tags. It stores them unless the capability may not hold tags.
constexpr const char *kStoreRoutine = R"(
cheri.store_tags{0}:
  push %rax
  push %rdi
  push %rsi
  push %rdx
  push %rcx
  mov 48(%rsp), %rdi
  mov 56(%rsp), %rdx
  mov 64(%rsp), %rcx
  mov 72(%rsp), %rsi
  {1}
  and $-8, %rsi
  add %rcx, %rsi
  and $7, %ecx
  sub %rcx, %rsi
  mov cheri.mask(%rdi,%rdx), %rax
  bt $cheri.in_annex, %rax
  jc 4f
  test $cheri.in_region, %al
  jnz 1f
  bt $cheri.no_tags_yet, %rax
  jnc 3f
  mov cheri.region_mask(%rdi), %rax
  lock or %rax, cheri.mask(%rdi,%rdx)
1:
  and cheri.region_mask(%rdi), %rsi
  shr %rsi
  add cheri.shadow(%rdi), %rsi
2:
  mov 76(%rsp,%rcx,4), %eax
  mov %eax, -4(%rsi,%rcx,4)
  dec %ecx
  jnz 2b
3:
  pop %rcx
  pop %rdx
  pop %rsi
  pop %rdi
  pop %rax
  {2}
  ret $48
4:
  lea 80(%rsp), %rdx
  mov {3}(%rdi), %rax
  call cheri.call_runtime
  jmp 3b
)";

/// Calls the function of `abi::TagContext` in rax, given the table in rdi.
constexpr const char *kCallRoutine = R"(
cheri.call_runtime:
  push %rbp
  mov %rsp, %rbp
  push %r11
  and $-16, %rsp
  sub ${0}, %rdi
  mov %rax, %r11
  {1}
  call {2}
  mov -8(%rbp), %r11
  leave
  ret
)";

std::string routines(bool resistsSpeculation) {
  std::string text;
  for (const auto &[name, value] : std::initializer_list<std::pair<StringRef, int64_t>>{
           {"mask", kMask},
           {"shadow", kShadow},
           {"region_mask", kRegionMask},
           {"in_region", abi::kTagsInRegion},
           {"in_annex", Log2_64(abi::kInAnnex)},
           {"no_tags_yet", Log2_64(abi::kNoTagsYet)}})
    text += formatv(".set cheri.{0}, {1}\n", name, value);
  const StringRef barrier = resistsSpeculation ? "lfence" : "";
  // Checked code has only the index left, from which a second form of each finds the address.
  const std::string fromIndex = formatv("sub {0}(%rdi), %rsi\n shl $3, %rsi", kBias);
  for (const auto &[suffix, prologue] : {std::pair{"", std::string()}, {"_by_index", fromIndex}}) {
    text += formatv(kFindRoutine, suffix, prologue, barrier, kFindInAnnex);
    text += formatv(kStoreRoutine, suffix, prologue, barrier, kStoreInAnnex);
  }
  return outOfLine(
      text + formatv(kCallRoutine, abi::kTableOffset, barrier, targetInR11(resistsSpeculation)));
}

/// Gives the region's mask if the capability holds tags, once `abi::kNoTagsYet` has been lifted.
void lowerMaskForStore(CallInst &call) {
  const std::string text =
      formatv("cmpl $$0, {0}($1,$2)\n je 8f\n 6: mov {1}($1), $0\n 9:", kMask, kRegionMask).str() +
      outOfLine(formatv("8: xor $0, $0\n btq $${2}, {0}($1,$2)\n jnc 9b\n"
                        "mov {1}($1), $0\n lock or $0, {0}($1,$2)\n jmp 6b",
                        kMask, kRegionMask, Log2_64(abi::kNoTagsYet)));
  IRBuilder<> builder(&call);
  replace(call, assemble(builder, text, call.getType(), "=&r,r,r",
                         {call.getArgOperand(0), call.getArgOperand(1)}));
}

/// Lowers the calls of one block.
class BlockLowering {
public:
  void lower(CallInst &call) {
    if (isCallTo(call, kMaskForStore))
      lowerMaskForStore(call);
    else if (isCallTo(call, kShadowOf))
      lowerShadowOf(call);
    else if (verifier::storesTags(call))
      lowerStore(call);
    else if (callsSandboxedCode(call))
      indices_.clear();
  }

private:
  /// The operands that `kShadowOf` and `kStoreTags` share.
  struct Place {
    Value *table;
    Value *tag;
    /// If the capability holds tags in the region.
    Value *index;
    /// What the routine starts from, and the end of its name.
    Value *origin;
    StringRef suffix;
  };

  Place placeOf(IRBuilder<> &builder, CallInst &call) {
    // The routines are called from the middle of the function.
    call.getFunction()->addFnAttr(Attribute::NoRedZone);
    Value *table = call.getArgOperand(0);
    const auto member = [&](int64_t offset) {
      return builder.CreateLoad(builder.getInt64Ty(),
                                builder.CreatePtrAdd(table, builder.getInt64(offset)));
    };
    const auto address = [&] {
      return builder.CreatePtrToInt(call.getArgOperand(2), builder.getInt64Ty());
    };
    if (verifier::claimsCheck(call)) {
      Value *&index = indices_[call.getArgOperand(2)];
      if (!index)
        index = builder.CreateAdd(builder.CreateLShr(address(), 3), member(kBias));
      return {table, call.getArgOperand(1), index, index, "_by_index"};
    }
    Value *word = address();
    Value *half = builder.CreateLShr(builder.CreateAnd(word, member(kRegionMask)), 1);
    return {table, call.getArgOperand(1),
            builder.CreateLShr(builder.CreateAdd(half, member(kShadow)), 2), word, ""};
  }

  static Value *addressOf(IRBuilder<> &builder, Value *index) {
    return builder.CreateIntToPtr(builder.CreateShl(index, 2), builder.getPtrTy());
  }

  void lowerShadowOf(CallInst &call) {
    IRBuilder<> builder(&call);
    const Place place = placeOf(builder, call);
    SmallVector<Value *> operands{place.table, place.tag, place.index};
    const bool hasOrigin = place.origin != place.index;
    if (hasOrigin)
      operands.push_back(place.origin);
    std::string cold = "8:\n";
    if (call.hasFnAttr(kOftenData))
      cold += formatv("testb $${0}, {1}($1,$2)\n jnz 7f\n mov {2}($1), $0\n shr $$2, $0\n"
                      "jmp 9b\n 7:\n",
                      abi::kTagsInAnnex, kMask, kShadow);
    cold += formatv("push {0}\n push $2\n push $1\n call cheri.find_tags{1}\n pop $0\n jmp 9b",
                    hasOrigin ? "$4" : "$0", place.suffix);
    const std::string hot = testOfRegion(1, 2) + "9:";
    Value *index = assemble(builder, hot + outOfLine(cold), builder.getInt64Ty(),
                            hasOrigin ? "=r,r,r,0,r" : "=r,r,r,0", operands);
    // A load scales the index for nothing, but only if that is done in its own block.
    for (Use &use : make_early_inc_range(call.uses())) {
      auto *user = cast<Instruction>(use.getUser());
      if (user->getParent() == call.getParent() || isa<PHINode>(user))
        continue;
      IRBuilder<> atUser(user);
      use = addressOf(atUser, index);
    }
    replace(call, addressOf(builder, index));
  }

  void lowerStore(CallInst &call) {
    IRBuilder<> builder(&call);
    const Place place = placeOf(builder, call);
    const int64_t offset = cast<ConstantInt>(call.getArgOperand(4))->getSExtValue();
    Value *tags = call.getArgOperand(5);
    Type *type = tags->getType();
    const unsigned count = type->getPrimitiveSizeInBits() / (8 * sizeof(abi::Tag));

    std::string move = count == 1 ? "movl" : "movq";
    std::string cold = "8:\n";
    // This byte of the mask has both `kNoTagsYet` and `kInAnnex`.
    static_assert(abi::kNoTagsYet >> 40 == 0x80 && abi::kInAnnex >> 40 == 0x40);
    if (call.hasFnAttr(kOftenData))
      cold += formatv("cmpb $$0, {0}($0,$1)\n jne 7f\n testb $${1}, {2}($0,$1)\n jz 9b\n 7:\n",
                      kMask + 5, abi::kTagsInRegion, kMask);
    StringRef constraint = "r";
    if (count == 4) {
      const Attribute features = call.getFunction()->getFnAttribute("target-features");
      move = features.getValueAsString().contains("+avx") ? "vmovups" : "movups";
      cold += "sub $$16, %rsp\n" + move + " $4, (%rsp)\n";
      constraint = "x";
    } else {
      tags = builder.CreateBitCast(tags, builder.getIntNTy(type->getPrimitiveSizeInBits()));
      cold += "pushq ${4:q}\n pushq ${4:q}\n";
      constraint = count == 1 ? "ri" : "r";
    }
    cold += formatv("push $2\n push $${0}\n push $1\n push $0\n call cheri.store_tags{1}\n jmp 9b",
                    offset + count, place.suffix);
    const std::string hot = testOfRegion(0, 1) + move + " $4, $3\n 9:";
    Value *target =
        builder.CreatePtrAdd(addressOf(builder, place.index), builder.getInt64(offset / 2));
    CallInst *made = assemble(builder, hot + outOfLine(cold), builder.getVoidTy(),
                              "r,r,r,*m," + constraint + ",~{memory}",
                              {place.table, place.tag, place.origin, target, tags});
    setMemoryOperand(*made, 3, type);
    call.eraseFromParent();
  }

  /// Of each address since the last call, which would only spill it.
  SmallDenseMap<Value *, Value *> indices_;
};

} // namespace

void lowerTags(Module &module, bool resistsSpeculation) {
  module.appendModuleInlineAsm(routines(resistsSpeculation));
  for (Function *function : definitions(module)) {
    for (BasicBlock &block : *function) {
      BlockLowering lowering;
      for (Instruction &instruction : make_early_inc_range(block))
        if (auto *call = dyn_cast<CallInst>(&instruction))
          lowering.lower(*call);
    }
  }
}

} // namespace cheri::compiler
