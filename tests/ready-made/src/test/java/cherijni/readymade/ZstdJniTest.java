package cherijni.readymade;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.REVOKED;
import static cherijni.SandboxFault.Kind.TAG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdDictCompress;
import com.github.luben.zstd.ZstdDictDecompress;
import com.github.luben.zstd.ZstdDictTrainer;
import com.github.luben.zstd.ZstdException;
import com.github.luben.zstd.ZstdInputStream;
import com.github.luben.zstd.ZstdOutputStream;
import io.netty.util.internal.PlatformDependent;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ZstdJniTest {
  private static final byte[] TEXT = Samples.text(1, 300_000);

  @BeforeAll
  static void theJarOnTheClassPathIsEnough() {
    Zstd.compressBound(1);
    assertTrue(Sandboxes.isSandboxed(Zstd.class));
  }

  /** The hashes are of what the jar's own library writes, with one level for each strategy. */
  @ParameterizedTest
  @CsvSource({
    "-5, 1853915415",
    "1, -351056998",
    "3, 1647638975",
    "5, 1788216720",
    "7, -1728649566",
    "9, -1550548627",
    "13, -432524937",
    "16, -856747441",
    "17, -460687980",
    "19, 119525035"
  })
  void writesThePlainLibrarysBytes(int level, int hash) {
    byte[] packed = Zstd.compress(TEXT, level);
    assertEquals(hash, Arrays.hashCode(packed));
    assertArrayEquals(TEXT, Zstd.decompress(packed, TEXT.length));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 2})
  void roundTripsAStream(int workers) throws IOException {
    byte[] text = Samples.text(2, 12_000_000);
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (ZstdOutputStream stream = new ZstdOutputStream(packed, 1)) {
      stream.setWorkers(workers).setChecksum(true).write(text);
    }
    byte[] restored = new byte[text.length];
    try (ZstdInputStream in = new ZstdInputStream(new ByteArrayInputStream(packed.toByteArray()))) {
      new DataInputStream(in).readFully(restored);
    }
    assertArrayEquals(text, restored);
  }

  @Test
  void workersShareOneArray() {
    byte[] text = Samples.text(3, 12_000_000);
    try (ZstdCompressCtx context = new ZstdCompressCtx()) {
      byte[] packed = context.setLevel(1).setWorkers(2).compress(text);
      assertArrayEquals(text, Zstd.decompress(packed, text.length));
    }
  }

  @Test
  void roundTripsDirectBuffers() {
    ByteBuffer input = ByteBuffer.allocateDirect(TEXT.length);
    input.duplicate().put(TEXT);
    assertEquals(ByteBuffer.wrap(TEXT), Zstd.decompress(Zstd.compress(input, 3), TEXT.length));
  }

  @Test
  void trainsAndUsesADictionary() {
    ZstdDictTrainer trainer = new ZstdDictTrainer(200_000, 4096);
    for (int seed = 0; seed < 1000; seed++) {
      trainer.addSample(Samples.text(seed, 200));
    }
    byte[] dictionary = trainer.trainSamples();
    byte[] text = Samples.text(-1, 200);
    try (ZstdDictCompress packing = new ZstdDictCompress(dictionary, 3);
        ZstdDictDecompress unpacking = new ZstdDictDecompress(dictionary)) {
      byte[] packed = Zstd.compress(text, packing);
      assertTrue(packed.length < Zstd.compress(text).length);
      assertArrayEquals(text, Zstd.decompress(packed, unpacking, text.length));
    }
  }

  @Test
  void readsTheFormatOfVersion07() {
    // The magic number, a header, a raw block of two bytes, and the end mark.
    byte[] frame = {0x27, -0x4b, 0x2f, -0x03, 0, 0, 0x40, 0, 2, 'h', 'i', -0x40, 0, 0};
    assertEquals("hi", new String(Zstd.decompress(frame, 2), UTF_8));
  }

  @Test
  void damagedInputIsStillAZstdException() {
    byte[] damaged = Arrays.copyOf(Zstd.compress(TEXT), 1000);
    assertThrows(ZstdException.class, () -> Zstd.decompress(damaged, TEXT.length));
  }

  private static ByteBuffer offHeap(byte[] contents) {
    ByteBuffer buffer = Sandboxes.allocate("zstd-jni", contents.length);
    buffer.duplicate().put(contents);
    return buffer;
  }

  private static long compressUnsafe(ByteBuffer target, long room, long source, long size) {
    return Zstd.compressUnsafe(Sandboxes.address(target), room, source, size, 3);
  }

  private static void assertFaults(SandboxFault.Kind kind, Executable call) {
    assertEquals(kind, assertThrows(SandboxFault.class, call).kind());
    assertArrayEquals(TEXT, Zstd.decompress(Zstd.compress(TEXT), TEXT.length));
  }

  @Test
  void roundTripsOffHeapMemoryByItsAddress() {
    byte[] expected = Zstd.compress(TEXT, 3);
    ByteBuffer text = offHeap(TEXT);
    ByteBuffer packed = offHeap(new byte[TEXT.length]);
    long size = compressUnsafe(packed, TEXT.length, Sandboxes.address(text), TEXT.length);

    ByteBuffer restored = offHeap(new byte[TEXT.length]);
    assertEquals(
        TEXT.length,
        Zstd.decompressUnsafe(
            Sandboxes.address(restored), TEXT.length, Sandboxes.address(packed), size));
    assertEquals(text, restored);
    assertEquals(ByteBuffer.wrap(expected), packed.limit((int) size));
  }

  @Test
  void overflowingOffHeapMemoryFaults() {
    ByteBuffer text = offHeap(TEXT);
    ByteBuffer small = offHeap(new byte[100]);
    ByteBuffer large = offHeap(new byte[TEXT.length]);
    long source = Sandboxes.address(text);
    assertFaults(BOUNDS, () -> compressUnsafe(small, TEXT.length, source, TEXT.length));
    assertFaults(BOUNDS, () -> compressUnsafe(large, TEXT.length, source, TEXT.length + 1));
    assertEquals(ByteBuffer.wrap(TEXT), text);
  }

  @Test
  void usingFreedOffHeapMemoryFaults() {
    ByteBuffer text = offHeap(TEXT);
    ByteBuffer packed = offHeap(new byte[TEXT.length]);
    long source = Sandboxes.address(text);
    PlatformDependent.freeDirectBuffer(text);
    assertFaults(REVOKED, () -> compressUnsafe(packed, TEXT.length, source, TEXT.length));
  }

  @Test
  void anAddressThatTheSandboxNeverIssuedFaults() {
    assertFaults(TAG, () -> Zstd.compressUnsafe(0x10000, 500, 0x20000, 100, 3));
  }
}
