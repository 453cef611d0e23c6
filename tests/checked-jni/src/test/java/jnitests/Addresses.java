package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.nio.ByteBuffer;

/** The methods of {@link Prebuilt}'s library that take the addresses of Java's memory. */
@Sandbox(SandboxClass = "prebuilt")
final class Addresses {
  static {
    Sandboxes.bind(Addresses.class);
  }

  private Addresses() {}

  static ByteBuffer allocate(int size) {
    return Sandboxes.allocate("prebuilt", size);
  }

  static native void fill(long address, int size, byte value);

  static native byte read(long address);

  static native byte readBeyond(long address, int offset);

  @Sandbox(SandboxClass = "prebuilt", scope = Sandbox.Scope.Method)
  static native byte readInMethodScope(long address);

  static native long identity(long number);

  static native long addressOf(ByteBuffer buffer);

  static native ByteBuffer wrap(long address, int size);

  static native void free(long address);

  /** Takes the page out of the file behind it. Returns whether Linux did so. */
  static native boolean dropPage(long address);

  /** Stores a one in each page. */
  static native void touchPages(long address, long size);
}
