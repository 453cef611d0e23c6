#include "cheri/kernel/remote.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>

#include "gate/bare_thread.h"
#include "gate/messages.h"
#include "gate/paths.h"
#include "gate/rules.h"

namespace cheri::kernel {
namespace {

/// The broker's copies, as capabilities that last for one call.
class Lent {
public:
  explicit Lent(Thread &thread) : thread_(thread) {}
  Lent(const Lent &) = delete;
  Lent &operator=(const Lent &) = delete;
  ~Lent() {
    for (const Word word : words_)
      if (word.tag != 0)
        thread_.revokePrivate(Pointer(word));
  }

  const Words &lend(const RemoteCall::Arguments &arguments) {
    for (size_t index = 0; index < words_.size(); ++index) {
      const auto &[number, memory] = arguments[index];
      words_[index] = memory.empty()
                          ? integer(number)
                          : thread_.delegatePrivate(memory, Access::ReadWrite, "argument").word();
    }
    return words_;
  }

private:
  Thread &thread_;
  Words words_{};
};

Result runRow(Caller caller, uint32_t number, const RemoteCall::Arguments &arguments) {
  const Row &row = *findRow(number);
  caller.demand(row.admission);
  Lent lent(caller.thread);
  return static_cast<Result>(row.run(caller, lent.lend(arguments)).value);
}

/// Linux never uses one again. Zero if it is no socket.
uint64_t cookieOf(const OpenFile &socket) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  hostCall(SYS_getsockopt, socket.host, SOL_SOCKET, SO_COOKIE, &cookie, &size);
  return cookie;
}

/// The gate notes this when it opens a file. Here it is judged by where the file is now.
bool mayModify(Caller &caller, const OpenFile &file) {
  const std::string path = pathOf(file.host);
  if (isDevice(file.type) || !path.starts_with('/'))
    return false;
  const Target target(caller, {AT_FDCWD, path}, LastLink::Entry);
  if (caller.authority().learner() == nullptr)
    return target.isChangeable();
  target.demand(Need::Change);
  return true;
}

} // namespace

void whileOpenToRead(const HostFile &object, const std::function<void(int)> &use) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
  const Result kept = takeKeptFileDescriptor(object.number(), kFlags);
  const OpenFile file(
      HostFile(kept >= 0 ? kept : hostCall(SYS_open, magicLink(object.number()).c_str(), kFlags)),
      Right::Use);
  use(file.host);
}

void RemoteCall::demandRule(uint32_t number, const std::array<uint64_t, 6> &arguments) {
  Words words;
  std::ranges::transform(arguments, words.begin(), integer);
  kernel::demandRule(Caller(*this), *findRow(number), words);
}

Result RemoteCall::run(uint32_t number, const Arguments &arguments) {
  const Result result = runRow(Caller(*this), number, arguments);
  if (number == SYS_bind && result == 0) {
    // Nothing tells when a socket is closed, so the oldest is forgotten.
    const size_t most = size_t{4} * state_.authority->policy().fileDescriptors;
    const std::scoped_lock lock(state_.remote.mutex);
    state_.remote.boundSockets.push_back(cookieOf(*fetched_));
    if (state_.remote.boundSockets.size() > std::min<size_t>(most, 1 << 16))
      state_.remote.boundSockets.pop_front();
  }
  return result;
}

Result RemoteCall::runOnStandardStreams(uint32_t number, const Arguments &arguments) {
  Caller caller(*this);
  caller.usesRemoteFiles = false;
  return runRow(caller, number, arguments);
}

Result RemoteCall::send(int socket, std::span<std::byte> bytes, int flags,
                        std::span<std::byte> peer, std::span<const std::byte> control) {
  Caller caller(*this);
  caller.demand(Admission::WriteFileDescriptor);
  Lent lent(thread_);
  const Words &words = lent.lend({{{.memory = bytes}, {.memory = peer}}});
  const Range range{.start = Pointer(words[0]), .size = bytes.size()};
  Envelope envelope;
  envelope.peer = loadAddress(thread_, Pointer(words[1]), peer.size());
  envelope.attach(control);
  return kernel::send(caller, OwnFile(caller, socket), {&range, 1}, flags, std::move(envelope));
}

int RemoteCall::install(HostFile file, bool closeOnExec) {
  return Caller(*this).install(std::move(file), Right::Use, closeOnExec);
}

bool RemoteCall::hasSecurityManager() { return state_.supervisor.hasSecurityManager(); }

void RemoteCall::askSecurityManager() { Caller(*this).demand(Admission::Syscall); }

void RemoteCall::countDenial() { state_.supervisor.countDenial(); }

void RemoteCall::logOnce(const std::string &event) { Caller(*this).logOnce(event); }

void RemoteCall::deny(int error, const std::string &event) { Caller(*this).deny(error, event); }

void RemoteCall::exceed(const char *what, const char *key, uint32_t quota, int error) {
  Caller(*this).exceed(what, key, quota, error);
}

Caller::Caller(RemoteCall &call)
    : thread(call.thread_), process(call.state_), remote(&call), usesRemoteFiles(true) {}

std::shared_ptr<OpenFile> Caller::findRemote(int number, Right wanted) {
  if (remote->fetched_ != nullptr && remote->fetchedNumber_ == number && wanted != Right::Modify)
    return remote->fetched_;
  HostFile fetched = remote->fetch(number);
  if (fetched.number() < 0)
    return nullptr;
  auto file = std::make_shared<OpenFile>(std::move(fetched), Right::Use, Sharing::Shared);
  remote->fetchedNumber_ = number;
  remote->fetched_ = file;
  if (wanted == Right::Modify && mayModify(*this, *file))
    file->right = Right::Modify;
  if (const uint64_t cookie = S_ISSOCK(file->type) ? cookieOf(*file) : 0; cookie != 0) {
    const std::scoped_lock lock(process.remote.mutex);
    const auto &bound = process.remote.boundSockets;
    file->mayListen = std::find(bound.rbegin(), bound.rend(), cookie) != bound.rend();
  }
  return file;
}

int Caller::installRemote(OpenFile &file, bool closeOnExec) const {
  Result number = 0;
  if (S_ISREG(file.type) && hostHasLock(file.host, file.inode)) {
    // The host must keep `file` open, or lose its lock. So the process gets another, from a thread
    // whose file descriptors are its own, and the next `open` can use `file` again.
    const std::string link = magicLink(file.host);
    const Result flags = orThrow(hostCall(SYS_fcntl, file.host, F_GETFL)) & ~O_NOFOLLOW;
    number = onBareThread(BareFiles::Own, [&] {
      const Result opened = hostCall(SYS_open, link.c_str(), flags);
      if (opened < 0)
        return opened;
      const Result added = remote->add(static_cast<int>(opened), closeOnExec);
      hostCall(SYS_close, opened);
      return added;
    });
  } else {
    file.sharing = Sharing::Shared;
    number = remote->add(file.host, closeOnExec);
  }
  if (number == -EMFILE)
    exceed("file descriptors", "descriptors", authority().policy().fileDescriptors, EMFILE);
  return static_cast<int>(orThrow(number));
}

} // namespace cheri::kernel
