package app;

import cherijni.Sandboxes;

/** Stands for a class in someone else's jar. */
public final class Library {
  private Library() {}

  public static void load(String path) {
    System.load(path);
  }

  public static void reset() {
    Sandboxes.resetGlobalSandbox("probe");
  }

  public static native int next();

  /** Keeps a global reference to this class. */
  public static native void keep();

  static native int divide(int divisor);

  static native String property(String name);

  /** Looks for the class {@code Stranger}. */
  static native boolean finds();

  /** Returns zero or {@code errno}. */
  static native int connect(int loopbackPort);

  /** Returns zero or {@code errno}. */
  public static native int open(String path, boolean onThread);
}
