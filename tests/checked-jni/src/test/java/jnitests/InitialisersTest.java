package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandboxes;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** Every fresh sandbox has the state that the library's class initialisers gave it. */
class InitialisersTest {
  private static final AtomicBoolean RESTARTED = new AtomicBoolean();

  @Test
  @Policy("on-fault = reset")
  void aRestartKeepsIdsSettingsAndHandles() {
    Initialised object = new Initialised();
    for (int restart = 0; restart < 3; restart++) {
      assertEquals(Initialised.SUM, Initialised.global(object, Initialised.HANDLE));
      Initialised.raise(5);
      assertEquals(Initialised.SUM + 5, Initialised.global(object, Initialised.HANDLE));
      assertTrue(assertFaults(Probe::overflow, BOUNDS).restarted());
    }
  }

  @Test
  @Policy
  void objectAndMethodSandboxesStartTheSame() {
    Initialised.raise(5);
    for (int i = 0; i < 3; i++) {
      Initialised object = new Initialised();
      assertEquals(Initialised.SUM, object.object(object, Initialised.HANDLE));
      assertEquals(Initialised.SUM, Initialised.method(object, Initialised.HANDLE));
      assertEquals(Initialised.SUM + 5, Initialised.global(object, Initialised.HANDLE));
    }
  }

  @Test
  @Policy
  void aRepeatedInitialiserLeavesJavasFieldsAlone() {
    assertEquals(1, Initialised.level);
    Initialised.level = 2;
    Sandboxes.resetGlobalSandbox("probe");
    assertEquals(100, Initialised.total());
    assertEquals(2, Initialised.level);
  }

  @Test
  @Policy
  void anInitialiserWithMethodScopeReachesLaterCalls() {
    assertEquals(100, Initialised.Late.total());
    Initialised.Late.raise(1);
    assertEquals(100, Initialised.Late.total());
  }

  @Test
  @Policy
  void anObjectsSandboxCatchesUpWithALaterInitialiser() {
    Initialised object = new Initialised();
    assertEquals(Initialised.SUM, object.object(object, Initialised.HANDLE));
    assertEquals(107, Initialised.Lazy.total());
    for (int i = 0; i < 2; i++) {
      assertEquals(Initialised.SUM + 7, object.object(object, Initialised.HANDLE));
    }
  }

  @Test
  @Policy("env = FIND_AT_START=jnitests/Initialised$Lazy")
  void anInitialiserThatTheStartSetsOffRunsOnce() {
    Probe.count();
    assertEquals(7, Initialised.Lazy.total());
    Sandboxes.resetGlobalSandbox("probe");
    assertEquals(7, Initialised.Lazy.total());
  }

  static long sumOnAnotherThread() {
    return CompletableFuture.supplyAsync(InitialisersTest::sumInANewObject).join();
  }

  private static long sumInANewObject() {
    Initialised object = new Initialised();
    return object.object(object, Initialised.HANDLE);
  }

  @Test
  @Policy
  void aRepeatedCallDoesNotWaitForItsInitialiserToFinish() {
    assertEquals(Initialised.SUM, sumInANewObject());
    assertEquals(Initialised.SUM + 3, Initialised.Slow.SEEN);
  }

  @Test
  @Policy
  void anObjectOutlivesAnInitialiserThatCannotBeRepeated() {
    Initialised object = new Initialised();
    assertEquals(Initialised.SUM, object.object(object, Initialised.HANDLE));
    Initialised.Huge.take(null);
    assertThrows(UnsatisfiedLinkError.class, () -> object.object(object, Initialised.HANDLE));
    assertEquals(Initialised.SUM, object.object(object, Initialised.HANDLE));
  }

  static void restartOnAnotherThread() {
    // A fresh sandbox repeats the call, and so this callback.
    if (RESTARTED.getAndSet(true)) {
      return;
    }
    Thread thread = new Thread(InitialisersTest::restart);
    thread.start();
    try {
      thread.join();
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  private static void restart() {
    assertFaults(Probe::overflow, BOUNDS);
    Probe.count();
  }

  @Test
  @Policy("on-fault = reset")
  void anInitialiserThatARestartOvertakesReachesTheFreshSandbox() {
    assertEquals(27, Initialised.Overtaken.total());
    assertEquals(2, Probe.count());
  }

  @Test
  @Policy
  void anInitialiserThatIsTooLargeToRepeatRefusesAFreshSandbox() {
    Initialised.Huge.take(null);
    Sandboxes.resetGlobalSandbox("probe");
    assertSays(assertThrows(UnsatisfiedLinkError.class, Probe::count).getMessage(), "64 MiB");
  }
}
