package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.io.FileDescriptor;
import java.nio.ByteBuffer;

/** System calls, made in this object's own sandbox. A failure is minus its errno. */
@Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "probe")
final class Posix {
  static final int READ_ONLY = 0;
  static final int WRITE_ONLY = 1;
  static final int READ_WRITE = 2;
  static final int TRUNCATE = 512;
  static final int BAD_DESCRIPTOR = -9;
  static final int TRY_AGAIN = -11;
  static final int DENIED = -13;

  static {
    Sandboxes.bind(Posix.class);
  }

  /** Opens a file of the test's {@link Folder}. */
  int openInFolder(String name, int flags) {
    return open(Folder.current().resolve(name).toString(), flags);
  }

  native int open(String path, int flags);

  native int openOnAWorker(String path);

  /** Reads its field {@code fd}. */
  native int numberOf(FileDescriptor descriptor);

  native int close(int file);

  native int duplicateTo(int file, int number);

  native int sizeOf(int file);

  /** Gives 1 if {@code select} says that it can be read. */
  native int isReadable(int file);

  native int readByte(int file);

  native int writeByte(int file, byte value);

  native int lock(int file);

  native int connectToLoopback(int port);

  native ByteBuffer map(int file, int size);

  native ByteBuffer mapAndUnmap(int file, int size);

  native int empty(int file);

  native int emptyByName(String path);

  native int processId();

  native void fault();

  /** Its class initialiser opens a file in the Global sandbox. */
  @Sandbox(SandboxClass = "probe")
  static final class Early {
    static {
      Sandboxes.bind(Early.class);
    }

    static final int FILE = open(Folder.current().expand("@/input/file"));

    static native int open(String path);

    /** Opens the file twice, and closes the first. */
    static native int openSecond(String path);

    static native int close(int file);
  }

  @Sandbox(SandboxClass = "probe")
  static native int readDelegated(int file);
}
