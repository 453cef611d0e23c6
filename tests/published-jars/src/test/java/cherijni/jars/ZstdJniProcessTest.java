package cherijni.jars;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdInputStream;
import com.github.luben.zstd.ZstdOutputStream;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The jar's own library, whose Huffman decoder is assembly. */
@Tag("process-only")
@Timeout(120)
class ZstdJniProcessTest {
  private static final int LEVEL = 3;

  @BeforeAll
  static void loadTheLibrary() throws IOException {
    Helpers.confine("zstd-jni");
    assertTrue(Zstd.maxCompressionLevel() > 0);
    Helpers.assertRunsOutsideTheJvm(Zstd.class, "libzstd-jni");
  }

  /** Skewed bytes with few repeats, so that most of them are Huffman-coded. */
  private static byte[] sample(int size) {
    Random random = new Random(size);
    byte[] bytes = new byte[size];
    for (int i = 0; i < size; i++) {
      bytes[i] = (byte) (random.nextInt(8) * random.nextInt(8));
    }
    return bytes;
  }

  private static void assertRoundTrip(int size) {
    byte[] data = sample(size);
    assertArrayEquals(data, Zstd.decompress(Zstd.compress(data, LEVEL), size));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 1000, 65_536, 3_000_000})
  void restoresArrays(int size) {
    assertRoundTrip(size);
  }

  static final class Digest {
    public static void main(String[] args) {
      System.out.println(compute());
    }

    static int compute() {
      return Arrays.hashCode(Zstd.compress(sample(500_000), LEVEL));
    }

    private Digest() {}
  }

  @Test
  void compressesAsPlainJniDoes(@TempDir Path folder) throws Exception {
    new ChildJvm(folder, Digest.class).assertPrinted(String.valueOf(Digest.compute()));
  }

  @Test
  void threadsFillSlicesOfOneLargeArray() {
    byte[] data = sample(4096);
    byte[] packed = Zstd.compress(data, LEVEL);
    byte[] whole = new byte[1000 * data.length];
    IntStream.range(0, 1000)
        .parallel()
        .forEach(
            slice ->
                Zstd.decompressByteArray(
                    whole, slice * data.length, data.length, packed, 0, packed.length));
    for (int start = 0; start < whole.length; start += data.length) {
      assertArrayEquals(data, Arrays.copyOfRange(whole, start, start + data.length));
    }
  }

  @Test
  void itsWorkersCompressAStream() throws IOException {
    byte[] data = sample(6_000_000);
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (ZstdOutputStream output = new ZstdOutputStream(packed, 1).setWorkers(4)) {
      output.write(data);
    }
    byte[] restored = new byte[data.length];
    try (DataInputStream input =
        new DataInputStream(new ZstdInputStream(new ByteArrayInputStream(packed.toByteArray())))) {
      input.readFully(restored);
    }
    assertArrayEquals(data, restored);
  }

  @Test
  void itsWorkersReadACriticalArray() {
    byte[] data = sample(6_000_000);
    try (ZstdCompressCtx context = new ZstdCompressCtx().setLevel(1).setWorkers(4)) {
      assertArrayEquals(data, Zstd.decompress(context.compress(data), data.length));
    }
  }

  @Test
  void restoresDirectBuffers() {
    ByteBuffer data = ByteBuffer.allocateDirect(300_000);
    data.duplicate().put(sample(data.capacity()));
    assertEquals(data, Zstd.decompress(Zstd.compress(data.duplicate(), LEVEL), data.capacity()));
  }

  @Test
  void compressesOffHeapMemoryByItsAddress() {
    byte[] data = sample(100_000);
    ByteBuffer from = Sandboxes.allocate("zstd-jni", data.length).put(data);
    ByteBuffer into = Sandboxes.allocate("zstd-jni", data.length);
    long size =
        Zstd.compressUnsafe(
            Sandboxes.address(into), data.length, Sandboxes.address(from), data.length, LEVEL);
    byte[] packed = new byte[(int) size];
    into.get(packed);
    assertArrayEquals(data, Zstd.decompress(packed, from.capacity()));
  }

  @Test
  void aWildAddressCostsOneCall() {
    SandboxFault fault =
        assertThrows(SandboxFault.class, () -> Zstd.compressUnsafe(16, 1000, 16, 100, LEVEL));
    assertEquals(SandboxFault.Kind.CRASH, fault.kind());
    assertTrue(Arrays.toString(fault.getStackTrace()).contains("Zstd_compressUnsafe"));
    assertRoundTrip(1000);
  }
}
