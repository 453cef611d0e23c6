package cherijni;

import java.io.Closeable;
import java.io.FileDescriptor;
import java.io.IOException;
import java.lang.reflect.Member;
import java.nio.Buffer;

/**
 * The boundary between the Java runtime and libcheri-jni.so, which registers these native methods
 * when it is loaded and calls back through {@link Jvm} and {@link Callbacks}.
 *
 * <p>A handle names one sandbox class in one class loader. It is valid while its {@link Callbacks}
 * is reachable, and native code holds that only weakly.
 */
final class NativeRuntime {
  private NativeRuntime() {}

  /** What the native runtime asks of the JVM as a whole. */
  interface Jvm {
    /** Has {@link #reap} called soon after {@code object} becomes phantom reachable. */
    void watch(Object object);

    /** Has {@link #revokeIdle} called a few times a second until it returns false. */
    void wakeRevoker();

    /** The size in bytes of an element of a direct buffer, negated if the buffer is read-only. */
    int elementSize(Buffer buffer);

    /**
     * Waits a few milliseconds at most for an object's monitor to be free, without entering it.
     * Returns whether it was, or whether this thread holds it.
     */
    boolean awaitMonitor(Object object);

    /** Returns what calls {@link #revokeFileDescriptor}, or null if that was returned before. */
    Closeable closeHook(FileDescriptor descriptor);
  }

  /**
   * The Java half of one sandbox class. A method that throws {@link Refusal} makes the sandbox
   * fault; any other throwable becomes the sandbox's pending exception. A denied look-up throws the
   * error that the JNI has for an absent class or member.
   */
  interface Callbacks {
    /** The loader that this sandbox class belongs to. */
    ClassLoader loader();

    /** Serves {@code FindClass}, with a name such as {@code java/lang/String} or {@code [I}. */
    Class<?> findClass(String name, boolean initialize);

    /**
     * Serves {@code GetFieldID} and its relatives, once the JVM has found the member through {@code
     * named}. Returns the member, or a method that it overrides and that the sandbox may call
     * instead. Native code remembers the answer, and itself refuses to rerun constructors.
     *
     * @param found null if the JVM cannot reflect it, as when its signature names an absent class
     */
    Declaration lookUp(Class<?> named, String name, String signature, Member found);

    /** The same for {@code FromReflectedField} and {@code FromReflectedMethod}. */
    Declaration admitReflected(Member member);

    /** Whether the sandbox may store to a field that it may read. It logs nothing. */
    boolean mayStore(Declaration field);

    /** Logs and returns why a store is denied, or returns null if learning mode has allowed it. */
    String denyStore(Declaration field);

    /** Refuses a call that would reach an override which the sandbox may not call. */
    void checkVirtual(Object receiver, Declaration method);

    /** Refuses a non-virtual call that skips an override where bytecode could not. */
    void checkNonvirtual(Object receiver, Declaration method);

    /** Refuses {@code AllocObject} without a grant. */
    void checkAllocate(Class<?> type);

    /** Refuses {@code DefineClass} without a grant for the name, in internal form. */
    void checkDefine(String name);

    /**
     * Serves {@code RegisterNatives} by calling {@link #bind}. Every new sandbox repeats it. Throws
     * {@link NoSuchMethodError} if there is no such native method.
     */
    void register(Class<?> type, String name, String signature, int function);

    /** Serves {@code UnregisterNatives} by calling {@link #unbind} for this class's own methods. */
    void unregister(Class<?> type);

    /**
     * Builds the exception for a fault. The arrays hold its C frames, innermost first, with null or
     * zero for an unknown file or line.
     *
     * @param kind the name of a {@code SandboxFault.Kind}
     * @param pending the exception that was pending in the sandbox, or null
     * @param restarted whether the fault has restarted the sandbox
     */
    Throwable fault(
        String kind,
        String message,
        String[] functions,
        String[] files,
        int[] lines,
        Throwable pending,
        boolean restarted);

    /** Counts and logs a fault that no native method can throw, since it ended a thread. */
    void threadFaulted(String kind, String report);

    /** Whether one of the library's class initialisers is making the current native call. */
    boolean isInitialising();

    /** As {@link #copyArguments}, but null once such copies have passed their limit. */
    Object[] keepArguments(Object[] arguments);

    /** Copies the arguments of an initialiser's call, and the arrays among them. */
    Object[] copyArguments(Object[] arguments);

    /** Runs what {@link Sandboxes#onRestart} was given. */
    void runRestartActions();

    /** Logs a warning, whose text may come from the sandbox. */
    void warn(String message);

    /** Logs a denial by the gate. Each comes once, and has the policy line that would allow it. */
    void denied(String message);

    /** The access control context that a new sandbox thread inherits, or null. */
    Object securityContext();

    /**
     * Asks the security manager, only while there is one: 1 if it allows, 0 if it refuses.
     *
     * @param type {@code runtime}, {@code file} or {@code socket}
     * @param context from {@link #securityContext}, or null for the current thread's
     */
    int checkPermission(String type, String name, String actions, Object context);
  }

