#include "host/anchor.h"

#include <random>
#include <string>

#include "cheri/format.h"

namespace cheri::jvm {
namespace {

constexpr jsize kChunkLength = 256;
constexpr const char *kFieldName = "kept";
constexpr const char *kFieldSignature = "Ljava/lang/Object;";

/// The class file of `final class name { private static Object kept; }`, with no constructor.
std::string anchorClassFile(const std::string &name) {
  std::string file = "\xca\xfe\xba\xbe";
  const auto numbers = [&](std::initializer_list<size_t> values) {
    for (const size_t value : values)
      file += {static_cast<char>(value >> 8), static_cast<char>(value)};
  };
  numbers({0, 49, 7}); // Java 5, and constants 1 to 6.
  for (const std::string_view text :
       {name.c_str(), "java/lang/Object", kFieldName, kFieldSignature}) {
    file += '\1'; // CONSTANT_Utf8
    numbers({text.size()});
    file += text;
  }
  for (const size_t text : {1, 2}) {
    file += '\7'; // CONSTANT_Class
    numbers({text});
  }
  numbers({0x1030, 5, 6, 0});    // Synthetic and final; this class, its superclass, no interfaces.
  numbers({1, 0x000a, 3, 4, 0}); // One private static field.
  numbers({0, 0});               // No methods or attributes.
  return file;
}

Local<> newChunk(JNIEnv *env) {
  return {env, env->NewObjectArray(kChunkLength, java.object, nullptr)};
}

} // namespace

Anchor::Anchor(JNIEnv *env, jobject loader) : permanent_(loader == nullptr) {
  if (permanent_)
    return;
  std::random_device random;
  const std::string name = cheri::format("CheriJniAnchor{}_{}", random(), random());
  const std::string file = anchorClassFile(name);
  const Local<jclass> type(env, env->DefineClass(name.c_str(), loader,
                                                 reinterpret_cast<const jbyte *>(file.data()),
                                                 static_cast<jsize>(file.size())));
  jfieldID field = env->GetStaticFieldID(type.get(), kFieldName, kFieldSignature);
  propagate(env);
  const Local<> chunk = newChunk(env);
  env->SetStaticObjectField(type.get(), field, chunk.get());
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
