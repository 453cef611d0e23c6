package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.RESET;
import static cherijni.SandboxFault.Kind.REVOKED;
import static cherijni.SandboxFault.Kind.STACK_OVERFLOW;
import static cherijni.SandboxFault.Kind.TAG;
import static cherijni.SandboxFault.Kind.TIMEOUT;
import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Threads in one sandbox, and what a fault, a reset or a timeout does to them. */
class RecoveryTest {
  static Stream<String> stalls() {
    return Stream.of(Probe.Stall.values()).map(Enum::name);
  }

  private static Future<?> startStalled(String how) throws InterruptedException {
    ByteBuffer entered = ByteBuffer.allocateDirect(1);
    Future<?> call =
        Threads.start(
            () -> {
              Probe.stall(how, entered);
              return null;
            });
    Threads.await("the call has started", () -> entered.get(0) != 0 || call.isDone());
    return call;
  }

  @Test
  @Policy
  void threadsRunInAGlobalSandboxAtOnce() throws Exception {
    Threads.inParallel(
        4,
        () -> {
          Probe.meet(4);
          Probe.allocateAndFree(100_000);
          return Probe.count();
        });
    assertEquals(5, Probe.count());
  }

  @Test
  void aFaultReleasesMonitorsPinsAndReferences() throws InterruptedException {
    List<WeakReference<?>> held = faultHolding(new Object(), new int[100_000]);
    Threads.awaitCollecting(
        "all is collected", () -> held.stream().allMatch(each -> each.get() == null));
  }

  private static List<WeakReference<?>> faultHolding(Object object, int[] array) {
    assertFaults(() -> Probe.overflowHolding(object, array), BOUNDS);
    assertFalse(Thread.holdsLock(object));
    List<WeakReference<?>> held = new ArrayList<>();
    held.add(new WeakReference<>(object));
    held.add(new WeakReference<>(array));
    return held;
  }

  @ParameterizedTest
  @ValueSource(strings = {"DEADLOCK", "CONDITION"})
  @Policy("on-fault = reset")
  void aRestartEndsAWaitThatNoCallIsLeftToEnd(String how) throws InterruptedException {
    Future<?> stalled = startStalled(how);
    assertFaults(Probe::overflow, BOUNDS);
    assertEquals(1, Probe.count());
    assertFaults(() -> Threads.finish(stalled), RESET);
    assertEquals(2, Probe.count());
  }

  @ParameterizedTest
  @ValueSource(strings = {"SPIN", "SPIN_IN_JNI", "SLEEP", "READ", "DEADLOCK", "CONDITION"})
  void aResetOnRequestEndsTheCallsInside(String how) throws InterruptedException {
    Future<?> stalled = startStalled(how);
    Sandboxes.resetGlobalSandbox("probe");
    assertFaults(() -> Threads.finish(stalled), RESET);
    assertEquals(1, Probe.count());
  }

  @Test
  @Policy("on-fault = reset")
  void theOuterCallOutlivesAnInnerFaultInTheOldSandbox() {
    Runnable inner =
        () -> {
          assertEquals(1, Probe.count());
          assertFaults(Probe::overflow, BOUNDS);
          assertEquals(2, Probe.count());
        };
    assertEquals(3, Probe.callBack(inner));
    assertEquals(1, Probe.count());
  }

  @Test
  void aCallMayResetItsOwnSandbox() {
    assertFaults(() -> Probe.callBack(() -> Sandboxes.resetGlobalSandbox("probe")), RESET);
    assertEquals(1, Probe.count());
  }

  @Test
  void aFaultInAnotherSandboxIsOnlyAnException() {
    int before = Probe.count();
    Runnable inner = () -> assertThrows(SandboxFault.class, new Scoped()::fault);
    assertEquals(before + 1, Probe.callBack(inner));
  }

  @Test
  void aResetStopsTheSandboxsOwnThreads() throws InterruptedException {
    Probe.startSpinningWorker();
    Threads.await("the worker is attached", RecoveryTest::workerIsAlive);
    Sandboxes.resetGlobalSandbox("probe");
    Threads.await("the worker has ended", () -> !workerIsAlive());
  }

  private static boolean workerIsAlive() {
    return Thread.getAllStackTraces().keySet().stream()
        .anyMatch(thread -> thread.getName().equals("spinning worker"));
  }

