package cherijni.demo;

import cherijni.Sandbox;
import cherijni.Sandboxes;

/** A running CRC-32 whose state lives in C. All handles share one Global sandbox. */
@Sandbox(SandboxClass = "checksum")
final class Checksum {
  static {
    Sandboxes.bind(Checksum.class);
  }

  private Checksum() {}

  static native long open();

  /** Adds the first {@code length} bytes, and returns the checksum so far. */
  static native long update(long handle, byte[] data, int length);
}
