package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.CRASH;
import static cherijni.SandboxFault.Kind.REVOKED;
import static java.nio.charset.StandardCharsets.UTF_8;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.CRC32;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A helper process has Java's off-heap memory at the same address. */
@SuppressWarnings("EnumOrdinal")
class HelperOffHeapTest {
  private static final int MIB = 1 << 20;

  @Test
  @Policy
  void aRunningHelperSharesEachNewBlockWithNoCopy() {
    int pid = Prebuilt.pid();
    for (int size : new int[] {1, 100, 9 * MIB}) {
      ByteBuffer buffer = Addresses.allocate(size).put(size - 1, (byte) 3);
      long address = Sandboxes.address(buffer);
      assertEquals(address, Addresses.addressOf(buffer));
      assertEquals(3, Addresses.read(address + size - 1));
      Addresses.fill(address, size, (byte) 7);
      Prebuilt.useBuffer(Prebuilt.Use.INCREMENT_ON_THREAD.ordinal(), buffer, 0, size);
      assertEquals(8, buffer.get(size - 1));
    }
    assertEquals(pid, Prebuilt.pid());
  }

  @Test
  @Policy
  void javaOwnsTheMemoryAcrossRestartsAndScopes() {
    ByteBuffer buffer = Addresses.allocate(8);
    long address = Sandboxes.address(buffer);
    Addresses.fill(address, 8, (byte) 5);
    int pid = Prebuilt.pid();
    assertFaults(() -> Addresses.free(address), CRASH);
    assertNotEquals(pid, Prebuilt.pid());
    assertEquals(5, Addresses.read(address));
    assertEquals(5, Addresses.readInMethodScope(address));
    assertEquals(5, buffer.get(7));
  }

  @Test
  @Policy
  void aBufferThatCMakesOverABlockSharesAndKeepsIt() {
    ByteBuffer buffer = Addresses.allocate(MIB).put(MIB / 2, (byte) 9);
    long address = Sandboxes.address(buffer);
    ByteBuffer part = Addresses.wrap(address + MIB / 2, 2).put(1, (byte) 4);
    assertEquals(4, buffer.get(MIB / 2 + 1));
    assertEquals(address + MIB / 2, Addresses.addressOf(part));
    assertFaults(() -> Addresses.wrap(address + 1, MIB), BOUNDS);
    CleanerTest.clean(buffer);
    assertFaults(() -> Addresses.wrap(address, 1), REVOKED);
    assertEquals(9, part.get(0));
  }

  @Test
  @Policy
  void aStorePastTheEndFaultsWhenTheCallReturns() {
    for (int size : new int[] {0, 100, 4096}) {
      ByteBuffer buffer = Addresses.allocate(size);
      ByteBuffer next = Addresses.allocate(1);
      long address = Sandboxes.address(buffer);
      SandboxFault fault = assertFaults(() -> Addresses.fill(address, size + 16, (byte) 1), BOUNDS);
      assertSays(fault.getMessage(), "off-heap block of " + size + " bytes");
      assertFalse(fault.restarted());
      assertEquals(0, next.get(0));
      assertFaults(() -> Prebuilt.useBuffer(0, next, 0, 2), BOUNDS);
      Addresses.fill(address, size, (byte) 2);
      assertEquals(size, buffer.capacity());
    }
  }

  @Test
  @Policy
  void aStoreAfterAFreeFaultsButPassingTheNumberDoesNot() {
    ByteBuffer buffer = Addresses.allocate(100);
    ByteBuffer next = Addresses.allocate(1).put(0, (byte) 6);
    long address = Addresses.addressOf(buffer);
    CleanerTest.clean(buffer);
    assertFaults(() -> Addresses.fill(address + 3, 1, (byte) 0), REVOKED);
    assertFaults(() -> Addresses.addressOf(buffer), REVOKED);
    for (long number : new long[] {address, address + MIB, address + 1024L * MIB}) {
      assertEquals(number, Addresses.identity(number));
    }
    assertEquals(6, next.get(0));
  }

  @Test
  @Policy
  void javaCanReadAPageThatAHelperHasRemoved() {
    ByteBuffer buffer = Addresses.allocate(MIB);
    long address = Sandboxes.address(buffer);
    Addresses.fill(address, MIB, (byte) 1);
    assertTrue(Addresses.dropPage(address + MIB / 2));
    // The JVM would not survive a SIGBUS here.
    new CRC32().update(buffer.duplicate());
    assertEquals(0, buffer.get(MIB / 2));
    assertEquals(1, buffer.get(MIB - 1));
  }

  @Test
  @Policy
  void aHelperCannotKeepPagesThatJavaHasNotAllocated() throws Exception {
    ByteBuffer kept = Addresses.allocate(8).put(0, (byte) 5);
    ByteBuffer freed = Addresses.allocate(32 * MIB);
    long middle = Sandboxes.address(freed) + 16 * MIB;
    CleanerTest.clean(freed);
    assertSays(
        assertFaults(() -> Addresses.touchPages(middle, 1024L * MIB), CRASH).getMessage(),
        "SIGBUS");
    // Given as an argument, the address itself would be watched, and so overwritten.
    Threads.await("the pages are freed", () -> Addresses.readBeyond(middle, 8 * MIB) == 0);
    assertEquals(5, kept.get(0));
  }

  static void allocateBeforeTheLibraryLoads() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(20).put(19, (byte) 4);
    long address = Sandboxes.address(buffer);
    assertEquals(4, Addresses.read(address + 19));
    assertEquals(address, Addresses.addressOf(buffer));
  }

  @Test
  void theAgentSharesWhatWasAllocatedBeforeTheLibraryLoaded(@TempDir Path folder) throws Exception {
    String policy = "prebuilt.isolation = process\nprebuilt.off-heap = jnitests.HelperOffHeapTest";
    Jvm.run(
        HelperOffHeapTest.class,
        "allocateBeforeTheLibraryLoads",
        Jvm.agent(),
        "-Djava.library.path=" + Jvm.SANDBOXED.resolveSibling("plain"),
        "-Dcherijni.policy=" + Files.write(folder.resolve("policy"), policy.getBytes(UTF_8)));
  }
}
