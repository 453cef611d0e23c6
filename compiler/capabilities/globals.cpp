#include "capabilities/globals.h"

#include "support/objects.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/ReplaceConstant.h>

#include <map>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// The most that a class's globals may take, and the strictest alignment that one may ask for.
constexpr uint64_t kLargestImage = uint64_t{1} << 31;
constexpr uint64_t kLargestAlignment = 4096;

/// A constant word: the address of a global, if any, plus a number.
struct Symbolic {
  GlobalValue *global;
  uint64_t addend;
};

std::optional<Symbolic> evaluate(Constant &constant, const DataLayout &layout) {
  if (auto *global = dyn_cast<GlobalValue>(&constant))
    return Symbolic{global, 0};
  if (constant.isNullValue() || isa<UndefValue>(constant))
    return Symbolic{nullptr, 0};
  if (auto *number = dyn_cast<ConstantInt>(&constant); number && number->getBitWidth() <= 64)
    return Symbolic{nullptr, number->getZExtValue()};
  auto *expression = dyn_cast<ConstantExpr>(&constant);
  std::optional<Symbolic> left =
      expression ? evaluate(*expression->getOperand(0), layout) : std::nullopt;
  if (!left || expression->isCast())
    return left;
  if (APInt step(64, 0); isa<GEPOperator>(expression))
    return cast<GEPOperator>(expression)->accumulateConstantOffset(layout, step)
               ? std::optional(Symbolic{left->global, left->addend + step.getZExtValue()})
               : std::nullopt;
  const std::optional<Symbolic> right = evaluate(*expression->getOperand(1), layout);
  if (right && !right->global && expression->getOpcode() == Instruction::Add)
    return Symbolic{left->global, left->addend + right->addend};
  if (right && expression->getOpcode() == Instruction::Sub &&
      (!right->global || right->global == left->global))
    return Symbolic{right->global ? nullptr : left->global, left->addend - right->addend};
  return std::nullopt;
}

/// Turns an initial value into bytes, and the pointers in it into calls of `relocate`.
struct Serialiser {
  const DataLayout &layout;
  MutableArrayRef<char> bytes;
  function_ref<bool(uint64_t offset, Symbolic)> relocate;

  [[nodiscard]] bool write(Constant &constant, uint64_t offset) const {
    Type *type = constant.getType();
    if (constant.isNullValue() || isa<UndefValue>(constant))
      return true;
    if (auto *data = dyn_cast<ConstantDataSequential>(&constant)) {
      copy(data->getRawDataValues(), bytes.begin() + offset);
      return true;
    }
    if (type->isAggregateType() || type->isVectorTy())
      return writeMembers(constant, offset);
    if (auto *real = dyn_cast<ConstantFP>(&constant))
      return writeBits(real->getValue().bitcastToAPInt(), offset);
    if (auto *number = dyn_cast<ConstantInt>(&constant))
      return writeBits(number->getValue(), offset);
    const std::optional<Symbolic> word = evaluate(constant, layout);
    const uint64_t bits = layout.getTypeSizeInBits(type);
    if (word && !word->global)
      return writeBits(APInt(64, word->addend).zextOrTrunc(bits), offset);
    return word && bits == 64 && relocate(offset, *word);
  }

  [[nodiscard]] bool writeBits(const APInt &bits, uint64_t offset) const {
    StoreIntToMemory(bits, reinterpret_cast<uint8_t *>(&bytes[offset]),
                     divideCeil(bits.getBitWidth(), 8));
    return true;
  }

  [[nodiscard]] bool writeMembers(Constant &constant, uint64_t offset) const {
    auto *structure = dyn_cast<StructType>(constant.getType());
    for (unsigned index = 0; Constant *member = constant.getAggregateElement(index); ++index) {
      const uint64_t size = layout.getTypeAllocSize(member->getType());
      const uint64_t place =
          structure ? layout.getStructLayout(structure)->getElementOffset(index) : index * size;
      if (place + size > layout.getTypeAllocSize(constant.getType()) ||
          !write(*member, offset + place))
        return false;
    }
    return !isa<ConstantExpr>(constant);
  }
};

abi::Storage storageOf(const GlobalVariable &global) {
  if (!global.isConstant())
    return abi::Storage::Variable;
  return global.isThreadLocal() || global.getInitializer()->needsRelocation()
             ? abi::Storage::Constant
             : abi::Storage::SharedConstant;
}

/// The name that the source gave a global. String literals have none.
std::string sourceName(const GlobalVariable &global) {
  StringRef name = global.getName();
  name.consume_front("__const.");
  return name.starts_with(".str") ? "" : demangle(name);
}

} // namespace

Globals::Globals(ArrayRef<GlobalVariable *> globals, const ProvenAccesses &proven,
                 const FunctionTable &functions, Refusals &refusals) {
  // Zeroes come last in an image, where they need no bytes; large ones after small, so that the
  // small share pages.
  std::multimap<uint64_t, GlobalVariable *> ordered;
  for (GlobalVariable *global : globals)
    ordered.emplace(global->getInitializer()->isNullValue() ? *objectSize(*global) + 1 : 0, global);

  abi::Tag nextTag = functions.endTag();
  abi::Tag nextThreadLocalTag = 0;
  for (GlobalVariable *global : make_second_range(ordered)) {
    if (*objectSize(*global) > kLargestImage - std::max(data_.size, threadLocals_.size) ||
        global->getAlign().valueOrOne() > kLargestAlignment) {
      refusals.add(*global, "'" + sourceName(*global) + "' is too large or too strictly aligned",
                   "globals may take 2 GiB in all and be aligned to 4096 bytes; use aligned_alloc");
      return;
    }
    Place &place = places_[global] = {global, storageOf(*global), 0, {}};
    global->removeDeadConstantUsers();
    if (!usesOfTag(*global, proven).empty()) {
      abi::Tag &next = global->isThreadLocal() ? nextThreadLocalTag : nextTag;
      place.tag = next;
      next += abi::kTagStride;
    }
    if (place.storage != abi::Storage::SharedConstant)
      layOut(place);
  }
  for (Place &place : make_second_range(places_))
    fill(place, functions, refusals);
}

