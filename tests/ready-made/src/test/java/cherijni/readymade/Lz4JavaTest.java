package cherijni.readymade;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.util.Arrays;
import net.jpountz.lz4.LZ4Factory;
import org.junit.jupiter.api.Test;

/** lz4-java's own tests are in tests/lz4-java. */
class Lz4JavaTest {
  private static final byte[] TEXT = Samples.text(1, 100_000);

  private final LZ4Factory factory = LZ4Factory.fastestInstance();

  @Test
  void theFastestInstanceIsTheSandboxedOne() throws ClassNotFoundException {
    assertEquals("LZ4Factory:JNI", factory.toString());
    assertTrue(Sandboxes.isSandboxed(Class.forName("net.jpountz.lz4.LZ4JNI")));
    assertTrue(Sandboxes.isSandboxed(Class.forName("net.jpountz.xxhash.XXHashJNI")));
  }

  @Test
  void theFastDecompressorCannotReadPastATruncatedBlock() {
    byte[] packed = factory.fastCompressor().compress(TEXT);
    byte[] truncated = Arrays.copyOf(packed, packed.length / 2);
    SandboxFault fault =
        assertThrows(
            SandboxFault.class,
            () -> factory.fastDecompressor().decompress(truncated, TEXT.length));
    assertEquals(SandboxFault.Kind.BOUNDS, fault.kind());
    assertArrayEquals(TEXT, factory.fastDecompressor().decompress(packed, TEXT.length));
  }
}
