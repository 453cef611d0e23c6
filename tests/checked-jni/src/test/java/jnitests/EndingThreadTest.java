package jnitests;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

/** A thread of a plain library may call Java after the runtime has dropped its state. */
class EndingThreadTest {
  static {
    System.load(System.getProperty("suites.natives") + "/plain/libending.so");
  }

  /** Runs the task on a new native thread, and again while that thread ends. */
  private static native void runTwice(Runnable task);

  @Test
  void aThreadCanCallASandboxWhileItEnds() {
    Small small = new Small();
    for (int threads = 1; threads <= 20; threads++) {
      runTwice(small::touch);
      assertEquals(3 * threads, small.touch());
    }
  }
}
