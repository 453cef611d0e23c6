// What one part of a program may assume about the functions of another.
#include "backend/division.h"

#include "cheri/abi.h"
#include "verifier/program.h"

#include <gtest/gtest.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/SourceMgr.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

static_assert(offsetof(abi::Class, functions) == 24);

/// The second of two parts begins at `quiet`.
constexpr const char *kProgram = R"(
  @functions = internal constant [0 x {ptr, ptr}] zeroinitializer
  @cheri_class = constant {[24 x i8], ptr} {[24 x i8] zeroinitializer, ptr @functions}
  declare void @cheri.builtin()

  define internal void @first.f(ptr swiftself %table) {
    call void @cheri.builtin()
    call void @quiet.f(ptr swiftself %table)
    call void @quiet.f(ptr swiftself %table)
    call void @quiet.f(ptr swiftself %table)
    ret void
  }
  define internal void @direct.f(ptr swiftself %table) {
    call void %table()
    ret void
  }
  define internal void @fenced.f(ptr swiftself %table) {
    fence acquire
    ret void
  }
  define internal void @quiet.f(ptr swiftself %table) {
    call void @cheri.builtin()
    call void @cheri.builtin()
    call void @cheri.builtin()
    call void @cheri.builtin()
    ret void
  }
  define internal void @indirect.f(ptr swiftself %table) {
    call void @direct.f(ptr swiftself %table)
    ret void
  }
  define internal void @waits.f(ptr swiftself %table) {
    call void @fenced.f(ptr swiftself %table)
    ret void
  }
)";

class FirstPart : public testing::Test {
protected:
  Function &named(StringRef name) { return *module_->getFunction(name); }

  /// As a faulty optimiser might.
  void addCall(StringRef from, StringRef to) {
    IRBuilder<>(&named(from).front().front()).CreateCall(&named(to), {named(from).getArg(0)});
  }

  LLVMContext context_;
  SMDiagnostic complaint_;
  /// The context owns it, as it does the functions that the part discards.
  Module *module_ = parseAssemblyString(kProgram, complaint_, context_).release();
  Division division_{*module_, 2};
  Part part_{division_, 0};
};

TEST_F(FirstPart, OwnsOnlyItsShareOfTheFunctions) {
  for (const StringRef name : {"first.f", "direct.f", "fenced.f"})
    EXPECT_TRUE(part_.owns(named(name))) << name.str();
  for (const StringRef name : {"quiet.f", "indirect.f", "waits.f"})
    EXPECT_FALSE(part_.owns(named(name))) << name.str();
  EXPECT_EQ(named("cheri.builtin").getNumUses(), 1);
}

TEST_F(FirstPart, SeesTheEffectsThatOtherFunctionsHaveThroughTheirCallees) {
  const verifier::Program program(*module_);
  EXPECT_TRUE(program.callsOut(named("indirect.f")));
  EXPECT_FALSE(program.callsOut(named("quiet.f")));
  EXPECT_FALSE(program.callsOut(named("waits.f")));
  const Effects effects(*module_);
  EXPECT_TRUE(effects.await.contains(&named("waits.f")));
  EXPECT_FALSE(effects.await.contains(&named("quiet.f")));
}

TEST_F(FirstPart, MayRepeatAnEffectOrWaitWhereItCallsTheHost) {
  addCall("fenced.f", "waits.f");
  addCall("direct.f", "indirect.f");
  addCall("direct.f", "waits.f");
  EXPECT_TRUE(part_.matchesItsStandIns());
}

TEST_F(FirstPart, IsRefusedIfAFunctionComesToCallTheHost) {
  addCall("fenced.f", "indirect.f");
  EXPECT_FALSE(part_.matchesItsStandIns());
}

TEST_F(FirstPart, IsRefusedIfAFunctionComesToWait) {
  addCall("first.f", "waits.f");
  EXPECT_FALSE(part_.matchesItsStandIns());
}

TEST_F(FirstPart, GeneratesNoStandIn) {
  part_.separate();
  EXPECT_TRUE(named("quiet.f").isDeclaration());
  EXPECT_FALSE(named("first.f").isDeclaration());
  EXPECT_TRUE(named("first.f").hasHiddenVisibility());
}

} // namespace
} // namespace cheri::compiler
