#include "src/relay.h"

#include <csignal>
#include <system_error>
#include <thread>

namespace cheri::process {
namespace {

void writeAll(int stream, std::span<const char> bytes) {
  while (!bytes.empty()) {
    const Result written = hostCall(SYS_write, stream, bytes.data(), bytes.size());
    pollfd entry{.fd = stream, .events = POLLOUT, .revents = 0};
    if (written == -EAGAIN)
      hostCall(SYS_poll, &entry, 1, -1);
    else if (written <= 0 && written != -EINTR)
      return;
    bytes = bytes.subspan(std::max<Result>(written, 0));
  }
}

void copyStreams(const std::array<HostFile, 2> &pipes) {
  std::array<pollfd, 2> entries{{{.fd = pipes[0].number(), .events = POLLIN, .revents = 0},
                                 {.fd = pipes[1].number(), .events = POLLIN, .revents = 0}}};
  std::array<char, 16 << 10> buffer;
  while (entries[0].fd >= 0 || entries[1].fd >= 0) {
    if (hostCall(SYS_poll, entries.data(), entries.size(), -1) <= 0)
      continue;
    for (int stream = STDOUT_FILENO; pollfd &entry : entries) {
      const Result size =
          entry.revents != 0 ? hostCall(SYS_read, entry.fd, buffer.data(), buffer.size()) : -EINTR;
      if (size > 0)
        writeAll(stream, std::span(buffer).first(size));
      else if (size != -EINTR)
        entry.fd = -1;
      ++stream;
    }
  }
}

} // namespace

Relay::Relay() {
  std::array<HostFile, 2> pipes;
  for (size_t index = 0; index < pipes.size(); ++index) {
    std::array<int, 2> ends{};
    orThrow(hostCall(SYS_pipe2, ends.data(), O_CLOEXEC));
    pipes[index] = HostFile(ends[0]);
    ends_[index] = HostFile(ends[1]);
    orThrow(hostCall(SYS_fstat, ends[0], &pipes_[index]));
  }

  // The thread takes none of the host's signals, and survives a broken pipe.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = 0;
  try {
    std::thread([pipes = std::move(pipes)] {
      pthread_setname_np(pthread_self(), "cheri-relay");
      copyStreams(pipes);
    }).detach();
  } catch (const std::system_error &failure) {
    error = failure.code().value();
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  orThrow(-error);
}

std::optional<int> Relay::streamOf(const struct stat &status) const {
  for (size_t index = 0; index < pipes_.size(); ++index)
    if (status.st_dev == pipes_[index].st_dev && status.st_ino == pipes_[index].st_ino)
      return STDOUT_FILENO + index;
  return std::nullopt;
}

} // namespace cheri::process
