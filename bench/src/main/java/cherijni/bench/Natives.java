package cherijni.bench;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.nio.ByteBuffer;

/** The same methods for every contender: java.library.path chooses whose library is loaded. */
final class Natives {
  static final int VALUE = 42;

  static {
    if (Boolean.getBoolean("bench.sandboxed")) {
      Sandboxes.bind(Natives.class);
    } else {
      System.loadLibrary("bench");
    }
  }

  int value = VALUE;

  int value() {
    return value;
  }

  @Sandbox(SandboxClass = "bench")
  native void empty();

  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "bench")
  native void emptyInOwnSandbox();

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "bench")
  native void emptyInFreshSandbox();

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "bench")
  native int allocateInFreshSandbox();

  @Sandbox(SandboxClass = "bench")
  native long arguments(int a, long b, double c, Object d, Object e, int f, int g);

  @Sandbox(SandboxClass = "bench")
  native int twoArrays(int[] left, int[] right);

  @Sandbox(SandboxClass = "bench")
  native int elements(int[] array);

  @Sandbox(SandboxClass = "bench")
  native int readField();

  @Sandbox(SandboxClass = "bench")
  native int callJava();

  @Sandbox(SandboxClass = "bench")
  native int getpid();

  @Sandbox(SandboxClass = "bench")
  native int sumSlice(byte[] array, int offset, int length);

  @Sandbox(SandboxClass = "bench")
  native boolean fillHeap(long bytes);

  @Sandbox(SandboxClass = "bench")
  native void rewriteHeap(long bytes);

  @Sandbox(SandboxClass = "bench")
  native void churn(int pairs);

  @Sandbox(SandboxClass = "bench")
  native void multiply(int[] left, int[] right, int[] product, int side);

  @Sandbox(SandboxClass = "bench")
  native int deflate(ByteBuffer input, ByteBuffer output);

  @Sandbox(SandboxClass = "bench")
  native int inflate(ByteBuffer input, ByteBuffer output);

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "bench")
  native int inflateInFreshSandbox(ByteBuffer input, ByteBuffer output);
}
