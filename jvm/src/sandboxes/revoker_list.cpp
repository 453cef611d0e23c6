#include "sandboxes/revoker_list.h"

#include <algorithm>
#include <mutex>
#include <vector>

namespace cheri::jvm {
namespace {

using Listing = Instance::Listing;

struct WorkList {
  std::mutex mutex;
  std::vector<std::weak_ptr<Instance>> listed;
  bool isAwake = false;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
WorkList &workList = *new WorkList;

} // namespace

void listForRevoker(JNIEnv *env, Instance &instance) {
  if (instance.listing.exchange(Listing::Called) != Listing::Unlisted)
    return;
  std::unique_lock lock(workList.mutex);
  workList.listed.push_back(instance.share());
  if (std::exchange(workList.isAwake, true))
    return;
  lock.unlock();
  env->CallVoidMethod(java.jvm.object, java.jvm.wakeRevoker);
  if (env->ExceptionCheck()) {
    env->ExceptionClear();
    lock.lock();
    workList.isAwake = false;
  }
}

bool visitListed(bool (*visit)(Instance &)) {
  std::unique_lock lock(workList.mutex);
  std::vector listed = std::exchange(workList.listed, {});
  lock.unlock();
  std::erase_if(listed, [&](const std::weak_ptr<Instance> &entry) {
    const std::shared_ptr<Instance> instance = entry.lock();
    return instance == nullptr || instance->sandbox.retired() || visit(*instance);
  });
  lock.lock();
  workList.listed.insert(workList.listed.end(), listed.begin(), listed.end());
  return workList.isAwake = !workList.listed.empty();
}

} // namespace cheri::jvm
