package cherijni.matrix;

import cherijni.Sandbox;
import cherijni.Sandboxes;

/** The paper's matrix product: C works on three Java arrays in place, with no copy. */
public final class Matrix {
  static {
    Sandboxes.bind(Matrix.class);
  }

  private Matrix() {}

  /**
   * Multiplies two matrices of {@code size} by {@code size} values, stored by rows, into a third
   * array. An array that is too short is a {@link cherijni.SandboxFault}.
   */
  @Sandbox(SandboxClass = "matrix")
  public static native void multiply(int[] left, int[] right, int[] product, int size);
}
