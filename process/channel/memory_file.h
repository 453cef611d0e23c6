// Files that exist only in memory, and that a helper cannot take from under the JVM.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace cheri::process {

class OwnedFile {
public:
  OwnedFile() = default;
  /// Takes the result of a call that opens something. Throws `LoadError` if that failed.
  OwnedFile(long opened, const char *purpose);
  OwnedFile(OwnedFile &&other) noexcept : number_(other.release()) {}
  OwnedFile &operator=(OwnedFile &&other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~OwnedFile() {
    if (number_ >= 0)
      close(number_);
  }

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

private:
  int number_ = -1;
};

/// Throws a `LoadError` that says what could not be done, and what `errno` says.
[[noreturn]] void failToLoad(const std::string &purpose);

// These throw `LoadError`.

/// Its size cannot change, so no access to a mapping of it raises SIGBUS.
OwnedFile sparseFile(uint64_t size);
OwnedFile sealedCopyOfFile(const std::string &path);
/// The helper's executable, which is part of this library. It stays open.
int helperProgram();

} // namespace cheri::process
