package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.nio.ByteBuffer;

/** Native methods that keep things between calls, in one global variable or in a {@code long}. */
@Sandbox(SandboxClass = "probe")
final class Keeping {
  static {
    Sandboxes.bind(Keeping.class);
  }

  private Keeping() {}

  static native void keepLocal(Object object);

  static native void keepGlobal(Object object);

  static native void keepElements(int[] array);

  static native void releaseElements(int[] array);

  static native void keepCritical(int[] array);

  static native void keepAddress(ByteBuffer buffer);

  /** Increments the buffer's first {@code int} after the task. */
  static native void keepAddressAndCallBack(ByteBuffer buffer, Runnable task);

  /** Overwrites the variable, and releases nothing. */
  static native void forget();

  static native Object keptObject();

  static native boolean keptIs(Object object);

  /** Increments the {@code int} that the variable points to. */
  static native int increment();

  static native void keepDeepInTheHeap(Object object);

  static native Object keptDeepInTheHeap();

  static native void leakInAFreedBlock(Object object);

  /** Takes the object out of the box, and holds it only in a C local while the task runs. */
  static native Object holdInRegisters(Object[] box, Runnable task);

  static native int firstByte(ByteBuffer buffer);

  /** Calls a method of the kept object that returns an object, and has at most one parameter. */
  static native Object callKept(String owner, String name, String signature, Object argument);

  static native int incrementForEver(ByteBuffer buffer);

  /** Returns a buffer over a new block that is filled with {@code value}. */
  static native ByteBuffer wrap(byte value);

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "probe")
  static native ByteBuffer wrapInMethodScope(byte value);

  /** Returns the address of a block that holds {@code value} and {@code value + 1}. */
  static native long open(int value);

  static native int read(long handle, int index);

  static native int readAsPointer(long handle);

  static native int readByCopying(long handle);

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "probe")
  static native int readInMethodScope(long handle);

  static native void close(long handle);

  static native long functionHandle();

  static native int call(long function, int value);

  static native long referenceHandle(Object object);

  static native void referenceIntoField(Object object, Subject subject);

  static native void referenceIntoArgument(Object object, Subject subject);

  static native void referenceIntoRegion(Object object, long[] array);

  static native Object resolve(long handle);

  static native void delete(long handle);

  static native long addressOf(ByteBuffer buffer);
}
