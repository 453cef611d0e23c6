package cherijni;

import java.nio.Buffer;
import java.nio.ByteBuffer;

/** The native runtime's part in allocating and freeing memory outside the Java heap. */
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

  /** If a block of an arena starts there, keeps every later cast from finding it. */
  static native void close(long address);

  /**
   * Returns whether a cleaner's action is the JDK's own for an allocated buffer.
   *
   * @param into receives the address that it would free, and the size and capacity to unreserve
   */
  static native boolean describe(Runnable action, long[] into);

  /** Counts a buffer towards {@link #limit}, as {@code allocateDirect} does. */
  static native void reserve(long size, int capacity);

  static native void unreserve(long size, int capacity);

  /** Returns {@code MaxDirectMemorySize}, or zero if the JVM has no such limit. */
  static native long limit();

  /**
   * Returns the handle of an off-heap arena, which is valid while {@code owner} is reachable.
   *
   * @param sandboxClass the handle of the sandbox class whose arena it is, or zero for a new arena
   */
  static native long openArena(Object owner, long sandboxClass);

  /** Makes it the arena of a sandbox class that has yet to start a sandbox. */
  static native void giveArena(long arena, long sandboxClass);

  static native long allocateIn(Object owner, long arena, long size);

  /** Zeroes a block, and returns a buffer over it whose cleaner runs {@code action}. */
  static native ByteBuffer newBuffer(long address, int capacity, Runnable action);

  /** Returns the address of a direct buffer if that is in an arena, or else zero. */
  static native long offHeapAddress(Buffer buffer);

  /** Gives the pages of a block back to the system, and leaves it allocated. */
  static native void discard(long address, long size);

  /** Calls {@code Unsafe.allocateMemory}. */
  static native long allocate(long size);

  /** Frees a block of an arena, or else calls {@code Unsafe.freeMemory}. */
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
