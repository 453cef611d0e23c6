package jnitests.conformance;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import jnitests.Jvm;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Legal JNI. Maven runs this under each isolation, and as plain JNI under -Xcheck:jni. */
@Tag("conformance")
class ConformanceTest {
  private static final int FATAL_ERROR = 18;
  private static final int GET_MODULE = 233;
  private static final int JDK_25_TABLE_SIZE = 236;

  /** The JNI versions that brought the slots from {@code GET_MODULE} on. */
  private static final int[] LATE_VERSIONS = {0x90000, 0x150000, 0x180000};

  @Test
  void theIntendedBuildIsLoaded() throws Exception {
    assertEquals(!Conformance.PLAIN && !Jvm.IN_PROCESS, Conformance.isSandboxed());
    assertEquals(Conformance.PLAIN, Jvm.maps("/plain/libconformance.so"));
  }

  @TestFactory
  List<DynamicTest> cases() {
    List<DynamicTest> tests = new ArrayList<>(new Conformance().tests(".*"));
    if (Conformance.PLAIN && Jvm.VERSION < 17) {
      // There, -Xcheck:jni itself frees the elements on JNI_COMMIT.
      tests.removeIf(test -> test.getDisplayName().contains("commitWritesBack"));
    }
    tests.add(DynamicTest.dynamicTest("the cases used every function", this::walkTables));
    return tests;
  }

  /** {@code FatalError} and {@code DestroyJavaVM} end a plain JVM: the misuse suite has them. */
  private void walkTables() {
    int size = Conformance.tableSize();
    assertTrue(!Conformance.isSandboxed() || size == JDK_25_TABLE_SIZE, "slots: " + size);
    for (int slot = 0; slot < size; slot++) {
      boolean hosted =
          slot < GET_MODULE || Conformance.version() >= LATE_VERSIONS[slot - GET_MODULE];
      if (hosted || !Conformance.PLAIN) {
        assertTrue(Conformance.isFilled(slot), "slot " + slot + " is empty");
      }
      if (hosted && slot != FATAL_ERROR) {
        assertTrue(Conformance.wasUsed(slot), "no case uses slot " + slot);
      }
    }
    assertEquals(5, Conformance.vmFunctions());
  }

  @Test
  void eachTypeCrossesBothWays() {
    assertTrue(Signatures.echo(true));
    assertFalse(Signatures.echo(false));
    assertEquals(Byte.MIN_VALUE, Signatures.echo(Byte.MIN_VALUE));
    assertEquals(Character.MAX_VALUE, Signatures.echo(Character.MAX_VALUE));
    assertEquals(Short.MIN_VALUE, Signatures.echo(Short.MIN_VALUE));
    assertEquals(Integer.MIN_VALUE, Signatures.echo(Integer.MIN_VALUE));
    assertEquals(Long.MIN_VALUE + 1, Signatures.echo(Long.MIN_VALUE + 1));
    assertEquals(-0.0f, Signatures.echo(-0.0f));
    assertEquals(Float.NaN, Signatures.echo(Float.NaN));
    assertEquals(Double.MIN_VALUE, Signatures.echo(Double.MIN_VALUE));
    String text = "same";
    assertSame(text, Signatures.echo(text));
    assertNull(Signatures.echo((String) null));
    int[][] rows = {{1}};
    assertSame(rows, Signatures.echo(rows));
  }

  @Test
  void argumentsSpillFromBothKindsOfRegister() {
    assertEquals(
        "1 -2 65535 -4 -5 1099511627776 1.5 2.5 3 3.5 4.5 5.5 6.5 7.5 8.5 9.5 -10 11.5 12 65534",
        new Signatures()
            .mixed(
                true,
                (byte) -2,
                (char) 65535,
                (short) -4,
                -5,
                1L << 40,
                1.5f,
                2.5,
                "abc",
                3.5f,
                4.5,
                5.5f,
                6.5,
                7.5f,
                8.5,
                9.5f,
                (byte) -10,
                11.5,
                new int[12],
                (char) 65534));
  }

  @Test
  void aMethodTakes255Arguments() throws ReflectiveOperationException {
    int[] values = IntStream.range(0, 255).map(i -> i * i - 1000).toArray();
    Class<?>[] types = new Class<?>[values.length];
    Arrays.fill(types, int.class);
    Method all = Widest.class.getDeclaredMethod("all", types);
    assertArrayEquals(values, (int[]) all.invoke(null, Arrays.stream(values).boxed().toArray()));
  }

  @Test
  @SuppressWarnings("UnicodeInCode")
  void escapedNamesAreFound() {
    assertEquals(1, Signatures.under_score());
    assertEquals(2, Signatures.café());
    assertEquals(3, Signatures.Inner.nested());
  }

  @Test
  void theReceiverIsTheObjectOrItsClass() {
    Signatures object = new Signatures();
    assertSame(object, object.receiver());
    assertSame(Signatures.class, Signatures.staticReceiver());
  }

  @Test
  void aSynchronizedNativeMethodHoldsItsMonitor() {
    assertTrue(new Signatures().holdsLock());
  }

  @Test
  void callsAreReentrant() {
    assertEquals(2 * (20 * 21 / 2), Signatures.descend(20, new int[] {2}));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 100_000})
  void elementsAreKeptAcrossCallsCollectionsAndThreads(int size) throws Exception {
    int[] array = new int[size];
    array[0] = 41;
    Signatures.keep(array);
    System.gc();
    CompletableFuture.runAsync(Signatures::incrementAndRelease).get();
    assertEquals(42, array[0]);
  }

  @Test
  void aPointerTravelsInALong() {
    long first = Signatures.open(1);
    long second = Signatures.open(2);
    assertEquals(1, Signatures.close(first));
    assertEquals(2, Signatures.close(second));
  }

  @Test
  void onLoadRunsOnceAndRegistersMethods() {
    Conformance.load(Registered.class);
    assertEquals(1, Registered.loads());
    assertSame(Registered.class, Registered.classFoundOnLoad());
  }
}
