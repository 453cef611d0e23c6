package cherijni;

import java.lang.reflect.Member;
import java.security.AccessController;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** One sandbox class in one class loader. It answers what native code asks on its behalf. */
final class LoadedClass implements NativeRuntime.Callbacks {
  /** The line number that makes a frame print as "Native Method". */
  private static final int NATIVE_LINE = -2;

  private final String name;
  private final ClassLoader loader;
  private final Policies.Parsed policy;
  private final boolean learning;
  private final JavaAccess access;
  private final Reporter reporter;
  private final Linker linker;
  private final Initialisers initialisers = new Initialisers();
  private final DeniedLookUps deniedLookUps = new DeniedLookUps();
  private final List<Runnable> restartActions = new CopyOnWriteArrayList<>();
  private volatile long handle;
  private volatile Prebuilt prebuilt;

  LoadedClass(
      String name,
      ClassLoader loader,
      List<String> functions,
      Policies policies,
      Bindings bindings) {
    this.name = name;
    this.loader = loader;
    policy = policies.of(name, loader);
    learning = policies.isLearning();
    access = new JavaAccess(policy.values(name, "java"), bindings);
    reporter = new Reporter(name);
    linker = new Linker(this, functions, policy.scope(name), access, bindings);
  }

  void open(String path, boolean permanent) {
    handle = NativeRuntime.open(this, path, permanent ? null : Anchors.add(loader));
    configure();
  }

  void openPrebuilt(
      String path, boolean permanent, Prebuilt library, List<LoadedClass> dependencies) {
    prebuilt = library;
    long[] handles = new long[dependencies.size()];
    for (int i = 0; i < handles.length; i++) {
      handles[i] = dependencies.get(i).handle;
    }
    String[] exports = library.functions.toArray(new String[0]);
    handle =
        NativeRuntime.openPrebuilt(
            this, path, permanent ? null : Anchors.add(loader), name, exports, handles);
    configure();
  }

  /**
   * Whether its helpers load the other library. That takes a grant, since a library chooses its own
   * {@code SONAME}, and would get all of this one's authority.
   */
  boolean mayLoad(String other, boolean linksAgainstIt) {
    for (String needed : policy.values(name, "needs")) {
      if (needed.equalsIgnoreCase(other)) {
        return true;
      }
    }
    if (linksAgainstIt && learning) {
      NativeRuntime.learn(name, "needs", other);
    } else if (linksAgainstIt) {
      warn(
          "it links against the library "
              + other
              + "; to load that into its process, add to the policy: "
              + name
              + ".needs = "
              + other);
    }
    return linksAgainstIt && learning;
  }

  List<String> offHeapPatterns() {
    return policy.values(name, "off-heap");
  }

  private void configure() {
    NativeRuntime.configure(handle, name, policy.text());
    OffHeap.adopt(this);
  }

  /** Runs {@code JNI_OnLoad}, if there is one and it has not run. */
  void start() {
    if (prebuilt != null && !prebuilt.hasJni()) {
      return;
    }
    try {
      NativeRuntime.start(handle);
    } finally {
      RuntimeLoader.housekeeper().publishCounters(name);
    }
  }

  String name() {
    return name;
  }

  /** Null for a sandbox class. */
  Prebuilt prebuilt() {
    return prebuilt;
  }

  long handle() {
    return handle;
  }

  /** Returns the policy's patterns and checksums for the plain libraries that it replaces. */
  List<String> libraries() {
    return policy.values(name, "library");
  }

  Linker linker() {
    return linker;
  }

  Initialisers initialisers() {
    return initialisers;
  }

  void onRestart(Runnable action) {
    restartActions.add(action);
  }

  Reporter reporter() {
    return reporter;
  }

  @Override
  public ClassLoader loader() {
    return loader;
  }

  @Override
  public Class<?> findClass(String internalName, boolean initialize) {
    try {
      if (internalName.contains(".")) {
        throw new ClassNotFoundException("FindClass separates packages with '/'");
      }
      // HotSpot also takes a signature, and glue has come to rely on that.
      String binaryName = JniNames.binaryNameOf(internalName);
      checkClass(Class.forName(binaryName, false, loader));
      return Class.forName(binaryName, initialize, loader);
    } catch (ClassNotFoundException e) {
      NoClassDefFoundError error = new NoClassDefFoundError(internalName);
      error.initCause(e);
      throw error;
    }
  }

  @Override
  public Declaration admitReflected(Member member) {
    return admit(member.getDeclaringClass(), Declaration.of(member));
  }

  @Override
  public Declaration lookUp(Class<?> named, String memberName, String signature, Member found) {
    Declaration member =
        found == null
            ? Members.resolve(named, memberName, signature)
            : new Declaration(
                found.getDeclaringClass(), memberName, signature, found.getModifiers());
    if (member == null) {
      throw signature.startsWith("(")
          ? new NoSuchMethodError(memberName)
          : new NoSuchFieldError(memberName);
    }
    return admit(named, member);
  }

  private Declaration admit(Class<?> named, Declaration member) {
    try {
      return access.admit(named, member);
    } catch (Denial denial) {
      if (learn(denial)) {
        return admit(named, member);
      }
      String message = denyLookUp(denial);
      throw member.isField() ? new NoSuchFieldError(message) : new NoSuchMethodError(message);
    }
  }

