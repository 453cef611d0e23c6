// A filter as text, for `cheri-jni policy check`.

#include <linux/audit.h>
#include <linux/seccomp.h>

#include <cstring>

#include "cheri/format.h"
#include "cheri/process/filter.h"

namespace cheri::process {
namespace {

std::string actionText(uint32_t action) {
  if ((action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO) {
    const int error = static_cast<int>(action & SECCOMP_RET_DATA);
    const char *name = strerrorname_np(error);
    return "fail with " + (name != nullptr ? name : std::to_string(error));
  }
  return action == SECCOMP_RET_ALLOW        ? "allow"
         : action == SECCOMP_RET_USER_NOTIF ? "notify the broker"
                                            : "end the process";
}

std::string wordText(uint32_t offset) {
  if (offset < offsetof(seccomp_data, args))
    return offset == offsetof(seccomp_data, nr) ? "the call's number" : "the ABI";
  const size_t half = (offset - offsetof(seccomp_data, args)) / sizeof(uint32_t);
  return cheri::format("the {} half of arg{}", half % 2 == 0 ? "low" : "high", half / 2);
}

/// `loaded` is the offset of the word in the accumulator.
std::string branchText(const sock_filter &at, size_t next, uint32_t loaded) {
  const uint16_t operation = BPF_OP(at.code);
  const char *sign = operation == BPF_JEQ   ? "=="
                     : operation == BPF_JGT ? ">"
                     : operation == BPF_JGE ? ">="
                                            : "&";
  std::string operand = cheri::format("{:#x}", at.k);
  if (loaded == offsetof(seccomp_data, arch) && at.k == AUDIT_ARCH_X86_64)
    operand = "x86-64";
  else if (loaded == offsetof(seccomp_data, nr) && at.k < CallTable::kNumberLimit)
    operand = callNumber(callName(at.k)) ? cheri::format("{} ({})", at.k, callName(at.k))
                                         : std::to_string(at.k);
  return cheri::format("if {} {} go to {}, else to {}", sign, operand, next + at.jt, next + at.jf);
}

} // namespace

std::string Filter::listing() const {
  std::string text;
  uint32_t loaded = 0;
  for (size_t index = 0; index < instructions_.size(); ++index) {
    const sock_filter &at = instructions_[index];
    const std::string label = std::to_string(index);
    text += std::string(6 - label.size(), ' ') + label + "  ";
    if (BPF_CLASS(at.code) == BPF_RET) {
      text += actionText(at.k);
    } else if (BPF_CLASS(at.code) == BPF_LD) {
      loaded = at.k;
      text += "load " + wordText(at.k);
    } else if (BPF_CLASS(at.code) == BPF_ALU) {
      text += cheri::format("mask with {:#x}", at.k);
    } else if (BPF_OP(at.code) == BPF_JA) {
      text += cheri::format("go to {}", index + 1 + at.k);
    } else {
      text += branchText(at, index + 1, loaded);
    }
    text += '\n';
  }
  return text;
}

} // namespace cheri::process
