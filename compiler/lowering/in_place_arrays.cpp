// HotSpot always copies the elements of an array. C can tell the array itself from that copy if a
// store of its own is seen before the release or is then aborted, or if it reads after something
// else has changed the array. So every path from the `Get` is followed to its release, and none may
// do either. The runtime deals with one array that is got twice.
#include "lowering/in_place_arrays.h"

#include "capabilities/accesses.h"
#include "cheri/in_place.h"
#include "lowering/jni_calls.h"
#include "support/builtins.h"
#include "support/ir.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/PatternMatch.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cheri::compiler {
namespace {

/// `JNI_ABORT`.
constexpr uint64_t kAbort = 2;

/// What a function of the JNI means for the elements of an array.
enum class Effect : uint8_t { Unknown, None, Gets, Releases };

/// A call of the form `(*env)->function(env, ...)`.
struct JniCall {
  Value *env;
  Value *table;
  Effect effect;

  [[nodiscard]] bool getsElements() const { return effect == Effect::Gets; }
  [[nodiscard]] bool releasesElements() const { return effect == Effect::Releases; }
};

/// The sysroot's table of JNI functions. Their names there say which has each place.
class JniTable {
public:
  explicit JniTable(const GlobalVariable &table) {
    for (const Value *entry : table.getInitializer()->operands())
      effects_.push_back(effectOf(StringRef(demangle(entry->getName())).split('(').first));
  }

  [[nodiscard]] std::optional<JniCall> callAt(Instruction &instruction) const {
    const std::optional<TableCall> form = TableCall::at(instruction);
    if (!form)
      return std::nullopt;
    const auto *call = cast<CallBase>(&instruction);
    const JniCall found{call->getArgOperand(0), form->table,
                        form->place < effects_.size() ? effects_[form->place] : Effect::Unknown};
    if ((found.getsElements() && call->arg_size() != 3) ||
        (found.releasesElements() && call->arg_size() != 4))
      return std::nullopt;
    return found;
  }

private:
  static Effect effectOf(StringRef name) {
    if (name.ends_with("ArrayElements"))
      return name.starts_with("Get") ? Effect::Gets : Effect::Releases;
    return name == "GetArrayLength" || name == "ExceptionCheck" ? Effect::None : Effect::Unknown;
  }

  SmallVector<Effect, 0> effects_;
};

/// Finds whatever may run Java, or learn of another thread's stores or tell it of its own.
class Communication {
public:
  explicit Communication(Module &module) {
    for (Function *function : definitions(module))
      if (any_of(instructions(*function), [&](Instruction &each) { return isIn(each); }))
        functions_.insert(function);
    // NOLINTNEXTLINE(modernize-loop-convert): the set grows.
    for (size_t index = 0; index < functions_.size(); ++index)
      for (const User *user : functions_[index]->users())
        if (const auto *call = dyn_cast<CallBase>(user))
          functions_.insert(call->getFunction());
  }

  [[nodiscard]] bool isIn(const Instruction &instruction) const {
    const auto *call = dyn_cast<CallBase>(&instruction);
    if (!call)
      return mayAwait(instruction) || instruction.isVolatile();
    const Function *callee = call->getCalledFunction();
    if (isHostCall(*call))
      return !match(call->getArgOperand(0), m_CombineOr(m_SpecificInt(CHERI_SERVICE_ALLOCATE),
                                                        m_SpecificInt(CHERI_SERVICE_FREE)));
    return !callee || functions_.contains(callee) || isCallTo(*call, kUnwind);
  }

private:
  SmallSetVector<const Function *, 32> functions_;
};

/// The instructions that may use the elements, or that call a function which does.
class Uses {
public:
  Uses(CallBase &get, const Value *env, const JniTable &functions)
      : env_(env), functions_(functions) {
    pointers_.insert(&get);
    // NOLINTNEXTLINE(modernize-loop-convert): the set grows.
    for (size_t index = 0; index < pointers_.size() && !escapes_; ++index)
      for (Use &use : pointers_[index]->uses())
        follow(use, get);
  }

  [[nodiscard]] bool reads(const Instruction &instruction) const {
    return escapes_ ? mayAccess(instruction) : users_.contains(&instruction);
  }
  [[nodiscard]] bool writes(const Instruction &instruction) const {
    if (escapes_)
      return mayAccess(instruction) && !isa<LoadInst>(instruction);
    return areWritten_ && users_.contains(&instruction) && !isa<LoadInst>(instruction);
  }

private:
  static bool mayAccess(const Instruction &instruction) {
    if (const auto *exit = dyn_cast<ReturnInst>(&instruction))
      return isa_and_present<Instruction>(exit->getReturnValue());
    return instruction.mayReadOrWriteMemory() && !instruction.isLifetimeStartOrEnd();
  }

  void follow(Use &use, const CallBase &get) {
    auto &user = *cast<Instruction>(use.getUser());
    auto *call = dyn_cast<CallBase>(&user);
    const std::optional<JniCall> jni = functions_.callAt(user);
    const bool isLength = match(&user, m_Sub(m_PtrToInt(m_Value()), m_PtrToInt(m_Value())));
    if (isa<ICmpInst>(user) || isLength ||
        (jni && jni->env == env_ && jni->releasesElements() && use.get() == &get))
      return;
    if (isa<GetElementPtrInst, PHINode, SelectInst, FreezeInst, PtrToIntInst>(user) ||
        (isa<ReturnInst>(user) && use->getType()->isPointerTy() &&
         user.getFunction() != get.getFunction())) {
      pointers_.insert(&user);
      return;
    }
    users_.insert(&user);
    if (isa<LoadInst>(user) || (isa<MemTransferInst>(user) && use.getOperandNo() == 1))
      return;
    if (isa<MemIntrinsic>(user) || (isa<StoreInst>(user) && use.getOperandNo() == 1)) {
      areWritten_ = true;
    } else if (Function *callee = call ? directCallee(*call) : nullptr;
               callee && use.getOperandNo() < callee->arg_size()) {
      pointers_.insert(callee->getArg(use.getOperandNo()));
      if (call->getType()->isPointerTy())
        pointers_.insert(call);
    } else {
      escapes_ = true;
    }
  }

