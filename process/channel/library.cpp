#include "cheri/process/library.h"

#include <algorithm>

#include "cheri/format.h"
#include "helper.h"
#include "memory_file.h"
#include "target.h"

namespace cheri::process {
namespace {

/// How many different functions a library can pass to `RegisterNatives`.
constexpr uint32_t kMostRegistered = 16384;

/// Nothing of a proxy's runs on a sandbox stack.
constexpr uint64_t kProxyStack = 4096;
/// What a proxy's quota has beside that of its helper, for references and copies.
constexpr uint64_t kProxyMemory = uint64_t{256} << 20;

constexpr abi::Frames kNoFrames{};
constexpr abi::Object kTaggedScratch{0, kTaggedScratchSize, "arguments", abi::Storage::Variable};
constexpr const char *kNoLocalName = "";

} // namespace

Library::Library(Host &host, std::string name, const std::string &path,
                 std::vector<std::string> exports, std::span<const Library *const> dependencies)
    : host_(host), name_(std::move(name)) {
  for (const Library *dependency : dependencies)
    for (const Image &image : dependency->images_)
      if (std::ranges::find(images_, image.file, &Image::file) == images_.end())
        images_.push_back(image);
  images_.push_back({path, std::make_shared<OwnedFile>(sealedCopyOfFile(path))});
  for (std::string &symbol : exports)
    functions_.push_back({this, nullptr, keys_.emplace_back(std::move(symbol)).c_str(), "?", 1});
  // A helper stands in for either if the library lacks it.
  for (const char *lifecycle : {"JNI_OnLoad", "JNI_OnUnload"}) {
    const auto index = static_cast<uint32_t>(functions_.size());
    std::unique_ptr<Target> &target = targets_[{index, ""}];
    target = std::make_unique<Target>(index, keys_.emplace_back(lifecycle).c_str());
    functions_.push_back(target->function);
  }
  functions_.insert(functions_.end(), entryFunctions().begin(), entryFunctions().end());
  keys_.resize(functions_.size());
  functions_.resize(functions_.size() + kMostRegistered,
                    {this, nullptr, "a registered function", "?", 0});

  layout_.formatVersion = abi::kFormatVersion;
  layout_.name = name_.c_str();
  layout_.options = "";
  layout_.functions = {functions_.data(), functions_.size()};
  layout_.threadLocalObjects = {&kTaggedScratch, 1};
  layout_.threadLocals.size = kTaggedScratchSize;
  layout_.localNames = {&kNoLocalName, 1};
  layout_.frames = &kNoFrames;
  class_ = SandboxClass::adopt(layout_);
}

Library::~Library() = default;

std::shared_ptr<SandboxClass> Library::sandboxClass() { return {shared_from_this(), class_.get()}; }

const abi::Function &Library::typed(const abi::Function &function, std::string_view signature) {
  const auto index = static_cast<uint32_t>(&function - functions_.data());
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Target> &target = targets_[{index, std::string(signature)}];
  if (target == nullptr)
    target = std::make_unique<Target>(index, function.name, signature);
  return target->function;
}

std::shared_ptr<Sandbox> Library::createSandbox(SandboxOptions options,
                                                std::shared_ptr<const policy::ClassPolicy> policy,
                                                std::vector<std::string> environment,
                                                OffHeap offHeap) {
  installServices(options);
  options.memory = Helper::mostMemory(*policy) + kProxyMemory;
  options.firstStack = options.otherStacks = kProxyStack;
  std::shared_ptr<Sandbox> sandbox = Sandbox::create(sandboxClass(), options);
  sandbox->attach(Layer::Helper,
                  std::make_unique<Helper>(*this, *sandbox, std::move(policy),
                                           std::move(environment), std::move(offHeap)));
  return sandbox;
}

bool Library::isSamePointer(const Sandbox &proxy, uint64_t earlier, uint64_t now) {
  using wire::kMappings, wire::kPage;
  return Helper::of(proxy).memory().isInArena(now) ||
         (kMappings.contains(earlier) && kMappings.contains(now) && earlier % kPage == now % kPage);
}

Pointer Library::functionWithKey(const std::string &key) {
  const std::scoped_lock lock(mutex_);
  auto found = registered_.find(key);
  if (found == registered_.end()) {
    if (keys_.size() == functions_.size())
      throw Fault(FaultKind::JniMisuse,
                  cheri::format("a library cannot register more than {} different functions",
                                kMostRegistered));
    found = registered_.emplace(key, keys_.size()).first;
    keys_.push_back(key);
  }
  return Pointer({reinterpret_cast<uintptr_t>(functions_[found->second].code),
                  abi::kFirstStaticTag + found->second * abi::kTagStride});
}

std::string Library::keyOf(uint64_t function) {
  const std::scoped_lock lock(mutex_);
  return function < keys_.size() ? keys_[function] : std::string();
}

} // namespace cheri::process
