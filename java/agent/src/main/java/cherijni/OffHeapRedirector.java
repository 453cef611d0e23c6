package cherijni;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.net.URL;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/**
 * Sends the allocations of the classes that {@code off-heap} names to {@link OffHeapCalls}. Their
 * frees need no change, since {@link MemoryPatcher} sees every one.
 */
final class OffHeapRedirector implements ClassFileTransformer {
  /**
   * Lists the sandbox classes in a jar whose default policies have the key. Nothing else could tell
   * of them in time, since a library may allocate long before it loads its native code.
   */
  private static final String INDEX = "META-INF/cherijni/off-heap";

  private static final String CALLS = Type.getInternalName(OffHeapCalls.class);
  private static final String CONTEXT = "Ljava/lang/Class;Ljava/lang/String;)";

  private final Policies policies;
  private final Map<ClassLoader, List<String>> indexed =
      Collections.synchronizedMap(new WeakHashMap<>());

  OffHeapRedirector(Policies policies) {
    this.policies = policies;
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String className, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (loader == null || className == null || isOurs(className)) {
      return null;
    }
    String text = new String(bytes, ISO_8859_1);
    if (!text.contains("allocateMemory") && !text.contains("allocateDirect")) {
      return null;
    }
    try {
      String name = sandboxClassOf(className.replace('/', '.'), loader);
      return name == null ? null : rewrite(bytes, name);
    } catch (IOException | RuntimeException | LinkageError e) {
      // The JVM would ignore the exception. C then faults at any address from this class.
      Log.error("cannot tell whether " + className + " shares its off-heap memory", e);
      return null;
    }
  }

  private static boolean isOurs(String className) {
    return className.lastIndexOf('/') == "cherijni".length() && className.startsWith("cherijni/");
  }

  /** Returns the sandbox class whose pattern fits best, or null. */
  private String sandboxClassOf(String className, ClassLoader loader) throws IOException {
    List<String> names = policies.names();
    names.addAll(namesInJars(loader));
    String best = null;
    int longest = 0;
    for (String name : names) {
      for (String pattern : policies.of(name, loader).values(name, "off-heap")) {
        int length = lengthOfMatch(pattern, className);
        if (length > longest && !policies.isPlain(name)) {
          best = name;
          longest = length;
        }
      }
    }
    return best;
  }

  /** A class stands for its nested classes too. Returns zero if the pattern does not fit. */
  private static int lengthOfMatch(String pattern, String className) {
    String prefix =
        pattern.endsWith(".*") ? pattern.substring(0, pattern.length() - 1) : pattern + "$";
    return (className + "$").startsWith(prefix) ? prefix.length() : 0;
  }

  private List<String> namesInJars(ClassLoader loader) throws IOException {
    List<String> names = indexed.get(loader);
    if (names != null) {
      return names;
    }
    names = new ArrayList<>();
    for (URL index : Collections.list(loader.getResources(INDEX))) {
      byte[] text = LibraryFiles.read(LibraryFiles.open(index), Policies.MAX_FILE_BYTES);
      for (String name : new String(text, UTF_8).split("\\s+", -1)) {
        DefaultPolicy found = SandboxNames.isValid(name) ? DefaultPolicy.find(name, loader) : null;
        if (found != null) {
          policies.keep(found, name, loader);
          names.add(name);
        }
      }
    }
    indexed.put(loader, names);
    return names;
  }

  private static byte[] rewrite(byte[] bytes, String sandboxClass) {
    ClassReader reader = new ClassReader(bytes);
    ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
    Type caller = Type.getObjectType(reader.getClassName());
    reader.accept(
        new ClassVisitor(Opcodes.ASM9, writer) {
          @Override
          public void visit(
              int version, int access, String name, String signature, String base, String[] faces) {
            // An older class file cannot name a class as a constant.
            int needed = (version & 0xffff) < Opcodes.V1_5 ? Opcodes.V1_5 : version;
            super.visit(needed, access, name, signature, base, faces);
          }

          @Override
          public MethodVisitor visitMethod(
              int access, String name, String descriptor, String signature, String[] thrown) {
            MethodVisitor code = super.visitMethod(access, name, descriptor, signature, thrown);
            return new Redirection(code, caller, sandboxClass);
          }
        },
        0);
    return writer.toByteArray();
  }

  private static final class Redirection extends MethodVisitor {
    private final Type caller;
    private final String sandboxClass;

    Redirection(MethodVisitor code, Type caller, String sandboxClass) {
      super(Opcodes.ASM9, code);
      this.caller = caller;
      this.sandboxClass = sandboxClass;
    }

    @Override
    public void visitMethodInsn(
        int opcode, String owner, String name, String descriptor, boolean isInterface) {
      boolean isUnsafe =
          owner.equals("sun/misc/Unsafe") || owner.equals("jdk/internal/misc/Unsafe");
      if (owner.equals("java/nio/ByteBuffer") && name.equals("allocateDirect")) {
        call(name, "(I" + CONTEXT + "Ljava/nio/ByteBuffer;");
        return;
      }
      if (isUnsafe && name.equals("allocateMemory")) {
        call(name, "(Ljava/lang/Object;J" + CONTEXT + "J");
        return;
      }
      if (isUnsafe && name.equals("reallocateMemory")) {
        swapLongs();
        call("orNewBlock", "(J" + CONTEXT + "J");
        swapLongs();
      }
      super.visitMethodInsn(opcode, owner, name, descriptor, isInterface);
    }

    private void call(String name, String descriptor) {
      mv.visitLdcInsn(caller);
      mv.visitLdcInsn(sandboxClass);
      mv.visitMethodInsn(Opcodes.INVOKESTATIC, CALLS, name, descriptor, false);
    }

    private void swapLongs() {
      mv.visitInsn(Opcodes.DUP2_X2);
      mv.visitInsn(Opcodes.POP2);
    }
  }
}
