package jnitests;

import static cherijni.SandboxFault.Kind.RESET;
import static cherijni.SandboxFault.Kind.TIMEOUT;
import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** Waiting in {@code MonitorEnter}, and what ends the wait. */
class MonitorWaitTest {
  /** Two calls that enter two monitors in opposite orders. */
  private static List<Future<?>> deadlock(Phaser bothHoldOne) {
    Object[] objects = {new Object(), new Object()};
    List<Future<?>> calls = new ArrayList<>();
    for (int first : new int[] {0, 1}) {
      calls.add(
          Threads.start(
              () -> {
                Fragile.enterBoth(
                    objects[first], bothHoldOne::arriveAndAwaitAdvance, objects[1 - first]);
                return null;
              }));
    }
    return calls;
  }

  @Test
  @Policy("timeout = 1s")
  void aTimeoutEndsADeadlock() {
    List<SandboxFault.Kind> kinds = new ArrayList<>();
    for (Future<?> call : deadlock(new Phaser(2))) {
      // The second to end finds that the first one's monitor was abandoned, unless it times out
      // too.
      kinds.add(assertFaults(() -> Threads.finish(call), TIMEOUT, RESET).kind());
    }
    assertTrue(kinds.contains(TIMEOUT), kinds.toString());
  }

  @Test
  @Policy
  void aResetEndsADeadlock() throws InterruptedException {
    Phaser bothHoldOne = new Phaser(3);
    List<Future<?>> calls = deadlock(bothHoldOne);
    bothHoldOne.arriveAndAwaitAdvance();
    Thread.sleep(100);
    Sandboxes.resetGlobalSandbox("probe");
    for (Future<?> call : calls) {
      assertFaults(() -> Threads.finish(call), RESET);
    }
  }

  @Test
  @Policy
  void aResetEndsADeadlockWithJava() throws InterruptedException {
    Object heldByC = new Object();
    Object heldByJava = new Object();
    Phaser cHoldsOne = new Phaser(2);
    synchronized (heldByJava) {
      Future<?> call =
          Threads.start(
              () -> {
                Fragile.enterBoth(heldByC, cHoldsOne::arriveAndAwaitAdvance, heldByJava);
                return null;
              });
      cHoldsOne.arriveAndAwaitAdvance();
      Thread.sleep(100);
      Sandboxes.resetGlobalSandbox("probe");
      synchronized (heldByC) {
        assertFaults(() -> Threads.finish(call), RESET);
      }
    }
  }

  @Test
  @Policy("timeout = 300ms")
  void aTimeoutEndsTheWaitForAMonitorThatJavaHolds() throws Throwable {
    Object object = new Object();
    long handle = Fragile.open(1);
    synchronized (object) {
      Fragile.readInMonitor(object, handle, null);
      Future<?> call =
          Threads.start(
              () -> {
                Fragile.readInMonitor(object, handle, null);
                return null;
              });
      assertFaults(() -> Threads.finish(call), TIMEOUT);
    }
    Thread.currentThread().interrupt();
    Fragile.readInMonitor(object, handle, null);
    assertTrue(Thread.interrupted());
  }

  @Test
  @Policy
  void aMonitorIsFreeWhileItsHolderWaitsOnIt() throws Throwable {
    Object object = new Object();
    AtomicBoolean notified = new AtomicBoolean();
    Runnable notify =
        () -> {
          notified.set(true);
          object.notifyAll();
        };
    Runnable await =
        () -> {
          Future<?> notifier =
              Threads.start(
                  () -> {
                    Fragile.enterBoth(object, notify, object);
                    return null;
                  });
          try {
            while (!notified.get() && !notifier.isDone()) {
              object.wait(10_000);
            }
          } catch (InterruptedException e) {
            throw new AssertionError(e);
          }
        };
    Fragile.enterBoth(object, await, object);
    assertTrue(notified.get());
  }

  @Test
  @Policy
  void contendedMonitorsExclude() throws Exception {
    Object object = new Object();
    int[] count = {0};
    Threads.inParallel(
        4,
        () -> {
          for (int i = 0; i < 2000; i++) {
            Fragile.enterBoth(object, () -> count[0]++, object);
          }
          return null;
        });
    assertEquals(8000, count[0]);
  }
}
