#include <filesystem>
#include <fstream>

#include "guest.h"

// This program carries the note of a sandbox class from a compiler that does not exist yet.
asm(R"(
  .pushsection .note.cheri, "a", @note
  .p2align 2
  .long 10, 4, 1
  .asciz "CHERI-JNI"
  .p2align 2
  .long 999
  .popsection
)");

namespace cheri::test {

class Classes : public Machine {
protected:
  static std::string refusal(const std::string &path) {
    try {
      SandboxClass::load(path);
      return "loaded";
    } catch (const LoadError &error) {
      return error.what();
    }
  }
};

TEST_F(Classes, RefuseAnythingButAClassOfThisFormat) {
  using testing::IsSubstring;
  EXPECT_PRED_FORMAT2(IsSubstring, "incompatible cheri-cc (format 999", refusal("/proc/self/exe"));
  EXPECT_PRED_FORMAT2(IsSubstring, "plain library", refusal("/bin/sh"));
  EXPECT_PRED_FORMAT2(IsSubstring, "No such file", refusal("missing.so"));
  EXPECT_PRED_FORMAT2(IsSubstring, "not a whole", refusal(TEST_SOURCE_DIR "/guest.h"));
  EXPECT_PRED_FORMAT2(IsSubstring, "not a whole", refusal(TEST_SOURCE_DIR));
  const std::string cut = testing::TempDir() + "cut-" + std::to_string(getpid());
  std::filesystem::copy_file("/proc/self/exe", cut);
  std::filesystem::resize_file(cut, 8192);
  EXPECT_PRED_FORMAT2(IsSubstring, "not a whole", refusal(cut));
  std::filesystem::remove(cut);
}

TEST_F(Classes, GiveAFunctionOnlyForItsExactEntry) {
  EXPECT_EQ(&sandboxClass->function(Pointer(Guest::function())), sandboxClass->find("run"));
  EXPECT_EQ(sandboxClass->find("absent"), nullptr);
  for (const Word forged :
       {Guest::function() + 1, integer(Guest::function().value), Guest::constant()})
    EXPECT_THROW(static_cast<void>(sandboxClass->function(Pointer(forged))), Fault);
  const Visit visit(*sandbox);
  EXPECT_THROW(visit.thread().call(*sandboxClass->find("run")), Fault);
}

} // namespace cheri::test
