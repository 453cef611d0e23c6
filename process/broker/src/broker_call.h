// One notified system call, while the broker answers it.
#pragma once

#include <string>

#include "cheri/kernel/remote.h"
#include "src/child_state.h"

namespace cheri::process {

/// A handler's decision: the call's result, or nothing to let Linux make the call.
using Answer = std::optional<Result>;
inline constexpr Answer kLetThrough = std::nullopt;

/// Failures throw `Errno`.
class BrokerCall final : public kernel::RemoteCall {
public:
  BrokerCall(Thread &thread, kernel::Process &process, ChildState &helper,
             const Notification &notification)
      : RemoteCall(thread, process), helper(helper), notification(notification) {}

  [[nodiscard]] uint64_t word(size_t index) const { return notification.arguments.at(index); }
  [[nodiscard]] int number(size_t index) const { return static_cast<int>(word(index)); }

  // The helper's memory. Its other threads can change that at any time: copy once, use the copy.

  void read(uint64_t address, std::span<std::byte> into) const;
  template <typename T> [[nodiscard]] T read(uint64_t address) const {
    T value{};
    read(address, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  /// Of less than `PATH_MAX` bytes.
  [[nodiscard]] std::string readString(uint64_t address) const;
  void write(uint64_t address, std::span<const std::byte> bytes) const;

  /// Returns after about a millisecond. Throws the timeout or reset that is due.
  void pause();

  [[nodiscard]] int processNumber() const override;
  [[nodiscard]] int threadNumber() const override;
  [[nodiscard]] HostFile fetch(int number) override;
  [[nodiscard]] int accessMode(int number, int fetched) const override;
  [[nodiscard]] bool hasRoom() const override;
  [[nodiscard]] Result add(int host, bool closeOnExec) const override;
  [[nodiscard]] kernel::Exemption exemption(const std::string &path,
                                            std::span<const std::string> links) const override;
  [[nodiscard]] Result await(const std::function<Result()> &call) override;

  ChildState &helper;
  const Notification &notification;

private:
  void demandPending() const;
};

} // namespace cheri::process
