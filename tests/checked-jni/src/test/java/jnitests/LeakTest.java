package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandboxes;
import java.io.File;
import java.lang.ref.WeakReference;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAccumulator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What an abandoned call allocated or opened comes back, unless something still names it. */
class LeakTest {
  private static final int MEBIBYTE = 1 << 20;

  private static String file() {
    return Folder.current().resolve("input/file").toString();
  }

  private static int hostDescriptors() {
    return new File("/proc/self/fd").list().length;
  }

  @Test
  @Policy("memory = 16m; references = 100")
  void blocksMappingsAndReferencesComeBackBeforeALimitIsReached() {
    long handle = Fragile.open(7);
    for (int i = 0; i < 500; i++) {
      assertFaults(() -> Fragile.leak("held"), BOUNDS);
      assertFaults(Fragile::leakMapping, BOUNDS);
    }
    assertEquals(7, Fragile.read(handle));
  }

  @Test
  @Policy
  void oneLeakComesBackWithNoFurtherCall() throws InterruptedException {
    Probe.count();
    long before = Sandboxes.counters("probe").memory();
    WeakReference<?> held = leak(new Object());
    Threads.awaitCollecting("the object is collected", () -> held.get() == null);
    assertTrue(Sandboxes.counters("probe").memory() < before + MEBIBYTE / 2);
  }

  private static WeakReference<?> leak(Object object) {
    assertFaults(() -> Fragile.leak(object), BOUNDS);
    return new WeakReference<>(object);
  }

  @Test
  @Policy("read = @/input; descriptors = 200")
  void descriptorsAndStreamsComeBack() {
    long handle = Fragile.open(7);
    int before = hostDescriptors();
    for (int i = 0; i < 2000; i++) {
      assertFalse(assertFaults(() -> Fragile.leakFiles(file()), BOUNDS).restarted());
    }
    Sandboxes.revokeGlobalSandbox("probe");
    // A number that happens to be in memory keeps its descriptor.
    assertTrue(hostDescriptors() < before + 30, before + " became " + hostDescriptors());
    assertEquals(7, Fragile.read(handle));
  }

  @Test
  @Policy("write = @/output; on-fault = continue")
  void streamsOverDeadLocalsAreClosedWithoutARestart() {
    long handle = Fragile.open(7);
    String output = Folder.current().resolve("output/file").toString();
    for (int i = 0; i < 20; i++) {
      assertFalse(assertFaults(() -> Fragile.leakStreamsIntoLocals(output), BOUNDS).restarted());
      Sandboxes.revokeGlobalSandbox("probe");
    }
    assertTrue(Sandboxes.counters("probe").leaksReleased() > 0);
    assertEquals(7, Fragile.read(handle));
  }

  @Test
  @Policy("read = @/input")
  void whatIsStillNamedStays() {
    long[] handles = new long[1];
    assertFaults(() -> Fragile.keepAndOverflow(file(), handles), BOUNDS);
    assertFaults(() -> Fragile.leakFiles(file()), BOUNDS);
    Sandboxes.revokeGlobalSandbox("probe");
    assertTrue(Sandboxes.counters("probe").leaksReleased() > 0);
    assertEquals(1 + 2, Fragile.sumKept());
    assertEquals(4, Fragile.read(handles[0]));
  }

  /** {@code -Dsuites.faults=100000} is the full soak. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  @Policy
  void onePoisonedRequestInAThousandCostsNoOtherAndLeaksNothing(boolean withHandles)
      throws Exception {
    int faults = Integer.getInteger("suites.faults", 2000);
    soak(withHandles, 200);
    long resident = Jvm.memory("VmRSS");
    int descriptors = hostDescriptors();
    int mappings = Jvm.mappings();
    long peak = soak(withHandles, faults);

    assertTrue(peak < 128 * MEBIBYTE, "the sandbox grew to " + peak);
    assertTrue(Jvm.memory("VmRSS") < resident + 256 * MEBIBYTE);
    assertTrue(hostDescriptors() <= descriptors + 4);
    assertTrue(Jvm.mappings() <= mappings + 100);
    assertEquals(faults + 200, Sandboxes.counters("probe").faults());
    assertEquals(1, Sandboxes.counters("probe").sandboxes());
  }

  /** Returns the most memory that the sandbox had after any fault. */
  private static long soak(boolean withHandles, int faults) throws Exception {
    AtomicInteger seeds = new AtomicInteger();
    LongAccumulator peak = new LongAccumulator(Math::max, 0);
    Threads.inParallel(
        8,
        () -> {
          int seed = seeds.incrementAndGet();
          Random random = new Random(seed);
          long base = withHandles ? seed : 0;
          long handle = withHandles ? Fragile.open(base) : 0;
          for (int round = 0; round < faults / 8; round++) {
            int poisoned = random.nextInt(1000);
            for (int i = 0; i < 1000; i++) {
              if (i == poisoned) {
                assertFaults(() -> Fragile.serve(handle, Fragile.POISON), BOUNDS);
                peak.accumulate(Sandboxes.counters("probe").memory());
              } else {
                assertEquals(base + i % 64 + 1, Fragile.serve(handle, i % 64));
              }
            }
          }
          Fragile.close(handle);
          return null;
        });
    return peak.get();
  }
}