  /** Thrown by a {@link Callbacks} to make the sandbox fault with this message. */
  static final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Refusal(String message) {
      super(message);
    }
  }

  /**
   * Called by a sandbox class's own {@code JNI_OnLoad} stub, inside {@code System.load}. Binds
   * every method that the file defines, for the loader of the class that called {@code
   * System.load}.
   */
  static void onLoad(String path) {
    RuntimeLoader.loadInsideSystemLoad();
    LoadedClasses.INSTANCE.load(path, Privileged.caller());
  }

  /**
   * Must come first.
   *
   * @param pinsSingleObjects whether the collector carries on while an array is pinned
   * @param assumeLax whether to work around JamVM's faults on any JVM, as tests do
   */
  static native void initialize(Jvm jvm, boolean pinsSingleObjects, boolean assumeLax);

  /**
   * Parses a policy into consecutive triples of sandbox class, key and one value, for the keys
   * {@code isolation} and {@code scope} (given for every class, and for {@code *}), {@code java},
   * {@code off-heap} and {@code library}.
   *
   * @throws IllegalArgumentException with a message that names {@code origin} and the mistake
   */
  static native String[] readPolicy(byte[] text, String origin);

  /**
   * Returns a policy's text, followed by what it leaves in force of the default policy of {@code
   * name}.
   *
   * @throws IllegalArgumentException if {@code defaults} has a mistake, or goes beyond that name
   */
  static native byte[] addDefaults(byte[] text, String name, byte[] defaults, String origin);

  /**
   * The name that a sandbox class was linked with, then the name of each of its functions, or null
   * where one is not exported. A function's index is its position less one. Runs none of its code.
   *
   * @throws UnsatisfiedLinkError if the file is not a sandbox class of this format
   */
  static native String[] describe(String path);

  /**
   * Loads a sandbox class, to be closed once {@code callbacks} is collected. Unless the loader is
   * permanent, the runtime makes it keep that object alive, so the caller should hold it weakly.
   *
   * @param anchor from {@link Anchors#add}, or null if the loader is never collected
   */
  static native long open(Callbacks callbacks, String path, Object[] anchor);

  /**
   * The same for a plain library, which will run in helper processes. It copies the file.
   *
   * @param exports its {@code Java_} functions, whose indexes are their positions
   * @param dependencies the handles of plain libraries that each helper must load first
   */
  static native long openPrebuilt(
      Callbacks callbacks,
      String path,
      Object[] anchor,
      String name,
      String[] exports,
      long[] dependencies);

  /** The JNI's {@code DefineClass}, which needs no access to the loader. */
  static native Class<?> defineClass(ClassLoader loader, byte[] classFile);

  /** Whether a library in this process exports the symbol. A sandbox class exports no method. */
  static native boolean isExported(String symbol);

  /** The plain libraries that a sandbox class records, each as {@code sha256:} and its digits. */
  static native String[] replacedLibraries(long handle);

  /** Gives sandboxes that start from now on the policy's entries for {@code name}. */
  static native void configure(long handle, String name, byte[] policy);

  /**
   * Binds a native method, without initialising its class.
   *
   * @param scope 0 for Global, 1 for Object, 2 for Method
   * @throws UnsatisfiedLinkError if the function's C signature does not fit the method
   */
  static native void bind(long handle, Declaration method, int function, int scope);

  /** Makes a bound method throw {@link UnsatisfiedLinkError}. */
  static native void unbind(long handle, Declaration method);

  /**
   * Starts the Global sandbox now if the class has a {@code JNI_OnLoad}, which may bind methods.
   */
  static native void start(long handle);

  /** Ends the Global sandbox's calls with {@code RESET}; the next call gets a fresh sandbox. */
  static native void reset(long handle);

  /** Runs the revoker on the Global sandbox. */
  static native void revoke(long handle);

  /**
   * Gives the Global sandbox its own copy of an open file descriptor.
   *
   * @return its number inside the sandbox
   */
  static native int delegateDescriptor(long handle, FileDescriptor descriptor) throws IOException;

  /** Calls, denials, bytes of memory, live sandboxes, sweeps and leaks released, in that order. */
  static native long[] counters(long handle);

  /** Sweeps the used sandboxes that are idle. Returns whether any work is left for later. */
  static native boolean revokeIdle();

  /**
   * Takes a file descriptor, which Java is about to close, from the sandboxes that were passed it.
   */
  static native void revokeFileDescriptor(FileDescriptor descriptor);

  /** The same for each one that Java has closed. Returns whether any others are left. */
  static native boolean revokeClosedFileDescriptors();

  /** Frees the sandboxes and sandbox classes whose owners have been collected. */
  static native void reap();

  /** Looks for a security manager, since the exit handlers of sandboxes run too late to ask. */
  static native void noteSecurityManager();

  /**
   * Makes the sandbox classes configured from now on allow what a grant could, and record it in a
   * policy file that starts with {@code base}.
   *
   * @throws IllegalArgumentException if the file cannot be written
   */
  static native void startLearning(String path, byte[] base);

  /** Records a line in that file. */
  static native void learn(String name, String key, String item);
}
