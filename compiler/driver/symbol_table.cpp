#include "driver/symbol_table.h"

#include "driver/inputs.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/Path.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

// The layout is that of sysroot/libc/dl.c. Other origins count the libraries from one.
constexpr int kOwn = 0;
constexpr int kSysroot = -1;

/// What a dynamic linker would let others find, and what can have a plain address.
bool isVisible(const GlobalValue &global) {
  if (global.isDeclaration() || global.hasLocalLinkage() || global.hasLinkOnceLinkage() ||
      global.hasAppendingLinkage() || global.hasHiddenVisibility() || global.isThreadLocal() ||
      global.getName().starts_with("__cheri"))
    return false;
  const auto *type = dyn_cast<FunctionType>(global.getValueType());
  return !type || none_of(type->subtypes(), [](const Type *part) { return part->isVectorTy(); });
}

/// `lib/libsum.so.1` and `libsum.a` are both `sum`.
StringRef stemOf(StringRef path) {
  StringRef name = sys::path::filename(path);
  name.consume_front("lib");
  if (!name.consume_back(".a") && !name.consume_back(".so"))
    name = name.split(".so.").first;
  return name;
}

/// Gives the sysroot's declaration of an array these rows, and a last one of zeroes.
void defineTable(Module &module, StringRef name, StructType *row, SmallVector<Constant *> rows) {
  GlobalVariable *declared = module.getNamedGlobal(name);
  if (!declared || !declared->isDeclaration())
    return;
  rows.push_back(Constant::getNullValue(row));
  auto *type = ArrayType::get(row, rows.size());
  auto *table = new GlobalVariable(module, type, /*isConstant=*/true, GlobalValue::InternalLinkage,
                                   ConstantArray::get(type, rows));
  table->takeName(declared);
  declared->replaceAllUsesWith(table);
  declared->eraseFromParent();
}

bool uses(const Module &module, ArrayRef<StringRef> functions) {
  return any_of(functions, [&](StringRef name) { return module.getFunction(name) != nullptr; });
}

} // namespace

SymbolTable::SymbolTable(Module &program, Merger &merger, std::vector<std::string> libraries)
    : program_(program), merger_(merger), libraries_(std::move(libraries)) {
  erase_if(libraries_, [](StringRef path) { return stemOf(path).ends_with(".o"); });
}

Error SymbolTable::resolveSpelled() {
  return merger_.resolve(SmallVector<StringRef>(spelled_.begin(), spelled_.end()));
}

int SymbolTable::originOf(StringRef symbol) const {
  const StringRef file = merger_.fileOf(symbol);
  for (const auto &[index, library] : enumerate(libraries_))
    if (file == library || file.starts_with(library + "("))
      return static_cast<int>(index) + 1;
  return kOwn;
}

Error SymbolTable::addInputs() {
  if (!uses(program_, {"dlsym", "dlvsym", "dladdr"}))
    return Error::success();
  if (uses(program_, {"dlsym", "dlvsym"}))
    for (const GlobalVariable &global : program_.globals())
      if (const auto *text = dyn_cast_if_present<ConstantDataArray>(
              global.hasInitializer() ? global.getInitializer() : nullptr);
          text && text->isCString() && !text->getAsCString().starts_with("__cheri"))
        spelled_.emplace_back(text->getAsCString());
  if (Error error = resolveSpelled())
    return error;

  StringSet<> seen;
  for (const GlobalValue &global : program_.global_values())
    if (!global.hasLocalLinkage() && seen.insert(global.getName()).second)
      symbols_.emplace_back(global.getName(), global.isDeclarationForLinker()
                                                  ? kSysroot
                                                  : originOf(global.getName()));
  for (const std::string &name : spelled_)
    if (seen.insert(name).second)
      symbols_.emplace_back(name, kSysroot);
  return Error::success();
}

Error SymbolTable::addSysroot(StringRef className) {
  if (Error error = resolveSpelled())
    return error;
  if (!program_.getNamedGlobal("__cheri_libraries"))
    return Error::success();
  IRBuilder<> builder(program_.getContext());
  auto *type = StructType::get(builder.getPtrTy(), builder.getPtrTy(), builder.getInt64Ty());
  const auto row = [&](StringRef name, Constant *address, int origin) {
    return ConstantStruct::get(type, builder.CreateGlobalString(name, "symbol", 0, &program_),
                               address, ConstantInt::getSigned(builder.getInt64Ty(), origin));
  };

  SmallVector<Constant *> symbols;
  for (const auto &[name, origin] : symbols_)
    if (GlobalValue *global = program_.getNamedValue(name); global && isVisible(*global))
      symbols.push_back(row(name, global, origin));
  defineTable(program_, "__cheri_symbols", type, symbols);

  Constant *none = Constant::getNullValue(builder.getPtrTy());
  SmallVector<Constant *> libraries{row(className, none, kOwn)};
  for (const auto &[index, path] : enumerate(libraries_))
    libraries.push_back(row(stemOf(path), none, static_cast<int>(index) + 1));
  for (const StringRef name : kBuiltInLibraries)
    libraries.push_back(row(name, none, kSysroot));
  defineTable(program_, "__cheri_libraries", type, libraries);
  return Error::success();
}

} // namespace cheri::compiler
