package cherijni.zlib;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandboxes;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ZlibTest {
  /** Noise mixed with repeats of earlier bytes, so that there are both literals and matches. */
  private static byte[] sample(int size) {
    Random random = new Random(size);
    byte[] data = new byte[size];
    random.nextBytes(data);
    for (int at = 1; at < size; at += random.nextInt(40)) {
      int from = Math.max(0, at - 1 - random.nextInt(30_000));
      System.arraycopy(data, from, data, at, Math.min(size - at, random.nextInt(60)));
    }
    return data;
  }

  private static byte[] javaDeflate(byte[] data, Deflater deflater) throws IOException {
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (OutputStream stream = new DeflaterOutputStream(packed, deflater)) {
      stream.write(data);
    }
    deflater.end();
    return packed.toByteArray();
  }

  private static byte[] javaInflate(byte[] packed) throws IOException {
    ByteArrayOutputStream data = new ByteArrayOutputStream();
    try (OutputStream stream = new InflaterOutputStream(data)) {
      stream.write(packed);
    }
    return data.toByteArray();
  }

  private static String refusal(byte[] packed, int maxLength) {
    return assertThrows(DataFormatException.class, () -> Zlib.decompress(packed, maxLength))
        .getMessage();
  }

  @Test
  void runsInASandbox() {
    Zlib.compress(new byte[1]);
    assertTrue(Sandboxes.isSandboxed(Zlib.class));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2, 258, 2048, 65_536, 300_001})
  void agreesWithJavaInBothDirections(int size) throws Exception {
    byte[] data = sample(size);
    for (int level = 0; level <= 9; level++) {
      assertArrayEquals(data, javaInflate(Zlib.compress(data, level)));
      assertArrayEquals(data, Zlib.decompress(javaDeflate(data, new Deflater(level)), size));
    }
  }

  @Test
  void higherLevelsCompressMore() {
    byte[] data = sample(100_000);
    assertTrue(Zlib.compress(data, 0).length > data.length);
    assertTrue(Zlib.compress(data).length < data.length / 2);
  }

  @Test
  void growsItsOutputUpToTheLimitAndNoFurther() throws Exception {
    byte[] zeros = new byte[5_000_000];
    byte[] packed = Zlib.compress(zeros);
    assertArrayEquals(zeros, Zlib.decompress(packed, Integer.MAX_VALUE));
    assertEquals("the data is longer than maxLength", refusal(packed, zeros.length - 1));
    assertEquals("the data is longer than maxLength", refusal(packed, 0));
  }

  @Test
  void saysWhatIsWrongWithBadData() throws Exception {
    byte[] packed = Zlib.compress(sample(1000));
    assertEquals("the compressed data ends too soon", refusal(new byte[0], 1000));
    assertEquals(
        "the compressed data ends too soon",
        refusal(Arrays.copyOf(packed, packed.length - 1), 1000));
    assertEquals(
        "other bytes follow the compressed data",
        refusal(Arrays.copyOf(packed, packed.length + 1), 1000));
    assertEquals("incorrect header check", refusal(new byte[] {1, 2, 3}, 1000));
    packed[packed.length - 1]++;
    assertEquals("incorrect data check", refusal(packed, 1000));

    Deflater withDictionary = new Deflater();
    withDictionary.setDictionary(sample(10));
    assertEquals(
        "the data needs a preset dictionary",
        refusal(javaDeflate(sample(10), withDictionary), 1000));
  }

  @Test
  void refusesBadArguments() {
    assertThrows(IllegalArgumentException.class, () -> Zlib.compress(new byte[1], 10));
    assertThrows(IllegalArgumentException.class, () -> Zlib.decompress(new byte[1], -1));
    assertThrows(NullPointerException.class, () -> Zlib.compress(null));
  }

  @Test
  void servesManyThreads() {
    IntStream.range(0, 200)
        .parallel()
        .forEach(
            i -> {
              byte[] data = sample(100 * i);
              try {
                assertArrayEquals(data, Zlib.decompress(Zlib.compress(data), data.length));
              } catch (DataFormatException e) {
                throw new AssertionError(e);
              }
            });
  }
}