  @Override
  public boolean mayStore(Declaration field) {
    try {
      access.checkStore(field);
      return true;
    } catch (Denial denial) {
      return false;
    }
  }

  @Override
  public String denyStore(Declaration field) {
    try {
      access.checkStore(field);
      return null;
    } catch (Denial denial) {
      return learn(denial) ? null : report(denial);
    }
  }

  @Override
  public void checkVirtual(Object receiver, Declaration method) {
    try {
      access.checkVirtualCall(receiver.getClass(), method);
    } catch (Denial denial) {
      learnOrRefuse(denial);
    }
  }

  @Override
  public void checkNonvirtual(Object receiver, Declaration method) {
    try {
      access.checkNonvirtualCall(receiver.getClass(), method);
    } catch (Denial denial) {
      learnOrRefuse(denial);
    }
  }

  @Override
  public void checkAllocate(Class<?> type) {
    try {
      access.checkAllocation(type);
    } catch (Denial denial) {
      learnOrRefuse(denial);
    }
  }

  @Override
  public void checkDefine(String internalName) {
    try {
      access.checkDefinition(String.valueOf(internalName).replace('/', '.'), loader);
    } catch (Denial denial) {
      learnOrRefuse(denial);
    }
  }

  @Override
  public void register(Class<?> type, String methodName, String signature, int function) {
    try {
      linker.register(type, methodName, signature, function);
    } catch (Denial denial) {
      learnOrRefuse(denial);
      register(type, methodName, signature, function);
    }
  }

  @Override
  public void unregister(Class<?> type) {
    linker.unregister(type);
  }

  @Override
  public Throwable fault(
      String kind,
      String message,
      String[] functions,
      String[] files,
      int[] lines,
      Throwable pending,
      boolean restarted) {
    SandboxFault.Kind rule = Text.constantNamed(kind, SandboxFault.Kind.values());
    if (pending instanceof SandboxFault && ((SandboxFault) pending).causes(name, rule)) {
      ((SandboxFault) pending).noteRestart(restarted);
      return pending;
    }
    StackTraceElement[] frames = new StackTraceElement[functions.length];
    for (int i = 0; i < frames.length; i++) {
      frames[i] =
          new StackTraceElement(
              name,
              Text.printable(String.valueOf(functions[i])),
              files[i] == null ? null : Text.printable(files[i]),
              files[i] == null ? NATIVE_LINE : lines[i] > 0 ? lines[i] : -1);
    }
    String explained = Text.printable(message) + deniedLookUps.explain(rule);
    SandboxFault fault = new SandboxFault(rule, name, explained, frames, pending);
    fault.noteRestart(restarted);
    reporter.fault(fault.kind(), fault.getMessage());
    return fault;
  }

  @Override
  public void threadFaulted(String kind, String report) {
    SandboxFault.Kind rule = Text.constantNamed(kind, SandboxFault.Kind.values());
    String explained = report + deniedLookUps.explain(rule);
    reporter.fault(rule, Text.printable(explained));
    reporter.warn("a thread of the sandbox ended with a fault: " + explained);
  }

  @Override
  public boolean isInitialising() {
    return initialisers.areCalling();
  }

  @Override
  public Object[] keepArguments(Object[] arguments) {
    return initialisers.keep(arguments);
  }

  @Override
  public Object[] copyArguments(Object[] arguments) {
    return Initialisers.copy(arguments);
  }

  @Override
  public void runRestartActions() {
    for (Runnable action : restartActions) {
      action.run();
    }
  }

  @Override
  public void warn(String message) {
    reporter.warn(message);
  }

  @Override
  public void denied(String message) {
    reporter.denial(message);
  }

  @Override
  public Object securityContext() {
    return AccessController.getContext();
  }

  @Override
  public int checkPermission(String type, String target, String actions, Object context) {
    return SecurityChecks.ask(type, target, actions, context);
  }

  private void checkClass(Class<?> type) {
    try {
      access.checkClass(type);
    } catch (Denial denial) {
      if (denial.grant == null
          || !learn(
              Denial.unless("find it", Members.elementOf(type).getName() + JavaAccess.FIND))) {
        throw new NoClassDefFoundError(denyLookUp(denial));
      }
    }
  }

  /** Returns only if learning mode has granted what was denied. */
  private void learnOrRefuse(Denial denial) {
    if (!learn(denial)) {
      throw new NativeRuntime.Refusal(report(denial));
    }
  }

  /** Returns whether learning mode has granted what was denied. */
  private boolean learn(Denial denial) {
    if (!learning || denial.grant == null) {
      return false;
    }
    access.addGrant(denial.grant);
    NativeRuntime.learn(name, "java", denial.grant);
    return true;
  }

  /** Returns the message of the error that makes the class or member seem to be absent. */
  private String denyLookUp(Denial denial) {
    String message = report(denial);
    deniedLookUps.add(message);
    return message;
  }

  private String report(Denial denial) {
    String message = denial.message(name);
    reporter.javaDenial(message);
    return message;
  }
}
