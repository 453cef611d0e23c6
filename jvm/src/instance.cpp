#include "instance.h"

#include <algorithm>

#include "functions.h"
#include "reaper.h"
#include "supervisor.h"

namespace cheri::jvm {
namespace {

struct MemberGrant final : Grant {
  explicit MemberGrant(const Member &member) : member(member) {}
  const Member &member;
};

} // namespace

Instance::Instance(JNIEnv *env, Sandbox &sandbox, std::shared_ptr<Library> library,
                   std::shared_ptr<const Settings> settings, jobject owner)
    : sandbox(sandbox), library(std::move(library)), settings(std::move(settings)),
      owner(Global::weak(env, owner)) {
  countSandbox(1);
}

Instance::~Instance() { countSandbox(-1); }

std::shared_ptr<Instance> Instance::create(JNIEnv *env, std::shared_ptr<Library> library,
                                           jobject owner) {
  std::shared_ptr<const Settings> settings = library->settings();
  const kernel::ClassPolicy &policy = *settings->policy;
  const std::shared_ptr<Sandbox> sandbox = Sandbox::create(
      library->code(), {.memory = policy.memory,
                        .timeout = policy.timeout,
                        .continueAfterFault = policy.onFault == kernel::OnFault::Continue,
                        .gate = kernel::Process::serve,
                        .jni = serveJni});
  sandbox->attach(Layer::Kernel, std::make_unique<kernel::Process>(settings->gate, supervisor()));
  auto *instance = new Instance(env, *sandbox, std::move(library), std::move(settings), owner);
  sandbox->attach(Layer::Jvm, std::unique_ptr<Attachment>(instance));
  return instance->share();
}

void Instance::retire(std::string_view reason) {
  sandbox.retire(reason);
  process().closeDescriptors();
}

Pointer Instance::seal(Thread &thread, const Member &member) {
  std::unique_lock lock(idsMutex_);
  if (const auto found = ids_.find(&member); found != ids_.end())
    return found->second;
  lock.unlock();
  const SealType type = member.role == Member::Role::Field ? SealType::FieldId : SealType::MethodId;
  const Pointer id =
      thread.sealShared(type, std::make_unique<MemberGrant>(member), Lifetime::Permanent);
  lock.lock();
  return ids_.try_emplace(&member, id).first->second;
}

const Member &Instance::unseal(Thread &thread, Pointer id, SealType type) {
  return static_cast<MemberGrant &>(thread.unsealShared(id, type)).member;
}

void Instance::relievePressure(Thread &thread) {
  const uint64_t weight = weight_.load(std::memory_order_relaxed);
  uint64_t limit = weightLimit_.load(std::memory_order_relaxed);
  // One thread sweeps; raising the limit first lets the others carry on.
  if (weight > limit && weightLimit_.compare_exchange_strong(limit, weight + weight / 4))
    sweep(thread);
}

void Instance::sweep(Thread &thread) {
  thread.outside([&] { sweep(); });
}

bool Instance::sweep(std::chrono::milliseconds patience) {
  const bool complete = sandbox.sweep(patience);
  if (complete)
    weightLimit_ = std::max(kLeastPressure, 2 * weight_.load());
  return complete;
}

ChargedMemory::ChargedMemory(Thread &thread, size_t size)
    : sandbox_(thread.sandbox()), size_(size),
      large_(size > kSmall ? std::make_unique_for_overwrite<std::byte[]>(size) : nullptr) {
  if (sandbox_.charge(size + kSmall))
    return;
  Instance::of(sandbox_).sweep(thread);
  if (!sandbox_.charge(size + kSmall))
    throw Exhausted(cheri::format("a copy of {} bytes does not fit in the sandbox; raise {}.memory",
                                  size, sandbox_.sandboxClass().name()));
}

ChargedMemory::~ChargedMemory() { sandbox_.refund(size_ + kSmall); }

} // namespace cheri::jvm
