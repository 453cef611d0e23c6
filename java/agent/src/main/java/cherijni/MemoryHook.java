package cherijni;

import java.nio.Buffer;
import java.util.function.BiConsumer;
import java.util.function.LongBinaryOperator;
import java.util.function.LongPredicate;
import java.util.function.ObjLongConsumer;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/**
 * What the code that {@link MemoryPatcher} inserts can call. The JDK cannot see our classes, so
 * each hook has one of its interfaces, and is kept by a class that we add to one of its packages.
 */
@SuppressWarnings({"EnumOrdinal", "ImmutableEnumChecker"})
enum MemoryHook {
  /** {@code (address, size) -> address} */
  ALLOCATED(LongBinaryOperator.class, "applyAsLong", "(JJ)J", new Allocation(false)),
  /** As {@link UnsafeMemory#reallocate}. */
  REALLOCATE(LongBinaryOperator.class, "applyAsLong", "(JJ)J", new Allocation(true)),
  /** As {@link UnsafeMemory#mayFree}. */
  MAY_FREE(LongPredicate.class, "test", "(J)Z", new Freeing()),
  /** As {@link UnsafeMemory#wrapped}. */
  WRAPPED(ObjLongConsumer.class, "accept", "(Ljava/lang/Object;J)V", new Wrapping()),
  /** {@code (buffer, other)}, around a method that reads them. The other is any object, or null. */
  BEFORE_READING(BiConsumer.class, "accept", Reading.DESCRIPTOR, new Reading(true)),
  AFTER_READING(BiConsumer.class, "accept", Reading.DESCRIPTOR, new Reading(false));

  /** The JDK does not export this package, so no application can replace a hook. */
  private static final String HOLDER = "jdk/internal/misc/CheriJniHooks";

  private static final String FIELD = "hooks";
  private static final String FIELD_TYPE = "[Ljava/lang/Object;";

  private final String type;
  private final String method;
  private final String descriptor;
  private final Object hook;

  MemoryHook(Class<?> type, String method, String descriptor, Object hook) {
    this.type = Type.getInternalName(type);
    this.method = method;
    this.descriptor = descriptor;
    this.hook = hook;
  }

  static void define() {
    ClassWriter holder = new ClassWriter(0);
    holder.visit(Opcodes.V1_8, Opcodes.ACC_PUBLIC, HOLDER, null, "java/lang/Object", null);
    holder.visitField(Opcodes.ACC_PUBLIC | Opcodes.ACC_STATIC, FIELD, FIELD_TYPE, null, null);
    Object[] hooks = new Object[values().length];
    for (MemoryHook each : values()) {
      hooks[each.ordinal()] = each.hook;
    }
    NativeMemory.storeHooks(NativeRuntime.defineClass(null, holder.toByteArray()), FIELD, hooks);
  }

  /** Pushes the hook. Its arguments and {@link #call} come next. */
  void load(MethodVisitor code) {
    code.visitFieldInsn(Opcodes.GETSTATIC, HOLDER, FIELD, FIELD_TYPE);
    code.visitIntInsn(Opcodes.BIPUSH, ordinal());
    code.visitInsn(Opcodes.AALOAD);
    code.visitTypeInsn(Opcodes.CHECKCAST, type);
  }

  void call(MethodVisitor code) {
    code.visitMethodInsn(Opcodes.INVOKEINTERFACE, type, method, descriptor, true);
  }

  private static final class Allocation implements LongBinaryOperator {
    private final boolean resizes;

    Allocation(boolean resizes) {
      this.resizes = resizes;
    }

    @Override
    public long applyAsLong(long address, long size) {
      if (resizes) {
        return UnsafeMemory.reallocate(address, size);
      }
      UnsafeMemory.allocated(address, size, null);
      return address;
    }
  }

  private static final class Freeing implements LongPredicate {
    @Override
    public boolean test(long address) {
      return UnsafeMemory.mayFree(address);
    }
  }

  private static final class Wrapping implements ObjLongConsumer<Buffer> {
    @Override
    public void accept(Buffer buffer, long address) {
      UnsafeMemory.wrapped(buffer, address);
    }
  }

  private static final class Reading implements BiConsumer<Buffer, Object> {
    static final String DESCRIPTOR = "(Ljava/lang/Object;Ljava/lang/Object;)V";

    private final boolean begins;

    Reading(boolean begins) {
      this.begins = begins;
    }

    @Override
    public void accept(Buffer buffer, Object other) {
      if (buffer.isDirect() || (other instanceof Buffer && ((Buffer) other).isDirect())) {
        NativeMemory.holdForSandbox(begins ? buffer : null, begins ? other : null);
      }
    }
  }
}
