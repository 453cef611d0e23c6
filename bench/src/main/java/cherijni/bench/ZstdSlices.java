package cherijni.bench;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import java.io.IOException;

/** The published zstd-jni, on 4 KiB of one large array in each call. The size is the array's. */
final class ZstdSlices extends Benchmark {
  private static final int SLICE = 4096;

  private final ZstdCompressCtx context = new ZstdCompressCtx();
  private final byte[] room = new byte[2 * SLICE];
  private byte[] array;
  private int packedSize;
  private int offset;

  @Override
  void prepare(int size) throws IOException {
    byte[] text = corpus(SLICE);
    packedSize = Zstd.compress(text).length;
    array = new byte[size];
    for (int start = 0; start < size; start += SLICE) {
      System.arraycopy(text, 0, array, start, SLICE);
    }
  }

  void compress(int count) {
    for (int i = 0; i < count; i++) {
      offset = (offset + SLICE) % array.length;
      check(context.compressByteArray(room, 0, room.length, array, offset, SLICE) == packedSize);
    }
  }

  @Override
  void finish() {
    context.close();
  }
}
