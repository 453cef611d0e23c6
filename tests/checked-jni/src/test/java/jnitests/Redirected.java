package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.REVOKED;
import static cherijni.SandboxFault.Kind.TAG;
import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertEquals;

import cherijni.Sandboxes;
import java.nio.ByteBuffer;
import java.util.function.IntFunction;
import java.util.function.LongBinaryOperator;
import java.util.function.LongUnaryOperator;

/** Uses a library's own allocator, under {@code probe.off-heap = pool.*} and the agent. */
final class Redirected {
  /** The build's own compiler options keep it from naming {@code Unsafe}. */
  static final String SOURCE =
      String.join(
          "\n",
          "package pool.internal;",
          "import java.nio.ByteBuffer;",
          "import java.util.function.*;",
          "import sun.misc.Unsafe;",
          "public class Allocator",
          "    implements LongUnaryOperator, LongBinaryOperator, IntFunction<ByteBuffer> {",
          "  private final Unsafe unsafe;",
          "  public Allocator() throws Exception {",
          "    java.lang.reflect.Field field = Unsafe.class.getDeclaredField(\"theUnsafe\");",
          "    field.setAccessible(true);",
          "    unsafe = (Unsafe) field.get(null);",
          "  }",
          "  public long applyAsLong(long size) { return unsafe.allocateMemory(size); }",
          "  public long applyAsLong(long at, long n) { return unsafe.reallocateMemory(at, n); }",
          "  public ByteBuffer apply(int size) { return ByteBuffer.allocateDirect(size); }",
          "}");

  private Redirected() {}

  static void run() throws Exception {
    Object allocator = Class.forName("pool.internal.Allocator").getConstructor().newInstance();
    LongUnaryOperator allocate = (LongUnaryOperator) allocator;
    LongBinaryOperator reallocate = (LongBinaryOperator) allocator;
    // These come before the sandbox class is loaded.
    long block = allocate.applyAsLong(13);
    ByteBuffer buffer = (ByteBuffer) ((IntFunction<?>) allocator).apply(20);

    assertEquals(0, allocate.applyAsLong(0));
    assertEquals(20, OffHeapTest.lengthAt(Sandboxes.address(buffer)));
    assertEquals(0, buffer.get(0));
    OffHeapTest.fill(block, 13, (byte) 1);
    assertFaults(() -> OffHeapTest.fill(block, 14, (byte) 2), BOUNDS);
    assertEquals(1, Keeping.firstByte(Raw.wrap(block + 12, 1)));

    OffHeapTest.keep(block);
    long moved = reallocate.applyAsLong(block, 5000);
    assertEquals(5000, OffHeapTest.lengthAt(moved));
    assertEquals(0x01010101, Keeping.read(moved, 2));
    assertFaults(OffHeapTest::incrementKept, REVOKED);

    // Any class can free it.
    Raw.free(moved);
    assertFaults(() -> Keeping.read(moved, 0), REVOKED);
    long fresh = reallocate.applyAsLong(0, 7);
    assertEquals(7, OffHeapTest.lengthAt(fresh));
    assertEquals(0, reallocate.applyAsLong(fresh, 0));
    assertFaults(() -> Keeping.read(fresh, 0), REVOKED);

    // As with any direct buffer, a second clean does nothing.
    CleanerTest.clean(buffer);
    CleanerTest.clean(buffer);
    assertFaults(() -> Keeping.firstByte(buffer), REVOKED);

    long unshared = Raw.allocate(8);
    assertFaults(() -> Keeping.read(unshared, 0), TAG);
  }
}
