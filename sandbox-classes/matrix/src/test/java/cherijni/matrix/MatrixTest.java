package cherijni.matrix;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import cherijni.SandboxFault;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MatrixTest {
  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2, 7, 8, 33, 50})
  void agreesWithJava(int size) {
    Random random = new Random(size);
    int[] left = random.ints((long) size * size).toArray();
    int[] right = random.ints((long) size * size).toArray();
    int[] expected = new int[size * size];
    for (int i = 0; i < expected.length; i++) {
      for (int k = 0; k < size; k++) {
        expected[i] += left[i / size * size + k] * right[k * size + i % size];
      }
    }
    int[] product = new int[size * size];
    Matrix.multiply(left, right, product, size);
    assertArrayEquals(expected, product);
  }

  @Test
  void squaresOneArrayPassedTwice() {
    int[] matrix = {1, 2, 3, 4};
    int[] product = new int[4];
    Matrix.multiply(matrix, matrix, product, 2);
    assertArrayEquals(new int[] {7, 10, 15, 22}, product);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2})
  void anArrayOneValueShortFaults(int shortOne) {
    int[][] arrays = {new int[2500], new int[2500], new int[2500]};
    arrays[shortOne] = new int[2499];
    SandboxFault fault =
        assertThrows(
            SandboxFault.class, () -> Matrix.multiply(arrays[0], arrays[1], arrays[2], 50));
    assertEquals(SandboxFault.Kind.BOUNDS, fault.kind());
    agreesWithJava(50);
  }
}
