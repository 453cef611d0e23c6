// Loaded into clang by -fsubobject-bounds. IR alone cannot tell a structure from its first member,
// nor what counts a flexible array, so this annotates the members that have bounds of their own.
#include "support/member_note.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/Basic/ParsedAttrInfo.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Sema/Sema.h>

#include <set>

using namespace clang;

namespace cheri::compiler {
namespace {

/// CHERI Clang's name for the attribute that exempts a member, or all those of a structure.
constexpr const char *kOptOut = "cheri_no_subobject_bounds";

std::optional<StringRef> annotationOf(const Decl &declaration, StringRef prefix) {
  for (const AnnotateAttr *attribute : declaration.specific_attrs<AnnotateAttr>())
    if (attribute->getAnnotation().starts_with(prefix))
      return attribute->getAnnotation();
  return std::nullopt;
}

void annotate(Decl &declaration, StringRef text) {
  declaration.addAttr(AnnotateAttr::CreateImplicit(declaration.getASTContext(), text, nullptr, 0));
}

uint64_t sizeOf(const ASTContext &context, QualType type) {
  return context.getTypeSizeInChars(type).getQuantity();
}

uint64_t sizeOf(const RecordDecl &record) {
  return sizeOf(record.getASTContext(), record.getASTContext().getCanonicalTagType(&record));
}

std::string nameOf(const FieldDecl &field) {
  const RecordDecl &record = *field.getParent();
  return (record.getName() + (record.getName().empty() ? "" : ".") + field.getName() + " " +
          Twine(field.getASTContext().getFieldOffset(&field)) + "/" + Twine(sizeOf(record)))
      .str();
}

/// `[]`, `[0]` and a trailing `[1]` stand for as many elements as were allocated.
bool isFlexible(const FieldDecl &field) {
  const ConstantArrayType *array = field.getASTContext().getAsConstantArrayType(field.getType());
  const RecordDecl &record = *field.getParent();
  const bool isLast = record.isUnion() || field.getFieldIndex() + 1 == range_size(record.fields());
  return !array || array->isZeroSize() || (isLast && array->getZExtSize() == 1);
}

std::optional<MemberNote> describeArray(const FieldDecl &field) {
  const RecordDecl &record = *field.getParent();
  if (!field.getType()->isArrayType() || isFlexible(field))
    return std::nullopt;
  // One member of a union is often used to reach all of it.
  return MemberNote{.size = record.isUnion() ? sizeOf(record)
                                             : sizeOf(field.getASTContext(), field.getType()),
                    .name = nameOf(field)};
}

/// The field that a structure declares, or has through an anonymous structure.
FieldDecl *fieldOf(Decl &member) {
  auto *indirect = dyn_cast<IndirectFieldDecl>(&member);
  return indirect ? indirect->getAnonField() : dyn_cast<FieldDecl>(&member);
}

/// Gives nothing for a count outside `record`, which is then anonymous: the outer one has both.
std::optional<MemberNote> describeCounted(const RecordDecl &record, ValueDecl &member,
                                          const CountAttributedType &type) {
  auto *count = dyn_cast<DeclRefExpr>(type.getCountExpr()->IgnoreParenImpCasts());
  if (!count)
    return std::nullopt;
  const ASTContext &context = record.getASTContext();
  const bool isPointer = type.isPointerType();
  const QualType element = isPointer ? type.getPointeeType()
                                     : context.getAsArrayType(member.getType())->getElementType();
  const bool inBytes = type.isCountInBytes() || element->isVoidType();
  if (!inBytes && element->isIncompleteType())
    return std::nullopt;
  for (Decl *other : record.decls())
    if (const FieldDecl *field = fieldOf(*other); field && field == fieldOf(*count->getDecl()))
      return MemberNote{.size = inBytes ? 1 : sizeOf(context, element),
                        .countOffset =
                            static_cast<int64_t>(context.getFieldOffset(cast<ValueDecl>(other)) -
                                                 context.getFieldOffset(&member)),
                        .countWidth = field->isBitField() ? field->getBitWidthValue()
                                                          : context.getIntWidth(field->getType()),
                        .countIsSigned = field->getType()->isSignedIntegerOrEnumerationType(),
                        .isPointer = isPointer,
                        .name = nameOf(*fieldOf(member))};
  return std::nullopt;
}

/// Finds the members whose offset is subtracted from something, as `container_of` does.
class ContainerFinder : public DynamicRecursiveASTVisitor {
public:
  std::set<std::string> members;

