package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.CRASH;
import static cherijni.SandboxFault.Kind.JNI_MISUSE;
import static cherijni.SandboxFault.Kind.REVOKED;
import static cherijni.SandboxFault.Kind.SEAL;
import static cherijni.SandboxFault.Kind.TAG;
import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** Buggy and hostile C. After each fault, Java's data is untouched and the next call works. */
@Tag("misuse")
class MisuseTest {
  private static final String UNSEEN = "a process does not see how the library uses its own memory";

  @TestFactory
  List<DynamicTest> cases() {
    return new ProbeCases().tests("(?!" + PolicyTest.CASES + ").*");
  }

  @Test
  void aResultMustHaveTheDeclaredType() {
    Derived runnable = new Derived();
    assertSame(runnable, Probe.asRunnable(runnable));
    assertNull(Probe.asString(null));
    assertFaults(() -> Probe.asString(runnable), JNI_MISUSE);
    assertFaults(() -> Probe.asRunnable("text"), JNI_MISUSE);
    assertFaults(() -> Probe.asInts(new byte[4]), JNI_MISUSE);
    assertEquals("text", Probe.asString("text"));
  }

  @Test
  void aResultMustBeALiveReference() {
    assertFaults(Probe::pointerAsObject, Jvm.IN_PROCESS ? TAG : SEAL);
    assertFaults(() -> Probe.deleteAndReturn("text"), REVOKED);
  }

  @Test
  void theResultIsIgnoredWhenAnExceptionIsPending() {
    assertThrows(IllegalStateException.class, Probe::throwAndReturnRubbish);
  }

  @Test
  void aBooleanResultIsNormalised() {
    assertEquals(true, Probe.asBoolean(2));
    assertEquals(false, Probe.asBoolean(0));
  }

  @Test
  void aMonitorThatJavaEnteredCannotBeExited() {
    Object lock = new Object();
    synchronized (lock) {
      assertFaults(() -> Probe.exitMonitor(lock), JNI_MISUSE);
      assertTrue(Thread.holdsLock(lock));
    }
  }

  @Test
  void aLocalReferenceDiesWithItsCall() {
    Keeping.keepLocal("first");
    assertFaults(() -> Keeping.keptIs("in the same slot"), REVOKED);
  }

  @Test
  void aCriticalArrayIsRevokedWhenItsCallReturns() {
    assumeFalse(Jvm.IN_PROCESS, UNSEEN);
    int[] array = {1};
    Keeping.keepCritical(array);
    System.gc();
    assertFaults(Keeping::increment, REVOKED);
    assertArrayEquals(new int[] {1}, array);
  }

  @Test
  @Policy("arrays = pin")
  void pinnedElementsAreRevokedWhenTheirCallReturns() {
    assumeFalse(Jvm.IN_PROCESS, UNSEEN);
    Keeping.keepElements(new int[100_000]);
    System.gc();
    assertFaults(Keeping::increment, REVOKED);
  }

  @Test
  void aMemorySegmentIsHeldForTheCallOnly() throws Exception {
    assumeTrue(Jvm.VERSION >= 22);
    Class<?> arenas = Class.forName("java.lang.foreign.Arena");
    AutoCloseable arena = (AutoCloseable) arenas.getMethod("ofConfined").invoke(null);
    Object segment = arenas.getMethod("allocate", long.class).invoke(arena, 8L);
    ByteBuffer buffer =
        (ByteBuffer)
            Class.forName("java.lang.foreign.MemorySegment")
                .getMethod("asByteBuffer")
                .invoke(segment);

    Keeping.keepAddressAndCallBack(
        buffer, () -> assertThrows(IllegalStateException.class, arena::close));
    ByteBuffer part = LoadTest.part(buffer, 0, 4);
    assertEquals(1, part.get(0));
    assertEquals(1, buffer.get(0));
    arena.close();
    assertThrows(IllegalStateException.class, () -> part.get(0));
    assertFaults(Keeping::increment, REVOKED);
    Throwable cause =
        assertFaults(() -> Keeping.firstByte(buffer), Jvm.IN_PROCESS ? CRASH : TAG).getCause();
    assertEquals(IllegalStateException.class, cause.getClass());
  }

  @Test
  void cve202237434InZlibIsABoundsFault() throws IOException {
    assumeFalse(Jvm.IN_PROCESS, UNSEEN);
    StackTraceElement[] frames =
        assertFaults(() -> Probe.gunzip(gzipWithExtraField(200)), BOUNDS).getStackTrace();
    assertTrue(
        frames[0].toString().contains("inflate.c") || frames[1].toString().contains("inflate.c"));
    assertEquals(100, Probe.gunzip(gzipWithExtraField(8)));
  }

  /** The bug takes an extra field that outgrows its buffer and arrives in more than one piece. */
  private static byte[] gzipWithExtraField(int size) throws IOException {
    int headerSize = 10;
    int hasExtra = 4;
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    try (GZIPOutputStream gzip = new GZIPOutputStream(out)) {
      gzip.write(new byte[100]);
    }
    byte[] plain = out.toByteArray();
    plain[3] = (byte) hasExtra;
    out.reset();
    out.write(plain, 0, headerSize);
    out.write(new byte[] {(byte) size, 0});
    out.write(new byte[size]);
    out.write(plain, headerSize, plain.length - headerSize);
    return out.toByteArray();
  }
}
