package cherijni;

import java.lang.instrument.ClassFileTransformer;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.List;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.AnnotationNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;

/** Adds {@code Sandboxes.bind} to the static initialiser of each class that uses the annotation. */
final class BindInserter implements ClassFileTransformer {
  private static final String ANNOTATION = Type.getDescriptor(Sandbox.class);
  private static final String SANDBOXES = Type.getInternalName(Sandboxes.class);

  @Override
  public byte[] transform(
      ClassLoader loader, String className, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (loader == null || !new String(bytes, StandardCharsets.ISO_8859_1).contains(ANNOTATION)) {
      return null;
    }
    try {
      return rewrite(bytes);
    } catch (RuntimeException | Error e) {
      // The JVM would ignore the exception and load the class unbound. It rejects these bytes.
      Log.error("cannot bind " + className + ", so it will not load", e);
      return new byte[1];
    }
  }

  private static byte[] rewrite(byte[] bytes) {
    ClassNode type = new ClassNode();
    new ClassReader(bytes).accept(type, 0);
    if (type.methods.stream().noneMatch(method -> isCovered(type, method))) {
      return null;
    }
    InsnList code = initialiserOf(type).instructions;
    boolean prepares = false;
    for (AbstractInsnNode instruction : code.toArray()) {
      // An initialiser that sets a policy or says where the file is must do so before the binding.
      prepares |=
          isCall(instruction, SANDBOXES, "setPolicy") || isCall(instruction, SANDBOXES, "bind");
      if (isCall(instruction, "java/lang/System", "load")) {
        prepares = true;
        code.insert(instruction, bindCall(type));
      } else if (instruction.getOpcode() == Opcodes.RETURN) {
        code.insertBefore(instruction, bindCall(type));
      }
    }
    if (!prepares) {
      code.insert(bindCall(type));
    }
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    type.accept(writer);
    return writer.toByteArray();
  }

  private static boolean isCovered(ClassNode type, MethodNode method) {
    return isAnnotated(method.visibleAnnotations)
        || ((method.access & Opcodes.ACC_NATIVE) != 0 && isAnnotated(type.visibleAnnotations));
  }

  private static boolean isAnnotated(List<AnnotationNode> annotations) {
    return annotations != null && annotations.stream().anyMatch(a -> a.desc.equals(ANNOTATION));
  }

  private static boolean isCall(AbstractInsnNode instruction, String owner, String name) {
    return instruction instanceof MethodInsnNode
        && ((MethodInsnNode) instruction).owner.equals(owner)
        && ((MethodInsnNode) instruction).name.equals(name);
  }

  private static MethodNode initialiserOf(ClassNode type) {
    for (MethodNode method : type.methods) {
      if (method.name.equals("<clinit>")) {
        return method;
      }
    }
    MethodNode added = new MethodNode(Opcodes.ACC_STATIC, "<clinit>", "()V", null, null);
    added.instructions.add(new InsnNode(Opcodes.RETURN));
    type.methods.add(added);
    return added;
  }

  private static InsnList bindCall(ClassNode type) {
    InsnList call = new InsnList();
    call.add(new LdcInsnNode(Type.getObjectType(type.name)));
    call.add(new MethodInsnNode(Opcodes.INVOKESTATIC, SANDBOXES, "bind", "(Ljava/lang/Class;)V"));
    return call;
  }
}