  ContainerFinder() { ShouldVisitTemplateInstantiations = true; }

  bool VisitBinaryOperator(BinaryOperator *operation) override {
    if (operation->getOpcode() == BO_Sub || operation->getOpcode() == BO_SubAssign)
      addOffset(*operation->getRHS());
    return true;
  }

private:
  void addOffset(const Expr &subtracted) {
    const Expr *offset = subtracted.IgnoreParenCasts();
    if (const auto *builtin = dyn_cast<OffsetOfExpr>(offset)) {
      for (const unsigned index : llvm::seq(builtin->getNumComponents()))
        if (builtin->getComponent(index).getKind() == OffsetOfNode::Field)
          add(*builtin->getComponent(index).getField());
    } else {
      addPathFromNull(*offset);
    }
  }

  /// Whether `path` is `offsetof` written out, as in `&((Type *)0)->member[1]`.
  bool addPathFromNull(const Expr &path) {
    const Expr *step = path.IgnoreParenCasts();
    if (const auto *address = dyn_cast<UnaryOperator>(step))
      return address->getOpcode() == UO_AddrOf && addPathFromNull(*address->getSubExpr());
    if (const auto *element = dyn_cast<ArraySubscriptExpr>(step))
      return addPathFromNull(*element->getBase());
    if (const auto *member = dyn_cast<MemberExpr>(step))
      return addPathFromNull(*member->getBase()) && (add(*member->getMemberDecl()), true);
    const auto *number = dyn_cast<IntegerLiteral>(step);
    return number ? number->getValue().isZero() : isa<CXXNullPtrLiteralExpr, GNUNullExpr>(step);
  }

  void add(const Decl &member) {
    if (const auto note = MemberNote::parse(annotationOf(member, MemberNote::kPrefix).value_or("")))
      members.insert(note->name);
  }
};

class Annotator : public ASTConsumer {
public:
  explicit Annotator(CompilerInstance &compiler) : compiler_(compiler) {}

  void HandleTagDeclDefinition(TagDecl *declaration) override {
    auto *record = dyn_cast<RecordDecl>(declaration);
    if (!record || record->isInvalidDecl() || record->isDependentContext() ||
        compiler_.getDiagnostics().hasErrorOccurred())
      return;
    for (Decl *member : record->decls()) {
      FieldDecl *field = fieldOf(*member);
      if (!field || annotationOf(*field, MemberNote::kPrefix) || annotationOf(*field, kOptOut) ||
          annotationOf(*field->getParent(), kOptOut))
        continue;
      const auto *counted = field->getType()->getAs<CountAttributedType>();
      if (const std::optional<MemberNote> note =
              counted ? describeCounted(*record, *cast<ValueDecl>(member), *counted)
                      : describeArray(*field))
        annotate(*field, note->text());
    }
  }

  /// Another file may take the member's address, so the link is told, as by `#pragma comment(lib)`.
  void HandleTranslationUnit(ASTContext &context) override {
    ContainerFinder finder;
    finder.TraverseAST(context);
    for (const std::string &member : finder.members)
      compiler_.getASTConsumer().HandleTopLevelDecl(
          DeclGroupRef(PragmaCommentDecl::Create(context, context.getTranslationUnitDecl(), {},
                                                 PCK_Lib, kContainerPrefix.str() + member)));
  }

private:
  CompilerInstance &compiler_;
};

class AnnotateMembers : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler, StringRef) override {
    return std::make_unique<Annotator>(compiler);
  }
  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

struct OptOut : ParsedAttrInfo {
  OptOut() {
    static constexpr std::array kSpellings{Spelling{ParsedAttr::AS_GNU, kOptOut}};
    Spellings = kSpellings;
  }
  AttrHandling handleDeclAttribute(Sema &, Decl *declaration, const ParsedAttr &) const override {
    annotate(*declaration, kOptOut);
    return AttributeApplied;
  }
};

// NOLINTBEGIN(bugprone-throwing-static-initialization): this is how clang finds a plugin.
const FrontendPluginRegistry::Add<AnnotateMembers> kAction("cheri-members", "");
const ParsedAttrInfoRegistry::Add<OptOut> kAttribute(kOptOut, "");
// NOLINTEND(bugprone-throwing-static-initialization)

} // namespace
} // namespace cheri::compiler
