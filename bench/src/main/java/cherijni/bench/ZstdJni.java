package cherijni.bench;

import com.github.luben.zstd.Zstd;
import java.io.IOException;
import java.util.Arrays;

/** The published zstd-jni, from one array to another. The size is in bytes. */
final class ZstdJni extends Benchmark {
  private static final int LEVEL = 3;

  private byte[] text;
  private byte[] packed;
  private byte[] room;

  @Override
  void prepare(int size) throws IOException {
    text = corpus(size);
    packed = Zstd.compress(text, LEVEL);
    room = new byte[(int) Zstd.compressBound(size)];
  }

  void compress(int count) {
    for (int i = 0; i < count; i++) {
      check(Zstd.compress(room, text, LEVEL) == packed.length);
    }
  }

  void decompress(int count) {
    for (int i = 0; i < count; i++) {
      check(Zstd.decompress(room, packed) == text.length);
    }
  }

  @Override
  void finish() {
    check(
        Arrays.equals(Arrays.copyOf(room, packed.length), packed)
            || Arrays.equals(Arrays.copyOf(room, text.length), text));
  }
}
