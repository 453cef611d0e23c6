package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.REVOKED;
import static cherijni.SandboxFault.Kind.TAG;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandboxes;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** The revoker releases what C has leaked, and nothing that C holds, in memory or in a long. */
class RevokerTest {
  private static <T> WeakReference<T> give(T object, Consumer<T> to) {
    to.accept(object);
    return new WeakReference<>(object);
  }

  private static void revokeAndCollect() {
    Sandboxes.revokeGlobalSandbox("probe");
    System.gc();
  }

  private static void awaitCollected(WeakReference<?> watch) throws InterruptedException {
    Threads.awaitCollecting("the object is collected", () -> watch.get() == null);
  }

  @Test
  @Policy
  void leaksAreReleasedInTheBackground() throws InterruptedException {
    List<WeakReference<?>> leaks = new ArrayList<>();
    leaks.add(give(new Object(), Keeping::keepGlobal));
    leaks.add(give(new int[1], Keeping::keepElements));
    leaks.add(give(new int[100_000], Keeping::keepElements));
    leaks.add(give(ByteBuffer.allocateDirect(8), Keeping::keepAddress));
    leaks.add(give(new Object(), Keeping::leakInAFreedBlock));
    Keeping.forget();
    for (WeakReference<?> leak : leaks) {
      awaitCollected(leak);
    }
    assertTrue(Sandboxes.counters("probe").leaksReleased() >= 4);
  }

  @Test
  @Policy
  void revokingOnRequestReleasesAtOnce() {
    Keeping.keepGlobal(new Object());
    Keeping.forget();
    Sandboxes.revokeGlobalSandbox("probe");
    assertEquals(1, Sandboxes.counters("probe").leaksReleased());
  }

  @Test
  @Policy
  void theRevokerRestsWhenThereIsNoWork() throws InterruptedException {
    Keeping.keepGlobal(new Object());
    Threads.await("a sweep has run", () -> Sandboxes.counters("probe").sweeps() > 0);
    long sweeps = Sandboxes.counters("probe").sweeps();
    Thread.sleep(2500);
    assertEquals(sweeps, Sandboxes.counters("probe").sweeps());
  }

  static void leakAndReturn() {
    Keeping.keepGlobal(new Object());
    Probe.startSpinningWorker();
    System.out.println("returning");
  }

  @Test
  void theJvmStillExits() throws Exception {
    assertSays(Jvm.run(RevokerTest.class, "leakAndReturn"), "returning");
  }

  @Test
  void referencesInMemoryAreKept() {
    WeakReference<?> inGlobal = give(new Object(), Keeping::keepGlobal);
    revokeAndCollect();
    assertNotNull(inGlobal.get());
    assertSame(inGlobal.get(), Keeping.keptObject());

    WeakReference<?> inHeap = give(new Object(), Keeping::keepDeepInTheHeap);
    revokeAndCollect();
    assertNotNull(inHeap.get());
    assertSame(inHeap.get(), Keeping.keptDeepInTheHeap());
  }

  @Test
  void elementsAndBuffersInMemoryAreKept() throws InterruptedException {
    Keeping.keepElements(new int[100_000]);
    revokeAndCollect();
    assertEquals(1, Keeping.increment());

    // This much goes back to Linux as soon as it is freed.
    WeakReference<?> buffer = give(ByteBuffer.allocateDirect(40 << 20), Keeping::keepAddress);
    assertEquals(1, Keeping.increment());
    awaitCollected(buffer);
    revokeAndCollect();
    assertEquals(2, Keeping.increment());
  }

  @Test
  void aReferenceInARegisterIsKept() {
    Object[] box = {new AtomicReference<>("held")};
    assertEquals("held", Keeping.holdInRegisters(box, RevokerTest::revokeAndCollect).toString());
  }

  @Test
  void referencesInLongsAreKept() throws InterruptedException {
    Subject field = new Subject();
    Subject argument = new Subject();
    long[] region = new long[1];
    long result = Keeping.referenceHandle(new AtomicReference<>("held"));
    Keeping.referenceIntoField(new AtomicReference<>("held"), field);
    Keeping.referenceIntoArgument(new AtomicReference<>("held"), argument);
    Keeping.referenceIntoRegion(new AtomicReference<>("held"), region);
    revokeAndCollect();
    for (long handle : new long[] {result, field.aLong, argument.aLong, region[0]}) {
      assertEquals("held", Keeping.resolve(handle).toString());
    }

    WeakReference<?> watch = new WeakReference<>(Keeping.resolve(result));
    Keeping.delete(result);
    awaitCollected(watch);
    assertFaults(() -> Keeping.resolve(result), REVOKED, TAG);
  }

