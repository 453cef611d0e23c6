#include "sandboxes/quotas.h"

#include "sandboxes/errands.h"

namespace cheri::jvm {
namespace {

constexpr unsigned kMemoryQuota = static_cast<unsigned>(Counted::Monitors) + 1;

std::string policyName(const Instance &instance) {
  return policy::escapeItem(instance.sandbox.sandboxClass().name());
}

void logQuota(Instance &instance, unsigned quota, const std::string &message) {
  if ((instance.loaded->loggedQuotas.fetch_or(1U << quota) & 1U << quota) == 0)
    logAside(instance.loaded, cheri::format("sandbox class {}: {}", policyName(instance), message));
}

std::string adviseOnMemory(const Instance &instance) {
  constexpr uint64_t kMebibyte = 1 << 20;
  const uint64_t quota = instance.policy().memory;
  if (quota >= SandboxOptions::kMostMemory)
    return "no policy allows more";
  return cheri::format("to allow more, set in the policy: {}.memory = {}M", policyName(instance),
                       (std::min(2 * quota, SandboxOptions::kMostMemory) - 1) / kMebibyte + 1);
}

} // namespace

void exceedReferences(Instance &instance, Counted counted) {
  static constexpr std::array kTexts{"a sandbox has used its {} global references; {}",
                                     "a call has used its {} local references; {}",
                                     "a thread has used its {} monitors; {}"};
  const uint32_t quota = referenceQuota(instance);
  const std::string advice =
      quota == SandboxOptions::kMostReferences
          ? "let some go, since no policy allows more"
          : cheri::format("to allow more, set in the policy: {}.references = {}",
                          policyName(instance),
                          std::min(2 * quota, SandboxOptions::kMostReferences));
  const std::string message = cheri::format(kTexts[static_cast<size_t>(counted)], quota, advice);
  logQuota(instance, static_cast<unsigned>(counted), message);
  throw Exhausted(message);
}

void exceedMemory(Instance &instance, size_t copySize) {
  logMemoryFull(instance.sandbox);
  throw Exhausted(cheri::format("a copy of {} bytes does not fit in the sandbox; {}", copySize,
                                adviseOnMemory(instance)));
}

void logMemoryFull(Sandbox &sandbox) {
  Instance &instance = Instance::of(sandbox);
  if ((instance.loaded->loggedQuotas & 1U << kMemoryQuota) == 0)
    logQuota(instance, kMemoryQuota,
             cheri::format("a sandbox has asked for more than its {} bytes of memory; {}",
                           instance.policy().memory, adviseOnMemory(instance)));
}

} // namespace cheri::jvm
