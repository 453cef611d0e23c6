package jnitests.conformance;

import cherijni.Sandbox;

/** Native methods of many shapes. */
@Sandbox(SandboxClass = "conformance")
@SuppressWarnings("UnicodeInCode")
final class Signatures {
  static {
    Conformance.load(Signatures.class);
  }

  static native boolean echo(boolean value);

  static native byte echo(byte value);

  static native char echo(char value);

  static native short echo(short value);

  static native int echo(int value);

  static native long echo(long value);

  static native float echo(float value);

  static native double echo(double value);

  static native String echo(String value);

  static native int[][] echo(int[][] value);

  static native int under_score();

  static native int café();

  native Object receiver();

  static native Object staticReceiver();

  synchronized native boolean holdsLock();

  boolean locked() {
    return Thread.holdsLock(this);
  }

  native String mixed(
      boolean z,
      byte b,
      char c,
      short s,
      int i,
      long j,
      float f1,
      double d1,
      String text,
      float f2,
      double d2,
      float f3,
      double d3,
      float f4,
      double d4,
      float f5,
      byte stackByte,
      double d5,
      int[] array,
      char stackChar);

  static native int descend(int depth, int[] trail);

  static int descendFromJava(int depth, int[] trail) {
    return descend(depth, trail);
  }

  static native void keep(int[] array);

  static native void incrementAndRelease();

  static native long open(int value);

  static native int close(long handle);

  static final class Inner {
    static {
      Conformance.load(Inner.class);
    }

    private Inner() {}

    @Sandbox(SandboxClass = "conformance")
    static native int nested();
  }
}
