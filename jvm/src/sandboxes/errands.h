// Under most collectors, a thread that allocates in the Java heap waits for every critical region
// to end, and their holders may be waiting for that thread. So what the runtime itself wants of
// Java is done on another thread, wherever plain JNI would not have allocated.
#pragma once

#include <memory>
#include <string>

#include "sandboxes/loaded_class.h"

namespace cheri::jvm {

/// Logs a denial or a quota, and waits for that only briefly.
void logAside(std::shared_ptr<LoadedClass> loaded, std::string message) noexcept;

[[nodiscard]] bool hasSecurityManager(JNIEnv *env);
/// Starts the thread that answers `askForSecurityManager`, and waits until it is attached.
void startAnswering();
/// For a thread that must not attach itself. True if nobody can answer.
[[nodiscard]] bool askForSecurityManager();

} // namespace cheri::jvm
