#include "host/anchor.h"

#include "host/lax_jvm.h"

namespace cheri::jvm {
namespace {

constexpr jsize kChunkLength = 256;

Local<> newChunk(JNIEnv *env) {
  return {env, env->NewObjectArray(kChunkLength, java.object, nullptr)};
}

} // namespace

Anchor::Anchor(JNIEnv *env, jobjectArray root) : permanent_(root == nullptr) {
  if (permanent_)
    return;
  const Local<> chunk = newChunk(env);
  env->SetObjectArrayElement(root, 0, chunk.get());
  propagate(env);
  addChunk(env, chunk.get());
}

Anchor::Kept Anchor::keep(JNIEnv *env, jobject object) {
  if (permanent_)
    return Kept(Global::strong(env, object));
  Kept kept(Global::weak(env, object));
  std::unique_lock lock(mutex_);
  if (freeIndexes_.empty()) {
    // Allocation can wait for a thread that has an array pinned and wants the lock.
    lock.unlock();
    const Local<> chunk = newChunk(env);
    lock.lock();
    store(env, (chunks_.size() - 1) * kChunkLength, chunk.get());
    addChunk(env, chunk.get());
  }
  kept.anchor_ = this;
  kept.index_ = freeIndexes_.back();
  freeIndexes_.pop_back();
  store(env, kept.index_, object);
  return kept;
}

void Anchor::addChunk(JNIEnv *env, jobject chunk) {
  for (size_t i = 1; i < kChunkLength; ++i)
    freeIndexes_.push_back(chunks_.size() * kChunkLength + i);
  chunks_.push_back(Global::weak(env, chunk));
}

void Anchor::store(JNIEnv *env, size_t index, jobject object) {
  const ScratchFrame frame(env);
  // This runs in destructors, so it must put up with a pending exception and leave it pending.
  jthrowable pending = env->ExceptionOccurred();
  env->ExceptionClear();
  if (jobject chunk = env->NewLocalRef(chunks_[index / kChunkLength].get())) {
    env->SetObjectArrayElement(static_cast<jobjectArray>(chunk),
                               static_cast<jsize>(index % kChunkLength), object);
    env->ExceptionClear();
    env->DeleteLocalRef(chunk);
  }
  if (pending != nullptr) {
    env->Throw(pending);
    env->DeleteLocalRef(pending);
  }
}

Anchor::Kept::~Kept() {
  if (anchor_ == nullptr)
    return;
  const ScopedEnv env;
  if (env.get() == nullptr)
    return;
  const std::scoped_lock lock(anchor_->mutex_);
  anchor_->store(env.get(), index_, nullptr);
  anchor_->freeIndexes_.push_back(index_);
}

} // namespace cheri::jvm
