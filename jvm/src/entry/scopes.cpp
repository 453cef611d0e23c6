#include "entry/scopes.h"

#include "entry/endings.h"
#include "entry/lifecycle.h"
#include "entry/recent_owner.h"
#include "host/collector.h"
#include "host/reaper.h"
#include "sandboxes/crowding.h"

namespace cheri::jvm {
namespace {

constexpr size_t kMostPooled = 64;

} // namespace

std::shared_ptr<Instance> Scopes::createInstance(JNIEnv *env, const Berth *berth, jobject owner) {
  collectIfCrowded(env, owner != nullptr);
  try {
    return create(env, loaded_, berth, owner);
  } catch (const Exhausted &) {
    collectGarbage(env);
    return create(env, loaded_, berth, owner);
  }
}

Berth &Scopes::berthOf(JNIEnv *env, jobject object) {
  RecentOwner &recent = RecentOwner::current();
  if (Berth *known = recent.recall(env, global_.ticket(), object))
    return *known;
  Berth &found = findOrAddBerth(env, object);
  recent.note(env, global_.ticket(), object, found);
  return found;
}

Berth &Scopes::findOrAddBerth(JNIEnv *env, jobject object) {
  const jint hash = identityHash(env, object);
  std::unique_lock lock(mutex_);
  if (Berth *known = objects_.find(env, hash, object)) [[likely]]
    return *known;
  Berth &added = objects_.add(env, hash, object);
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
    instance = createInstance(env, nullptr, nullptr);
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
      if (pool_.size() < kMostPooled && loaded_->hasSettings(*instance->settings))
        return pool_.push_back(std::move(instance));
    }
  }
  end(*instance, "its Method-scoped call returned");
}

void Scopes::emptyPool() {
  std::vector<std::shared_ptr<Instance>> pooled;
  const std::scoped_lock lock(mutex_);
  pooled.swap(pool_);
}

void Scopes::reapObjects(JNIEnv *env) {
  global_.dropSuperseded();
  std::vector<std::shared_ptr<Instance>> idle;
  if (const std::scoped_lock lock(mutex_); loaded_->hasLostThread.exchange(false))
    objects_.forEach([&](Berth &berth) { idle.push_back(berth.takeIfSuperseded()); });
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
      end(*instance, "its object was collected");
}

void Scopes::close() {
  emptyPool();
  endObjects([](const Global &) { return true; });
  if (std::shared_ptr<Instance> instance = global_.take())
    unload(std::move(instance));
}

} // namespace cheri::jvm
