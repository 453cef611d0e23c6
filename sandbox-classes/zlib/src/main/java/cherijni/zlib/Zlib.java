package cherijni.zlib;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.util.Objects;
import java.util.zip.DataFormatException;

/**
 * Unmodified zlib in a sandbox. The format is that of {@link java.util.zip.Deflater}, RFC 1950.
 *
 * <p>Compression shares one Global sandbox. Decompression parses bytes that an attacker may have
 * chosen, so each call gets a fresh sandbox that sees no other call's data. Both are thread-safe.
 */
public final class Zlib {
  private static final int DEFAULT_LEVEL = 6;

  static {
    Sandboxes.bind(Zlib.class);
  }

  private Zlib() {}

  /** Compresses at zlib's default level. */
  public static byte[] compress(byte[] data) {
    return compress(data, DEFAULT_LEVEL);
  }

  /** Compresses at a level from 0, which only stores, to 9, the smallest and slowest. */
  public static byte[] compress(byte[] data, int level) {
    if (level < 0 || level > 9) {
      throw new IllegalArgumentException("level must be from 0 to 9, but is " + level);
    }
    return deflate(Objects.requireNonNull(data, "data"), level);
  }

  /**
   * Decompresses one whole stream, giving up as soon as the result passes {@code maxLength} bytes.
   *
   * @throws DataFormatException if the data is damaged, cut short, followed by other bytes, or too
   *     long
   */
  public static byte[] decompress(byte[] data, int maxLength) throws DataFormatException {
    if (maxLength < 0) {
      throw new IllegalArgumentException("maxLength must not be negative, but is " + maxLength);
    }
    return inflate(Objects.requireNonNull(data, "data"), maxLength);
  }

  @Sandbox(scope = Sandbox.Scope.Global, SandboxClass = "zlib")
  private static native byte[] deflate(byte[] data, int level);

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "zlib")
  private static native byte[] inflate(byte[] data, int maxLength) throws DataFormatException;
}
