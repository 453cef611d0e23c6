package jnitests;

import static cherijni.SandboxFault.Kind.ABORT;
import static cherijni.SandboxFault.Kind.CRASH;
import static cherijni.SandboxFault.Kind.JNI_MISUSE;
import static cherijni.SandboxFault.Kind.PERMISSION;
import static cherijni.SandboxFault.Kind.RESET;
import static cherijni.SandboxFault.Kind.REVOKED;
import static cherijni.SandboxFault.Kind.TIMEOUT;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a fault costs when the library runs in a helper process. */
class HelperRecoveryTest {
  private static void assertFresh() {
    assertEquals(1, Prebuilt.count());
    assertEquals(Prebuilt.SECRET, Prebuilt.secret());
  }

  private static Future<SandboxFault> spinUntil(SandboxFault.Kind kind) throws Exception {
    CountDownLatch entered = new CountDownLatch(1);
    Future<SandboxFault> fault =
        Threads.start(() -> assertFaults(() -> Prebuilt.spin(entered::countDown), kind));
    entered.await();
    return fault;
  }

  @ParameterizedTest
  @CsvSource({
    "STORE, SIGSEGV: access at 0, storeThrough",
    "CALL, SIGSEGV: access at 0x10, Java_jnitests_Prebuilt_crash",
    "DIVIDE, SIGFPE, Java_jnitests_Prebuilt_crash",
    "OVERFLOW, the stack has overflowed, recurse",
    "ABORT, SIGABRT, Java_jnitests_Prebuilt_crash",
    "FREE_TWICE, double free, Java_jnitests_Prebuilt_crash",
    "ON_THREAD, on another thread, crashLater"
  })
  @Policy
  void aSignalIsACrashWithFrames(String how, String message, String function) {
    Prebuilt.count();
    SandboxFault fault = assertFaults(() -> Prebuilt.crash(Prebuilt.Crash.valueOf(how)), CRASH);
    assertSays(fault.getMessage(), message);
    assertSays(Arrays.toString(fault.getStackTrace()), function + "(libprebuilt.so)");
    assertTrue(fault.restarted());
    assertFresh();
  }

  @Test
  @Policy
  void aHelperThatEndsWithoutWarningLeavesAllItsNumbersStale() {
    assertEquals(3, Prebuilt.openPipe());
    assertFaults(() -> Prebuilt.crash(Prebuilt.Crash.EXIT), ABORT);
    assertEquals(256, Prebuilt.openPipe());
  }

  @Test
  @Policy
  void aHelperThatIsStillRunningKeepsSomeNumbersToItself() throws Throwable {
    assertEquals(3, Prebuilt.openPipe());
    int[] late = new int[1];
    Bystander<Integer> bystander =
        new Bystander<>(
            pause ->
                Prebuilt.callBack(
                    () -> {
                      pause.run();
                      late[0] = Prebuilt.openPipe();
                    }));
    assertFaults(() -> Prebuilt.misuse(true), JNI_MISUSE);
    assertEquals(37, Prebuilt.openPipe());
    bystander.finish();
    assertEquals(5, late[0]);
  }

  @Test
  @Policy
  void exitIsAnAbort() {
    assertSays(
        assertFaults(() -> Prebuilt.crash(Prebuilt.Crash.EXIT), ABORT).getMessage(), "status 3");
    assertFresh();
  }

  @Test
  @Policy
  void aCrashBetweenCallsIsCountedAndCostsNoCall() throws Exception {
    Prebuilt.count();
    Prebuilt.crashLater();
    Threads.await("it is counted", () -> Sandboxes.counters("prebuilt").faults(CRASH) == 1);
    assertFresh();
  }

  @Test
  @Policy
  void aCrashInANestedCallEndsTheOuterOne() {
    assertFaults(() -> Prebuilt.callBack(() -> Prebuilt.crash(Prebuilt.Crash.STORE)), CRASH);
    assertFresh();
  }