  @Test
  @Policy
  void aSandboxThatIsNeverIdleDoesNotHoardBuffers() throws Throwable {
    Semaphore inside = new Semaphore(0);
    Semaphore leave = new Semaphore(0);
    Future<?> visitor =
        Threads.start(
            () ->
                Probe.callBack(
                    () -> {
                      inside.release();
                      leave.acquireUninterruptibly();
                    }));
    inside.acquire();
    try {
      // Four times the JVM's limit on direct memory.
      for (int i = 0; i < 2000; i++) {
        assertEquals(0, Keeping.firstByte(ByteBuffer.allocateDirect(1 << 20)));
      }
    } finally {
      leave.release();
    }
    Threads.finish(visitor);
  }

  @Test
  void aNewBufferOutlivesAReset() {
    ByteBuffer buffer = Keeping.wrap((byte) 7);
    Sandboxes.resetGlobalSandbox("probe");
    ByteBuffer later = Keeping.wrap((byte) 8);
    revokeAndCollect();
    assertEquals(7, buffer.get(4095));
    buffer.put(0, (byte) 9);
    assertEquals(8, later.get(0));
  }

  @Test
  @Policy
  void aMethodSandboxWithALiveBufferIsRetired() throws InterruptedException {
    List<ByteBuffer> buffers = new ArrayList<>();
    for (byte i = 0; i < 20; i++) {
      buffers.add(Keeping.wrapInMethodScope(i).asReadOnlyBuffer());
    }
    System.gc();
    Keeping.wrapInMethodScope((byte) -1);
    for (byte i = 0; i < 20; i++) {
      assertEquals(i, buffers.get(i).get(4095));
    }
    buffers.clear();
    Threads.awaitCollecting("they are gone", () -> Sandboxes.counters("probe").sandboxes() < 10);
  }

  @Test
  void handlesComeBackAsCapabilities() {
    long handle = Keeping.open(5);
    revokeAndCollect();
    assertEquals(5, Keeping.read(handle, 0));
    assertEquals(5, Keeping.readByCopying(handle));
    assertEquals(5, Keeping.readAsPointer(handle));
    assertEquals(6, Keeping.read(handle + 4, 0));
    assertEquals(5, Keeping.read(handle + 4, -1));
    assertEquals(14, Keeping.call(Keeping.functionHandle(), 7));
    assertFaults(() -> Keeping.read(handle, 2), BOUNDS);
  }

  @Test
  void aStaleHandleDoesNotReachALaterBlock() {
    long stale = Keeping.open(5);
    Keeping.close(stale);
    Probe.allocateAndFree(100_000);
    revokeAndCollect();
    for (int i = 0; i < 1000; i++) {
      Keeping.open(i);
    }
    assertFaults(() -> Keeping.read(stale, 0), REVOKED, TAG);
  }

  @Test
  void aHandleCannotBeClosedTwice() {
    long handle = Keeping.open(5);
    Keeping.close(handle);
    Keeping.open(6);
    assertFaults(() -> Keeping.close(handle), REVOKED, TAG);
  }

  @Test
  void aHandleIsStaleAfterAReset() {
    Sandboxes.resetGlobalSandbox("probe");
    long stale = Keeping.open(5);
    for (int resets = 0; resets < 20; resets++) {
      Sandboxes.resetGlobalSandbox("probe");
      Keeping.open(6);
      assertFaults(() -> Keeping.read(stale, 0), REVOKED, TAG);
    }
  }

  @Test
  void aHandleMeansNothingInAnotherSandbox() {
    long handle = Keeping.open(5);
    assertFaults(() -> Keeping.readInMethodScope(handle), TAG);
    assertEquals(5, Keeping.read(handle, 0));
  }

  @Test
  void anAddressThatTheSandboxNeverIssuedSaysSo() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(8);
    long address = Keeping.addressOf(buffer);
    assertSays(assertFaults(() -> Keeping.readInMethodScope(address), TAG).getMessage(), "never");
    assertEquals(0, buffer.get(0));
  }
}
