// What the machine keeps for a sandbox class.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "capability/descriptor.h"
#include "cheri/sandbox.h"

namespace cheri {

class SandboxState;

template <typename T> std::span<const T> items(const abi::Table<T> &table) {
  return {table.data, table.size};
}

/// Finds objects by address.
class PlaceIndex {
public:
  void add(uint64_t place, uint64_t size, uint32_t value) {
    entries_.push_back({place, size, value});
  }
  void sort();
  /// The value of the object that `place` is in or just past, or `abi::kNone`.
  [[nodiscard]] uint32_t find(uint64_t place) const;

private:
  struct Entry {
    uint64_t place;
    uint64_t size;
    uint32_t value;
  };
  std::vector<Entry> entries_;
};

class ClassState : public SandboxClass {
public:
  /// `library` keeps the class mapped.
  ClassState(const abi::Class &layout, std::shared_ptr<void> library);

  [[nodiscard]] bool containsCode(uint64_t address) const {
    return address - addressOf(layout.frames->code.data) < layout.frames->code.size;
  }

  const std::shared_ptr<void> library;
  const abi::Class &layout;
  const TagRange functionTags;
  const TagRange objectTags;
  const abi::Function *threadEntry = nullptr;
  std::unordered_map<std::string_view, const abi::Function *> exports;

  /// Tags by offset in the data, and by address for functions and shared constants.
  PlaceIndex inData;
  PlaceIndex inClass;
  /// Indexes of `threadLocalObjects` by offset.
  PlaceIndex inThreadLocals;

  std::atomic<uint64_t> sweeps = 0;
  std::atomic<uint64_t> leaksReleased = 0;

  /// Guards the rest.
  mutable std::mutex mutex;
  std::unordered_set<SandboxState *> live;
  uint64_t created = 0;
  uint64_t callsOfTheDead = 0;
};

inline const ClassState &stateOf(const SandboxClass &sandboxClass) {
  return static_cast<const ClassState &>(sandboxClass);
}

} // namespace cheri
