#include "delegation/segments.h"

namespace cheri::jvm {
namespace {

/// The JDK has no public way to keep a segment open. These are what its own channels use.
struct {
  jfieldID segment;
  jmethodID session, acquire, release;
  /// JDK 17's `acquire` returns a handle for `release`.
  bool usesHandle;
} segments;

constexpr size_t kMostSegments = 1024;

class OpenSegment final : public CallResource {
public:
  OpenSegment(JNIEnv *env, jobject buffer) : env_(env), buffer_(Global::strong(env, buffer)) {
    session_ =
        Global::strong(env, Local<>(env, env->CallObjectMethod(buffer, segments.session)).get());
    if (segments.usesHandle) {
      const Local<> handle(env, env->CallObjectMethod(session_.get(), segments.acquire));
      handle_ = Global::strong(env, handle.get());
    } else {
      env->CallVoidMethod(session_.get(), segments.acquire);
      propagate(env);
    }
  }

  ~OpenSegment() override {
    env_->CallVoidMethod(session_.get(), segments.release, handle_.get());
    env_->ExceptionClear();
  }

  [[nodiscard]] jobject buffer() const { return buffer_.get(); }
  [[nodiscard]] bool isOf(jobject buffer) const {
    return env_->IsSameObject(buffer_.get(), buffer);
  }

private:
  JNIEnv *env_;
  Global buffer_;
  Global session_;
  Global handle_;
};

} // namespace

void initializeSegments(JNIEnv *env) {
  jclass buffer = findPermanentClass(env, "java/nio/Buffer");
  for (const char *type :
       {"Ljava/lang/foreign/MemorySegment;", "Ljdk/internal/access/foreign/MemorySegmentProxy;"})
    if (segments.segment == nullptr)
      segments.segment = orNull(env, env->GetFieldID(buffer, "segment", type));

  const auto method = [&](jclass type, const char *name, const std::string &signature) {
    return orNull(env, env->GetMethodID(type, name, signature.c_str()));
  };
  const std::string session = "jdk/internal/foreign/MemorySessionImpl";
  const std::string scope = "jdk/internal/misc/ScopedMemoryAccess$Scope";
  if (jclass type = findOptionalClass(env, session.c_str())) {
    segments.session = method(buffer, "session", "()L" + session + ';');
    segments.acquire = method(type, "acquire0", "()V");
    segments.release = method(type, "release0", "()V");
  } else if (jclass older = findOptionalClass(env, scope.c_str())) {
    segments.session = method(buffer, "scope", "()L" + scope + ';');
    segments.acquire = method(older, "acquire", "()L" + scope + "$Handle;");
    segments.release = method(older, "release", "(L" + scope + "$Handle;)V");
    segments.usesHandle = true;
  }
}

bool isOverSegment(JNIEnv *env, jobject buffer) {
  return segments.segment != nullptr &&
         Local<>(env, env->GetObjectField(buffer, segments.segment)).get() != nullptr;
}

Pointer delegateSegment(Call &call, jobject buffer, std::span<std::byte> memory, Access access) {
  if (segments.session == nullptr || segments.acquire == nullptr || segments.release == nullptr)
    misuse("this JVM gives no way to keep the buffer's MemorySegment open");
  for (const auto &resource : call.resources())
    if (const auto *open = dynamic_cast<OpenSegment *>(resource.get()); open && open->isOf(buffer))
      return open->memory;
  if (call.resources().size() == kMostSegments)
    throw Exhausted(cheri::format("a call cannot use more than {} memory segments", kMostSegments));
  auto open = call.inJava([&] { return std::make_unique<OpenSegment>(call.env(), buffer); });
  OpenSegment &held = *open;
  call.hold(std::move(open));
  return held.memory = call.thread().delegatePrivate(memory, access, "memory segment");
}

Keeper lendSegment(Call &call, Pointer memory) {
  for (const auto &resource : call.resources())
    if (const auto *open = dynamic_cast<OpenSegment *>(resource.get());
        open && open->memory.isExactly(memory))
      // The segment keeps its memory alive, and Java throws once it has been closed.
      return [parent = open->buffer()](JNIEnv *env, jobject buffer) {
        const Local<> segment(env, env->GetObjectField(parent, segments.segment));
        env->SetObjectField(buffer, segments.segment, segment.get());
      };
  return {};
}

} // namespace cheri::jvm
