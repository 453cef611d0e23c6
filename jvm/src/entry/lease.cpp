#include "entry/lease.h"

#include "delegation/call.h"

namespace cheri::jvm {
namespace {

/// The sandbox of a call further out on this thread, if a nested call belongs there too.
Instance *enclosingInstance(const CallStack &stack, const LoadedClass &loaded, const Berth *berth) {
  for (const Call *call = stack.innermost; call != nullptr; call = call->outer()) {
    Instance &instance = call->instance();
    const bool replays = instance.isReplayingOn(&stack) && instance.loaded.get() == &loaded;
    if ((replays || (berth != nullptr && instance.berth == berth)) && !instance.sandbox.retired())
      return &instance;
  }
  return nullptr;
}

} // namespace

Instance *Lease::takeShare(CallStack &stack, JNIEnv *env, Scopes &scopes, Berth *berth,
                           jobject owner) {
  if (Instance *enclosing = enclosingInstance(stack, *scopes.loaded(), berth)) {
    stack.shares.emplace_back();
    return enclosing;
  }
  std::shared_ptr<Instance> share =
      berth != nullptr ? berth->acquire(env, scopes, owner) : scopes.takeFresh(env);
  return stack.shares.emplace_back(std::move(share)).get();
}

void Lease::returnShare(CallStack &stack, Scopes &scopes) {
  std::shared_ptr<Instance> share = std::move(stack.shares.back());
  stack.shares.pop_back();
  if (share != nullptr && share->berth == nullptr)
    scopes.recycle(std::move(share));
}

} // namespace cheri::jvm
