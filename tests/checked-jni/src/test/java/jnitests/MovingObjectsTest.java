package jnitests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

/** A collector may move an object while C keeps reading it, and use its old place for another. */
class MovingObjectsTest {
  private static final int VALUE = 8;

  @SuppressWarnings("unused")
  private static volatile Object garbage;

  static final class Natives {
    static {
      Sandboxes.bind(Natives.class);
    }

    long value = VALUE;

    /** Reads the field, the length or the first element, if {@code what} is 0, 1 or 2. */
    @Sandbox(SandboxClass = "probe")
    static native long keepReading(int what, Natives holder, long[] array, long expected);
  }

  private static void litter(int count) {
    for (int i = 0; i < count; i++) {
      byte[] bytes = new byte[200];
      Arrays.fill(bytes, (byte) 0x7f);
      garbage = bytes;
    }
  }

  static void readBesideCollections() {
    Thread collector =
        new Thread(
            () -> {
              while (true) {
                litter(200_000);
                System.gc();
              }
            });
    collector.setDaemon(true);
    collector.start();
    for (int round = 0; round < 9; round++) {
      // Garbage on both sides makes their page worth emptying.
      litter(10_000);
      Natives holder = new Natives();
      long[] array = new long[VALUE];
      array[0] = VALUE;
      litter(10_000);
      assertEquals(VALUE, Natives.keepReading(round % 3, holder, array, VALUE), "round " + round);
    }
  }

  @Test
  void readsStayRightUnderZgc() throws Exception {
    assumeTrue(Jvm.VERSION >= 15 && Jvm.hasDefaultCollector() && !Jvm.SANITIZED);
    Jvm.run(MovingObjectsTest.class, "readBesideCollections", "-Xmx128m", "-XX:+UseZGC");
  }

  @Test
  void readsStayRightUnderTheSuitesCollector() throws Exception {
    Jvm.run(MovingObjectsTest.class, "readBesideCollections", "-Xmx128m");
  }
}