  @Test
  @Policy("on-fault = continue")
  void continuingKeepsTheSandboxAndItsOtherCalls() throws InterruptedException {
    Future<?> stalled = startStalled("SLEEP");
    long stale = Keeping.open(1);
    long good = Keeping.open(2);
    Keeping.close(stale);
    assertFaults(() -> Keeping.read(stale, 0), REVOKED, TAG);
    assertEquals(2, Keeping.read(good, 0));
    assertEquals(1, Probe.callBack(() -> assertFaults(Probe::overflow, BOUNDS)));
    assertFalse(stalled.isDone());
    Sandboxes.resetGlobalSandbox("probe");
    assertFaults(() -> Threads.finish(stalled), RESET);
  }

  @Test
  @Policy("on-fault = continue")
  void continuingStillReleasesMonitorsAndPins() {
    Probe.count();
    faultHolding(new Object(), new int[1]);
    System.gc();
    assertEquals(2, Probe.count());
  }

  @ParameterizedTest
  @MethodSource("stalls")
  @Policy("timeout = 300ms")
  void aTimeoutEndsTheCall(String how) {
    assertFaults(() -> Probe.stall(how, ByteBuffer.allocateDirect(1)), TIMEOUT);
    assertEquals(1, Probe.count());
  }

  @Test
  @Policy("timeout = 1s")
  void aTimeoutIsPerCall() throws InterruptedException {
    assertEquals(1, Probe.count());
    Thread.sleep(1200);
    assertEquals(2, Probe.count());
  }

  @Test
  @Policy("timeout = 300ms")
  void aTimeoutDoesNotInterruptJava() {
    AtomicBoolean slept = new AtomicBoolean();
    Runnable slow =
        () -> {
          try {
            Thread.sleep(900);
            slept.set(true);
          } catch (InterruptedException e) {
            throw new AssertionError(e);
          }
        };
    assertFaults(() -> Probe.callBack(slow), TIMEOUT);
    assertTrue(slept.get());
  }

  private static void useAndOverflowTheStack() {
    assertEquals(100, Probe.recurse(100));
    assertFaults(() -> Probe.recurse(-1), STACK_OVERFLOW);
    assertEquals(100, Probe.recurse(100));
  }

  @ParameterizedTest
  @ValueSource(ints = {256, 1024, 65536})
  void anyThreadStackWorks(int kibibytes) throws Throwable {
    FutureTask<?> task = new FutureTask<>(RecoveryTest::useAndOverflowTheStack, null);
    new Thread(null, task, "sized", kibibytes * 1024L).start();
    Threads.finish(task);
  }

  private static void recurseThroughC() {
    Probe.callBack(RecoveryTest::recurseThroughC);
  }

  @Test
  void endlessRecursionThroughJavaThrows() {
    assertNull(assertThrows(StackOverflowError.class, RecoveryTest::recurseThroughC).getCause());
    assertEquals(100, Probe.recurse(100));
  }

  @SuppressWarnings("InfiniteRecursion")
  private static void faultOnTheWayUp() {
    try {
      faultOnTheWayUp();
    } catch (StackOverflowError | SandboxFault e) {
      try {
        Probe.overflow();
      } catch (SandboxFault fault) {
        if (fault.kind() != BOUNDS) {
          throw fault;
        }
      }
    }
  }

  static void faultFirstAtTheEndOfTheStack() {
    Probe.count();
    faultOnTheWayUp();
    assertEquals(2, Probe.count());
    assertFaults(Probe::overflow, BOUNDS);
  }

  /** In a new JVM, where a class whose initialiser ran out of stack would stay broken. */
  @Test
  void faultsAtTheVeryEndOfTheJavaStack() throws Exception {
    Jvm.run(RecoveryTest.class, "faultFirstAtTheEndOfTheStack");
  }

  @Test
  void virtualThreadsCallFaultAndChangeCarriers() throws Throwable {
    assumeTrue(Jvm.VERSION >= 21);
    List<Future<?>> tasks = new ArrayList<>();
    for (int i = 0; i < 100; i++) {
      FutureTask<?> task = new FutureTask<>(RecoveryTest::callAndPark, null);
      Threads.virtual(task).start();
      tasks.add(task);
    }
    for (Future<?> task : tasks) {
      Threads.finish(task);
    }
    FutureTask<?> deep = new FutureTask<>(RecoveryTest::useAndOverflowTheStack, null);
    Threads.virtual(deep).start();
    Threads.finish(deep);
  }

  private static void callAndPark() {
    Scoped object = new Scoped();
    for (int call = 1; call <= 5; call++) {
      assertEquals(call, object.object());
      Probe.callBack(() -> LockSupport.parkNanos(1000));
      LockSupport.parkNanos(1000);
    }
    assertThrows(SandboxFault.class, object::fault);
  }
}
