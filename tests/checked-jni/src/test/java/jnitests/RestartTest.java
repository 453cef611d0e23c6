package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.RESET;
import static cherijni.SandboxFault.Kind.REVOKED;
import static cherijni.SandboxFault.Kind.TAG;
import static cherijni.SandboxFault.Kind.TIMEOUT;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Which faults restart a sandbox, and what a restart means for handles and calls in flight. */
class RestartTest {
  private static final String FILES = "read = @/output; write = @/output";

  static Stream<String> locks() {
    return Stream.of(Fragile.Lock.values()).map(Enum::name);
  }

  private static String file() {
    return Folder.current().resolve("output/file").toString();
  }

  private static void assertCarriesOn(Runnable faulty) {
    long handle = Fragile.open(7);
    assertFalse(assertThrows(SandboxFault.class, faulty::run).restarted());
    assertEquals(7, Fragile.read(handle));
  }

  private static void assertRestarts(Runnable faulty) {
    long handle = Fragile.open(7);
    assertTrue(assertThrows(SandboxFault.class, faulty::run).restarted());
    assertFalse(assertFaults(() -> Fragile.read(handle), REVOKED).restarted());
  }

  private static long staleHandle() {
    long handle = Fragile.open(1);
    Sandboxes.resetGlobalSandbox("probe");
    return handle;
  }

  private static Bystander<Object> bystander(Consumer<Runnable> call) throws Throwable {
    return new Bystander<>(
        pause -> {
          call.accept(pause);
          return null;
        });
  }

  @Test
  @Policy
  void aCallThatHeldNoLockCostsNothingElse() {
    assertCarriesOn(Probe::overflow);
  }

  @Test
  @Policy("on-fault = reset")
  void resetRestartsAfterEveryFault() {
    assertRestarts(Probe::overflow);
    assertRestarts(Probe::pointerAsObject);
  }

  @ParameterizedTest
  @MethodSource("locks")
  @Policy("on-fault = continue")
  void aCallThatHeldALockRestarts(String lock) {
    assertRestarts(() -> Fragile.readLocked(lock, 0, null));
    Fragile.readLocked(lock, Fragile.open(1), null);
    assertCarriesOn(Probe::overflow);
  }

  @Test
  @Policy
  void aMonitorCountsAsALock() {
    assertRestarts(() -> Fragile.readInMonitor(new Object(), 0, null));
  }

  @Test
  @Policy(FILES)
  void aFileThatIsOpenForWritingRestarts() {
    Fragile.openFile(file(), false);
    assertCarriesOn(Probe::overflow);
    Fragile.openFile(file(), true);
    assertRestarts(Probe::overflow);
    Fragile.mapFile(file());
    assertRestarts(Probe::overflow);
  }

  @Test
  @Policy(FILES + "; on-fault = continue")
  void continueCarriesOnWithAFileOpenForWriting() {
    Fragile.openFile(file(), true);
    assertCarriesOn(Probe::overflow);
  }

  @Test
  @Policy("on-fault = continue")
  void aFaultOnAThreadThatCStartedRestartsAndEndsItsJoiner() throws InterruptedException {
    long handle = Fragile.open(7);
    assertFaults(Fragile::overflowOnThread, RESET);
    assertFaults(() -> Fragile.read(handle), REVOKED);
    Threads.await("it is counted", () -> Sandboxes.counters("probe").faults(BOUNDS) == 1);
  }

  @Test
  @Policy("on-fault = reset")
  void aStaleHandleFaultsAtItsCastAndRestartsNothing() {
    long stale = staleHandle();
    assertCarriesOn(() -> Fragile.close(stale));
    int attempts = Fragile.attempts();
    assertSays(assertFaults(() -> Fragile.read(stale), REVOKED).getMessage(), "earlier sandbox");
    assertFaults(() -> Fragile.readPointer(stale), REVOKED);
    assertEquals(attempts, Fragile.attempts());
  }

  @Test
  @Policy("on-fault = reset")
  void aStaleReferenceOrAFreedStaleHandleRestartsNothing() {
    long reference = Fragile.keep("text");
    long freed = Fragile.open(1);
    Fragile.close(freed);
    Sandboxes.resetGlobalSandbox("probe");
    assertCarriesOn(() -> Fragile.fetch(reference));
    assertCarriesOn(() -> Fragile.read(freed));
  }

  @Test
  @Policy
  void aNumberNearAStaleHandleCanStillBeCast() {
    assertFalse(Fragile.isNull(staleHandle() - 4096));
  }

  @ParameterizedTest
  @MethodSource("locks")
  @Policy("on-fault = reset")
  void aStaleHandleReleasesTheCallsLocks(String lock) throws Throwable {
    long stale = staleHandle();
    long good = Fragile.open(2);
    assertCarriesOn(() -> Fragile.readLocked(lock, stale, null));
    bystander(pause -> Fragile.readLocked(lock, good, pause)).finish();
  }

  /** Sandboxes go through the address space, and come back to each place, in fewer steps. */
  @Test
  @Policy("memory = 100g")
  void aStaleHandleNeverNamesALaterBlock() {
    long[] stale = new long[2000];
    for (int i = 0; i < stale.length; i++) {
      stale[i] = staleHandle();
    }
    assertEquals(stale.length, Arrays.stream(stale).distinct().count());
    long live = Fragile.open(2);
    for (long handle : stale) {
      assertFaults(() -> Fragile.read(handle), REVOKED);
    }
    assertEquals(2, Fragile.read(live));
  }

