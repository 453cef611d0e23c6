// Socket addresses as parameters, and the policy's say on them.
#pragma once

#include <sys/socket.h>

#include "cheri/policy/endpoint.h"
#include "gate/interface.h"

namespace cheri::kernel {

struct Address {
  sockaddr_storage storage{};
  socklen_t size = 0;

  [[nodiscard]] sockaddr *data() { return reinterpret_cast<sockaddr *>(&storage); }
  [[nodiscard]] const sockaddr *data() const {
    return reinterpret_cast<const sockaddr *>(&storage);
  }
};

Address loadAddress(const Thread &thread, Pointer from, socklen_t size);
/// Stores as much of the address as fits in `room`.
void storeAddress(const Thread &thread, Pointer to, socklen_t room, const Address &address);

/// A pointer to an address, then its size.
struct InAddress : Address, Takes<uint64_t, socklen_t> {
  InAddress(Caller &caller, const Word *words)
      : Address(loadAddress(caller.thread, Pointer(words[0]), words[1].value)) {}
};

/// A pointer to room for an address, then a pointer to the size of that room.
class OutAddress : public Takes<uint64_t, uint64_t> {
public:
  OutAddress(Caller &caller, const Word *words)
      : thread_(&caller.thread), start_(words[0]), size_(caller, words + 1) {
    std::ignore = thread_->writable(start_, size_.value);
  }

  void store(const Address &address) const {
    storeAddress(*thread_, start_, size_.value, address);
    size_.store(address.size);
  }

private:
  Thread *thread_;
  Pointer start_;
  InOut<socklen_t> size_;
};

/// A port of that host to which the sandbox may connect, if there is one. Logs nothing.
std::optional<uint16_t> grantedPort(const Caller &caller, policy::Endpoint endpoint);

// Each throws `EACCES` unless it is allowed.
void demandConnect(const Caller &caller, const Address &peer);
void demandListen(const Caller &caller, const Address &local);
/// The `listen` grant covers every peer, but a security manager is asked about each.
void demandAccept(const Caller &caller, const Address &peer);

} // namespace cheri::kernel
