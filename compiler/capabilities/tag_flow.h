// Finds which values of the whole program need a tag beside them. Any 64-bit value might: unions
// travel as integers, and the optimiser copies pointers as whatever type is at hand.
//
// Confinement does not rest on this analysis. A tag that it drops is zero, which grants nothing.
#pragma once

#include "capabilities/accesses.h"

#include <llvm/IR/Module.h>

#include <vector>

namespace cheri::compiler {

/// A scalar, or one field of a flat structure.
struct Slot {
  llvm::Value *value;
  unsigned field = 0;
};

/// The fields of `type` that a tag accompanies into and out of calls. A scalar is field 0.
llvm::SmallVector<unsigned, 2> taggableFields(llvm::Type *type);

/// Where the tag of a value that merely passes one on comes from. Of two operands of arithmetic,
/// the first that has a tag gives it. Empty for loads, calls, parameters and plain data.
llvm::SmallVector<Slot, 2> tagSources(Slot slot);

/// The value that `instruction` puts in memory as it is, if any.
llvm::Value *storedValue(llvm::Instruction &instruction);

class TagFlow {
public:
  /// `isEntry` tells the functions that may be called through a pointer or by the host. They take
  /// and return every tag that their type allows.
  TagFlow(llvm::Module &module, const ProvenAccesses &proven,
          llvm::function_ref<bool(const llvm::Function &)> isEntry);

  [[nodiscard]] bool isNeeded(Slot slot) const;
  [[nodiscard]] bool returnsTag(llvm::Function &function, unsigned field) const;

  /// Whether the tag of `integer` may be left over from an earlier value in the same memory, or
  /// from another pointer in the same sum. A cast then has to confirm it.
  [[nodiscard]] bool isDoubtful(llvm::Value *integer) const;

  /// Whether a store, an exchange or a compare-and-exchange writes the shadow too.
  [[nodiscard]] bool storesTag(llvm::Instruction &store) const;

private:
  enum Origin : uint8_t { FromPointer = 1, Loaded = 2, Computed = 4 };
  /// A tag that is only carried may end up anywhere. One that is cast is known to be dereferenced.
  enum class Demand : uint8_t { None, Carried, Cast };

  struct Node {
    uint8_t origins = 0;
    Demand demand = Demand::None;
    bool isPointer = false;
    bool isArithmetic = false;
    llvm::SmallVector<unsigned, 2> sources;
    llvm::SmallVector<unsigned, 2> sinks;
    /// For a load: its address, and the node of the declared field that it reads.
    std::optional<unsigned> address;
    std::optional<unsigned> field;
  };
  using Key = std::pair<const void *, unsigned>;

  unsigned nodeOf(Key key);
  unsigned nodeOf(Slot slot);
  [[nodiscard]] const Node &find(Key key) const;
  void connect(unsigned source, unsigned sink);
  void describe(llvm::Instruction &instruction);
  void describeCall(llvm::CallBase &call);
  void describeEntry(llvm::Function &function);
  void spreadOrigins();
  void demandFor(llvm::Instruction &instruction, const ProvenAccesses &proven);
  void demand(unsigned node, Demand level);
  void demandAll(llvm::Value *value);

  llvm::DenseMap<Key, unsigned> indices_;
  std::vector<Node> nodes_;
};

} // namespace cheri::compiler
