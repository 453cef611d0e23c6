#include "delegation/file_descriptors.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "host/hotspot.h"

namespace cheri::jvm {
namespace {

/// `number` is null under GNU Classpath, and `attach` before JDK 8.
struct {
  jfieldID number;
  jmethodID attach;
} fileDescriptors;

struct PassedFile {
  /// Weak.
  Global file;
  std::weak_ptr<Instance> holder;
  kernel::Process::Adopted copy;
};

struct PassedFiles {
  /// By the host's number, and then by the sandbox.
  using Map = std::map<std::pair<int, const Instance *>, PassedFile>;

  std::mutex mutex;
  Map all;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
PassedFiles &passedFiles = *new PassedFiles;

/// Whether Java still has the file open, and the sandbox its copy. A socket's `FileDescriptor`
/// keeps its number when it is closed, and a collected one tells nothing, so the file is compared.
bool isCurrent(JNIEnv *env, const PassedFile &passed, int hostNumber) {
  const Local<> file(env, env->NewLocalRef(passed.file.get()));
  return (file.get() == nullptr || hostNumberOf(env, file.get()) == hostNumber) &&
         passed.copy.isCopyOf(hostNumber);
}

/// Closes the copies for which `isOver(entry)` holds. Returns whether any others are left.
template <typename Predicate> bool revokeIf(const Predicate &isOver) {
  std::vector<PassedFile> revoked;
  std::unique_lock lock(passedFiles.mutex);
  for (auto entry = passedFiles.all.begin(); entry != passedFiles.all.end();) {
    const auto current = entry++;
    if (isOver(*current))
      revoked.push_back(std::move(passedFiles.all.extract(current).mapped()));
  }
  const bool areLeft = !passedFiles.all.empty();
  lock.unlock();
  for (const PassedFile &passed : revoked)
    if (const std::shared_ptr<Instance> holder = passed.holder.lock())
      holder->process().takeBack(passed.copy);
  return areLeft;
}

/// A stream runs the hook as it closes. The revoker finds what is closed in other ways.
void watchForClose(JNIEnv *env, jobject file) {
  if (fileDescriptors.attach != nullptr) {
    const Local<> hook(env, env->CallObjectMethod(java.jvm.object, java.jvm.closeHook, file));
    if (hook.get() != nullptr)
      env->CallVoidMethod(file, fileDescriptors.attach, hook.get());
    propagate(env);
  }
  env->CallVoidMethod(java.jvm.object, java.jvm.wakeRevoker);
  propagate(env);
}

/// -1 unless the sandbox has a copy already. It closes one that Java has finished with.
int findCopy(JNIEnv *env, Instance &instance, jobject file, int hostNumber) {
  const auto found = passedFiles.all.find({hostNumber, &instance});
  if (found == passedFiles.all.end())
    return -1;
  const PassedFile &passed = found->second;
  if (!passed.holder.expired()) {
    if (env->IsSameObject(passed.file.get(), file) && instance.process().holds(passed.copy))
      return passed.copy.number;
    instance.process().takeBack(passed.copy);
  }
  passedFiles.all.erase(found);
  return -1;
}

/// Returns the sandbox's number or -errno, and whether the copy is new.
std::pair<int, bool> findOrCopy(JNIEnv *env, Instance &instance, jobject file, int number) {
  const std::scoped_lock lock(passedFiles.mutex);
  if (const int known = findCopy(env, instance, file, number); known >= 0)
    return {known, false};
  const kernel::Process::Adopted copy = instance.process().adopt(number);
  if (copy.number < 0)
    return {copy.number, false};
  // Java clears the field before it closes the file, so the copy is of the right one if it has not.
  if (hostNumberOf(env, file) != number) {
    instance.process().takeBack(copy);
    return {-EBADF, false};
  }
  passedFiles.all.try_emplace({number, &instance}, Global::weak(env, file), instance.share(), copy);
  return {copy.number, true};
}

jfieldID fieldOf(JNIEnv *env, jobject holder, const char *name, const char *signature) {
  jfieldID field =
      env->GetFieldID(Local<jclass>(env, env->GetObjectClass(holder)).get(), name, signature);
  propagate(env);
  return field;
}

int classpathNumberOf(JNIEnv *env, jobject file) {
  jobject holder = file;
  for (const auto &[name, signature] : {std::pair{"channel", "Ljava/nio/channels/ByteChannel;"},
                                        std::pair{"ch", "Lgnu/java/nio/VMChannel;"},
                                        std::pair{"nfd", "Lgnu/java/nio/VMChannel$State;"}})
    if (holder != nullptr)
      holder = env->GetObjectField(holder, fieldOf(env, holder, name, signature));
  return holder != nullptr ? env->GetIntField(holder, fieldOf(env, holder, "native_fd", "I")) : -1;
}

} // namespace

void initializeFileDescriptors(JNIEnv *env) {
  jclass type = findPermanentClass(env, "java/io/FileDescriptor");
  fileDescriptors = {
      .number = orNull(env, env->GetFieldID(type, "fd", "I")),
      .attach = orNull(env, env->GetMethodID(type, "attach", "(Ljava/io/Closeable;)V")),
  };
}

int hostNumberOf(JNIEnv *env, jobject file) {
  if (fileDescriptors.number == nullptr)
    return classpathNumberOf(env, file);
  return readSteadily(env, file, [=] { return env->GetIntField(file, fileDescriptors.number); });
}

int delegateFileDescriptor(JNIEnv *env, Instance &instance, jobject file) {
  const int hostNumber = hostNumberOf(env, file);
  if (hostNumber < 0)
    return -1;
  if (hostNumber == STDOUT_FILENO || hostNumber == STDERR_FILENO)
    return hostNumber;
  auto [number, isNew] = findOrCopy(env, instance, file, hostNumber);
  if (number == -EMFILE) {
    revokeClosedFileDescriptors(env);
    std::tie(number, isNew) = findOrCopy(env, instance, file, hostNumber);
  }
  if (number == -EMFILE)
    throw Exhausted(cheri::format("a sandbox has no room for another file descriptor; to allow "
                                  "more, raise {}.descriptors",
                                  instance.sandbox.sandboxClass().name()));
  if (isNew)
    watchForClose(env, file);
  return std::max(number, -1);
}

void revokeFileDescriptor(JNIEnv *env, jobject file) {
  const int hostNumber = hostNumberOf(env, file);
  revokeIf([&](const auto &entry) { return entry.first.first == hostNumber; });
}

jboolean revokeClosedFileDescriptors(JNIEnv *env) {
  return revokeIf(
      [&](const auto &entry) { return !isCurrent(env, entry.second, entry.first.first); });
}

} // namespace cheri::jvm
