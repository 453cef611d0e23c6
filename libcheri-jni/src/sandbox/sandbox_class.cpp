#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "cheri/format.h"
#include "sandbox/class_state.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

void requireFormat(std::string_view name, uint64_t version) {
  if (version < abi::kOldestFormatVersion || version > abi::kFormatVersion)
    throw LoadError(cheri::format("{} was built by an incompatible cheri-cc (format {}, where this "
                                  "runtime reads {} to {}): rebuild it",
                                  name, version, abi::kOldestFormatVersion, abi::kFormatVersion));
}

TagRange following(Tag first, uint64_t count) {
  return {first, static_cast<Tag>(first + count * kTagStride)};
}

} // namespace

void PlaceIndex::sort() {
  std::ranges::sort(entries_, {}, [](const Entry &e) { return std::pair(e.place, e.size); });
}

uint32_t PlaceIndex::find(uint64_t place) const {
  if (entries_.empty() || place < entries_.front().place)
    return abi::kNone;
  const Entry &entry = *--std::ranges::upper_bound(entries_, place, {}, &Entry::place);
  return place - entry.place <= entry.size ? entry.value : abi::kNone;
}

ClassState::ClassState(const abi::Class &layout, std::shared_ptr<void> library)
    : library(std::move(library)), layout(layout),
      functionTags(following(abi::kFirstStaticTag, layout.functions.size)),
      objectTags(following(functionTags.end, layout.objects.size)) {
  for (size_t index = 0; const abi::Function &function : items(layout.functions)) {
    inClass.add(addressOf(function.code), 0, functionTags[index++]);
    if (function.exported != 0)
      exports.emplace(function.name, &function);
  }
  for (size_t index = 0; const abi::Object &object : items(layout.objects))
    (object.storage == abi::Storage::SharedConstant ? inClass : inData)
        .add(object.place, object.size, objectTags[index++]);
  for (uint32_t index = 0; const abi::Object &object : items(layout.threadLocalObjects))
    inThreadLocals.add(object.place, object.size, index++);
  inData.sort();
  inClass.sort();
  inThreadLocals.sort();
  threadEntry = find("__cheri_entry_thread");
}

std::shared_ptr<SandboxClass> SandboxClass::load(const std::string &path) {
  const std::optional<uint32_t> version = formatOf(path);
  if (!version)
    throw LoadError(path + " is a plain library, not a sandbox class: build it with cheri-cc");
  requireFormat(path, *version);
  // Given a bare name, dlopen would search for another file than the one just checked.
  void *handle = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    throw LoadError(cheri::format("cannot load {}: {}", path, dlerror()));
  std::shared_ptr<void> library(handle, dlclose);
  const auto *layout = static_cast<const abi::Class *>(dlsym(handle, abi::kClassSymbol));
  if (layout == nullptr)
    throw LoadError(cheri::format("{} does not export {}: rebuild it", path, abi::kClassSymbol));
  requireFormat(path, layout->formatVersion);
  return std::make_shared<ClassState>(*layout, std::move(library));
}

std::shared_ptr<SandboxClass> SandboxClass::adopt(const abi::Class &layout) {
  requireFormat("the sandbox class", layout.formatVersion);
  return std::make_shared<ClassState>(layout, nullptr);
}

const abi::Class &SandboxClass::layout() const { return stateOf(*this).layout; }

const abi::Function *SandboxClass::find(std::string_view name) const {
  const auto &exports = stateOf(*this).exports;
  const auto found = exports.find(name);
  return found != exports.end() ? found->second : nullptr;
}

Counters SandboxClass::counters() const {
  const ClassState &self = stateOf(*this);
  const std::lock_guard guard(self.mutex);
  Counters counters{.calls = self.callsOfTheDead,
                    .liveSandboxes = self.live.size(),
                    .createdSandboxes = self.created,
                    .sweeps = self.sweeps,
                    .leaksReleased = self.leaksReleased};
  for (const SandboxState *sandbox : self.live) {
    counters.calls += sandbox->calls();
    counters.memory += sandbox->memoryCharged();
  }
  return counters;
}

} // namespace cheri
