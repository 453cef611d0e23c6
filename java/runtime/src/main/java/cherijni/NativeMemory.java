package cherijni;

import java.nio.Buffer;

/** The native runtime's part in freeing memory outside the Java heap. */
final class NativeMemory {
  /** No sandbox can reach the memory. */
  static final int FREE = 0;

  /** A thread that is computing may have its addresses, but nothing needs its contents. */
  static final int HOLLOW = 2;

  private NativeMemory() {}

  /**
   * Takes memory back from the sandboxes, as far as it can for now.
   *
   * @param byHand whether the memory is being freed although buffers over it may be reachable
   * @return {@link #FREE}, {@link #HOLLOW}, or another number if the memory must stay as it is
   */
  static native int release(long address, boolean byHand);

  /**
   * Does all that a cleaner's action would, except to free the addresses.
   *
   * @param extent receives the arguments for {@link #freeHollow}, which replaces the action
   * @return false, with nothing done, unless it is the JDK's own action for an allocated buffer
   */
  static native boolean hollow(Runnable action, long[] extent);

  static native void freeHollow(long address, long size);

  /** Gives the pages of memory from {@link #allocate} back to the system. */
  static native void discard(long address, long size);

  /** Calls {@code Unsafe.allocateMemory}. */
  static native long allocate(long size);

  /** Calls {@code Unsafe.freeMemory}. */
  static native void free(long address);

  static native void copy(long from, long to, long size);

  /** Keeps a {@code DirectByteBuffer} that has no cleaner, and its views, from every sandbox. */
  static native void markFreed(Buffer buffer);

  /**
   * If this thread is in a sandbox's call, keeps the memory of any direct buffer among the two from
   * being freed until the thread next calls this.
   *
   * @throws IllegalStateException if it has been freed already
   */
  static native void holdForSandbox(Object one, Object other);

  /** Sets a static field, even in a package that the JDK does not export. */
  static native void storeHooks(Class<?> holder, String field, Object[] hooks);
}
