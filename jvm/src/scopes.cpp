#include "scopes.h"

#include "call.h"
#include "lifecycle.h"
#include "reaper.h"

namespace cheri::jvm {
namespace {

constexpr size_t kMostPooled = 64;
constexpr std::string_view kFailedToStart = "it failed to start";

std::shared_ptr<Instance> createInstance(JNIEnv *env, const std::shared_ptr<Library> &library,
                                         jobject owner) {
  collectIfCrowded(env, owner != nullptr);
  try {
    return Instance::create(env, library, owner);
  } catch (const Exhausted &) {
    collectGarbage(env);
    return Instance::create(env, library, owner);
  }
}

bool isInside(const Instance *instance) {
  for (const Call *call = ThreadState::current().innermost; call != nullptr; call = call->outer())
    if (&call->instance() == instance)
      return true;
  return false;
}

} // namespace

std::shared_ptr<Instance> Slot::acquire(JNIEnv *env, const std::shared_ptr<Library> &library,
                                        jobject owner) {
  std::unique_lock lock(mutex_);
  // `JNI_OnLoad` may call Java that calls back, or wait for a thread of its own that does.
  do {
    dropRetired(lock);
    started_.wait(lock, [&] { return !isStarting_ || isInside(instance_.get()); });
  } while (!isStarting_ && instance_ != nullptr && instance_->sandbox.retired());
  if (instance_ != nullptr)
    return instance_;

  isStarting_ = true;
  lock.unlock();
  std::shared_ptr<Instance> instance;
  const auto finish = [&](std::shared_ptr<Instance> started) {
    const std::scoped_lock relock(mutex_);
    instance_ = std::move(started);
    ready_ = instance_ != nullptr ? &instance_->sandbox : nullptr;
    isStarting_ = false;
    started_.notify_all();
  };
  try {
    instance = createInstance(env, library, owner);
    lock.lock();
    instance_ = instance;
    lock.unlock();
    start(env, *instance);
  } catch (...) {
    if (instance != nullptr)
      instance->retire(kFailedToStart);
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

void Slot::dropRetired() {
  std::unique_lock lock(mutex_);
  dropRetired(lock);
}

void Slot::dropRetired(std::unique_lock<std::mutex> &lock) {
  if (isStarting_ || instance_ == nullptr || !instance_->sandbox.retired())
    return;
  // Its file locks must be gone before a successor can start.
  instance_->process().closeDescriptors();
  ready_ = nullptr;
  std::shared_ptr<Instance> retired = std::move(instance_);
  lock.unlock();
  ThreadState::freeWhenUnused(std::move(retired));
  lock.lock();
}

void Slot::settleRetired(JNIEnv *env, const Instance &instance) {
  exitOrphanedMonitors(env, ThreadState::current(), &instance);
  dropRetired();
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
  {
    const std::scoped_lock lock(mutex_);
    if (!pool_.empty()) {
      std::shared_ptr<Instance> pooled = std::move(pool_.back());
      pool_.pop_back();
      return pooled;
    }
  }
  std::shared_ptr<Instance> instance = createInstance(env, library_, nullptr);
  try {
    start(env, *instance);
  } catch (...) {
    instance->retire(kFailedToStart);
    throw;
  }
  instance->reusable = instance->process().isPristine();
  if (instance->reusable)
    instance->sandbox.snapshot();
  return instance;
}

void Scopes::recycle(std::shared_ptr<Instance> instance) {
  if (instance->reusable && !instance->process().hasThreads() && instance->sandbox.reset()) {
    instance->process().reset();
    const std::scoped_lock lock(mutex_);
    if (pool_.size() < kMostPooled && instance->settings == library_->settings())
      return pool_.push_back(std::move(instance));
  }
  instance->retire("its Method-scoped call returned");
}

void Scopes::emptyPool() {
  std::vector<std::shared_ptr<Instance>> pooled;
  const std::scoped_lock lock(mutex_);
  pooled.swap(pool_);
}

void Scopes::reapObjects(JNIEnv *env) {
  endObjects([env](const Global &object) { return object.isCollected(env); });
}

void Scopes::endObjects(const std::function<bool(const Global &)> &isOver) {
  std::unique_lock lock(mutex_);
  const auto collected = objects_.extractIf(isOver);
  lock.unlock();
  for (const auto &entry : collected)
    if (const std::shared_ptr<Instance> instance = entry.value->take())
      instance->retire("its object was collected");
}

void Scopes::close() {
  emptyPool();
  endObjects([](const Global &) { return true; });
  if (std::shared_ptr<Instance> instance = global_.take())
    unload(std::move(instance));
}

Lease::Lease(JNIEnv *env, Scopes &scopes, Slot *slot, jobject owner)
    : scopes_(scopes), slot_(slot) {
  const Sandbox *kept = ThreadState::current().inUse;
  if (slot != nullptr && kept != nullptr && slot->ready() == kept && !kept->retired()) {
    instance_ = &Instance::of(*kept);
    return;
  }
  share_ = slot != nullptr ? slot->acquire(env, scopes.library(), owner) : scopes.takeFresh(env);
  instance_ = share_.get();
}

Lease::~Lease() {
  if (slot_ == nullptr)
    scopes_.recycle(std::move(share_));
}

void Lease::settle(JNIEnv *env, bool faulted) const {
  if (slot_ != nullptr)
    return slot_->settle(env, *instance_, faulted);
  instance_->reusable &= !faulted;
  exitOrphanedMonitors(env, ThreadState::current(), instance_);
}

} // namespace cheri::jvm
