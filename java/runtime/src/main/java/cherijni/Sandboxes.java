package cherijni;

import java.io.FileDescriptor;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Binds native methods to sandbox classes, and controls their sandboxes.
 *
 * <p>Each class loader has its own sandbox classes. A method here that takes a name means the one
 * in the caller's loader, or in its nearest ancestor. If the caller sees none, as a container's
 * code does not, the name means those in every loader.
 */
public final class Sandboxes {
  private static final LoadedClasses CLASSES = LoadedClasses.INSTANCE;

  private Sandboxes() {}

  /**
   * Binds the native methods of a class that {@link Sandbox} covers. Each sandbox class is loaded
   * from {@code lib<name>.so}, on {@code java.library.path} or as a class-path resource. It does
   * not initialise the class, and a second call changes nothing.
   *
   * @throws UnsatisfiedLinkError if the class has no such method, an annotation or the policy is
   *     wrong, or a file is missing, is a plain library, is from an incompatible compiler or lacks
   *     a function
   * @throws SecurityException if the security manager refuses {@code loadLibrary.<name>}
   */
  public static void bind(Class<?> type) {
    for (Map.Entry<String, List<NativeMethod>> group : annotatedMethodsOf(type).entrySet()) {
      SecurityChecks.requireLink(group.getKey());
      CLASSES.find(group.getKey(), type).linker().bindAnnotated(group.getValue());
    }
  }

  /** Returns whether this native method is bound to a sandbox class. */
  public static boolean isSandboxed(Method method) {
    return CLASSES.bindings().ownerOf(Declaration.of(method)) != null;
  }

  /**
   * Returns whether this class has a native method that is bound to a sandbox class, and none that
   * a plain library exports or that {@link Sandbox} covers in vain. It ignores the methods that no
   * library defines.
   */
  public static boolean isSandboxed(Class<?> type) {
    List<NativeMethod> methods = Declarations.nativeMethodsOf(type);
    List<NativeMethod> unbound = new ArrayList<>();
    for (NativeMethod method : methods) {
      if (CLASSES.bindings().ownerOf(method.declaration) == null) {
        unbound.add(method);
      }
    }
    if (unbound.size() == methods.size()) {
      return false;
    }
    for (NativeMethod method : unbound) {
      if (method.isAnnotated()
          || NativeRuntime.isExported(JniNames.shortName(method.declaration))
          || NativeRuntime.isExported(JniNames.longName(method.declaration))) {
        return false;
      }
    }
    return true;
  }

  /**
   * Initialises a class, and checks that {@link #isSandboxed(Class)} then holds. Call it at
   * start-up, so that a deployment that lacks the agent, the policy or a sandbox class does not go
   * on. If another class loads the library, use that one first.
   *
   * @throws IllegalStateException if the class is not sandboxed
   */
  public static void requireSandboxed(Class<?> type) {
    Requirement.initialise(type);
    if (!isSandboxed(type)) {
      throw Requirement.unmet(type);
    }
  }

  /**
   * Sets the policy of a sandbox class that has yet to be loaded, in place of all that the policy
   * file says of it.
   *
   * @throws IllegalArgumentException if a key or a value is wrong
   * @throws IllegalStateException if the caller's loader has already loaded the sandbox class
   * @throws SecurityException without the runtime permission {@code setSandboxPolicy}
   */
  public static void setPolicy(SandboxPolicy policy) {
    SecurityChecks.require("setSandboxPolicy");
    if (CLASSES.visibleToCaller(policy.sandboxClass()) != null) {
      throw new IllegalStateException(
          "the sandbox class " + policy.sandboxClass() + " is loaded; set its policy before that");
    }
    CLASSES.policies().set(policy);
  }

  /**
   * Discards a Global sandbox. Calls inside it end with a {@code RESET} fault, and the next call
   * gets a fresh one.
   *
   * @throws IllegalArgumentException if no sandbox class of this name is loaded
   * @throws SecurityException without the runtime permission {@code resetSandbox}
   */
  public static void resetGlobalSandbox(String name) {
    SecurityChecks.require("resetSandbox");
    for (LoadedClass next : named(name)) {
      NativeRuntime.reset(next.handle());
    }
  }

  /**
   * Has {@code action} run in each Global sandbox that replaces an earlier one, to set up what the
   * class initialisers did not. It runs on the thread of the first call after a restart or a reset,
   * and other calls wait for it. If it throws, so does that call, and the next call tries again.
   * Actions run in the order in which they were given.
   *
   * @throws IllegalArgumentException if no sandbox class of this name is loaded
   * @throws SecurityException without the runtime permission {@code resetSandbox}
   */
  public static void onRestart(String name, Runnable action) {
    SecurityChecks.require("resetSandbox");
    if (action == null) {
      throw new NullPointerException("action");
    }
    for (LoadedClass next : named(name)) {
      next.onRestart(action);
    }
  }

