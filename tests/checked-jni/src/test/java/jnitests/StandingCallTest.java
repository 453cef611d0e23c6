package jnitests;

import static cherijni.SandboxFault.Kind.ABORT;
import static cherijni.SandboxFault.Kind.REVOKED;
import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.lang.ref.WeakReference;
import org.junit.jupiter.api.Test;

/** A thread that keeps calling one sandbox takes a quicker way in, and nothing else changes. */
class StandingCallTest {
  /** More than it takes for a thread to reserve its seat. */
  private static final int MANY = 5000;

  private enum Step {
    COUNT,
    KEEP_REFERENCE,
    USE_REFERENCE,
    KEEP_PIN,
    USE_PIN,
    READ_PAST_END,
    HAS_EXCEPTION,
    MAKE_REFERENCES,
    ROUND_UP,
    ROUNDS_UP,
    NEST,
    ABORT
  }

  static final class Natives {
    static {
      Sandboxes.bind(Natives.class);
    }

    @Sandbox(SandboxClass = "probe")
    static native int step(int step, int[] array);

    @Sandbox(SandboxClass = "probe")
    static native byte echoByte(byte value);

    @Sandbox(SandboxClass = "probe")
    static native boolean isOdd(int value);

    @Sandbox(SandboxClass = "probe")
    static native long echoLong(long value);

    @Sandbox(SandboxClass = "probe")
    static native Object either(Object first, Object second);

    @Sandbox(SandboxClass = "probe")
    static native double sum(short a, double b, int[] c, long d, float e, char f);

    @Sandbox(SandboxClass = "probe")
    static native long open();

    @Sandbox(SandboxClass = "probe")
    static native int read(long handle);

    static int count() {
      return take(Step.COUNT);
    }
  }

  private static int take(Step step) {
    return take(step, new int[1]);
  }

  @SuppressWarnings("EnumOrdinal")
  private static int take(Step step, int[] array) {
    return Natives.step(step.ordinal(), array);
  }

  private static void warmUp() {
    for (int i = 0; i < MANY; i++) {
      assertEquals(0, take(Step.HAS_EXCEPTION));
    }
  }

  @Test
  @Policy
  void argumentsAndResultsKeepTheirValues() {
    int[] array = new int[3];
    for (int i = 0; i < MANY; i++) {
      assertEquals((byte) i, Natives.echoByte((byte) i));
      assertEquals(i % 2 != 0, Natives.isOdd(i));
      assertEquals((long) i << i, Natives.echoLong((long) i << i));
      assertSame(array, i % 2 == 0 ? Natives.either(array, this) : Natives.either(null, array));
      assertEquals(i + 65_537.75, Natives.sum((short) -1, 0.5, array, i, 0.25f, '\uffff'));
    }
  }

  @Test
  @Policy
  void referencesAndPinsEndWithTheirCall() {
    warmUp();
    take(Step.KEEP_REFERENCE);
    assertFaults(() -> take(Step.USE_REFERENCE), REVOKED);
    warmUp();
    int[] array = {4};
    assertEquals(5, take(Step.KEEP_PIN, array));
    assertEquals(5, array[0]);
    assertFaults(() -> take(Step.USE_PIN), REVOKED);
    assertEquals(1, take(Step.COUNT));
  }

  @Test
  @Policy
  void anExceptionFromAShortCutIsThrownOnce() {
    warmUp();
    assertThrows(ArrayIndexOutOfBoundsException.class, () -> take(Step.READ_PAST_END));
    assertEquals(0, take(Step.HAS_EXCEPTION));
  }

  @Test
  @Policy("references = 100")
  void localReferencesAreCountedForEachCall() {
    for (int i = 0; i < MANY; i++) {
      assertEquals(1, take(Step.MAKE_REFERENCES));
    }
  }

  @Test
  @Policy
  void roundingEndsWithItsCall() {
    warmUp();
    assertEquals(1, take(Step.ROUND_UP));
    assertEquals(0, take(Step.ROUNDS_UP));
  }

  @Test
  @Policy
  void aNestedCallLeavesTheOuterOneItsReferences() {
    warmUp();
    assertEquals(1 + 1, take(Step.NEST));
    assertEquals(2 + 1, take(Step.NEST));
  }

  @Test
  @Policy("on-fault = reset")
  void aRestartSendsTheNextCallToAFreshSandbox() throws Throwable {
    warmUp();
    assertEquals(1, take(Step.COUNT));
    assertFaults(() -> take(Step.ABORT), ABORT);
    assertEquals(1, take(Step.COUNT));
    warmUp();
    assertFaults(() -> Threads.finish(Threads.start(() -> take(Step.ABORT))), ABORT);
    assertEquals(1, take(Step.COUNT));
    warmUp();
    Sandboxes.resetGlobalSandbox("probe");
    assertEquals(1, take(Step.COUNT));
  }

  @Test
  @Policy
  void aStaleHandleFaultsBeforeTheCall() {
    long stale = Natives.open();
    Sandboxes.resetGlobalSandbox("probe");
    long live = Natives.open();
    for (int i = 0; i < MANY; i++) {
      assertEquals(0, Natives.read(live));
    }
    assertFaults(() -> Natives.read(stale), REVOKED);
    assertEquals(0, Natives.read(live));
  }

  @Test
  @Policy
  void eachObjectAndClassKeepsItsOwnSandbox() {
    Scoped first = new Scoped();
    Scoped second = new Scoped();
    for (int round = 0; round < 2; round++) {
      for (int i = 1; i <= MANY; i++) {
        assertEquals(round * MANY + i, first.object());
      }
      assertEquals(round + 1, first.otherObject());
      for (int i = 1; i <= MANY; i++) {
        assertEquals(round * MANY + i, second.object());
      }
    }
    for (int i = 2 * MANY + 1; i < 3 * MANY; i++) {
      assertEquals(i, first.object());
      assertEquals(i, second.object());
    }
  }

  @Test
  @Policy
  void anObjectThatWasCalledOftenIsStillCollected() throws InterruptedException {
    WeakReference<Scoped> called = callOften();
    Threads.awaitCollecting("the object is collected", () -> called.get() == null);
    assertEquals(1, new Scoped().object());
  }

  private static WeakReference<Scoped> callOften() {
    Scoped object = new Scoped();
    for (int i = 1; i <= MANY; i++) {
      assertEquals(i, object.object());
    }
    return new WeakReference<>(object);
  }

  @Test
  @Policy
  void anObjectsSandboxCatchesUpWithAnotherThreadsInitialiser() throws Throwable {
    Initialised object = new Initialised();
    for (int i = 0; i < MANY; i++) {
      assertEquals(Initialised.SUM, object.object(object, Initialised.HANDLE));
    }
    assertEquals(107, (long) Threads.finish(Threads.start(() -> Initialised.Lazy.total())));
    assertEquals(Initialised.SUM + 7, object.object(object, Initialised.HANDLE));
  }
}
