package cherijni.bench;

import java.util.Arrays;

/** Sums 4 KiB of one large array in each call. The size is the array's. */
final class Slices extends Benchmark {
  private static final int SLICE = 4096;

  private final Natives natives = new Natives();
  private byte[] array;
  private int offset;

  @Override
  void prepare(int size) {
    array = new byte[size];
    Arrays.fill(array, (byte) 3);
  }

  void sum(int count) {
    for (int i = 0; i < count; i++) {
      offset = (offset + SLICE) % array.length;
      check(natives.sumSlice(array, offset, SLICE) == 3 * SLICE);
    }
  }
}
