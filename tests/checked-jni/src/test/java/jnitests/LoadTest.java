package jnitests;

import static cherijni.SandboxFault.Kind.RESET;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Correct code keeps working beside other threads, and up to the limits that the manual gives. */
@Sandbox(SandboxClass = "probe")
class LoadTest {
  private static final int MIB = 1 << 20;
  private static final int MOST_REFERENCES = 1 << 20;

  static {
    Sandboxes.bind(LoadTest.class);
  }

  /** Two new threads add one to each element, and the caller then adds another to the first. */
  static native void incrementOnWorkers(int[] array);

  /** Holds the array until a while after {@link #copyFromLent} has set the first byte. */
  private static native void lendCritical(int[] array, ByteBuffer flags);

  /** Reads the lent array, sets the first byte, and a while later asks for its own array. */
  private static native void copyFromLent(int[] array, ByteBuffer flags);

  /** Has a worker read the array, and then spin until it is released. Returns what it read. */
  private static native int readOnSpinningWorker(int[] array);

  /** Sets the first byte, and never calls out again. */
  private static native void compute(ByteBuffer flags);

  private static native int firstElement(byte[] array);

  private static native int firstCharacter(String text);

  private static native void referBriefly(Object object, int times);

  private static native void holdGlobals(int count);

  private static native void holdLocals(int count);

  private static native boolean canAllocate(long size);

  static native ByteBuffer part(ByteBuffer buffer, int offset, int size);

  /** Returns a buffer over elements that have been released. */
  private static native ByteBuffer overElements(byte[] array);

  /** Returns a buffer over a block that was filled with {@code value} and then freed. */
  private static native ByteBuffer overFreedBlock(byte value, int size);

  static void whileAnotherThreadComputes(Executable body) throws Throwable {
    ByteBuffer flags = ByteBuffer.allocateDirect(1);
    Future<?> other =
        Threads.start(
            () -> {
              compute(flags);
              return null;
            });
    try {
      Threads.await("the thread computes", () -> flags.get(0) != 0);
      body.execute();
    } finally {
      Sandboxes.resetGlobalSandbox("probe");
    }
    assertFaults(() -> Threads.finish(other), RESET);
  }

  @Test
  @Policy
  void workersUseACriticalArrayWhileItsHolderWaitsAndJavaAllocates() throws Throwable {
    AtomicBoolean isOver = new AtomicBoolean();
    AtomicReference<byte[]> garbage = new AtomicReference<>();
    Future<?> allocator =
        Threads.start(
            () -> {
              while (!isOver.get()) {
                garbage.set(new byte[10_000]);
              }
              return null;
            });
    try {
      for (int i = 0; i < 40; i++) {
        int[] array = new int[100];
        incrementOnWorkers(array);
        assertEquals(2, array[0]);
        assertEquals(1, array[99]);
      }
    } finally {
      isOver.set(true);
    }
    Threads.finish(allocator);
  }

  static void collectBetweenTwoCriticalRegions() throws Throwable {
    ByteBuffer flags = ByteBuffer.allocateDirect(1);
    int[] copy = new int[1];
    Future<?> holder = Threads.start(Executors.callable(() -> lendCritical(new int[] {7}, flags)));
    Future<?> reader = Threads.start(Executors.callable(() -> copyFromLent(copy, flags)));
    Threads.await("the array has been read", () -> flags.get(0) != 0);
    System.gc();
    Threads.finish(holder);
    Threads.finish(reader);
    assertEquals(7, copy[0]);
  }

  @Test
  void aReleaseDoesNotWaitForAReaderThatWaitsForTheCollector() throws Exception {
    Jvm.run(LoadTest.class, "collectBetweenTwoCriticalRegions");
  }

  @Test
  @Policy("memory = 32M; references = 1000")
  void whatIsReleasedComesBackWhileAnotherThreadComputes() throws Throwable {
    byte[] array = new byte[MIB];
    String text = String.join("", Collections.nCopies(MIB, "a"));
    whileAnotherThreadComputes(
        () -> {
          for (int i = 0; i < 200; i++) {
            assertEquals(0, firstElement(array));
            assertEquals('a', firstCharacter(text));
          }
          referBriefly(array, 20_000);
        });
  }

  static void passDeadBuffers() {
    for (int i = 0; i < 60; i++) {
      ByteBuffer buffer = ByteBuffer.allocateDirect(MIB);
      assertEquals(0, Keeping.firstByte(i % 2 == 0 ? buffer : part(buffer, 1, 1)));
      if (i % 3 == 0) {
        Keeping.addressOf(buffer);
      }
    }
    for (int i = 0; i < 5; i++) {
      assertEquals(0, Keeping.firstByte(ByteBuffer.allocateDirect(10 * MIB)));
    }
  }

  static void passDeadBuffersAloneAndBesideAComputation() throws Throwable {
    passDeadBuffers();
    AtomicReference<ByteBuffer> earlier =
        new AtomicReference<>(ByteBuffer.allocateDirect(10 * MIB));
    assertEquals(0, Keeping.firstByte(earlier.get()));
    whileAnotherThreadComputes(
        () -> {
          earlier.set(null);
          passDeadBuffers();
        });
  }

  @Test
  void deadBuffersComeBackBeforeDirectMemoryRunsOut() throws Exception {
    Jvm.run(
        LoadTest.class, "passDeadBuffersAloneAndBesideAComputation", "-XX:MaxDirectMemorySize=16m");
  }

