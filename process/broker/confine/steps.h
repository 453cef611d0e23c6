// The steps of `confine` that have files of their own. Each returns zero or -errno.
#pragma once

#include <type_traits>

#include "cheri/system_call.h"

namespace cheri::process {

/// It leaves `errno` alone, since the porter has no thread-locals of its own.
template <typename... Arguments> long rawCall(long number, Arguments... arguments) {
  const auto toRegister = []<typename T>(T argument) {
    if constexpr (std::is_pointer_v<T>)
      return reinterpret_cast<long>(argument);
    else
      return static_cast<long>(argument);
  };
  return systemCall(number, {toRegister(arguments)...});
}

/// Forbids all that this Linux's Landlock can. Without Landlock it succeeds.
long enterLandlock();

/// Starts the thread that answers `Errand`s on `socket`.
long startPorter(int socket);

} // namespace cheri::process
