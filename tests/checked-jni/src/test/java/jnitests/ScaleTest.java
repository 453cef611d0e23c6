package jnitests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import cherijni.SandboxFault;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Memory and mappings stay flat. Each test has a JVM of its own, whose heap is resident from the
 * start, so that it does not count as growth, and too roomy to need a collection.
 */
@Tag("stress")
class ScaleTest {
  private static final long MIB = 1 << 20;

  @ParameterizedTest
  @ValueSource(strings = {"tenMillionPairs", "liveObjects", "droppedObjects", "faults", "threads"})
  void staysFlat(String method) throws Exception {
    assumeFalse(
        Jvm.SANITIZED && method.matches("tenMillionPairs|liveObjects"),
        "the sanitizer's own memory outweighs these limits");
    String sanitized = "-Dsuites.sanitized=" + Jvm.SANITIZED;
    System.out.print(
        Jvm.run(ScaleTest.class, method, "-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch", sanitized));
  }

  private static void assertAtMost(String what, long limit, long found) {
    System.out.println(what + ": " + found);
    assertTrue(found <= limit, what + ": " + found + ", not at most " + limit);
  }

  private static long peakMebibytes() throws IOException {
    return Jvm.memory("VmHWM") / MIB;
  }

  static void tenMillionPairs() throws IOException {
    Probe.allocateAndFree(1_000_000);
    long before = peakMebibytes();
    Probe.allocateAndFree(10_000_000);
    assertAtMost(
        "MiB more for ten million pairs than for one million", 8, peakMebibytes() - before);
  }

  static void liveObjects() throws IOException {
    int count = 10_000;
    List<Small> objects = new ArrayList<>();
    assertEquals(1, new Small().touch());
    long memory = Jvm.memory("VmRSS");
    int mappings = Jvm.mappings();
    for (int i = 0; i < count; i++) {
      objects.add(new Small());
      assertEquals(1, objects.get(i).touch());
    }
    assertAtMost("Resident bytes per sandbox", 64 * 1024, (Jvm.memory("VmRSS") - memory) / count);
    assertAtMost("Mappings of 10,000 sandboxes", 6L * count, Jvm.mappings() - mappings);
    for (Small object : objects) {
      assertEquals(2, object.touch());
    }
  }

  private interface Work {
    void run(int count) throws Exception;
  }

  /** The first quarter of the work sets the level, and the rest must not raise it by much. */
  private static void assertFlat(String what, int count, Work work) throws Exception {
    // The sanitizer's quarantine takes longer to fill.
    work.run(Jvm.SANITIZED ? count : count / 4);
    long peak = peakMebibytes();
    int mappings = Jvm.mappings();
    work.run(count - count / 4);
    assertAtMost(what + ", MiB of growth", 64, peakMebibytes() - peak);
    System.gc();
    Threads.await(what + " leave no more mappings", () -> mappingsOrFail() < mappings + 1000);
  }

  private static int mappingsOrFail() {
    try {
      return Jvm.mappings();
    } catch (IOException e) {
      throw new AssertionError(e);
    }
  }

  static void droppedObjects() throws Exception {
    assertFlat(
        "200,000 dropped sandboxes",
        200_000,
        count -> {
          for (int i = 0; i < count; i++) {
            assertEquals(1, new Small().touch());
          }
        });
  }

  static void faults() throws Exception {
    int threads = 8;
    List<WeakReference<Object>> held = new ArrayList<>();
    assertFlat(
        "100,000 faults",
        100_000,
        count ->
            Threads.inParallel(
                threads,
                () -> {
                  Object object = new Object();
                  synchronized (held) {
                    held.add(new WeakReference<>(object));
                  }
                  for (int i = 0; i < count / threads; i++) {
                    assertThrows(
                        SandboxFault.class, () -> Probe.overflowHolding(object, new int[4]));
                  }
                  return null;
                }));
    Threads.awaitCollecting(
        "no reference is left", () -> held.stream().allMatch(each -> each.get() == null));
  }

  static void threads() throws Exception {
    assertFlat(
        "4,000 short-lived threads",
        4_000,
        count -> {
          for (int i = 0; i < count; i += 4) {
            Threads.inParallel(4, Probe::count);
          }
        });
  }
}
