// The compiler and its checker. They share these declarations and no code.
#pragma once

#include <linux/filter.h>

#include <cstddef>
#include <map>
#include <vector>

#include "cheri/process/call_table.h"

namespace cheri::process {

struct Translation {
  std::vector<sock_filter> instructions;
  /// Where each test's code starts, by call, case and test. The checker does not trust these. They
  /// let it check one test at a time, where whole paths would multiply with each case.
  std::map<uint32_t, std::vector<std::vector<size_t>>> starts;
};

/// Throws `FilterError` if the filter would be too long for Linux.
Translation compile(const CallTable &table);

/// Throws `FilterError` unless the instructions give the table's verdict for every possible input.
void check(const CallTable &table, const Translation &translation);

} // namespace cheri::process