  @Test
  @Policy
  void aKilledHelperFailsOnlyItsOwnCalls() throws Throwable {
    Prebuilt other = new Prebuilt();
    other.countInObject();
    AtomicInteger restarts = new AtomicInteger();
    Sandboxes.onRestart("prebuilt", restarts::incrementAndGet);
    int pid = Prebuilt.pid();
    Future<SandboxFault> first = spinUntil(CRASH);
    Future<SandboxFault> second = spinUntil(CRASH);
    Processes.signal("KILL", pid);
    assertSays(Threads.finish(first).getMessage(), "SIGKILL");
    assertNotEquals(Threads.finish(first).restarted(), Threads.finish(second).restarted());
    assertFresh();
    assertEquals(1, restarts.get());
    assertEquals(2, other.countInObject());
  }

  @Test
  @Policy("timeout = 2s")
  void aStoppedHelperTimesOutAndIsKilled() throws Exception {
    int pid = Prebuilt.pid();
    Processes.signal("STOP", pid);
    Threads.await("it stops", () -> Processes.status(pid)[0].equals("T"));
    assertTrue(assertFaults(Prebuilt::count, TIMEOUT).restarted());
    Threads.await("it ends", () -> Processes.hasEnded(pid));
    assertFresh();
  }

  @Test
  @Policy("timeout = 2s")
  void aTimeoutSaysWhereTheCallWas() throws Exception {
    int pid = Prebuilt.pid();
    SandboxFault fault = assertFaults(() -> Prebuilt.spin(() -> {}), TIMEOUT);
    assertSays(Arrays.toString(fault.getStackTrace()), "Java_jnitests_Prebuilt_spin");
    assertFresh();
    Threads.await("the old helper ends", () -> Processes.hasEnded(pid));
  }

  @Test
  @Policy("timeout = 2s")
  void aTimeoutInALinkersStubNamesItsCaller() {
    SandboxFault fault = assertFaults(Prebuilt::spinInAStub, TIMEOUT);
    assertEquals("Java_jnitests_Prebuilt_spinInAStub", fault.getStackTrace()[0].getMethodName());
  }

  @Test
  @Policy
  void aResetEndsTheCallsInside() throws Throwable {
    Future<SandboxFault> spinning = spinUntil(RESET);
    Sandboxes.resetGlobalSandbox("prebuilt");
    Threads.finish(spinning);
    assertFresh();
  }

  @Test
  @Policy
  void aMisuseCostsOnlyItsCall() {
    Prebuilt.count();
    SandboxFault fault = assertFaults(() -> Prebuilt.misuse(false), JNI_MISUSE);
    assertEquals("Java_jnitests_Prebuilt_misuse", fault.getStackTrace()[0].getMethodName());
    assertFalse(fault.restarted());
    assertEquals(
        2, Prebuilt.callBack(() -> assertFaults(() -> Prebuilt.misuse(false), JNI_MISUSE)));
  }

  @Test
  @Policy
  void aMisuseWithALockRestartsAndLetsOtherCallsFinish() {
    Prebuilt.count();
    Runnable misuseElsewhere =
        () -> {
          try {
            Future<SandboxFault> fault =
                Threads.start(() -> assertFaults(() -> Prebuilt.misuse(true), JNI_MISUSE));
            assertTrue(Threads.finish(fault).restarted());
          } catch (Throwable e) {
            throw new AssertionError(e);
          }
        };
    assertEquals(2, Prebuilt.callBack(misuseElsewhere));
    assertFresh();
  }

  @Test
  @Policy("write = @/output")
  void aMisuseRestartsWhileAFileIsOpenForWriting() {
    assertTrue(Prebuilt.openFile(Folder.current().expand("@/output/file"), true) >= 0);
    assertTrue(assertFaults(() -> Prebuilt.misuse(false), JNI_MISUSE).restarted());
    assertFresh();
  }

  @Test
  @Policy("syscall.getpid = fault")
  void aRuleCanMakeASystemCallAFault() {
    assertSays(assertFaults(Prebuilt::pid, PERMISSION).getMessage(), "getpid");
    assertFresh();
  }

  @Test
  @Policy
  void aStaleHandleReleasesItsLockAndRestartsNothing() {
    long stale = Prebuilt.open(1);
    assertFaults(() -> Prebuilt.crash(Prebuilt.Crash.STORE), CRASH);
    long live = Prebuilt.open(2);
    assertFalse(assertFaults(() -> Prebuilt.readLocked(stale), REVOKED).restarted());
    assertEquals(2, Prebuilt.readLocked(live));
  }
}
