#include "cheri/fault.h"

#include <array>

#include "cheri/format.h"

namespace cheri {

std::string_view name(FaultKind kind) {
  static constexpr std::array<std::string_view, kFaultKinds> kNames = {
      "BOUNDS",         "TAG",        "PERMISSION", "SEAL",  "REVOKED", "JNI_MISUSE",
      "STACK_OVERFLOW", "ARITHMETIC", "TIMEOUT",    "ABORT", "RESET",   "CRASH"};
  return kNames[static_cast<size_t>(kind)];
}

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  for (const unsigned char byte : text)
    if (byte < ' ' || byte == 0x7f)
      result += cheri::format("\\x{}{}", kDigits[byte >> 4], kDigits[byte & 15]);
    else
      result += static_cast<char>(byte);
  return result;
}

std::string Fault::report() const {
  std::string text = cheri::format("cheri-jni: {} fault: {}\n", name(kind_), printable(message_));
  for (size_t index = 0; const SourceFrame &frame : frames_) {
    text += cheri::format("    #{} {}", index++, printable(frame.function));
    if (!frame.file.empty())
      text += " " + printable(frame.file);
    if (frame.line != 0)
      text += cheri::format(":{}", frame.line);
    text += '\n';
  }
  return text;
}

} // namespace cheri
