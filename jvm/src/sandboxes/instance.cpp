#include "sandboxes/instance.h"

#include <algorithm>

#include "sandboxes/crowding.h"

namespace cheri::jvm {

Instance::Instance(JNIEnv *env, Sandbox &sandbox, std::shared_ptr<LoadedClass> loaded,
                   std::shared_ptr<const Settings> settings, const Berth *berth, jobject owner)
    : sandbox(sandbox), loaded(std::move(loaded)), settings(std::move(settings)), berth(berth),
      scope(owner != nullptr   ? policy::Scope::Object
            : berth != nullptr ? policy::Scope::Global
                               : policy::Scope::Method),
      owner(Global::weak(env, owner)),
      copiesArrays(java.pinning == Pinning::Copies || policy().arrays == policy::Arrays::Copy) {
  countSandbox(1, this->loaded->prebuilt() != nullptr);
}

Instance::~Instance() { countSandbox(-1, loaded->prebuilt() != nullptr); }

void Instance::renameHandle(uint64_t earlier, uint64_t now) {
  if (earlier != now && earlier != 0 && loaded->isSameHandle(sandbox, earlier, now))
    renamedHandles.add(earlier, now);
}

} // namespace cheri::jvm
