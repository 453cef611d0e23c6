#include "driver/speculation_request.h"

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Merging keeps all named metadata, whereas one object could override another's module flag.
std::string markFor(Speculation speculation) { return ("cheri" + flagFor(speculation)).str(); }

} // namespace

StringRef flagFor(Speculation speculation) {
  if (speculation == Speculation::Ignore)
    return "-fno-spectre";
  return speculation == Speculation::Mask ? "-fspectre=mask" : "-fspectre=fence";
}

void requestSpeculation(Module &module, Speculation speculation) {
  if (speculation != Speculation::Ignore)
    module.getOrInsertNamedMetadata(markFor(speculation));
}

Speculation requestedSpeculation(const Module &module) {
  for (const Speculation speculation : {Speculation::Fence, Speculation::Mask})
    if (module.getNamedMetadata(markFor(speculation)))
      return speculation;
  return Speculation::Ignore;
}

} // namespace cheri::compiler
