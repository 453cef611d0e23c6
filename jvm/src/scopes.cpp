#include "scopes.h"

#include "call.h"
#include "collector.h"
#include "crowding.h"
#include "endings.h"
#include "lifecycle.h"
#include "reaper.h"

namespace cheri::jvm {
namespace {

constexpr size_t kMostPooled = 64;

std::shared_ptr<Instance> createInstance(JNIEnv *env, const std::shared_ptr<Library> &library,
                                         const Slot *slot, jobject owner) {
  collectIfCrowded(env, owner != nullptr);
  try {
    return Instance::create(env, library, slot, owner);
  } catch (const Exhausted &) {
    collectGarbage(env);
    return Instance::create(env, library, slot, owner);
  }
}

/// The sandbox of a call further out on this thread, if a nested call belongs there too.
Instance *enclosingInstance(const Library &library, const Slot *slot) {
  for (const Call *call = ThreadState::current().innermost; call != nullptr; call = call->outer()) {
    Instance &instance = call->instance();
    const bool replays = instance.isReplaying && instance.library.get() == &library;
    if ((replays || (slot != nullptr && instance.slot == slot)) && !instance.sandbox.retired())
      return &instance;
  }
  return nullptr;
}

/// Takes a sandbox that has left its slot. It ends once no call is in it, or now if they must stop.
void letGo(std::shared_ptr<Instance> instance) {
  if (instance->sandbox.retired())
    instance->end({});
  ThreadState::freeWhenUnused(std::move(instance));
}

} // namespace

std::shared_ptr<Instance> Slot::acquire(JNIEnv *env, Scopes &scopes, jobject owner) {
  std::unique_lock lock(mutex_);
  // `JNI_OnLoad` may call Java that calls back, or wait for a thread of its own that does.
  do {
    dropSuperseded(lock);
    started_.wait(lock, [&] {
      return !isStarting_ || (instance_ != nullptr && ThreadState::current().isInside(*instance_));
    });
  } while (!isStarting_ && instance_ != nullptr && instance_->sandbox.superseded());
  if (instance_ != nullptr)
    return instance_;

  isStarting_ = true;
  const bool isRestart = hasStarted_;
  lock.unlock();
  std::shared_ptr<Instance> instance;
  const auto finish = [&](std::shared_ptr<Instance> started) {
    const std::scoped_lock relock(mutex_);
    instance_ = std::move(started);
    ready_ = instance_ != nullptr ? &instance_->sandbox : nullptr;
    hasStarted_ |= instance_ != nullptr;
    isStarting_ = false;
    started_.notify_all();
  };
  try {
    instance = createInstance(env, scopes.library(), this, owner);
    lock.lock();
    instance_ = instance;
    lock.unlock();
    start(env, *instance);
    scopes.initialisers().replay(env, *instance);
    if (isRestart && owner == nullptr)
      runRestartActions(env, *instance);
    if (instance->sandbox.superseded()) {
      const Fault fault(FaultKind::Reset,
                        "the sandbox failed while it was starting: " + instance->sandbox.reason());
      scopes.library()->throwFault(env, fault, nullptr, /*restarted=*/false);
      throw Thrown{};
    }
  } catch (...) {
    if (instance != nullptr)
      instance->end("it failed to start");
    finish(nullptr);
    throw;
  }
  finish(instance);
  return instance;
}

std::shared_ptr<Instance> Slot::peek() {
  const std::scoped_lock lock(mutex_);
  return isStarting_ ? nullptr : instance_;
}

std::shared_ptr<Instance> Slot::take() {
  const std::scoped_lock lock(mutex_);
  ready_ = nullptr;
  return isStarting_ ? nullptr : std::move(instance_);
}

void Slot::endAll(std::string_view reason) {
  if (const std::shared_ptr<Instance> instance = peek())
    instance->end(reason);
  std::unique_lock lock(mutex_);
  const std::vector earlier = std::exchange(superseded_, {});
  dropSuperseded(lock);
  lock.unlock();
  for (const std::weak_ptr<Instance> &each : earlier)
    if (const std::shared_ptr<Instance> instance = each.lock())
      instance->end(reason);
}

void Slot::dropSuperseded() {
  std::unique_lock lock(mutex_);
  dropSuperseded(lock);
}

void Slot::dropSuperseded(std::unique_lock<std::mutex> &lock) {
  std::shared_ptr<Instance> old = takeIfSuperseded(lock);
  if (old == nullptr)
    return;
  lock.unlock();
  letGo(std::move(old));
  lock.lock();
}

std::shared_ptr<Instance> Slot::takeIfSuperseded() {
  const std::unique_lock lock(mutex_);
  return takeIfSuperseded(lock);
}

std::shared_ptr<Instance> Slot::takeIfSuperseded(const std::unique_lock<std::mutex> & /*held*/) {
  if (isStarting_ || instance_ == nullptr || !instance_->sandbox.superseded())
    return nullptr;
  std::erase_if(superseded_, [](const std::weak_ptr<Instance> &each) { return each.expired(); });
  superseded_.push_back(instance_);
  ready_ = nullptr;
  return std::move(instance_);
}

Slot &Scopes::slotOf(JNIEnv *env, jobject object) {
  const jint hash = identityHash(env, object);
  std::unique_lock lock(mutex_);
  if (Slot *known = objects_.find(env, hash, object)) [[likely]]
    return *known;
  Slot &added = objects_.add(env, hash, object);
  lock.unlock();
  watch(env, object);
  return added;
}

std::shared_ptr<Instance> Scopes::takeFresh(JNIEnv *env) {
  std::shared_ptr<Instance> instance;
  if (const std::scoped_lock lock(mutex_); !pool_.empty()) {
    instance = std::move(pool_.back());
    pool_.pop_back();
  }
  if (instance != nullptr && !initialisers_.areAheadOf(*instance)) [[likely]]
    return instance;
  if (instance == nullptr) {
    instance = createInstance(env, library_, nullptr, nullptr);
    start(env, *instance);
  }
  initialisers_.replay(env, *instance);
  instance->reusable = instance->process().isPristine();
  if (instance->reusable)
    instance->sandbox.snapshot();
  return instance;
}

void Scopes::recycle(std::shared_ptr<Instance> instance) {
  if (instance->reusable && !instance->process().hasThreads()) {
    flushStreams(*instance);
    if (instance->sandbox.reset()) {
      instance->process().reset();
      const std::scoped_lock lock(mutex_);
      if (pool_.size() < kMostPooled && instance->settings == library_->settings())
        return pool_.push_back(std::move(instance));
    }
  }
  instance->end("its Method-scoped call returned");
}

void Scopes::emptyPool() {
  std::vector<std::shared_ptr<Instance>> pooled;
  const std::scoped_lock lock(mutex_);
  pooled.swap(pool_);
}

void Scopes::reapObjects(JNIEnv *env) {
  global_.dropSuperseded();
  std::vector<std::shared_ptr<Instance>> idle;
  if (const std::scoped_lock lock(mutex_); library_->hasLostThread.exchange(false))
    objects_.forEach([&](Slot &slot) { idle.push_back(slot.takeIfSuperseded()); });
  for (std::shared_ptr<Instance> &instance : idle)
    if (instance != nullptr)
      letGo(std::move(instance));
  endObjects([env](const Global &object) { return object.isCollected(env); });
}

void Scopes::endObjects(const std::function<bool(const Global &)> &isOver) {
  std::unique_lock lock(mutex_);
  const auto collected = objects_.extractIf(isOver);
  lock.unlock();
  for (const auto &entry : collected)
    if (const std::shared_ptr<Instance> instance = entry.value->take())
      instance->end("its object was collected");
}

void Scopes::close() {
  emptyPool();
  endObjects([](const Global &) { return true; });
  if (std::shared_ptr<Instance> instance = global_.take())
    unload(std::move(instance));
}

Lease::Lease(JNIEnv *env, Scopes &scopes, Slot *slot, jobject owner)
    : scopes_(scopes), slot_(slot), instance_(enclosingInstance(*scopes.library(), slot)) {
  if (instance_ != nullptr)
    return;
  share_ = slot != nullptr ? slot->acquire(env, scopes, owner) : scopes.takeFresh(env);
  instance_ = share_.get();
}

Lease::~Lease() {
  if (slot_ == nullptr && share_ != nullptr)
    scopes_.recycle(std::move(share_));
}

} // namespace cheri::jvm
