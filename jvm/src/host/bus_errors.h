// Java's accesses to a file that a sandbox has mapped and lent, and that has since shrunk.
#pragma once

namespace cheri::jvm {

/// Lets the JVM throw `InternalError` for such an access wherever it would under plain JNI.
void initializeBusErrors();

} // namespace cheri::jvm
