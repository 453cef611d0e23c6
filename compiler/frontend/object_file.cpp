#include "frontend/object_file.h"

#include "frontend/frontend.h"

#include <llvm/Bitcode/BitcodeReader.h>

#include <llvm/IR/Verifier.h>

using namespace llvm;

namespace cheri::compiler {

Expected<std::unique_ptr<Module>> readObject(MemoryBufferRef bitcode, LLVMContext &context) {
  Expected<std::unique_ptr<Module>> module = parseBitcodeFile(bitcode, context);
  if (!module)
    return createFileError(bitcode.getBufferIdentifier(), module.takeError());
  std::string complaint;
  if (raw_string_ostream stream(complaint); verifyModule(**module, &stream))
    return createStringError(bitcode.getBufferIdentifier() + ": invalid bitcode: " +
                             printable(StringRef(complaint).split('\n').first));
  if (Error error = admit(**module))
    return error;
  return module;
}

} // namespace cheri::compiler
