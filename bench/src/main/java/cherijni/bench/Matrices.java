package cherijni.bench;

import java.util.Random;

/** The paper's Figure 2. The size is the side, which the C gets as an argument. */
final class Matrices extends Benchmark {
  private final Natives natives = new Natives();
  private int side;
  private int[] left;
  private int[] right;
  private int[] product;

  @Override
  void prepare(int size) {
    Random random = new Random(1);
    side = size;
    left = random.ints((long) side * side).toArray();
    right = random.ints((long) side * side).toArray();
    product = new int[side * side];
  }

  void multiply(int count) {
    for (int i = 0; i < count; i++) {
      natives.multiply(left, right, product, side);
    }
  }

  @Override
  void finish() {
    for (int i = 0; i < product.length; i++) {
      int expected = 0;
      for (int k = 0; k < side; k++) {
        expected += left[i / side * side + k] * right[k * side + i % side];
      }
      check(product[i] == expected);
    }
  }
}
