package cherijni.bench;

import java.util.Random;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** The paper's Figure 2. */
@State(Scope.Thread)
public class Matrices {
  @Param("50")
  public int size;

  private final Natives natives = new Natives();
  private int[] left;
  private int[] right;
  private int[] product;

  @Setup
  public void fill() {
    Random random = new Random(1);
    left = random.ints((long) size * size).toArray();
    right = random.ints((long) size * size).toArray();
    product = new int[size * size];
  }

  @Benchmark
  public void multiply() {
    natives.multiply(left, right, product, size);
  }

  @TearDown
  public void checkProduct() {
    for (int i = 0; i < product.length; i++) {
      int expected = 0;
      for (int k = 0; k < size; k++) {
        expected += left[i / size * size + k] * right[k * size + i % size];
      }
      Natives.check(product[i] == expected);
    }
  }
}
