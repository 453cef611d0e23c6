#include "gate/table.h"

#include <sys/syscall.h>

#include <algorithm>
#include <array>

namespace cheri::kernel {
namespace {

struct Name {
  std::string_view text;
  uint32_t number;
};

constexpr std::array kNames{
#define CALL(name) Name{#name, __NR_##name},
#include "call_names.inc"
#undef CALL
    Name{"epoll_pwait2", kEpollPwait2},
    Name{"fchmodat2", kFchmodat2},
    Name{"start_thread", CHERI_GATE_START_THREAD},
    Name{"find_class", CHERI_GATE_FIND_CLASS},
    Name{"find_route", CHERI_GATE_FIND_ROUTE},
    Name{"name_owner", CHERI_GATE_NAME_OWNER},
    Name{"owner_has_ended", CHERI_GATE_OWNER_HAS_ENDED}};

std::array<const Row *, kCallLimit> indexRows() {
  std::array<const Row *, kCallLimit> rows{};
  for (const auto part : {clockCalls, controlCalls, eventCalls, fileDescriptorCalls, folderCalls,
                          memoryCalls, messageCalls, optionCalls, pathCalls, pollCalls,
                          processCalls, socketCalls, threadCalls, transferCalls})
    for (const Row &row : part())
      rows.at(row.number) = &row;
  return rows;
}

} // namespace

const Row *findRow(uint32_t number) {
  static const std::array<const Row *, kCallLimit> kRows = indexRows();
  return number < kCallLimit ? kRows[number] : nullptr;
}

std::optional<uint32_t> findCallNumber(std::string_view name) {
  const auto *found = std::ranges::find(kNames, name, &Name::text);
  if (found == kNames.end() || found->number >= kCallLimit)
    return std::nullopt;
  return found->number;
}

std::string_view callName(uint32_t number) {
  const auto *found = std::ranges::find(kNames, number, &Name::number);
  return found != kNames.end() ? found->text : "an unknown system call";
}

} // namespace cheri::kernel
