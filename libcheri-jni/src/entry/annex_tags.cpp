#include "entry/annex_tags.h"

#include "entry/tag_copy.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

/// The store may have been half of an atomic operation, whose lock nobody will now release.
[[noreturn, gnu::cold, gnu::noinline]] void refuseTags(SandboxState &sandbox) {
  const bool isFirst = sandbox.supersede("it had no memory left for pointers in a mapped file");
  sandbox.retire({});
  throw Fault(FaultKind::Abort,
              "the sandbox has no memory left to keep track of the pointers that it stores in a "
              "mapped file: raise its memory limit",
              {.supersededSandbox = isFirst});
}

/// The annex that holds all of a range, or null.
Annex *annexOf(SandboxState &sandbox, uint64_t address, uint64_t size) {
  Annex *annex = sandbox.space.annexes().find(address);
  return annex != nullptr && covers(annex->start, annex->start + annex->size, address, size)
             ? annex
             : nullptr;
}

} // namespace

void storeTagInAnnex(SandboxState &sandbox, uint64_t address, Tag tag) {
  Annex *annex = annexOf(sandbox, address, 1);
  if (annex != nullptr && !annex->shadow.store(address, tag, sandbox.quota))
    refuseTags(sandbox);
}

void copyTagsWithAnnex(const Seat &seat, uint64_t to, uint64_t from, uint64_t size) {
  SandboxState &sandbox = seat.owner;
  const Annex *source = annexOf(sandbox, from, size);
  if (source == nullptr && !sandbox.space.contains(from))
    return;
  const Shadow &origin = source != nullptr ? source->shadow.tags() : sandbox.shadow;
  if (!anyTag(&origin[from], (from % 8 + size) / 8))
    return;
  if (sandbox.space.contains(to))
    return moveTags(seat, sandbox.shadow, to, origin, from, size);
  Annex *target = annexOf(sandbox, to, size);
  if (target != nullptr && !target->shadow.change(to, size, sandbox.quota, [&] {
        moveTags(seat, target->shadow.tags(), to, origin, from, size);
      }))
    refuseTags(sandbox);
}

} // namespace cheri
