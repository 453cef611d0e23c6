#include "backend/division.h"

#include "capabilities/accesses.h"
#include "support/caution.h"
#include "support/ir.h"
#include "verifier/program.h"

#include <llvm/ADT/StringExtras.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// In instructions. Each part repeats some debug information, so they are few and large.
constexpr uint64_t kUsualPart = 40'000;
constexpr uint64_t kMostParts = 8;
/// Beyond this size, each instruction of a function takes longer to compile.
constexpr uint64_t kLargeFunction = 5'000;

uint64_t costOf(const Function &function) {
  const uint64_t size = function.getInstructionCount();
  return std::clamp(size * size / kLargeFunction, size, 3 * size);
}

} // namespace

Effects::Effects(Module &module) {
  const verifier::Program program(module);
  SmallVector<const Function *> pending;
  for (const Function &function : module) {
    if (program.callsOut(function))
      callOut.insert(&function);
    if (any_of(instructions(function), mayAwait))
      pending.push_back(&function);
  }
  while (!pending.empty())
    if (const Function *function = pending.pop_back_val(); await.insert(function).second)
      for (const User *user : function->users())
        if (const auto *call = dyn_cast<CallBase>(user))
          pending.push_back(call->getFunction());
}

size_t countParts(Module &module) {
  const uint64_t usual = module.getInstructionCount() / kUsualPart;
  return usual == 0 ? 1 : std::clamp<uint64_t>(bit_floor(usual), 2, kMostParts);
}

/// The large functions are spread out first. The rest fill the parts in order, so that neighbours
/// stay together.
Division::Division(Module &module, size_t count) : module_(module) {
  if (count < 2)
    return;
  parts_.resize(count);
  std::vector<uint64_t> loads(count);
  SmallVector<std::pair<const Function *, uint64_t>> small;
  uint64_t total = 0;
  for (const Function *function : definitions(module)) {
    const uint64_t cost = costOf(*function);
    total += cost;
    if (cost <= kLargeFunction) {
      small.emplace_back(function, cost);
      continue;
    }
    const size_t lightest = min_element(loads) - loads.begin();
    parts_[lightest].insert(function);
    loads[lightest] += cost;
  }
  size_t index = 0;
  for (const auto &[function, cost] : small) {
    while (index + 1 < count && loads[index] + cost / 2 > total / count)
      ++index;
    parts_[index].insert(function);
    loads[index] += cost;
  }
  erase_if(parts_, [](const FunctionSet &part) { return part.empty(); });
  effects_.emplace(module);
}

Part::Part(const Division &division, size_t index)
    : module_(division.module_), assumed_(*division.effects_), isFirst_(index == 0) {
  shareNames();
  replaceOthers(division.parts_[index]);
  for (GlobalValue &global : module_.global_values())
    if (!global.isDeclaration())
      shared_.push_back(&global);
}

/// The parts name each other's symbols. The program chose those names, so none may be the host's,
/// which have no dot, or mean anything special to the assembler or the linker.
void Part::shareNames() {
  for (GlobalValue &global : module_.global_values()) {
    if (!global.hasLocalLinkage())
      continue;
    std::string name = global.getName().str();
    for (char &each : name)
      if (isASCII(each) && !isAlnum(each) && each != '.' && each != '$')
        each = '_';
    if (name.starts_with('.') || !StringRef(name).contains('.'))
      name.insert(0, "cheri.");
    global.setName(name);
  }
}

/// Deleting a body would write to all of its pages, which this process still shares with its
/// parent, so the others' functions move to another module. So do the declarations that they call.
void Part::replaceOthers(const FunctionSet &own) {
  // The context owns it.
  auto *discarded = new Module("discarded", module_.getContext());
  for (Function &original : make_early_inc_range(module_)) {
    if (own.contains(&original))
      continue;
    Function *fresh = Function::Create(original.getFunctionType(), original.getLinkage(),
                                       original.getAddressSpace(), original.getName());
    fresh->copyAttributesFrom(&original);
    original.replaceUsesWithIf(fresh, [&](Use &use) {
      const auto *user = dyn_cast<Instruction>(use.getUser());
      return !user || own.contains(user->getFunction());
    });
    if (original.isUsedByMetadata())
      ValueAsMetadata::handleRAUW(&original, fresh);
    if (!original.isDeclaration())
      writeStandIn(*fresh, original);
    const Module::iterator next = std::next(original.getIterator());
    original.removeFromParent();
    discarded->getFunctionList().push_back(&original);
    module_.getFunctionList().insert(next, fresh);
  }
}

void Part::writeStandIn(Function &standIn, const Function &original) {
  standIns_.insert(&standIn);
  while (cautionOf(standIn) < Caution::NoOptimisation)
    raiseCaution(standIn);
  IRBuilder<> builder(BasicBlock::Create(module_.getContext(), "", &standIn));
  // An indirect call may lead anywhere.
  if (assumed_.callOut.contains(&original))
    builder.CreateCall(FunctionType::get(builder.getVoidTy(), /*isVarArg=*/false),
                       standIn.getArg(0));
  if (assumed_.await.contains(&original))
    builder.CreateFence(AtomicOrdering::SequentiallyConsistent);
  builder.CreateUnreachable();
}

bool Part::matchesItsStandIns() const {
  const Effects actual(module_);
  return all_of(definitions(module_), [&](const Function *function) {
    // Nothing is assumed across a call of the host.
    if (!owns(*function) || assumed_.callOut.contains(function))
      return true;
    // A barrier against speculation looks like a wait, but no bounds are cached in such code.
    return !actual.callOut.contains(function) &&
           (assumed_.await.contains(function) || !actual.await.contains(function) ||
            speculationOf(*function) != Speculation::Ignore);
  });
}

void Part::separate() {
  for (GlobalValue *global : shared_) {
    if (global->hasLocalLinkage()) {
      global->setLinkage(GlobalValue::ExternalLinkage);
      global->setVisibility(GlobalValue::HiddenVisibility);
    }
    if (auto *function = dyn_cast<Function>(global); function && !owns(*function))
      function->deleteBody();
    if (auto *variable = dyn_cast<GlobalVariable>(global); variable && !isFirst_)
      variable->setInitializer(nullptr);
  }
}

} // namespace cheri::compiler
