package cherijni.released;

import cherijni.Sandbox;
import cherijni.Sandboxes;

/** A small library, under the release's example of a policy, which uses every key that it had. */
@Sandbox(SandboxClass = "db")
final class Db {
  static {
    System.setProperty(
        "cherijni.policy", Release.SOURCES.resolve("tests/kernel/example.policy").toString());
    Sandboxes.bind(Db.class);
    initIDs();
  }

  private Db() {}

  static int twice(int value) {
    return 2 * value;
  }

  private static native void initIDs();

  /** Adds the numbers, the length of the text, and {@code twice(small)}. */
  static native double mix(byte small, long large, float real, String text);

  static native void square(int[] values, int length);

  static native String variable(String name);

  /** Appends twice the number that the file holds. Returns zero, or an errno. */
  static native int appendDouble(String path);

  /** Adds to a total under a mutex, and returns the total. */
  static native int add(int amount);

  static native int countOnThreads(int threads, int rounds);

  /** Returns the handle of four ints, of which the first is the value. */
  static native long open(int value);

  static native int read(long handle, int index);

  static native int readLocked(long handle, int index);

  static native int elementOr(int index, int otherwise);
}
