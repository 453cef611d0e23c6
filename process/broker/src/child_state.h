// All that the host keeps for one helper.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>

#include "cheri/process/filter.h"
#include "src/exemptions.h"
#include "src/listener.h"
#include "src/porter.h"
#include "src/quotas.h"
#include "src/relay.h"
#include "src/spawn.h"

namespace cheri::process {

/// The state behind a `Child`. Thread-safe.
class ChildState final : public kernel::Remote {
public:
  /// Throws `LoadError`, `FilterError` or `Errno`.
  ChildState(const Launch &launch, const kernel::Process &process);

  int give(int host) override;
  [[nodiscard]] bool has(int number, dev_t device, ino_t inode) const override;
  void close(int number) override;
  [[nodiscard]] bool writesFiles() const override;
  [[nodiscard]] std::vector<int> openNumbers() const override { return usedNumbers.open(); }
  int limitNumbers(int spare) override { return usedNumbers.limit(spare); }
  void kill() override;

  /// As `RemoteCall::await`, for the notification `id`.
  Result await(uint64_t id, const std::function<Result()> &call);
  /// Once the helper has gone, makes each `await` return.
  void endWaits();

  // In the order in which they are made: the filter is compiled while the program loads.
  const std::shared_ptr<const policy::ClassPolicy> policy;
  const std::map<std::string, HostFile, std::less<>> libraries;
  const Numbering numbering;
  const Exemptions exemptions;
  Relay relay;
  Spawned spawned;
  const std::shared_ptr<const Filter> filter;
  const ProcFolder proc;
  Quotas quotas;
  UsedNumbers usedNumbers;

private:
  Spawned::Confined confined_;

public:
  const Listener listener;
  Porter porter;
  std::atomic<bool> hasWarned = false;

private:
  struct Waiter {
    pid_t thread;
    uint64_t id;
  };

  /// Of `Launch::files`.
  std::vector<struct stat> launchFiles_;
  std::mutex mutex_;
  std::list<Waiter> waiters_;
  std::condition_variable waiterLeft_;
};

} // namespace cheri::process
