package jnitests;

import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandbox;
import cherijni.SandboxFault.Kind;
import cherijni.Sandboxes;
import java.lang.management.ManagementFactory;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Elements give the results of HotSpot's copies, though some are the array itself. */
@Sandbox(SandboxClass = "probe")
class ElementsTest {
  private static final int COUNT = 10_000;
  private static final int ABORT = 2;

  static {
    Sandboxes.bind(ElementsTest.class);
  }

  private final int[] array = ascending();

  /** Negates the sum if the elements were a copy. */
  private static native int sumInPlace(int[] array);

  /** Releases {@code to} first. Returns how many of the two were copies. */
  private static native int reverse(int[] from, int[] to, int modeOfFrom);

  private static native void scribble(int[] array, int mode);

  private static native void scribbleInAHelperAndAbort(int[] array);

  private static native void scribbleThroughMemoryAndAbort(int[] array);

  private static native void scribbleAndLeak(int[] array);

  private static native void commitThenAbort(int[] array);

  private static native void scribbleBefore(int[] array, Runnable task);

  private static native int readAfter(int[] array, Runnable task);

  private static native int readAt(int[] array, int index);

  private static native int readAfterRelease(int[] array);

  private static native void releaseAsAnother(int[] array, int[] another);

  private static native void incrementSix(int[] a, int[] b, int[] c, int[] d, int[] e, int[] f);

  private static int[] ascending() {
    return IntStream.range(0, COUNT).toArray();
  }

  private static int[] descending() {
    return IntStream.range(0, COUNT).map(i -> COUNT - 1 - i).toArray();
  }

  static boolean pinsSingleObjects() {
    String collector = ManagementFactory.getGarbageCollectorMXBeans().get(0).getName();
    return !ManagementFactory.getRuntimeMXBean().getInputArguments().contains("-Xcheck:jni")
        && (collector.startsWith("Shenandoah")
            || (collector.startsWith("G1") && Jvm.VERSION >= 22));
  }

  @Test
  void whatIsOnlyReadOrNeverAbortedIsInPlace() {
    int sum = IntStream.of(array).sum();
    assertEquals(pinsSingleObjects() ? sum : -sum, sumInPlace(array));
    int[] reversed = new int[COUNT];
    assertEquals(pinsSingleObjects() ? 0 : 2, reverse(array, reversed, ABORT));
    assertArrayEquals(descending(), reversed);
  }

  @Test
  void oneArrayThatIsGotTwiceIsTwoCopies() {
    reverse(array, array, ABORT);
    assertArrayEquals(descending(), array);
    reverse(array, array, 0);
    assertArrayEquals(descending(), array);
  }

  @Test
  void storesThatAreAbortedOrNeverReleasedAreDropped() {
    scribble(array, ABORT);
    scribbleInAHelperAndAbort(array);
    scribbleThroughMemoryAndAbort(array);
    scribbleAndLeak(array);
    assertArrayEquals(ascending(), array);
    scribble(array, 0);
    assertEquals(7, array[0]);
  }

  @Test
  void shortArraysAreCopiesWithTheSameResults() {
    int[] few = {1, 2, 3, 4};
    assertEquals(-10, sumInPlace(few));
    assertEquals(2, reverse(few, few, ABORT));
    assertArrayEquals(new int[] {4, 3, 2, 1}, few);
    int[][] six = {{0}, {1}, {2}, {3}, {4}, {5}};
    incrementSix(six[0], six[1], six[2], six[3], six[4], six[5]);
    assertArrayEquals(new int[][] {{1}, {2}, {3}, {4}, {5}, {6}}, six);
  }

  @Test
  void aShortCopyHasExactBoundsAndEndsAtItsRelease() {
    int[] few = {1, 2, 3, 4};
    // More often than a thread has places for such copies.
    for (int round = 0; round < 6; round++) {
      assertFaults(() -> readAt(few, 4), Kind.BOUNDS);
      assertFaults(() -> readAfterRelease(few), Kind.REVOKED);
      assertFaults(() -> releaseAsAnother(few, new int[4]), Kind.JNI_MISUSE);
      assertEquals(4, readAt(few, 3));
    }
    assertArrayEquals(new int[] {1, 2, 3, 4}, few);
  }

  /** Calls take a short cut once their thread has made 4,096 in a row. */
  @Test
  void hotMethodsGiveTheSameResultsAndFaults() {
    int[] few = {1, 2, 3, 4};
    int[][] six = new int[6][1];
    for (int call = 1; call <= 12_000; call++) {
      assertEquals(few[call % 4], readAt(few, call % 4));
      incrementSix(six[0], six[1], six[2], six[3], six[4], six[5]);
      assertEquals(call, six[call % 6][0]);
      if (call % 3_000 == 0) {
        assertFaults(() -> readAt(few, 4), Kind.BOUNDS);
        assertFaults(() -> incrementSix(few, few, few, few, few, null), Kind.JNI_MISUSE);
        assertArrayEquals(new int[] {1, 2, 3, 4}, few);
      }
    }
  }

  static void readToTheEnd() {
    for (int length : new int[] {1, 7, COUNT}) {
      int[] values = IntStream.range(0, length).toArray();
      assertEquals(length - 1, readAt(values, length - 1));
      assertFaults(() -> readAt(values, length), Kind.BOUNDS);
    }
  }

  @Test
  void lengthsAreExactWhileADebuggerWatchesAField() throws Exception {
    String agent = "-agentpath:" + Jvm.SANDBOXED.resolveSibling("plain/libwatcher.so");
    assertTrue(Jvm.run(ElementsTest.class, "readToTheEnd", agent).contains("watching"));
  }

  @Test
  void anAbortKeepsWhatWasCommitted() {
    commitThenAbort(array);
    assertEquals(7, array[0]);
  }

  @Test
  void neitherSideSeesTheOthersStoresBeforeTheRelease() {
    assertEquals(0, readAfter(array, () -> array[0] = 5));
    scribbleBefore(array, () -> assertEquals(5, array[0]));
    assertEquals(7, array[0]);
  }
}
