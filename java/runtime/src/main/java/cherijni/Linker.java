package cherijni;

import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * Binds native methods to the functions of one sandbox class, without initialising their classes.
 * It holds no lock, because {@code JNI_OnLoad} runs Java, which may come back here.
 */
final class Linker {
  private final LoadedClass owner;
  private final Map<String, Integer> exported = new HashMap<>();
  private final List<String> functions;
  private final Sandbox.Scope defaultScope;
  private final JavaAccess access;
  private final Bindings bindings;

  /** Set by {@code System.load}, which lets the class take methods that have no annotation. */
  private volatile boolean loadedAsLibrary;

  Linker(
      LoadedClass owner,
      List<String> functions,
      Sandbox.Scope defaultScope,
      JavaAccess access,
      Bindings bindings) {
    this.owner = owner;
    this.defaultScope = defaultScope;
    this.access = access;
    this.bindings = bindings;
    this.functions = functions;
    for (int i = 0; i < functions.size(); i++) {
      if (functions.get(i) != null) {
        exported.put(functions.get(i), i);
      }
    }
  }

  /** Whether another file's functions are this sandbox class's. */
  boolean defines(List<String> others) {
    return functions.equals(others);
  }

  boolean exports(String function) {
    return exported.containsKey(function);
  }

  /** Binds methods whose annotations name this sandbox class, or throws. */
  void bindAnnotated(List<NativeMethod> methods) {
    for (NativeMethod method : methods) {
      adopt(method);
      Integer function = functionFor(method);
      if (function != null && bindings.ownerOf(method.declaration) == null) {
        bind(method, function);
      }
    }
    owner.start();
    List<String> missing = new ArrayList<>();
    for (NativeMethod method : methods) {
      if (bindings.ownerOf(method.declaration) == null) {
        missing.add(
            JniNames.shortName(method.declaration)
                + " or "
                + JniNames.longName(method.declaration)
                + " for "
                + method.declaration);
      }
    }
    if (!missing.isEmpty()) {
      throw new UnsatisfiedLinkError(
          "the sandbox class "
              + owner.name()
              + " is missing a function: "
              + missing
              + "; define it without static, and in C++ as extern \"C\"");
    }
  }

  /** Binds every method that the sandbox class defines, as {@code System.load} would. */
  void bindDefined(Class<?> caller) {
    loadedAsLibrary = true;
    if (caller != null) {
      owner.initialisers().addPackageOf(caller);
    }
    boolean boundAny = false;
    for (NativeMethod method : namedMethods()) {
      Integer function = functionFor(method);
      if (function != null && conflictOf(method) == null) {
        boundAny = true;
        try {
          bind(method, function);
        } catch (UnsatisfiedLinkError e) {
          // Failing the whole load would send many jars to their bundled plain library.
          owner.warn(e.getMessage());
        }
      }
    }
    if (!boundAny) {
      // JNI_OnLoad will register the methods, and the caller is the only clue to where they are.
      access.addLoader(caller);
    }
    owner.start();
  }

  /** Serves {@code RegisterNatives}. */
  void register(Class<?> type, String name, String signature, int function) throws Denial {
    for (NativeMethod method : Declarations.nativeMethodsOf(type)) {
      if (method.declaration.getName().equals(name)
          && method.declaration.signature().equals(signature)) {
        String conflict = conflictOf(method);
        if (conflict != null) {
          throw Denial.always("register " + method.declaration, conflict);
        }
        if (!method.isAnnotated()) {
          access.checkRegistration(method.declaration);
        }
        bind(method, function);
        return;
      }
    }
    throw new NoSuchMethodError(type.getName() + " has no native method " + name + signature);
  }

  /** Serves {@code UnregisterNatives}. The methods stay ours, so no plain library can take them. */
  void unregister(Class<?> type) {
    for (NativeMethod method : Declarations.nativeMethodsOf(type)) {
      if (conflictOf(method) == null && bindings.ownerOf(method.declaration) != null) {
        Integer function = functionFor(method);
        if (function == null) {
          NativeRuntime.unbind(owner.handle(), method.declaration);
        } else {
          // The JVM would look the method up by its name again.
          bind(method, function);
        }
      }
    }
  }

  /** Returns why a native method is not this sandbox class's to bind, or null. */
  private String conflictOf(NativeMethod method) {
    Class<?> type = method.declaration.getDeclaringClass();
    if (Jdk.owns(type) || JavaAccess.isRuntime(type)) {
      return "it is part of the JDK or of the sandbox runtime";
    }
    if (Privileged.loaderOf(type) != owner.loader()) {
      return "it belongs to another class loader";
    }
    String claimant =
        method.isAnnotated() ? method.sandboxClass : bindings.ownerOf(method.declaration);
    if (claimant == null) {
      return loadedAsLibrary ? null : "it has no @Sandbox annotation";
    }
    return claimant.equalsIgnoreCase(owner.name())
        ? null
        : "it belongs to the sandbox class " + claimant;
  }

  /** Returns the native methods of the classes that the exported functions are named for. */
  private List<NativeMethod> namedMethods() {
    Set<String> classNames = new TreeSet<>();
    for (String function : exported.keySet()) {
      String className = JniNames.classOf(function);
      if (className != null) {
        classNames.add(className);
      }
    }
    List<NativeMethod> methods = new ArrayList<>();
    for (String className : classNames) {
      try {
        methods.addAll(
            Declarations.nativeMethodsOf(Class.forName(className, false, owner.loader())));
      } catch (ClassNotFoundException unused) {
        // A library may serve classes that this application does not have.
      } catch (LinkageError e) {
        owner.warn("cannot bind the native methods of " + className + ": " + e);
      }
    }
    return methods;
  }

  private Integer functionFor(NativeMethod method) {
    Integer function = exported.get(JniNames.shortName(method.declaration));
    return function != null ? function : exported.get(JniNames.longName(method.declaration));
  }

  private void adopt(NativeMethod method) {
    access.addHome(method.declaration.getDeclaringClass());
    access.addSignature(method);
    owner.initialisers().addPackageOf(method.declaration.getDeclaringClass());
  }

  private void bind(NativeMethod method, int function) {
    adopt(method);
    NativeRuntime.bind(owner.handle(), method.declaration, function, scopeNumber(method));
    bindings.add(method.declaration, owner.name());
  }

  private int scopeNumber(NativeMethod method) {
    Sandbox.Scope scope = method.isAnnotated() ? method.scope : defaultScope;
    if (scope != Sandbox.Scope.Object) {
      return scope == Sandbox.Scope.Global ? 0 : 2;
    }
    if (!Modifier.isStatic(method.declaration.getModifiers())) {
      return 1;
    }
    if (method.isAnnotated()) {
      throw new UnsatisfiedLinkError(
          method.declaration
              + " is static, so it has no object for Object scope; use Global or Method scope");
    }
    // A policy sets one scope for a whole library, whose static methods have no object.
    return 0;
  }
}
