package cherijni;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * Keeps sandboxes away from memory that Java has freed, in two places that the JNI cannot see. One
 * is {@code Unsafe.freeMemory}. The other is a buffer inside a collection or the like, which the
 * JDK reads on a sandbox's behalf when it hashes, compares or prints the collection.
 */
final class MemoryPatcher implements ClassFileTransformer {
  /** {@code sun.misc.Unsafe} calls this. JDK 8 lacks it, and has only native methods. */
  private static final String UNSAFE = "jdk.internal.misc.Unsafe";

  static final boolean SEES_FREES = Jdk.has(UNSAFE);

  private static final String DIRECT_BUFFER = "java.nio.DirectByteBuffer";
  private static final String[] ELEMENTS = {
    "Byte", "Char", "Short", "Int", "Long", "Float", "Double"
  };

  /** The methods that read a buffer and that belong to an interface or to {@code Object}. */
  private static final List<String> READERS =
      Arrays.asList("hashCode", "equals", "compareTo", "charAt", "getChars");

  private final List<Class<?>> targets = new ArrayList<>();
  private final Set<Class<?>> patched = ConcurrentHashMap.newKeySet();

  private MemoryPatcher() {
    addTarget(UNSAFE);
    addTarget(DIRECT_BUFFER);
    for (String element : ELEMENTS) {
      addTarget("java.nio." + element + "Buffer");
    }
  }

  static void install(Instrumentation instrumentation) throws UnmodifiableClassException {
    // A hook must load none of our classes while it runs, since reading a jar can allocate.
    UnsafeMemory.allocated(1, 1, null);
    UnsafeMemory.mayFree(1);
    MemoryHook.define();
    MemoryPatcher patcher = new MemoryPatcher();
    instrumentation.addTransformer(patcher, true);
    instrumentation.retransformClasses(patcher.targets.toArray(new Class<?>[0]));
    // The JVM ignores a transformer's exceptions.
    if (patcher.patched.size() != patcher.targets.size()) {
      throw new LinkageError("cannot intercept the freeing of memory on this JVM");
    }
  }

  private void addTarget(String name) {
    Class<?> type = Privileged.classSeenFrom(Object.class, name);
    if (type != null) {
      targets.add(type);
    }
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String className, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (old == null || !targets.contains(old)) {
      return null;
    }
    ClassReader reader = new ClassReader(bytes);
    ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
    reader.accept(
        new ClassVisitor(Opcodes.ASM9, writer) {
          @Override
          public MethodVisitor visitMethod(
              int access, String name, String descriptor, String signature, String[] thrown) {
            MethodVisitor code = super.visitMethod(access, name, descriptor, signature, thrown);
            return (access & (Opcodes.ACC_STATIC | Opcodes.ACC_BRIDGE)) != 0
                ? code
                : patch(old.getName(), name, descriptor, code);
          }
        },
        0);
    byte[] result = writer.toByteArray();
    patched.add(old);
    return result;
  }

  private static MethodVisitor patch(
      String owner, String name, String descriptor, MethodVisitor code) {
    if (owner.equals(UNSAFE)) {
      if (name.equals("freeMemory")) {
        return new Free(code);
      }
      boolean resizes = name.equals("reallocateMemory");
      return resizes || name.equals("allocateMemory") ? new Allocate(code, resizes) : code;
    }
    if (owner.equals(DIRECT_BUFFER)) {
      // NewDirectByteBuffer's constructor, which libraries also call by reflection.
      boolean wraps = descriptor.equals("(JI)V") || descriptor.equals("(JJ)V");
      return wraps && name.equals("<init>") ? new Wrap(code) : code;
    }
    boolean printsContents = name.equals("toString") && owner.equals("java.nio.CharBuffer");
    return printsContents || READERS.contains(name)
        ? new Read(code, descriptor.startsWith("(L"))
        : code;
  }

  /** Inserts code at the start of a method and before each return. */
  private abstract static class Insertion extends MethodVisitor {
    Insertion(MethodVisitor code) {
      super(Opcodes.ASM9, code);
    }

    void atStart() {}

    void atReturn() {}

    @Override
    public void visitCode() {
      super.visitCode();
      atStart();
    }

    @Override
    public void visitInsn(int opcode) {
      if (opcode >= Opcodes.IRETURN && opcode <= Opcodes.RETURN) {
        atReturn();
      }
      super.visitInsn(opcode);
    }
  }

  private static final class Free extends Insertion {
    Free(MethodVisitor code) {
      super(code);
    }

    @Override
    void atStart() {
      MemoryHook.MAY_FREE.load(mv);
      mv.visitVarInsn(Opcodes.LLOAD, 1);
      MemoryHook.MAY_FREE.call(mv);
      Label original = new Label();
      mv.visitJumpInsn(Opcodes.IFNE, original);
      mv.visitInsn(Opcodes.RETURN);
      mv.visitLabel(original);
      mv.visitFrame(Opcodes.F_SAME, 0, null, 0, null);
      // The original code may start with a frame, and two cannot share an offset.
      mv.visitInsn(Opcodes.NOP);
    }
  }

  private static final class Allocate extends Insertion {
    private final boolean resizes;

    Allocate(MethodVisitor code, boolean resizes) {
      super(code);
      this.resizes = resizes;
    }

    @Override
    void atStart() {
      if (!resizes) {
        return;
      }
      MemoryHook.REALLOCATE.load(mv);
      mv.visitVarInsn(Opcodes.LLOAD, 1);
      mv.visitVarInsn(Opcodes.LLOAD, 3);
      MemoryHook.REALLOCATE.call(mv);
      Label original = new Label();
      mv.visitInsn(Opcodes.DUP2);
      mv.visitInsn(Opcodes.LCONST_0);
      mv.visitInsn(Opcodes.LCMP);
      mv.visitJumpInsn(Opcodes.IFEQ, original);
      mv.visitInsn(Opcodes.LRETURN);
      mv.visitLabel(original);
      mv.visitFrame(Opcodes.F_SAME1, 0, null, 1, new Object[] {Opcodes.LONG});
      mv.visitInsn(Opcodes.POP2);
    }

    @Override
    void atReturn() {
      // This puts the hook under the result.
      MemoryHook.ALLOCATED.load(mv);
      mv.visitInsn(Opcodes.DUP_X2);
      mv.visitInsn(Opcodes.POP);
      mv.visitVarInsn(Opcodes.LLOAD, resizes ? 3 : 1);
      MemoryHook.ALLOCATED.call(mv);
    }
  }

  private static final class Wrap extends Insertion {
    Wrap(MethodVisitor code) {
      super(code);
    }

    @Override
    void atReturn() {
      MemoryHook.WRAPPED.load(mv);
      mv.visitVarInsn(Opcodes.ALOAD, 0);
      mv.visitVarInsn(Opcodes.LLOAD, 1);
      MemoryHook.WRAPPED.call(mv);
    }
  }

  private static final class Read extends Insertion {
    private final boolean hasOther;

    Read(MethodVisitor code, boolean hasOther) {
      super(code);
      this.hasOther = hasOther;
    }

    @Override
    void atStart() {
      call(MemoryHook.BEFORE_READING);
    }

    @Override
    void atReturn() {
      call(MemoryHook.AFTER_READING);
    }

    private void call(MemoryHook hook) {
      hook.load(mv);
      mv.visitVarInsn(Opcodes.ALOAD, 0);
      if (hasOther) {
        mv.visitVarInsn(Opcodes.ALOAD, 1);
      } else {
        mv.visitInsn(Opcodes.ACONST_NULL);
      }
      hook.call(mv);
    }
  }
}