  @Test
  @Policy
  void aCallInFlightFinishesInTheOldSandbox() throws Throwable {
    long handle = Fragile.open(5);
    Bystander<Long> bystander =
        new Bystander<>(
            pause ->
                Fragile.readAfter(
                    handle,
                    () -> {
                      pause.run();
                      assertEquals(5, Fragile.read(handle));
                    }));
    assertRestarts(Probe::overflowWithLock);
    assertEquals(2, Sandboxes.counters("probe").sandboxes());
    assertEquals(5, bystander.finish());
    assertEquals(1, Sandboxes.counters("probe").sandboxes());
  }

  @ParameterizedTest
  @MethodSource("locks")
  @Policy
  void onlyACallThatNeedsTheDeadCallsLockEnds(String lock) throws Throwable {
    long handle = Fragile.open(5);
    Bystander<Object> needy = bystander(pause -> Fragile.readLocked(lock, handle, pause));
    Bystander<Long> other = new Bystander<>(pause -> Fragile.readAfter(handle, pause));
    assertRestarts(() -> Fragile.readLocked(lock, 0, null));
    SandboxFault fault = assertFaults(needy::finish, RESET);
    assertSays(fault.getMessage(), "needs a lock", "TAG fault");
    assertFalse(fault.restarted());
    assertEquals(5, other.finish());
  }

  @Test
  @Policy
  void aCallThatNeedsTheDeadCallsMonitorEnds() throws Throwable {
    Object monitor = new Object();
    long handle = Fragile.open(5);
    Bystander<Object> needy = bystander(pause -> Fragile.readInMonitor(monitor, handle, pause));
    assertFaults(() -> Fragile.readInMonitor(monitor, 0, null), TAG);
    assertFaults(needy::finish, RESET);
    Fragile.readInMonitor(monitor, Fragile.open(1), null);
  }

  @Test
  @Policy(FILES)
  void fileLocksPassToTheNewSandboxWhenTheLastCallLeaves() throws Throwable {
    assertTrue(Fragile.lockFile(file()));
    Bystander<Object> poller = bystander(Fragile::poll);
    assertRestarts(Probe::overflow);
    assertFalse(Fragile.lockFile(file()));
    assertFaults(poller::finish, RESET);
    assertTrue(Fragile.lockFile(file()));
  }

  @Test
  @Policy
  void aResetEndsTheCallsInEarlierSandboxesToo() throws Throwable {
    Bystander<Object> poller = bystander(Fragile::poll);
    assertRestarts(Probe::overflowWithLock);
    Sandboxes.resetGlobalSandbox("probe");
    assertFaults(poller::finish, RESET);
  }

  private static void nest(int depth, Runnable innermost) {
    Probe.callBack(depth == 0 ? innermost : () -> nest(depth - 1, innermost));
  }

  @Test
  @Policy("on-fault = reset")
  void aNestedFaultArrivesOnce() {
    SandboxFault fault = assertFaults(() -> nest(5, Probe::overflow), BOUNDS);
    assertNull(fault.getCause());
    assertTrue(fault.restarted());
    assertEquals(1, Sandboxes.counters("probe").faults());
  }

  @Test
  @Policy("timeout = 300ms")
  void aNestedTimeoutArrivesOnce() {
    assertNull(assertFaults(() -> nest(5, () -> Probe.meet(2)), TIMEOUT).getCause());
    assertEquals(1, Sandboxes.counters("probe").faults());
  }

  @Test
  @Policy
  void aNestedResetArrivesOnce() {
    Runnable reset = () -> Sandboxes.resetGlobalSandbox("probe");
    assertNull(assertFaults(() -> nest(5, reset), RESET).getCause());
  }

  @SuppressWarnings("InfiniteRecursion")
  private static void recurseInJava() {
    Probe.recurse(10);
    recurseInJava();
  }

  @Test
  @Policy("on-fault = reset")
  void recursionInJavaIsAStackOverflowErrorAndRestartsNothing() {
    long handle = Fragile.open(7);
    assertThrows(StackOverflowError.class, RestartTest::recurseInJava);
    assertEquals(7, Fragile.read(handle));
    assertEquals(0, Sandboxes.counters("probe").faults());
  }

  @Test
  @Policy
  void restartActionsRunInOrderBeforeAnyOtherCall() throws Throwable {
    assertEquals(1, Probe.count());
    CompletableFuture<Future<Integer>> rival = new CompletableFuture<>();
    Sandboxes.onRestart("probe", () -> rival.complete(Threads.start(Probe::count)));
    Sandboxes.onRestart(
        "probe",
        () -> {
          assertTrue(rival.isDone());
          for (int i = 1; i <= 100_000; i++) {
            assertEquals(i, Probe.count());
          }
        });
    assertFaults(Probe::overflow, BOUNDS);
    assertEquals(2, Probe.count());
    assertFaults(Probe::overflowWithLock, BOUNDS);
    assertEquals(2 * 100_000 + 3, Probe.count() + Threads.finish(rival.get()));
  }

  @Test
  @Policy
  void aRestartActionThatFailsIsTriedAgain() {
    Probe.count();
    AtomicInteger runs = new AtomicInteger();
    RuntimeException failure = new IllegalStateException();
    Sandboxes.onRestart(
        "probe",
        () -> {
          Probe.count();
          if (runs.incrementAndGet() == 1) {
            throw failure;
          }
        });
    Sandboxes.resetGlobalSandbox("probe");
    assertSame(failure, assertThrows(IllegalStateException.class, Probe::count));
    assertEquals(2, Probe.count());
  }

  @Test
  @Policy("timeout = 5s")
  void aStaleHandleReleasesALockThatItsCallTradedForAnOlderOne() {
    long stale = Fragile.open(1);
    Sandboxes.resetGlobalSandbox("probe");
    Fragile.takeMutex();
    assertFalse(assertFaults(() -> Fragile.readAfterTradingLocks(stale), REVOKED).restarted());
    Fragile.readLocked("READ_WRITE", Fragile.open(2), null);
  }
}
