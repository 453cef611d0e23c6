// How a sandbox class records the plain libraries that it replaces: among its options, as one
// `--replaces=sha256:DIGITS` for each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cheri::abi {

inline constexpr std::string_view kReplacesOption = " --replaces=";
inline constexpr std::string_view kChecksumPrefix = "sha256:";
inline constexpr size_t kChecksumDigits = 64;

/// The checksums in `Class::options`, each with its prefix.
inline std::vector<std::string> replacedLibraries(std::string_view options) {
  std::vector<std::string> checksums;
  for (size_t at = 0; (at = options.find(kReplacesOption, at)) != std::string_view::npos;) {
    at += kReplacesOption.size();
    checksums.emplace_back(options.substr(at, kChecksumPrefix.size() + kChecksumDigits));
  }
  return checksums;
}

} // namespace cheri::abi
