#include "driver/merger.h"

#include "driver/container.h"
#include "frontend/object_file.h"
#include "support/refusals.h"

#include <llvm/BinaryFormat/Magic.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/Object/Archive.h>
#include <llvm/Object/IRObjectFile.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

void keepFirstError(const DiagnosticInfo *diagnostic, void *complaint) {
  auto &text = *static_cast<std::string *>(complaint);
  if (diagnostic->getSeverity() != DS_Error || !text.empty())
    return;
  raw_string_ostream stream(text);
  DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

} // namespace

Merger::Merger(Module &program) : program_(program), linker_(program) {}

Error Merger::add(StringRef path, bool wholeArchive) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> bytes = MemoryBuffer::getFile(path);
  if (!bytes)
    return createFileError(path, bytes.getError());
  const MemoryBufferRef file = *files_.emplace_back(std::move(*bytes));
  const file_magic kind = identify_magic(file.getBuffer());
  if (kind == file_magic::elf_shared_object)
    sharedLibraries_.insert(path);
  return kind == file_magic::archive ? addArchive(file, wholeArchive)
                                     : addObject(file, kind != file_magic::elf_shared_object);
}

Error Merger::addObject(MemoryBufferRef file, bool now) {
  Expected<MemoryBufferRef> bitcode = unwrapBitcode(file);
  if (!bitcode)
    return bitcode.takeError();
  return now ? merge(*bitcode) : offer(*bitcode);
}

Error Merger::addArchive(MemoryBufferRef archive, bool whole) {
  Expected<std::unique_ptr<object::Archive>> members = object::Archive::create(archive);
  if (!members)
    return createFileError(archive.getBufferIdentifier(), members.takeError());
  // The archive's own index is of no use: ar does not look inside our objects.
  Error damage = Error::success();
  for (const object::Archive::Child &child : (*members)->children(damage)) {
    Expected<MemoryBufferRef> contents = child.getMemoryBufferRef();
    if (!contents)
      return joinErrors(contents.takeError(), std::move(damage));
    const std::string name =
        (archive.getBufferIdentifier() + "(" + contents->getBufferIdentifier() + ")").str();
    const MemoryBufferRef member(contents->getBuffer(), memberNames_.insert(name).first->getKey());
    if (Error error = addObject(member, whole))
      return joinErrors(std::move(error), std::move(damage));
  }
  // The members of a thin archive are files that it owns.
  for (std::unique_ptr<MemoryBuffer> &member : (*members)->takeThinBuffers())
    files_.push_back(std::move(member));
  return damage;
}

Error Merger::offer(MemoryBufferRef object) {
  Expected<object::IRSymtabFile> symbols = object::readIRSymtab(object);
  if (!symbols)
    return createFileError(object.getBufferIdentifier(), symbols.takeError());
  for (const irsymtab::Reader::SymbolRef &symbol : symbols->TheReader.symbols())
    if (symbol.isGlobal() && !symbol.isUndefined())
      offers_.try_emplace(symbol.getIRName(), object);
  return Error::success();
}

/// As under a dynamic linker, the first definition of a symbol wins.
void Merger::yieldToProgram(Module &library) const {
  for (GlobalValue &global : library.global_values()) {
    const GlobalValue *present = program_.getNamedValue(global.getName());
    if (global.hasExternalLinkage() && !global.isDeclaration() && present &&
        !present->isDeclaration())
      global.setLinkage(GlobalValue::WeakAnyLinkage);
  }
}

Error Merger::merge(MemoryBufferRef object) {
  merged_.insert(object.getBufferStart());
  LLVMContext &context = program_.getContext();
  context.setDiagnosticHandlerCallBack(keepFirstError, &linkerComplaint_);
  Expected<std::unique_ptr<Module>> module = readObject(object, context);
  if (module && sharedLibraries_.contains(object.getBufferIdentifier()))
    yieldToProgram(**module);
  if (module)
    for (const GlobalValue &global : (*module)->global_values())
      if (!global.isDeclarationForLinker() && !global.hasLocalLinkage())
        origins_.try_emplace(global.getName(), object.getBufferIdentifier());
  const bool failed = module && linker_.linkInModule(std::move(*module));
  context.setDiagnosticHandlerCallBack(nullptr);
  if (failed)
    return createStringError(printable(object.getBufferIdentifier()) + ": " +
                             printable(linkerComplaint_));
  return module.takeError();
}

Error Merger::resolve(ArrayRef<StringRef> roots) {
  for (bool progress = true; progress;) {
    progress = false;
    SmallVector<std::string> wanted(roots.begin(), roots.end());
    for (const GlobalValue &global : program_.global_values())
      if (global.isDeclarationForLinker() && !global.hasExternalWeakLinkage())
        wanted.push_back(global.getName().str());

    for (const std::string &name : wanted) {
      const GlobalValue *present = program_.getNamedValue(name);
      const auto found = offers_.find(name);
      if ((present && !present->isDeclarationForLinker() && !present->hasLocalLinkage()) ||
          found == offers_.end() || merged_.contains(found->second.getBufferStart()))
        continue;
      if (Error error = merge(found->second))
        return error;
      progress = true;
    }
  }
  return Error::success();
}

} // namespace cheri::compiler
