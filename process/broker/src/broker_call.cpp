#include "src/broker_call.h"

#include <sys/uio.h>

#include <climits>
#include <cstring>

namespace cheri::process {
namespace {

void moveBytes(long call, pid_t process, uint64_t address, std::span<const std::byte> bytes) {
  const iovec here{.iov_base = const_cast<std::byte *>(bytes.data()), .iov_len = bytes.size()};
  const iovec there{.iov_base = reinterpret_cast<void *>(address), .iov_len = bytes.size()};
  if (!bytes.empty() && hostCall(call, process, &here, 1, &there, 1, 0) != std::ssize(bytes))
    throw Errno{EFAULT};
}

} // namespace

/// If the host ignores `SIGCHLD`, a dead helper's ID is free for another process to take.
void BrokerCall::demandPending() const {
  if (!helper.listener.isPending(notification.id))
    throw Errno{ESRCH};
}

void BrokerCall::read(uint64_t address, std::span<std::byte> into) const {
  moveBytes(SYS_process_vm_readv, helper.spawned.id(), address, into);
  demandPending();
}

std::string BrokerCall::readString(uint64_t address) const {
  constexpr size_t kPage = 4096;
  std::array<char, PATH_MAX> text;
  for (size_t size = 0; size < text.size();) {
    // The next page may not be there.
    const size_t count = std::min(kPage - (address + size) % kPage, text.size() - size);
    read(address + size, std::as_writable_bytes(std::span(text).subspan(size, count)));
    if (std::memchr(&text[size], 0, count) != nullptr)
      return text.data();
    size += count;
  }
  throw Errno{ENAMETOOLONG};
}

void BrokerCall::write(uint64_t address, std::span<const std::byte> bytes) const {
  demandPending();
  moveBytes(SYS_process_vm_writev, helper.spawned.id(), address, bytes);
}

void BrokerCall::pause() {
  thread().outside([] { hostCall(SYS_poll, nullptr, 0, 1); });
  thread().checkStop();
  demandPending();
}

int BrokerCall::processNumber() const { return helper.proc.number(); }

int BrokerCall::threadNumber() const {
  return processNumber() == helper.spawned.id() ? notification.thread : processNumber();
}

HostFile BrokerCall::fetch(int number) {
  if (helper.numbering.stale.contains(number))
    return {};
  const Result opened = helper.proc.openFile(number);
  if (opened == -ENOENT)
    return {};
  HostFile file(opened);
  struct stat status{};
  orThrow(hostCall(SYS_fstat, file.number(), &status));
  if (!S_ISSOCK(status.st_mode))
    return file;
  const Result socket = hostCall(kPidfdGetfd, helper.spawned.pidfd(), number, 0);
  // Containers usually forbid that call.
  return HostFile(socket == -EPERM || socket == -ENOSYS ? helper.porter.show(number) : socket);
}

int BrokerCall::accessMode(int number, int fetched) const {
  return helper.proc.accessMode(number, fetched);
}

bool BrokerCall::hasRoom() const { return helper.proc.hasRoom(helper.numbering.limit); }

Result BrokerCall::add(int host, bool closeOnExec) const {
  const Result number = helper.listener.add(notification.id, host, closeOnExec);
  // That is what Linux says of a file that was opened with `O_PATH`.
  return number == -EBADF ? helper.porter.give(host, closeOnExec) : number;
}

kernel::Exemption BrokerCall::exemption(const std::string &path,
                                        std::span<const std::string> links) const {
  return helper.exemptions.find(path, links, processNumber());
}

Result BrokerCall::await(const std::function<Result()> &call) {
  return helper.await(notification.id, call);
}

} // namespace cheri::process
