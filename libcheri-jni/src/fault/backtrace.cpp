// The C frames of a fault.
#include <unwind.h>

#include <algorithm>

#include "fault/run.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

_Unwind_Reason_Code recordFrame(_Unwind_Context *frame, void *argument) {
  Run &run = *static_cast<Run *>(argument);
  const ClassState &code = run.seat.owner.code;
  Run::Ending &ending = run.end();
  int exact = 0;
  const uint64_t next = _Unwind_GetIPInfo(frame, &exact);
  // A return address may be the first of another line, or of another function.
  const uint64_t address = exact != 0 ? next : next - 1;
  if (code.containsCode(address)) {
    ending.frames[ending.frameCount++] = address - addressOf(code.layout.frames->code.data);
    return ending.frameCount < Run::kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
  }
  // The host's frames come before the sandbox's, and after them from the landing's stack pointer
  // on.
  const bool pastEntry = _Unwind_GetCFA(frame) > run.landing.stackPointer;
  return ending.frameCount != 0 || pastEntry ? _URC_END_OF_STACK : _URC_NO_REASON;
}

uint32_t locationAt(const abi::Frames &frames, uint32_t offset) {
  const auto ranges = items(frames.ranges);
  const auto after = std::ranges::upper_bound(ranges, offset, {}, &abi::CodeRange::offset);
  return after != ranges.begin() ? std::prev(after)->location : abi::kNone;
}

} // namespace

void Run::recordFrames() {
  end().frameCount = 0;
  _Unwind_Backtrace(recordFrame, this);
}

std::vector<SourceFrame> Run::sourceFrames() const {
  const abi::Frames &tables = *seat.owner.code.layout.frames;
  std::vector<SourceFrame> found;
  const auto add = [&](uint32_t index) {
    for (; index < tables.locations.size; index = tables.locations.data[index].caller) {
      const abi::Location &each = tables.locations.data[index];
      found.push_back({tables.strings + each.function, tables.strings + each.file, each.line});
    }
  };
  add(ending->location);
  for (uint32_t index = found.empty() ? 0 : 1; index < ending->frameCount; ++index)
    add(locationAt(tables, ending->frames[index]));
  return found;
}

} // namespace cheri
