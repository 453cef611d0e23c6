package cherijni.bench;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** The paper's Figures 3 and 4: zlib, from one direct buffer to another. The size is in bytes. */
final class Compression extends Benchmark {
  private final Natives natives = new Natives();
  private byte[] text;
  private ByteBuffer plain;
  private ByteBuffer packed;
  private ByteBuffer output;
  private int deflated;
  private int inflated;

  private static ByteBuffer direct(byte[] bytes, int length) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(length);
    buffer.put(bytes, 0, length);
    return buffer;
  }

  @Override
  void prepare(int size) throws IOException {
    text = corpus(size);
    byte[] room = new byte[2 * size + 64];
    Deflater deflater = new Deflater();
    deflater.setInput(text);
    deflater.finish();
    packed = direct(room, deflater.deflate(room));
    deflater.end();
    plain = direct(text, size);
    output = ByteBuffer.allocateDirect(room.length);
  }

  void deflate(int count) {
    for (int i = 0; i < count; i++) {
      deflated = natives.deflate(plain, output);
    }
  }

  void inflate(int count) {
    for (int i = 0; i < count; i++) {
      inflated = natives.inflate(packed, output);
    }
  }

  void inflateInFreshSandbox(int count) {
    for (int i = 0; i < count; i++) {
      inflated = natives.inflateInFreshSandbox(packed, output);
    }
  }

  @Override
  void finish() throws DataFormatException {
    byte[] result = new byte[deflated + inflated];
    output.get(result);
    if (deflated > 0) {
      Inflater inflater = new Inflater();
      inflater.setInput(result);
      byte[] restored = new byte[text.length + 1];
      result = Arrays.copyOf(restored, inflater.inflate(restored));
      inflater.end();
    }
    check(Arrays.equals(text, result));
  }
}