  /** Needs {@code memory = 32M}. */
  static void releaseEarlierCopiesBesideAComputation() throws Throwable {
    int[] array = new int[5 * MIB];
    Keeping.keepElements(array);
    whileAnotherThreadComputes(
        () -> {
          assertFalse(canAllocate(20 * MIB));
          Keeping.releaseElements(array);
          Threads.await("the copy has come back", () -> canAllocate(20 * MIB));
          assertEquals(0, firstElement(new byte[20 * MIB]));
        });
  }

  @Test
  @Policy("memory = 32M")
  void whatWasDelegatedBeforeAComputationComesBackDuringIt() throws Throwable {
    releaseEarlierCopiesBesideAComputation();
  }

  @Test
  @Policy("timeout = 30s")
  void aWorkerThatSpinsDoesNotHoldUpTheReleaseOfAnArrayThatItHasRead() {
    assertEquals(7, readOnSpinningWorker(new int[] {7}));
  }

  static void dropBuffersOverFreedBlocks() {
    ByteBuffer kept = overFreedBlock((byte) 7, 100);
    for (int i = 0; i < 3000; i++) {
      int size = i % 2 == 0 ? 30_000 : 100_000;
      assertEquals((byte) i, overFreedBlock((byte) i, size).get(size - 1));
    }
    assertEquals(7, kept.get(99));
    assertTrue(canAllocate(24 * MIB));
  }

  static void dropBuffersUnderAPolicy() throws Throwable {
    Isolation.callUnder(
        "memory = 32M",
        LoadTest.class,
        LoadTest.class.getDeclaredMethod("dropBuffersOverFreedBlocks"));
  }

  @Test
  void freedBlocksComeBackFromDeadBuffersWithNoFullCollection() throws Exception {
    assumeTrue(Jvm.hasDefaultCollector());
    String log =
        Jvm.run(LoadTest.class, "dropBuffersUnderAPolicy", "-Xms128m", "-Xmx128m", "-verbose:gc");
    assertSays(log, "GC");
    assertFalse(log.contains("Full"), log);
  }

  @Test
  void aNewBufferKeepsJavasMemoryAlive() {
    ByteBuffer whole = ByteBuffer.allocateDirect(MIB);
    whole.put(5, (byte) 7);
    ByteBuffer part = part(whole, 4, 8).slice();
    assertEquals(Keeping.addressOf(whole) + 4, Keeping.addressOf(part));
    CleanerTest.clean(whole);
    ByteBuffer dropped = part(ByteBuffer.allocateDirect(MIB).put(5, (byte) 8), 4, 8);
    Sandboxes.resetGlobalSandbox("probe");
    System.gc();
    List<ByteBuffer> later = new ArrayList<>();
    for (int i = 0; i < 4; i++) {
      later.add(ByteBuffer.allocateDirect(MIB));
    }
    assertEquals(7, part.get(1));
    assertEquals(8, dropped.get(1));
    assertEquals(0, later.get(0).get(5));
  }

  @Test
  @Policy("memory = 32M")
  void aNewBufferKeepsACopyUntilItIsCollected() {
    byte[] array = new byte[4 * MIB];
    array[0] = 7;
    ByteBuffer kept = overElements(array);
    array[0] = 8;
    for (int i = 0; i < 20; i++) {
      assertEquals(8, overElements(array).get(0));
    }
    Sandboxes.resetGlobalSandbox("probe");
    assertEquals(7, kept.get(0));
  }

  @Test
  @Policy
  void everyDocumentedReferenceIsThere() {
    holdGlobals(MOST_REFERENCES - 1);
    referBriefly(this, 400_000);
    holdGlobals(1);
    assertThrows(OutOfMemoryError.class, () -> holdGlobals(1));
    holdLocals(MOST_REFERENCES);
    assertThrows(OutOfMemoryError.class, () -> holdLocals(MOST_REFERENCES + 1));
    Sandboxes.resetGlobalSandbox("probe");
  }

  static void reachEachQuotaTwice() throws Throwable {
    for (int i = 0; i < 2; i++) {
      assertThrows(OutOfMemoryError.class, () -> holdGlobals(101));
      assertThrows(OutOfMemoryError.class, () -> holdLocals(101));
      assertFalse(canAllocate(9 * MIB));
      assertTrue(canAllocate(MIB));
    }
    Threads.await(
        "the log has been written",
        () ->
            Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().startsWith("Thread-")));
  }

  static void reachQuotasUnderAPolicy() throws Throwable {
    Isolation.callUnder(
        "memory = 8M; references = 100",
        LoadTest.class,
        LoadTest.class.getDeclaredMethod("reachEachQuotaTwice"));
  }

  @Test
  void eachQuotaIsLoggedOnceWithTheLineThatRaisesIt() throws Exception {
    String log = Jvm.run(LoadTest.class, "reachQuotasUnderAPolicy");
    assertSays(log, "100 global references", "100 local references");
    assertEquals(2, log.split("probe\\.references = 200", -1).length - 1, log);
    assertEquals(1, log.split("probe\\.memory = 16M", -1).length - 1, log);
  }

  static void dropObjects() {
    for (int i = 0; i < 20_000; i++) {
      assertEquals(1, new Small().touch());
    }
    assertTrue(Sandboxes.counters("other").sandboxes() < 16_000);
  }

  @Test
  void objectSandboxesEndWithoutExplicitCollections() throws Exception {
    Jvm.run(LoadTest.class, "dropObjects", "-Xms1g", "-Xmx1g", "-XX:+DisableExplicitGC");
  }
}