  const Value *env_;
  const JniTable &functions_;
  SmallSetVector<Value *, 16> pointers_;
  SmallPtrSet<const Instruction *, 16> users_;
  bool areWritten_ = false;
  /// The address went where it cannot be followed, so any access may be to the elements.
  bool escapes_ = false;
};

/// Follows each path from one `Get`.
class Proof {
public:
  Proof(CallBase &get, const Value *env, const JniTable &functions,
        const Communication &communication)
      : get_(get), env_(env), functions_(functions), communication_(communication),
        uses_(get, env, functions) {}

  [[nodiscard]] bool holds() {
    goOnFrom(get_, 0);
    // NOLINTNEXTLINE(modernize-loop-convert): the set grows.
    for (size_t index = 0; index < reached_.size(); ++index)
      if (const auto [instruction, history] = reached_[index]; !step(*instruction, history))
        return false;
    return true;
  }

private:
  // What may have happened on a path.
  static constexpr unsigned kWritten = 1;
  static constexpr unsigned kOtherReleased = 2;
  static constexpr unsigned kCommunicated = 4;

  bool step(Instruction &instruction, unsigned history) {
    if (&instruction == &get_)
      return false;
    if (const std::optional<JniCall> jni = functions_.callAt(instruction);
        jni && jni->env == env_) {
      const auto &call = cast<CallBase>(instruction);
      if (jni->releasesElements() && call.getArgOperand(2) == &get_)
        return release(instruction, call.getArgOperand(3), history);
      if (jni->getsElements() && (history & kWritten) != 0)
        return false;
      if (jni->effect != Effect::Unknown) {
        goOnFrom(instruction, history | (jni->releasesElements() ? kOtherReleased : 0));
        return true;
      }
    }
    if (communication_.isIn(instruction))
      history |= kCommunicated;
    if (!findsFunction(instruction) && uses_.reads(instruction) &&
        (history & (kOtherReleased | kCommunicated)) != 0)
      return false;
    if (uses_.writes(instruction))
      history |= kWritten;
    if ((history & kWritten) != 0 &&
        ((history & kCommunicated) != 0 || isa<ReturnInst, ResumeInst>(instruction)))
      return false;
    goOnFrom(instruction, history);
    return true;
  }

  /// Mode 0 writes the whole copy back, over whatever Java has stored meanwhile.
  bool release(Instruction &call, Value *mode, unsigned history) {
    if (match(mode, m_Zero()))
      return (history & kCommunicated) == 0;
    if (match(mode, m_SpecificInt(kAbort)))
      return (history & kWritten) == 0;
    // It may be either of those, or `JNI_COMMIT`.
    goOnFrom(call, history);
    return (history & (kWritten | kCommunicated)) == 0;
  }

  [[nodiscard]] bool findsFunction(Instruction &instruction) const {
    const auto table = m_Load(m_Specific(env_));
    return match(&instruction, m_CombineOr(table, m_Load(m_PtrAdd(table, m_ConstantInt()))));
  }

  void goOnFrom(Instruction &instruction, unsigned history) {
    if (!instruction.isTerminator()) {
      reached_.insert({instruction.getNextNode(), history});
      return;
    }
    const BasicBlock *skipped = needsNoRelease(instruction);
    for (BasicBlock *next : successors(&instruction))
      if (next != skipped)
        reached_.insert({&next->front(), history});
  }

  /// The successor that is never taken with elements in hand, or null.
  [[nodiscard]] const BasicBlock *needsNoRelease(Instruction &terminator) const {
    if (const std::optional<JniCall> jni = functions_.callAt(terminator); jni && jni->env == env_)
      return cast<InvokeInst>(terminator).getUnwindDest();
    CmpPredicate test;
    BasicBlock *ifSo = nullptr;
    BasicBlock *ifNot = nullptr;
    if (!match(&terminator, m_Br(m_ICmp(test, m_Specific(&get_), m_Zero()), ifSo, ifNot)) ||
        !ICmpInst::isEquality(test) || ifSo == ifNot)
      return nullptr;
    return test == ICmpInst::ICMP_EQ ? ifSo : ifNot;
  }

  CallBase &get_;
  const Value *env_;
  const JniTable &functions_;
  const Communication &communication_;
  Uses uses_;
  SetVector<std::pair<Instruction *, unsigned>> reached_;
};

} // namespace

void markInPlaceArrays(Module &module) {
  GlobalVariable *table = jniFunctionTable(module);
  if (!table)
    return;
  const JniTable functions(*table);
  const Communication communication(module);
  for (Function *function : definitions(module)) {
    for (CallBase *call : all<CallBase>(*function)) {
      const std::optional<JniCall> jni = functions.callAt(*call);
      if (!jni || !jni->getsElements() || !call->getArgOperand(2)->getType()->isPointerTy() ||
          !Proof(*call, jni->env, functions, communication).holds())
        continue;
      // A virtual call looks the same until its table is known.
      IRBuilder<> builder(call);
      Value *mark = builder.CreateSelect(builder.CreateICmpEQ(jni->table, table),
                                         builder.getInt64(abi::kMayBeInPlace), builder.getInt64(0));
      call->setArgOperand(2, builder.CreatePtrAdd(call->getArgOperand(2), mark));
    }
  }
}

} // namespace cheri::compiler
