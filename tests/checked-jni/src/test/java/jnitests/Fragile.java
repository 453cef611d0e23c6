package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;

/** Native methods with handles, locks and files, which fault in the midst of them. */
@Sandbox(SandboxClass = "probe")
final class Fragile {
  /** An index that makes {@link #serve} allocate a mebibyte and then overflow it. */
  static final int POISON = 1 << 20;

  static {
    Sandboxes.bind(Fragile.class);
  }

  enum Lock {
    MUTEX,
    RECURSIVE,
    READ_WRITE,
    SPIN,
    STREAM,
    ONCE
  }

  static native long open(long value);

  /** Casts the handle, counts an attempt, and reads. */
  static native long read(long handle);

  /** The same, where C declares the handle as a pointer. */
  static native long readPointer(long handle);

  static native int attempts();

  static native void close(long handle);

  static native long keep(Object object);

  static native Object fetch(long handle);

  /** Casts a number to a pointer, which it never follows. */
  static native boolean isNull(long number);

  /** Runs {@code first} unless it is null, and then casts and reads the handle under the lock. */
  @SuppressWarnings("EnumOrdinal")
  static void readLocked(String lock, long handle, Runnable first) {
    readLocked(Lock.valueOf(lock).ordinal(), handle, first);
  }

  private static native void readLocked(int lock, long handle, Runnable first);

  static native long readAfter(long handle, Runnable first);

  static native void readInMonitor(Object object, long handle, Runnable first);

  static native void enterBoth(Object first, Runnable between, Object second);

  static native void takeMutex();

  /** Takes the read-write lock, lets go of the mutex, and reads. */
  static native void readAfterTradingLocks(long handle);

  /** Starts a thread that faults, and joins it. */
  static native void overflowOnThread();

  static native void openFile(String path, boolean writes);

  /** Maps a file for writing, and closes it. */
  static native void mapFile(String path);

  static native boolean lockFile(String path);

  /** Runs {@code first}, and then sleeps in short steps for ever. */
  static native void poll(Runnable first);

  /** Appends through stdio, and never flushes. */
  static native void log(String path, String text);

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "probe")
  static native void logOnce(String path, String text);

  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "probe")
  native void logForObject(String path, String text);

  /** Faults inside {@code fwrite} on the log. */
  static native void logRubbish();

  static native void logAtExit();

  /** Leaves bytes in the buffer of a stream whose pipe is full. */
  static native void fillPipe();

  /** Faults with a cycle of blocks that holds a mebibyte and a global reference. */
  static native void leak(Object object);

  static native void leakMapping();

  static native void leakFiles(String path);

  static native void leakStreamsIntoLocals(String path);

  /** Faults after storing blocks, a descriptor and a stream, and a handle in {@code handles}. */
  static native void keepAndOverflow(String path, long[] handles);

  static native long sumKept();

  /** Returns the handle's value, if it is not zero, plus {@code index}, plus one. */
  static native long serve(long handle, int index);

  static native void useKey();

  static native int keysDestroyed();

  /** Creates the file in a key's destructor, which {@link #keysDestroyed} counts. */
  static native void createAtThreadEnd(String path);

  static native void createAtExit(String path);
}
