#include "entry/berth.h"

#include "cheri/membarrier.h"
#include "delegation/call_stack.h"
#include "entry/lifecycle.h"
#include "entry/scopes.h"

namespace cheri::jvm {

Ticket Berth::newTicket() {
  static std::atomic<uint64_t> last = 0;
  return Ticket{++last};
}

std::shared_ptr<Instance> Berth::acquire(JNIEnv *env, Scopes &scopes, jobject owner) {
  std::unique_lock lock(mutex_);
  // `JNI_OnLoad` may call Java that calls back, or wait for a thread of its own that does.
  do {
    dropSuperseded(lock);
    started_.wait(lock, [&] {
      return !isStarting_ || (instance_ != nullptr && CallStack::current().isInside(*instance_));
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
    ready_ = instance_ != nullptr && membarrier::isReady() ? &instance_->sandbox : nullptr;
    hasStarted_ |= instance_ != nullptr;
    isStarting_ = false;
    started_.notify_all();
  };
  try {
    instance = scopes.createInstance(env, this, owner);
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
      scopes.loaded()->throwFault(env, fault, nullptr, /*restarted=*/false);
      throw Thrown{};
    }
  } catch (...) {
    if (instance != nullptr)
      end(*instance, "it failed to start");
    finish(nullptr);
    throw;
  }
  finish(instance);
  return instance;
}

std::shared_ptr<Instance> Berth::peek() {
  const std::scoped_lock lock(mutex_);
  return isStarting_ ? nullptr : instance_;
}

std::shared_ptr<Instance> Berth::take() {
  const std::scoped_lock lock(mutex_);
  ready_ = nullptr;
  return isStarting_ ? nullptr : std::move(instance_);
}

void Berth::endAll(std::string_view reason) {
  if (const std::shared_ptr<Instance> instance = peek())
    end(*instance, reason);
  std::unique_lock lock(mutex_);
  const std::vector earlier = std::exchange(superseded_, {});
  dropSuperseded(lock);
  lock.unlock();
  for (const std::weak_ptr<Instance> &each : earlier)
    if (const std::shared_ptr<Instance> instance = each.lock())
      end(*instance, reason);
}

void Berth::dropSuperseded() {
  std::unique_lock lock(mutex_);
  dropSuperseded(lock);
}

void Berth::dropSuperseded(std::unique_lock<std::mutex> &lock) {
  std::shared_ptr<Instance> old = takeIfSuperseded(lock);
  if (old == nullptr)
    return;
  lock.unlock();
  letGo(std::move(old));
  lock.lock();
}

std::shared_ptr<Instance> Berth::takeIfSuperseded() {
  const std::unique_lock lock(mutex_);
  return takeIfSuperseded(lock);
}

std::shared_ptr<Instance> Berth::takeIfSuperseded(const std::unique_lock<std::mutex> & /*held*/) {
  if (isStarting_ || instance_ == nullptr || !instance_->sandbox.superseded())
    return nullptr;
  std::erase_if(superseded_, [](const std::weak_ptr<Instance> &each) { return each.expired(); });
  superseded_.push_back(instance_);
  ready_ = nullptr;
  return std::move(instance_);
}

void letGo(std::shared_ptr<Instance> instance) {
  if (instance->sandbox.retired())
    end(*instance, {});
  CallStack::freeWhenUnused(std::move(instance));
}

} // namespace cheri::jvm
