package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.io.FileDescriptor;
import java.nio.ByteBuffer;

/** A plain library, which runs in helper processes. Tests that use it have a {@link Policy}. */
@Sandbox(SandboxClass = "prebuilt")
@SuppressWarnings("EnumOrdinal")
final class Prebuilt {
  static final int SECRET = 1234;

  static {
    Sandboxes.bind(Prebuilt.class);
    initialise(SECRET);
  }

  enum Crash {
    STORE,
    CALL,
    DIVIDE,
    OVERFLOW,
    ABORT,
    FREE_TWICE,
    ON_THREAD,
    EXIT
  }

  enum Use {
    INCREMENT,
    INCREMENT_ON_THREAD,
    COPY_BY_PIPE
  }

  enum Place {
    HEAP,
    VARIABLE,
    STACK,
    MAPPING
  }

  private static native void initialise(int value);

  static native int secret();

  static native int pid();

  /** Increments a global, which tells whether the helper is fresh. */
  static native int count();

  @Sandbox(SandboxClass = "prebuilt", scope = Sandbox.Scope.Object)
  native int countInObject();

  @Sandbox(SandboxClass = "prebuilt", scope = Sandbox.Scope.Method)
  static native int countInMethod();

  static void crash(Crash how) {
    crash(how.ordinal());
  }

  private static native void crash(int how);

  /** Starts a thread that crashes after the call has returned. */
  static native void crashLater();

  static native void misuse(boolean withLock);

  static native void spin(Runnable entered);

  static native int spinInAStub();

  /** Runs the task, and then counts. */
  static native int callBack(Runnable task);

  static native long open(int value);

  static native int readLocked(long handle);

  static native int mebibytesThatFit();

  static native int threadsThatFit();

  static native String variable(String name);

  /** Returns a file descriptor, or -errno. */
  static native int openFile(String path, boolean toWrite);

  static native int readDescriptor(FileDescriptor descriptor);

  static native void printUnflushed();

  /** Adds 100 to the count when the calling thread ends. */
  static native void countAtThreadEnd();

  static native int handleOwnSignal(int number);

  /** Returns what went wrong, or null. */
  static native String churnHeap();

  static native void useCritical(int how, byte[] array, int offset, int length);

  static native void useElements(int how, byte[] array, int offset, int length);

  static native void useBuffer(int how, ByteBuffer buffer, int offset, int length);

  static native byte lastElementAfter(byte[] array, Runnable task);

  static native byte firstByteAfter(byte[] array, Runnable task);

  static native void keepBuffer(ByteBuffer buffer);

  /** Increments the kept buffer's first byte before the task and after it. */
  static native byte incrementKept(Runnable between);

  /** Increments the buffer's first byte, and then waits to read a byte into other memory. */
  static native void incrementAndWait(ByteBuffer buffer, int file);

  /** Maps the file shared and read-only in place of the last one, and may then close it. */
  static native void mapFile(String path, int size, boolean closes);

  static native ByteBuffer lendMapped(int offset, int size);

  static native int offsetInMapping(ByteBuffer buffer);

  static native int truncate(int file);

  /** Gives what {@code access} does for the path while a timer's signals come, as 0 or errno. */
  static native int accessUnderSignals(String path);

  /** Gives the errno of a read from an empty pipe while those signals come. */
  static native int readUnderSignals();

  /** Has each of so many sets watch each of so many files. */
  static native void watch(int sets, int files);

  static native void readInto(ByteBuffer buffer, int offset, int file);

  static native int openPipe();

  static native void writeByte(int file, byte value);

  static native int storeAndSync(ByteBuffer mapped, byte value);

  static native byte[] setThenIncrement(int length);

  static native void negateEveryThird(long[] array, int offset, int count);

  static native boolean aConstantKeepsItsAddress();

  static native byte readUnusedHeap();

  static native boolean hasTemporaryFile();

  static native ByteBuffer lendFilled(int size);

  static native ByteBuffer lend(int place, byte value);

  static void doubleLast(ByteBuffer buffer) {
    buffer.put(buffer.limit() - 1, (byte) (2 * buffer.get(buffer.limit() - 1)));
  }

  static native String talkNonsense(
      long seed, Subject subject, byte[] array, ByteBuffer buffer, String text);

  static native void miscountAndExit();

  static native void scribble(long seed);
}
