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
  private static final String INNER_UNSAFE = "jdk.internal.misc.Unsafe";

  private static final boolean WRAPS_NATIVES = !Jdk.has(INNER_UNSAFE);
  private static final String UNSAFE = WRAPS_NATIVES ? "sun.misc.Unsafe" : INNER_UNSAFE;

  /** The JVM links a native method with this prefix as if it had none. */
  private static final String NATIVE_PREFIX = "cheriJni$";

  private static final String DIRECT_BUFFER = "java.nio.DirectByteBuffer";
  private static final String[] ELEMENTS = {
    "Byte", "Char", "Short", "Int", "Long", "Float", "Double"
  };

  private static final List<String> ALLOCATORS =
      Arrays.asList("allocateMemory", "reallocateMemory", "freeMemory");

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
    if (WRAPS_NATIVES) {
      if (!instrumentation.isNativeMethodPrefixSupported()) {
        throw new LinkageError(
            "add Can-Set-Native-Method-Prefix: true to the manifest that starts it");
      }
      instrumentation.setNativeMethodPrefix(patcher, NATIVE_PREFIX);
    }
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
            if (WRAPS_NATIVES && old.getName().equals(UNSAFE) && ALLOCATORS.contains(name)) {
              int wrapper = access & ~Opcodes.ACC_NATIVE;
              MethodVisitor code = super.visitMethod(wrapper, name, descriptor, signature, thrown);
              callNative(patch(UNSAFE, name, descriptor, code), name, descriptor);
              // A class that is loaded can gain only methods that are private and final.
              int hidden = Opcodes.ACC_PRIVATE | Opcodes.ACC_FINAL | Opcodes.ACC_NATIVE;
              return super.visitMethod(hidden, NATIVE_PREFIX + name, descriptor, signature, thrown);
            }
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

  /** Writes the body that one of the {@link #ALLOCATORS} has from JDK 9 on. */
  private static void callNative(MethodVisitor code, String name, String descriptor) {
    String owner = UNSAFE.replace('.', '/');
    boolean resizes = name.equals("reallocateMemory");
    code.visitCode();
    if (resizes) {
      // Resizing to nothing is a free, which the hook must see.
      Label hasSize = new Label();
      code.visitVarInsn(Opcodes.LLOAD, 3);
      code.visitInsn(Opcodes.LCONST_0);
      code.visitInsn(Opcodes.LCMP);
      code.visitJumpInsn(Opcodes.IFNE, hasSize);
      code.visitVarInsn(Opcodes.ALOAD, 0);
      code.visitVarInsn(Opcodes.LLOAD, 1);
      code.visitMethodInsn(Opcodes.INVOKEVIRTUAL, owner, "freeMemory", "(J)V", false);
      code.visitInsn(Opcodes.LCONST_0);
      code.visitInsn(Opcodes.LRETURN);
      code.visitLabel(hasSize);
      code.visitFrame(Opcodes.F_SAME, 0, null, 0, null);
    }
    code.visitVarInsn(Opcodes.ALOAD, 0);
    code.visitVarInsn(Opcodes.LLOAD, 1);
    if (resizes) {
      code.visitVarInsn(Opcodes.LLOAD, 3);
    }
    code.visitMethodInsn(Opcodes.INVOKESPECIAL, owner, NATIVE_PREFIX + name, descriptor, false);
    code.visitInsn(descriptor.endsWith("V") ? Opcodes.RETURN : Opcodes.LRETURN);
    code.visitMaxs(0, 0);
    code.visitEnd();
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
