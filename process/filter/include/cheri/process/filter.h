// A seccomp filter that is known to do what its table says.
#pragma once

#include <linux/filter.h>

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "cheri/process/call_table.h"

namespace cheri::process {

class Filter {
public:
  /// Compiles the table, and checks the result for every call and all arguments. Throws
  /// `FilterError` if the filter is too long for Linux, or differs from the table.
  explicit Filter(CallTable table);

  [[nodiscard]] const CallTable &table() const { return table_; }
  /// For `SECCOMP_SET_MODE_FILTER`. It ends a process that makes another ABI's call.
  [[nodiscard]] std::span<const sock_filter> instructions() const { return instructions_; }
  /// The instructions as lines of text, with the names of the calls.
  [[nodiscard]] std::string listing() const;

private:
  CallTable table_;
  std::vector<sock_filter> instructions_;
};

/// Makes each policy's filter once, and keeps it while the policy lives. Threads may share it.
class FilterCache {
public:
  explicit FilterCache(CallTable defaults) : defaults_(std::move(defaults)) {}

  /// Throws `FilterError`.
  std::shared_ptr<const Filter> get(const std::shared_ptr<const policy::ClassPolicy> &policy);

private:
  const CallTable defaults_;
  std::mutex mutex_;
  std::map<std::weak_ptr<const policy::ClassPolicy>, std::shared_ptr<const Filter>,
           std::owner_less<>>
      filters_;
};

} // namespace cheri::process