void Globals::layOut(Place &place) {
  const GlobalVariable &global = *place.global;
  Image &image = global.isThreadLocal() ? threadLocals_ : data_;
  const Align alignment = global.getDataLayout().getPreferredAlign(&global);
  image.alignment = std::max(image.alignment, alignment);
  place.offset = alignTo(image.size, alignment);
  // A spare byte keeps the address past the end apart from that of the next object.
  image.size = std::min(place.offset + *objectSize(global) + (place.tag ? 1 : 0),
                        kLargestImage + kLargestAlignment);
  if (!global.getInitializer()->isNullValue())
    image.bytes.resize(image.size);
}

void Globals::fill(Place &place, const FunctionTable &functions, Refusals &refusals) {
  GlobalVariable &global = *place.global;
  const DataLayout &layout = global.getDataLayout();
  Image &image = global.isThreadLocal() ? threadLocals_ : data_;
  const auto relocate = [&](uint64_t offset, Symbolic word) {
    const auto *function = dyn_cast<Function>(word.global);
    const auto *target = places_.find(dyn_cast<GlobalVariable>(word.global));
    if (isShared(global) ||
        (!function && (target == places_.end() || target->first->isThreadLocal())))
      return false;
    abi::Relocation &relocation = image.relocations.emplace_back();
    std::memset(&relocation, 0, sizeof relocation);
    relocation.offset = offset;
    relocation.addend = static_cast<int64_t>(word.addend);
    relocation.tag = function ? functions.tagOf(*function) : target->second.tag.value_or(0);
    return true;
  };

  std::string own(isShared(global) ? *objectSize(global) + 1 : 0, '\0');
  std::string &bytes = isShared(global) ? own : image.bytes;
  if (!Serialiser{layout, {bytes.data(), bytes.size()}, relocate}.write(*global.getInitializer(),
                                                                        place.offset))
    refusals.add(global, "the initial value of '" + sourceName(global) + "' is not a plain address",
                 "compute it at run time");
  if (isShared(global)) {
    place.bytes = TableWriter(*global.getParent())
                      .define(ConstantDataArray::getString(global.getContext(), own, false),
                              "cheri.constant." + global.getName());
    place.bytes->setAlignment(layout.getPreferredAlign(&global));
  }
}

Value *Globals::tagOf(MachineBuilder &builder, GlobalVariable &global) const {
  const std::optional<abi::Tag> tag = places_.find(&global)->second.tag;
  if (!tag || !global.isThreadLocal())
    return builder.getTag(tag.value_or(0));
  return builder.CreateAdd(builder.widenTag(builder.load(
                               offsetof(abi::Context, firstThreadLocalTag), builder.getInt32Ty())),
                           builder.getTag(*tag));
}

bool Globals::isShared(GlobalVariable &global) const {
  return places_.find(&global)->second.storage == abi::Storage::SharedConstant;
}

SmallVector<Constant *> Globals::write(TableWriter &writer) const {
  SmallVector<Constant *> members;
  for (const bool threadLocal : {false, true}) {
    SmallVector<Constant *> objects;
    for (const auto &[global, place] : places_) {
      if (!place.tag || global->isThreadLocal() != threadLocal)
        continue;
      Constant *where = writer.integer(place.offset);
      objects.push_back(writer.record<abi::Object>(
          {place.bytes ? ConstantExpr::getPtrToInt(place.bytes, where->getType()) : where,
           writer.integer(*objectSize(*global)), writer.string(sourceName(*global)),
           writer.integer(static_cast<uint8_t>(place.storage), 8)}));
    }
    members.push_back(writer.table(objects));
  }
  for (const Image *image : {&data_, &threadLocals_})
    members.push_back(writer.record<abi::Image>(
        {writer.plainTable<char>({image->bytes.data(), image->bytes.size()}),
         writer.plainTable<abi::Relocation>(image->relocations),
         writer.integer(alignTo(image->size, 8)), writer.integer(image->alignment.value())}));
  return members;
}

void Globals::replaceUses() {
  for (GlobalVariable *global : make_first_range(places_))
    global->setInitializer(nullptr);
  for (const auto &[global, place] : places_) {
    global->removeDeadConstantUsers();
    if (place.bytes) {
      global->replaceAllUsesWith(place.bytes);
      continue;
    }
    convertUsersOfConstantsToInstructions(global);
    const size_t image = global->isThreadLocal() ? offsetof(abi::Context, threadLocals)
                                                 : offsetof(abi::Context, data);
    while (!global->use_empty()) {
      Use &use = *global->use_begin();
      auto *phi = dyn_cast<PHINode>(use.getUser());
      MachineBuilder builder(phi ? phi->getIncomingBlock(use)->getTerminator()
                                 : cast<Instruction>(use.getUser()));
      Value *address = builder.offset(builder.load(image, builder.getPtrTy()), place.offset);
      if (phi)
        phi->setIncomingValueForBlock(phi->getIncomingBlock(use), address);
      else
        use = address;
    }
  }
  for (GlobalVariable *global : make_first_range(places_))
    global->eraseFromParent();
  places_.clear();
}

} // namespace cheri::compiler
