package cherijni.sum;

import cherijni.Sandbox;
import cherijni.Sandboxes;

/** The smallest sandbox class: one native method, with a bug that its caller can reach. */
public final class Sum {
  static {
    Sandboxes.bind(Sum.class);
  }

  private Sum() {}

  /** Adds the first {@code length} values. The C code does not check that there are as many. */
  @Sandbox(SandboxClass = "sum")
  public static native int sumArray(int[] values, int length);
}
