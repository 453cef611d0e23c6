// The helper: a program that confines itself, loads one prebuilt library, and runs the JVM's calls
// of it. From `confine` on, nothing here is trusted.
#include <pthread.h>

#include <clocale>
#include <cstdlib>

#include "cheri/process/confine.h"
#include "jni_table.h"
#include "lane.h"
#include "signals.h"
#include "thread_end.h"

namespace cheri::helper {
namespace {

/// Java's threads have 1 MiB unless they ask for more.
constexpr size_t kStackSize = 8 << 20;

void startThread(uint32_t lane) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kStackSize);
  const auto serve = [](void *number) -> void * {
    Lane::serve(static_cast<uint32_t>(addressOf(number)));
    return nullptr;
  };
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, serve, at(lane)) != 0)
    die("cannot start a thread for another of Java's");
  pthread_attr_destroy(&attributes);
}

/// Until the JVM closes the socket.
void serveNotices() {
  for (wire::Notice notice{};;) {
    const ssize_t size = read(numberOf(wire::File::Control), &notice, sizeof notice);
    if (size < 0 && errno == EINTR)
      continue;
    if (size != sizeof notice)
      return;
    if (notice.kind == wire::Notice::Kind::StartThread)
      startThread(notice.lane);
    else
      Lane::grant(notice);
  }
}

} // namespace
} // namespace cheri::helper

int main() {
  using namespace cheri::helper;
  firstFile = cheri::process::confine();
  readSetup();
  // Through it the library could make the file larger.
  if (setup.offHeap.size != 0)
    close(numberOf(wire::File::OffHeap));
  awaitThreadEnd();
  handleSignals();
  buildJniTables();
  // As the JVM does.
  std::setlocale(LC_ALL, "");
  serveNotices();
  _exit(EXIT_FAILURE);
}
