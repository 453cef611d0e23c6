package jnitests;

import static cherijni.SandboxFault.Kind.RESET;
import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertEquals;

import cherijni.Sandboxes;
import java.nio.ByteBuffer;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

/** Where Linux or a container refuses {@code membarrier}, the runtime takes slower paths. */
class WithoutMembarrierTest {
  static void shareASandboxAndResetIt() throws Throwable {
    Threads.inParallel(
        4,
        () -> {
          // More calls than it takes for a thread to reserve its place, where it can.
          for (int i = 0; i < 10_000; i++) {
            long handle = Keeping.open(i);
            assertEquals(i + 1, Keeping.read(handle, 1));
            Keeping.close(handle);
          }
          return null;
        });

    int[] array = new int[100];
    LoadTest.incrementOnWorkers(array);
    assertEquals(2, array[0]);
    assertEquals(1, array[99]);

    ByteBuffer count = ByteBuffer.allocateDirect(8);
    Future<?> inside = Threads.start(() -> Keeping.incrementForEver(count));
    Threads.await("the thread is inside", () -> count.getLong(0) != 0);
    Sandboxes.resetGlobalSandbox("probe");
    assertFaults(() -> Threads.finish(inside), RESET);
    assertEquals(7, Keeping.read(Keeping.open(7), 0));
  }

  static void getMemoryBackBesideAComputation() throws Throwable {
    LoadTest.passDeadBuffersAloneAndBesideAComputation();
    Isolation.callUnder(
        "memory = 32M",
        LoadTest.class,
        LoadTest.class.getDeclaredMethod("releaseEarlierCopiesBesideAComputation"));
  }

  @Test
  void memoryComesBackBesideAComputation() throws Exception {
    Jvm.runThrough(
        "libcheri-jni/without-membarrier",
        WithoutMembarrierTest.class,
        "getMemoryBackBesideAComputation",
        "-XX:MaxDirectMemorySize=16m");
  }

  @Test
  void threadsShareASandboxAndAResetEndsTheirCalls() throws Exception {
    Jvm.runThrough(
        "libcheri-jni/without-membarrier", WithoutMembarrierTest.class, "shareASandboxAndResetIt");
  }
}
