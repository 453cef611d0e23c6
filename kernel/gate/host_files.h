// The files that a host runs on. A wide grant, such as `/tmp`, can cover them by accident.
#pragma once

#include <string>

namespace cheri::kernel {

// Each takes a plain path.

/// Whether it is one of the files through which tools watch and steer a JVM. They show its command
/// line, and the JVM dies if one that it has mapped is cut short.
bool isMonitoringFile(const std::string &path);

/// Whether it is code of the host's: a library that it has loaded, a jar that it has open, or a
/// part of its JDK.
bool isHostCode(const std::string &path);

/// Whether it is a folder on the way to a library that the host has loaded, and so to its JDK.
bool holdsHostCode(const std::string &path);

} // namespace cheri::kernel
