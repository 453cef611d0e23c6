package cherijni.bench;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** The paper's Figures 3 and 4: zlib, from one direct buffer to another. */
@State(Scope.Thread)
public class Compression {
  @Param("65536")
  public int size;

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

  @Setup
  public void readCorpus() throws IOException {
    byte[] corpus = Files.readAllBytes(Paths.get(System.getenv("BENCH_CORPUS")));
    text = Arrays.copyOfRange(corpus, corpus.length / 2, corpus.length / 2 + size);
    byte[] room = new byte[2 * size + 64];
    Deflater deflater = new Deflater();
    deflater.setInput(text);
    deflater.finish();
    packed = direct(room, deflater.deflate(room));
    deflater.end();
    plain = direct(text, size);
    output = ByteBuffer.allocateDirect(room.length);
  }

  @Benchmark
  public void deflate() {
    deflated = natives.deflate(plain, output);
  }

  @Benchmark
  public void inflate() {
    inflated = natives.inflate(packed, output);
  }

  @Benchmark
  public void inflateInFreshSandbox() {
    inflated = natives.inflateInFreshSandbox(packed, output);
  }

  @TearDown
  public void checkOutput() throws DataFormatException {
    byte[] result = new byte[deflated + inflated];
    output.get(result);
    if (deflated > 0) {
      Inflater inflater = new Inflater();
      inflater.setInput(result);
      byte[] restored = new byte[size + 1];
      result = Arrays.copyOf(restored, inflater.inflate(restored));
      inflater.end();
    }
    Natives.check(Arrays.equals(text, result));
  }
}