  /**
   * Runs the revoker on a Global sandbox now, to release what its code has leaked.
   *
   * @throws IllegalArgumentException if no sandbox class of this name is loaded
   * @throws SecurityException without the runtime permission {@code revokeSandbox}
   */
  public static void revokeGlobalSandbox(String name) {
    SecurityChecks.require("revokeSandbox");
    for (LoadedClass next : named(name)) {
      NativeRuntime.revoke(next.handle());
    }
  }

  /**
   * Gives a Global sandbox its own copy of an open file descriptor, until it closes the copy or is
   * reset. The policy's {@code read} and {@code write} grants do not limit it.
   *
   * @return the number of the copy inside the sandbox, to pass to a native method
   * @throws IOException if the descriptor is closed, or the sandbox has no room for it
   * @throws IllegalArgumentException unless the name means exactly one sandbox class
   * @throws SecurityException without the runtime permission {@code delegateFileDescriptor}
   */
  public static int delegate(String name, FileDescriptor descriptor) throws IOException {
    SecurityChecks.require("delegateFileDescriptor");
    LoadedClass only = only(name);
    if (!descriptor.valid()) {
      throw new IOException("the file descriptor is closed");
    }
    return NativeRuntime.delegateDescriptor(only.handle(), descriptor);
  }

  /**
   * Returns a direct buffer of zeroes that every sandbox of this class can reach by its {@link
   * #address}. Otherwise it is like one from {@link ByteBuffer#allocateDirect}: C cannot free it,
   * and it lasts until it is collected, even if the sandbox restarts.
   *
   * @throws IllegalArgumentException if the size is negative, or unless the name means exactly one
   *     sandbox class
   */
  public static ByteBuffer allocate(String name, int size) {
    return OffHeap.of(name, only(name).loader()).allocateBuffer(size);
  }

  /**
   * Returns the address of the first element of a buffer from {@link #allocate}, or of a view of
   * one. The buffer's position makes no difference. Keep it reachable while C uses the address.
   *
   * @throws IllegalArgumentException if no sandbox could use this buffer's address
   */
  public static long address(Buffer buffer) {
    RuntimeLoader.load();
    long address = buffer.isDirect() ? NativeMemory.offHeapAddress(buffer) : 0;
    if (address == 0) {
      throw new IllegalArgumentException(
          "no sandbox can reach this buffer by address; get it from Sandboxes.allocate");
    }
    return address;
  }

  /**
   * Returns a snapshot of a sandbox class's counters.
   *
   * @throws IllegalArgumentException if no sandbox class of this name is loaded
   */
  public static SandboxCounters counters(String name) {
    return new SandboxCounters(named(name));
  }

  private static LoadedClass only(String name) {
    List<LoadedClass> classes = named(name);
    if (classes.size() > 1) {
      throw new IllegalArgumentException("several class loaders have a sandbox class " + name);
    }
    return classes.get(0);
  }

  private static List<LoadedClass> named(String name) {
    LoadedClass visible = CLASSES.visibleToCaller(name);
    List<LoadedClass> classes =
        visible != null ? Collections.singletonList(visible) : CLASSES.named(name);
    if (classes.isEmpty()) {
      throw new IllegalArgumentException(
          "no sandbox class named " + name + " is loaded; first use the class that loads it");
    }
    return classes;
  }

  /** Groups the methods by the name of their sandbox class. */
  private static Map<String, List<NativeMethod>> annotatedMethodsOf(Class<?> type) {
    Map<String, List<NativeMethod>> groups = new TreeMap<>();
    String misplaced = Declarations.wronglyAnnotatedIn(type);
    if (misplaced != null) {
      throw new UnsatisfiedLinkError(
          type.getName() + "#" + misplaced + " has @Sandbox but is not native");
    }
    for (NativeMethod method : Declarations.nativeMethodsOf(type)) {
      if (method.isAnnotated()) {
        String name = method.sandboxClass;
        if (!SandboxNames.isValid(name)) {
          throw new UnsatisfiedLinkError(SandboxNames.complaint(name));
        }
        if (!groups.containsKey(name)) {
          groups.put(name, new ArrayList<NativeMethod>());
        }
        groups.get(name).add(method);
      }
    }
    if (groups.isEmpty()) {
      throw new UnsatisfiedLinkError(type.getName() + " has no native method with @Sandbox");
    }
    return groups;
  }
}
