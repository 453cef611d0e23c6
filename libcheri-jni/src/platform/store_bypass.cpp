#include "platform/store_bypass.h"

#include <sys/prctl.h>

#include <cerrno>
#include <system_error>

#include "cheri/format.h"
#include "cheri/sandbox.h"

namespace cheri {

void forbidStoreBypass(std::string_view sandboxClass) {
  const int state = prctl(PR_GET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, 0UL, 0UL, 0UL);
  const bool alreadySafe = state == PR_SPEC_NOT_AFFECTED ||
                           (state > 0 && (state & (PR_SPEC_DISABLE | PR_SPEC_FORCE_DISABLE)) != 0);
  if (alreadySafe ||
      prctl(PR_SET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, PR_SPEC_DISABLE, 0UL, 0UL) == 0)
    return;
  const std::string reason = std::generic_category().message(errno);
  throw LoadError(cheri::format(
      "{} was built with -fspectre, but Linux will not turn speculative store bypass off ({}): "
      "boot with spec_store_bypass_disable=prctl and allow prctl, or build without -fspectre",
      sandboxClass, reason));
}

} // namespace cheri
