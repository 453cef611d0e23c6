package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.nio.ByteBuffer;
import outside.Parameter;

/** Native methods that fault, stall or call back, in the Global sandbox of "probe". */
@Sandbox(SandboxClass = "probe")
final class Probe {
  static {
    Sandboxes.bind(Probe.class);
  }

  /** The ways in which {@link #stall} never returns. */
  enum Stall {
    SPIN,
    SPIN_PINNED,
    SPIN_IN_JNI,
    SLEEP,
    READ,
    DEADLOCK,
    CONDITION
  }

  private Probe() {}

  /** Increments a global, which tells whether the sandbox is fresh. */
  static native int count();

  static native void mention(Parameter parameter);

  static native void overflow();

  static native int lineOfOverflow();

  static native void overflowGlobal();

  static native void overflowLocal();

  static native void overflowWithLock();

  /** Faults with a global reference, a monitor, elements and a critical array in hand. */
  static native void overflowHolding(Object object, int[] array);

  static native void throwAndOverflow();

  static native void fatalError(String text);

  static native long recurse(long depth);

  static native void allocateAndFree(int pairs);

  static native String asString(Object object);

  static native Runnable asRunnable(Object object);

  static native int[] asInts(Object object);

  static native Object pointerAsObject();

  static native boolean asBoolean(int value);

  static native Object deleteAndReturn(Object object);

  static native Object throwAndReturnRubbish();

  /** Runs the task, and then counts. */
  static native int callBack(Runnable task);

  /** Spins until this many threads are inside. */
  static native void meet(int threads);

  static native void exitMonitor(Object object);

  /** Sets the first byte of {@code entered}, and stalls. */
  @SuppressWarnings("EnumOrdinal")
  static void stall(String how, ByteBuffer entered) {
    stall(Stall.valueOf(how).ordinal(), entered);
  }

  private static native void stall(int how, ByteBuffer entered);

  static native void startSpinningWorker();

  static native int gunzip(byte[] file);
}
