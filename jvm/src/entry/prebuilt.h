// The checked JNI, as a helper process's channel uses it.
#pragma once

#include "cheri/process/host.h"

namespace cheri::jvm {

process::Host &hostOfHelpers();

} // namespace cheri::jvm
