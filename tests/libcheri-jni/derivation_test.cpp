#include <array>

#include "guest.h"

namespace cheri::test {

class Derivation : public Machine {
protected:
  static Word narrow(Guest &guest, Word parent, uint64_t length) {
    return guest.machine(CHERI_MACHINE_SET_BOUNDS, parent, integer(length));
  }
  static uint64_t field(Guest &guest, Word capability, CheriField which) {
    return guest.machine(CHERI_MACHINE_INSPECT, capability, integer(which)).value;
  }
};

TEST_F(Derivation, RightsOnlyShrink) {
  Word part{};
  run(*sandbox, [&](Guest &guest) {
    const Word block = guest.malloc(64);
    part = guest.machine(CHERI_MACHINE_AND_PERMISSIONS, narrow(guest, block + 8, 16),
                         integer(CHERI_PERM_LOAD));
    EXPECT_EQ(field(guest, part, CHERI_FIELD_BASE), block.value + 8);
    EXPECT_EQ(field(guest, part, CHERI_FIELD_LENGTH), 16U);
    EXPECT_EQ(narrow(guest, part, 17).tag, 0U);
    EXPECT_EQ(narrow(guest, part + -1, 1).tag, 0U);
    EXPECT_EQ(narrow(guest, part, UINT64_MAX).tag, 0U);
    EXPECT_EQ(narrow(guest, Guest::function(), 0).tag, 0U);
    const Word all = guest.machine(CHERI_MACHINE_AND_PERMISSIONS, part, integer(UINT64_MAX));
    EXPECT_EQ(field(guest, all, CHERI_FIELD_PERMISSIONS), CHERI_PERM_LOAD);
    EXPECT_EQ(guest.context.lookUp(&guest.context, part.value + 20, part.tag), part.tag);
  });
  EXPECT_TRUE(faults(FaultKind::Bounds, "16-byte part of the heap block",
                     [&](Guest &guest) { guest.load(part + 16); }));
  EXPECT_TRUE(faults(FaultKind::Permission, "", [&](Guest &guest) { guest.store(part, 0); }));
}

TEST_F(Derivation, ADerivedCapabilityDiesWithItsParent) {
  std::array<std::byte, 8> memory{};
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const auto dies = [&](const std::function<Word(Guest &)> &make,
                        const std::function<void(Guest &, Word)> &end) {
    bool wasUsable = false;
    return faults(FaultKind::Revoked, "",
                  [&](Guest &guest) {
                    const Word parent = make(guest);
                    const Word grandchild = narrow(guest, narrow(guest, parent, 4), 2);
                    guest.load(grandchild);
                    wasUsable = true;
                    end(guest, parent);
                    guest.load(grandchild);
                  }) &&
           wasUsable;
  };
  EXPECT_TRUE(dies([](Guest &g) { return g.malloc(8); }, &Guest::free));
  EXPECT_TRUE(
      dies([](Guest &g) { return g.malloc(8); }, [](Guest &g, Word p) { g.realloc(p, 1); }));
  EXPECT_TRUE(dies([](Guest &g) { return g.pushLocal(8); }, &Guest::popLocal));
  const Pointer mapping = thread.map(1, Access::Read);
  EXPECT_TRUE(dies([&](Guest &) { return mapping.word(); },
                   [&](Guest &, Word) { EXPECT_TRUE(thread.unmap(mapping, 1)); }));
  const Pointer pin = thread.delegatePrivate(memory, Access::Read, "array");
  EXPECT_TRUE(
      dies([&](Guest &) { return pin.word(); }, [&](Guest &, Word) { thread.revokePrivate(pin); }));
  const Pointer buffer = thread.delegateShared(memory, Access::Read, "buffer", nullptr);
  EXPECT_TRUE(dies([&](Guest &) { return buffer.word(); },
                   [&](Guest &, Word) { thread.revokeShared(buffer); }));
}

TEST_F(Derivation, OnlyItsKeyUnsealsACapability) {
  EXPECT_TRUE(faults(FaultKind::Seal, "is sealed", [&](Guest &guest) {
    const Word key = guest.machine(CHERI_MACHINE_NEW_SEALING_KEY);
    const Word otherKey = guest.machine(CHERI_MACHINE_NEW_SEALING_KEY);
    const Word block = guest.malloc(8);
    const Word sealed = guest.machine(CHERI_MACHINE_SEAL, block, key);
    const auto unseal = [&](Word what, Word with) {
      return guest.machine(CHERI_MACHINE_UNSEAL, what, with).tag;
    };
    EXPECT_EQ(field(guest, sealed, CHERI_FIELD_TYPE), key.value);
    EXPECT_EQ(unseal(sealed, key), block.tag);
    EXPECT_EQ(unseal(sealed, otherKey), 0U);
    EXPECT_EQ(unseal(sealed, {key.value, otherKey.tag}), 0U);
    EXPECT_EQ(unseal(sealed + 1, key), 0U);
    EXPECT_EQ(unseal(newReference(guest), {CHERI_OTYPE_FIRST_HOST, key.tag}), 0U);
    guest.load(sealed);
  }));
}

TEST_F(Derivation, ThoseOutOfUseAreCollectedWithinOneCall) {
  run(*sandbox, [&](Guest &guest) {
    const Word arena = guest.malloc(1 << 17);
    const Word onTheNativeStack = narrow(guest, arena, 3);
    guest.storePointer(guest.global(), narrow(guest, arena, 2));
    for (int64_t offset = 0; offset < 1 << 17; ++offset)
      guest.store(narrow(guest, arena + offset, 1), 0);
    EXPECT_EQ(field(guest, onTheNativeStack, CHERI_FIELD_LENGTH), 3U);
    EXPECT_EQ(field(guest, guest.loadPointer(guest.global()), CHERI_FIELD_LENGTH), 2U);
  });
  EXPECT_LT(sandbox->memoryCharged(), 4U << 20);
}

TEST_F(Derivation, AChildKeepsItsDelegationFromBeingALeak) {
  std::array<std::byte, 8> memory{};
  {
    const Visit visit(*sandbox);
    const Pointer buffer = visit.thread().delegateShared(memory, Access::Read, "buffer",
                                                         std::make_unique<Counted>(released));
    run(*sandbox, [&](Guest &g) { g.storePointer(g.global(), narrow(g, buffer.word(), 1)); });
  }
  EXPECT_TRUE(sandbox->sweep());
  EXPECT_EQ(released, 0);
  run(*sandbox, [](Guest &guest) { guest.storePointer(guest.global(), {}); });
  EXPECT_TRUE(sandbox->sweep());
  EXPECT_EQ(released, 1);
}

} // namespace cheri::test
