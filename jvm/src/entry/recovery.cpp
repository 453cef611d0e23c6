#include "entry/recovery.h"

#include <algorithm>

#include "entry/endings.h"
#include "sandboxes/revoker_list.h"

namespace cheri::jvm {
namespace {

/// A search stops the sandbox and reads all its memory, so it waits for this much to find.
constexpr uint64_t kLeastOrphanBytes = uint64_t{8} << 20;
/// A small block may hold references and buffers, so a search also comes after this many faults.
constexpr uint32_t kMostFaults = 256;
constexpr uint32_t kMostOrphanFiles = 16;
constexpr std::chrono::milliseconds kSearchPatience{20};

bool policyRestarts(const Call &call) {
  const Instance &instance = call.instance();
  switch (instance.policy().onFault) {
  case policy::OnFault::Continue:
    return false;
  case policy::OnFault::Auto:
    return holdsMonitor(call) || instance.process().writesFiles() ||
           instance.sandbox.mapsFileForWriting();
  case policy::OnFault::Reset:
    break;
  }
  return true;
}

bool isSearchDue(const Instance &instance) {
  const policy::ClassPolicy &policy = instance.policy();
  const uint64_t orphans = instance.sandbox.newOrphanBytes();
  const uint64_t charged = instance.sandbox.memoryCharged();
  const uint64_t others = charged - std::min(charged, orphans);
  const uint64_t room = policy.memory - std::min(policy.memory, charged);
  return orphans > std::min(std::max(kLeastOrphanBytes, others / 4), room / 8) ||
         instance.faultsSinceSearch >= kMostFaults ||
         instance.newOrphanFiles > std::min(kMostOrphanFiles, policy.fileDescriptors / 8);
}

} // namespace

bool decideRestart(const Call &call, const Fault &fault) {
  Instance &instance = call.instance();
  const Aftermath &aftermath = fault.aftermath;
  bool restarted = aftermath.supersededSandbox;
  if (!aftermath.usedStaleHandle && !aftermath.neverEntered && policyRestarts(call))
    restarted |= instance.sandbox.supersede(
        cheri::format("{} fault: {}", name(fault.kind()), fault.message()));
  if (instance.sandbox.superseded())
    instance.process().wakeWaiters();
  return restarted;
}

bool collectAfterFault(JNIEnv *env, Instance &instance, const Fault &fault) {
  if (instance.sandbox.superseded() || fault.aftermath.neverEntered)
    return false;
  kernel::Process &process = instance.process();
  if (fault.aftermath.callNumber != 0)
    instance.newOrphanFiles += process.orphanFileDescriptors(fault.aftermath.callNumber);
  ++instance.faultsSinceSearch;
  listForRevoker(env, instance);
  if (!isSearchDue(instance))
    return false;
  // Threads that fault wait for one another's searches, or they could leak faster than one finds.
  const std::scoped_lock lock(instance.searchMutex);
  if (!isSearchDue(instance) || !reclaimOrphans(instance, kSearchPatience))
    return false;
  // Any equal number in memory keeps a file open, and closing one that is in use is no
  // option.
  if (process.orphans().size() <= instance.policy().fileDescriptors / 2)
    return false;
  const bool restarted =
      instance.sandbox.supersede("abandoned calls left too many file descriptors");
  process.wakeWaiters();
  return restarted;
}

bool reclaimOrphans(Instance &instance, std::chrono::milliseconds patience) {
  // Until its streams are closed, another search would find them again.
  const std::scoped_lock lock(instance.searchMutex);
  const uint32_t faults = instance.faultsSinceSearch;
  const uint32_t files = instance.newOrphanFiles;
  kernel::Process &process = instance.process();
  const std::optional<Reclaimed> unnamed = instance.sandbox.reclaim(process.orphans(), patience);
  if (!unnamed)
    return false;
  instance.faultsSinceSearch -= faults;
  instance.newOrphanFiles -= files;
  process.closeOrphans(unnamed->numbers);
  closeStreams(instance, unnamed->streams);
  return true;
}

} // namespace cheri::jvm
