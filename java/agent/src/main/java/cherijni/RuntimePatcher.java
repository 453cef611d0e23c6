package cherijni;

import java.lang.instrument.ClassFileTransformer;
import java.security.ProtectionDomain;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/**
 * Makes {@code Runtime.load0} and {@code loadLibrary0} ask their namesakes in {@link Agent} first.
 * Every way to load a JNI library ends in one of the two, reflection and method handles included.
 */
final class RuntimePatcher implements ClassFileTransformer {
  private static final String PARAMETERS = "(Ljava/lang/Class;Ljava/lang/String;)";

  private final Set<String> patched = ConcurrentHashMap.newKeySet();

  /** The JVM ignores a transformer's exceptions, so the agent has to ask. */
  boolean succeeded() {
    return patched.size() == 2;
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String className, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (old != Runtime.class) {
      return null;
    }
    ClassReader reader = new ClassReader(bytes);
    ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
    reader.accept(
        new ClassVisitor(Opcodes.ASM9, writer) {
          @Override
          public MethodVisitor visitMethod(
              int access, String name, String descriptor, String signature, String[] thrown) {
            MethodVisitor method = super.visitMethod(access, name, descriptor, signature, thrown);
            boolean loads = name.equals("load0") || name.equals("loadLibrary0");
            return loads && descriptor.equals(PARAMETERS + "V")
                ? new Prologue(method, name)
                : method;
          }
        },
        0);
    return writer.toByteArray();
  }

  /** Inserts {@code if (Agent.name(caller, library)) return;}, by handle: the JDK cannot see us. */
  private final class Prologue extends MethodVisitor {
    private final String name;

    Prologue(MethodVisitor method, String name) {
      super(Opcodes.ASM9, method);
      this.name = name;
    }

    @Override
    public void visitCode() {
      super.visitCode();
      call(
          Opcodes.INVOKESTATIC,
          "java/lang/invoke/MethodHandles",
          "publicLookup",
          "()Ljava/lang/invoke/MethodHandles$Lookup;");
      visitLdcInsn(Agent.class.getName());
      visitInsn(Opcodes.ICONST_1);
      call(
          Opcodes.INVOKESTATIC,
          "java/lang/ClassLoader",
          "getSystemClassLoader",
          "()Ljava/lang/ClassLoader;");
      call(
          Opcodes.INVOKESTATIC,
          "java/lang/Class",
          "forName",
          "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
      visitLdcInsn(name);
      visitLdcInsn(Type.getMethodType(PARAMETERS + "Z"));
      call(
          Opcodes.INVOKEVIRTUAL,
          "java/lang/invoke/MethodHandles$Lookup",
          "findStatic",
          "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/invoke/MethodType;)"
              + "Ljava/lang/invoke/MethodHandle;");
      visitVarInsn(Opcodes.ALOAD, 1);
      visitVarInsn(Opcodes.ALOAD, 2);
      call(Opcodes.INVOKEVIRTUAL, "java/lang/invoke/MethodHandle", "invokeExact", PARAMETERS + "Z");
      Label original = new Label();
      visitJumpInsn(Opcodes.IFEQ, original);
      visitInsn(Opcodes.RETURN);
      visitLabel(original);
      visitFrame(Opcodes.F_SAME, 0, null, 0, null);
      // The original code may start with a frame, and two cannot share an offset.
      visitInsn(Opcodes.NOP);
      patched.add(name);
    }

    private void call(int opcode, String owner, String method, String descriptor) {
      visitMethodInsn(opcode, owner, method, descriptor, false);
    }
  }
}
