#include "host/bus_errors.h"

#include <dlfcn.h>

#include "cheri/lent_files.h"

namespace cheri::jvm {
namespace {

/// HotSpot exports this for other signal handlers. Unlike its own handler, it can decline.
int (*handleInJvm)(int signal, siginfo_t *info, void *context, int abortIfUnrecognised);

} // namespace

void initializeBusErrors() {
  handleInJvm =
      reinterpret_cast<decltype(handleInJvm)>(dlsym(RTLD_DEFAULT, "JVM_handle_linux_signal"));
  if (handleInJvm != nullptr)
    setBusErrorHandler(
        [](siginfo_t *info, void *context) { return handleInJvm(SIGBUS, info, context, 0) != 0; });
}

} // namespace cheri::jvm
