// What the clang plugin says about a member of a structure, as text that survives into the IR.
#pragma once

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <optional>
#include <string>

namespace cheri::compiler {

/// `ptr (ptr member, i64 length, ptr name, i1 narrows)`: its first argument, with the bounds of a
/// member. Objects hold these calls, and the link lowers them. Without `narrows`, only indexing is
/// checked.
inline constexpr llvm::StringLiteral kMember = "__cheri_member";

/// Starts a "dependent library" that names a member from which some code finds the structure.
inline constexpr llvm::StringLiteral kContainerPrefix = "cheri.container ";

/// The annotation of a member. Clang repeats it wherever the member's address is computed.
struct MemberNote {
  static constexpr llvm::StringLiteral kPrefix = "cheri.member ";

  /// The size of the member, or of each element if there is a count.
  uint64_t size = 0;
  /// The member that `counted_by` names, in bits from this one. Its width is zero if there is none.
  int64_t countOffset = 0;
  unsigned countWidth = 0;
  bool countIsSigned = false;
  /// The member is a pointer to the elements.
  bool isPointer = false;
  /// For reports. After a space comes more, which tells apart members of one name.
  std::string name;

  [[nodiscard]] std::string text() const {
    return (kPrefix + llvm::Twine(size) + " " + llvm::Twine(countOffset) + " " +
            llvm::Twine(countWidth) + (countIsSigned ? " 1" : " 0") + (isPointer ? " 1 " : " 0 ") +
            name)
        .str();
  }

  static std::optional<MemberNote> parse(llvm::StringRef text) {
    const auto read = [&](auto &number) {
      return !text.consumeInteger(10, number) && text.consume_front(" ");
    };
    MemberNote note;
    if (!text.consume_front(kPrefix) || !read(note.size) || !read(note.countOffset) ||
        !read(note.countWidth) || !read(note.countIsSigned) || !read(note.isPointer) ||
        note.countWidth > 128)
      return std::nullopt;
    note.name = text;
    return note;
  }
};

} // namespace cheri::compiler
