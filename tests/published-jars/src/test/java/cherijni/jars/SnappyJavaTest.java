package cherijni.jars;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.xerial.snappy.BitShuffle;
import org.xerial.snappy.Snappy;
import org.xerial.snappy.SnappyInputStream;
import org.xerial.snappy.SnappyNative;
import org.xerial.snappy.SnappyOutputStream;

class SnappyJavaTest {
  private static final Path POLICY = Checkout.CLASSES.resolve("snappy-java/snappyjava.policy");

  private static byte[] text;

  @TempDir Path folder;

  @BeforeAll
  static void loadTheSandboxClass() throws IOException {
    System.setProperty("cherijni.policy", POLICY.toString());
    System.setProperty("org.xerial.snappy.lib.path", Checkout.SANDBOXED.toString());
    text = Files.readAllBytes(Checkout.BUILD.resolveSibling("LICENSE"));
    Snappy.compress(text);
    assertTrue(Sandboxes.isSandboxed(SnappyNative.class));
  }

  /** Uncompresses 1 MB into 16 bytes, then makes an ordinary call. */
  static final class Overflow {
    public static void main(String[] args) throws IOException {
      byte[] data = new byte[1_000_000];
      Arrays.fill(data, (byte) 0x41);
      byte[] packed = Snappy.compress(data);
      // The serial collector keeps objects in order, so the input stays below the small array and
      // out of the overflow's way. Live objects follow that array, for the last collection to
      // visit.
      System.gc();
      byte[][] neighbours = new byte[1000][16];
      System.gc();
      try {
        Snappy.uncompress(packed, 0, packed.length, neighbours[0], 0);
      } catch (SandboxFault fault) {
        System.out.print(fault.kind() + ", then ");
      }
      System.gc();
      System.out.println(Snappy.uncompress(packed).length + neighbours[999].length);
    }

    private Overflow() {}
  }

  @Test
  void anOverflowKillsAStockJvm() throws Exception {
    ChildJvm jvm = new ChildJvm(folder, Overflow.class, "-XX:+UseSerialGC");
    assertTrue(jvm.output.contains("A fatal error has been detected"), jvm.output + jvm.errors);
  }

  @Test
  void underTheAgentTheOverflowThrowsAndTheNextCallWorks() throws Exception {
    new ChildJvm(folder, Overflow.class, Checkout.AGENT).assertPrinted("BOUNDS, then 1000016");
  }

  @Test
  void decodesTheStandardFormat() throws IOException {
    // The length, a literal of two bytes, and a copy of six from two back.
    byte[] packed = {8, 1 << 2, 'a', 'b', (6 - 4) << 2 | 1, 2};
    assertEquals("abababab", new String(Snappy.uncompress(packed), UTF_8));
  }

  @Test
  void roundTripsArraysOfBytesAndOfLongs() throws IOException {
    byte[] packed = Snappy.compress(text);
    assertTrue(packed.length < text.length * 3 / 4);
    assertArrayEquals(text, Snappy.uncompress(packed));
    long[] longs = {Long.MIN_VALUE, -1, 0, 1L << 40};
    assertArrayEquals(longs, Snappy.uncompressLongArray(Snappy.compress(longs)));
  }

  @Test
  void roundTripsDirectBuffers() throws IOException {
    ByteBuffer input = ByteBuffer.allocateDirect(text.length);
    input.duplicate().put(text);
    ByteBuffer packed = ByteBuffer.allocateDirect(Snappy.maxCompressedLength(text.length));
    ByteBuffer output = ByteBuffer.allocateDirect(text.length);
    Snappy.compress(input.asReadOnlyBuffer(), packed);
    Snappy.uncompress(packed, output);
    assertEquals(ByteBuffer.wrap(text), output);
  }

  @Test
  void roundTripsAStream() throws IOException {
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (OutputStream stream = new SnappyOutputStream(packed, 1024)) {
      stream.write(text);
    }
    byte[] restored = new byte[text.length];
    new DataInputStream(new SnappyInputStream(new ByteArrayInputStream(packed.toByteArray())))
        .readFully(restored);
    assertArrayEquals(text, restored);
  }

  @Test
  void damagedInputIsStillAnIoException() throws IOException {
    byte[] damaged = Arrays.copyOf(Snappy.compress(text), 100);
    assertFalse(Snappy.isValidCompressedBuffer(damaged));
    assertThrows(IOException.class, () -> Snappy.uncompress(damaged));
  }

  @Test
  void aMethodThatTheGlueLacksIsUnsatisfied() {
    assertThrows(UnsatisfiedLinkError.class, () -> BitShuffle.shuffle(new int[8]));
  }

  @Test
  void anAddressThatTheSandboxNeverIssuedFaults() throws IOException {
    SandboxFault fault =
        assertThrows(SandboxFault.class, () -> Snappy.rawCompress(0x10000, 100, 0x20000));
    assertEquals(SandboxFault.Kind.TAG, fault.kind());
    assertArrayEquals(text, Snappy.uncompress(Snappy.compress(text)));
  }
}
