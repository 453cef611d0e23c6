// The memory of the copies that a sandbox is given.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "cheri/sandbox.h"
#include "host/kept_resources.h"

namespace cheri::jvm {

/// Host memory that counts against a sandbox's quota. It starts uninitialised.
class ChargedMemory {
public:
  /// Throws `Exhausted` if it does not fit even after a sweep.
  ChargedMemory(Thread &thread, size_t size);
  ~ChargedMemory();
  ChargedMemory(const ChargedMemory &) = delete;
  ChargedMemory &operator=(const ChargedMemory &) = delete;

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {large_ != nullptr ? large_.get() : small_.data(), size_};
  }

  /// The memory stays charged for as long as it is lent, and may outlive the sandbox.
  static Keeper lend(std::shared_ptr<ChargedMemory> memory);
  /// Discards the contents and refunds the charge, unless the memory is lent. Hostile code could
  /// fill the pages again, so a sandbox has no more hollow memory than its quota.
  static void hollow(const std::shared_ptr<ChargedMemory> &memory) noexcept;

private:
  /// Saves small copies an allocation. It is always charged, so even an empty copy is not free.
  static constexpr size_t kSmall = 256;

  /// Null once a loan has outlived it.
  std::atomic<Sandbox *> sandbox_;
  size_t size_;
  bool isHollow_ = false;
  std::unique_ptr<std::byte[]> large_;
  alignas(std::max_align_t) mutable std::array<std::byte, kSmall> small_;
};

} // namespace cheri::jvm
