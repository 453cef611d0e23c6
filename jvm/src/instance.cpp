#include "instance.h"

#include <algorithm>

#include "crowding.h"
#include "endings.h"
#include "functions.h"
#include "quotas.h"
#include "supervisor.h"

namespace cheri::jvm {

Instance::Instance(JNIEnv *env, Sandbox &sandbox, std::shared_ptr<Library> library,
                   std::shared_ptr<const Settings> settings, const Slot *slot, jobject owner)
    : sandbox(sandbox), library(std::move(library)), settings(std::move(settings)), slot(slot),
      scope(owner != nullptr  ? kernel::Scope::Object
            : slot != nullptr ? kernel::Scope::Global
                              : kernel::Scope::Method),
      owner(Global::weak(env, owner)),
      copiesArrays(java.pinning == Pinning::Copies || policy().arrays == kernel::Arrays::Copy) {
  countSandbox(1);
}

Instance::~Instance() {
  stopWatchingForExit(*this);
  countSandbox(-1);
}

std::shared_ptr<Instance> Instance::create(JNIEnv *env, std::shared_ptr<Library> library,
                                           const Slot *slot, jobject owner) {
  std::shared_ptr<const Settings> settings = library->settings();
  const kernel::ClassPolicy &policy = *settings->policy;
  const std::shared_ptr<Sandbox> sandbox =
      Sandbox::create(library->code(), {.memory = policy.memory,
                                        .timeout = policy.timeout,
                                        .gate = kernel::Process::serve,
                                        .jni = Thread::serve<serveJni>,
                                        .threadEnding = endThread,
                                        .memoryFull = logMemoryFull});
  sandbox->attach(Layer::Kernel, std::make_unique<kernel::Process>(settings->gate, supervisor()));
  auto *instance =
      new Instance(env, *sandbox, std::move(library), std::move(settings), slot, owner);
  sandbox->attach(Layer::Jvm, std::unique_ptr<Attachment>(instance));
  watchForExit(*instance);
  // A weak pointer would keep the deleter, so the deleter lets go of the sandbox itself.
  return {instance, [kept = instance->share()](Instance *unused) mutable {
            unused->end("it is no longer in use");
            kept.reset();
          }};
}

void Instance::end(std::string_view reason) {
  sandbox.retire(reason);
  std::call_once(ended_, [this] {
    flushStreams(*this);
    process().closeDescriptors();
  });
}

void Instance::renameHandle(uint64_t earlier, uint64_t now) {
  if (earlier != now && earlier != 0 && sandbox.hasIssued(now))
    renamedHandles.add(earlier, now);
}

Pointer Instance::seal(Thread &thread, const Member &member) {
  std::unique_lock lock(idsMutex_);
  if (const auto found = ids_.find(&member); found != ids_.end())
    return found->second;
  lock.unlock();
  const SealType type = member.role == Member::Role::Field ? SealType::FieldId : SealType::MethodId;
  auto grant = std::make_unique<MemberGrant>(member, type);
  MemberGrant &sealed = *grant;
  const Pointer id = thread.sealShared(type, std::move(grant), Lifetime::Permanent);
  sealed.id = id.word();
  lock.lock();
  return ids_.try_emplace(&member, id).first->second;
}

const Member &Instance::unseal(Thread &thread, Pointer id, SealType type) {
  const auto &grant = static_cast<MemberGrant &>(thread.unsealShared(id, type));
  std::atomic<const MemberGrant *> &place = usedIds_[placeOf(id)];
  if (place.load(std::memory_order_relaxed) == nullptr)
    place.store(&grant, std::memory_order_release);
  return grant.member;
}

void Instance::beginUnloading() {
  isUnloading = true;
  for (std::atomic<const MemberGrant *> &place : usedIds_)
    place = nullptr;
}

void Instance::relievePressure(Thread &thread) {
  const uint64_t held = weight.load(std::memory_order_relaxed);
  uint64_t limit = weightLimit_.load(std::memory_order_relaxed);
  // One thread sweeps; raising the limit first lets the others carry on.
  if (held > limit && weightLimit_.compare_exchange_strong(limit, held + held / 4))
    sweep(thread);
}

void Instance::sweep(Thread &thread) {
  thread.outside([&] { sweep(); });
}

bool Instance::sweep(std::chrono::milliseconds patience) {
  const bool complete = sandbox.sweep(patience);
  if (complete)
    weightLimit_ = std::max(kLeastPressure, 2 * weight.load());
  return complete;
}

} // namespace cheri::jvm
