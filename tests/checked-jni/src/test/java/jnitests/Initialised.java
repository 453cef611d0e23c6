package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.util.Arrays;

/** A library that its class initialiser sets up, in each of the usual ways. */
@Sandbox(SandboxClass = "probe")
final class Initialised {
  /** What each way of summing gives in a sandbox that is set up. */
  static final long SUM = (3 + 1 + 2 + 4) * 10 + 1 + 1000 + 10000;

  static final long HANDLE;
  static long storedHandle;
  static long level;

  static {
    Sandboxes.bind(Initialised.class);
    initIds();
    byte[] key = {1, 2};
    int[][] rows = {{4}};
    configure("abc", key, rows, 10.0);
    Arrays.fill(key, (byte) 0);
    rows[0][0] = 0;
    HANDLE = create();
    add(HANDLE, 1000);
    storeFields();
  }

  int length = 1;

  private static native void initIds();

  private static native void configure(String name, byte[] key, int[][] rows, double scale);

  private static native long create();

  private static native void add(long handle, long amount);

  private static native void storeFields();

  static native long global(Initialised object, long handle);

  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "probe")
  native long object(Initialised object, long handle);

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "probe")
  static native long method(Initialised object, long handle);

  static native void raise(long amount);

  static native long total();

  /** A class whose every method has Method scope, its initialiser's too. */
  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "probe")
  static final class Late {
    static {
      Sandboxes.bind(Late.class);
      for (int i = 0; i < 100; i++) {
        raise(1);
      }
    }

    private Late() {}

    static native void raise(long amount);

    static native long total();
  }

  /** A class that is initialised after sandboxes have started. */
  @Sandbox(SandboxClass = "probe")
  static final class Lazy {
    static {
      Sandboxes.bind(Lazy.class);
      raise(7);
    }

    private Lazy() {}

    private static native void raise(long amount);

    static native void raiseAfter(long amount, Runnable first);

    static native long total();
  }

  /** A class whose initialiser's call is in flight during a restart. */
  static final class Overtaken {
    static {
      Lazy.raiseAfter(20, InitialisersTest::restartOnAnotherThread);
    }

    private Overtaken() {}

    static long total() {
      return Lazy.total();
    }
  }

  /** A class whose initialiser waits for another thread to use a sandbox. */
  @Sandbox(SandboxClass = "probe")
  static final class Slow {
    static final long SEEN;

    static {
      Sandboxes.bind(Slow.class);
      findItself();
      SEEN = InitialisersTest.sumOnAnotherThread();
    }

    private Slow() {}

    private static native void findItself();
  }

  /** A class whose initialiser passes too much to be repeated. */
  @Sandbox(SandboxClass = "probe")
  static final class Huge {
    static {
      Sandboxes.bind(Huge.class);
      take(new byte[65 << 20]);
    }

    private Huge() {}

    static native void take(byte[] bytes);
  }
}
