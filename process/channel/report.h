// What a helper says of where a thread stopped.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cheri/fault.h"
#include "cheri/process/wire.h"

namespace cheri::process {

/// A checked copy of a `wire::Report`. Its texts are printable.
struct Report {
  /// Nothing if it has not been written.
  static std::optional<Report> read(const wire::Report &shared);

  int thread;
  std::string message;
  std::vector<SourceFrame> frames;
};

} // namespace cheri::process
