package cherijni;

import java.io.File;
import java.lang.ref.WeakReference;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;

/**
 * The one registry: the loaded sandbox classes, by class loader and name. It holds each weakly,
 * unless its loader is permanent. No sandboxed code runs while it is locked.
 */
final class SandboxClasses {
  static final SandboxClasses INSTANCE = new SandboxClasses();

  private final Bindings bindings = new Bindings();
  private final List<WeakReference<SandboxClass>> loaded = new ArrayList<>();
  private final List<SandboxClass> permanent = new ArrayList<>();
  private Policies policies;

  private SandboxClasses() {}

  Bindings bindings() {
    return bindings;
  }

  /** Throws, each time that it is called, while the policy file is missing or wrong. */
  Policies policies() {
    RuntimeLoader.load();
    synchronized (this) {
      if (policies == null) {
        policies =
            AccessController.doPrivileged(
                new PrivilegedAction<Policies>() {
                  @Override
                  public Policies run() {
                    return new Policies();
                  }
                });
      }
      return policies;
    }
  }

  /**
   * Returns the sandbox class of this name for the loader of {@code user}, loading it if need be.
   */
  SandboxClass find(final String name, final Class<?> user) {
    final ClassLoader loader = Privileged.loaderOf(user);
    SandboxClass found = loadedBy(loader, name);
    if (found != null) {
      return found;
    }
    return AccessController.doPrivileged(
        new PrivilegedAction<SandboxClass>() {
          @Override
          public SandboxClass run() {
            String fileName = "lib" + name + ".so";
            File file = LibraryFiles.search("java.library.path", fileName);
            if (file != null) {
              return open(file.getPath(), name, loader);
            }
            File copy = LibraryFiles.extract(LibraryFiles.openResource(fileName, user), fileName);
            try {
              return open(copy.getPath(), name, loader);
            } finally {
              LibraryFiles.delete(copy);
            }
          }
        });
  }

  /** Does for the sandbox class in this file what {@code System.load} does for a library. */
  void load(String path, Class<?> caller) {
    if (caller == null) {
      throw new UnsatisfiedLinkError("only an application's class can load " + path);
    }
    open(path, null, Privileged.loaderOf(caller)).linker().bindDefined(caller);
  }

  /**
   * Returns the sandbox class in this file.
   *
   * @param expected the name that it must have been linked with, or null for any
   */
  private SandboxClass open(final String path, String expected, final ClassLoader loader) {
    final Policies inForce = policies();
    String[] description = NativeRuntime.describe(path);
    final String name = description[0];
    if (expected != null && !expected.equals(name)) {
      throw new UnsatisfiedLinkError(
          Text.printable(path + " was linked as the sandbox class " + name + ", not " + expected)
              + "; link it again under its present name");
    }
    if (!SandboxNames.isValid(name)) {
      throw new UnsatisfiedLinkError(Text.printable(path + ": " + SandboxNames.complaint(name)));
    }
    final List<String> functions = Arrays.asList(description).subList(1, description.length);
    SandboxClass opened =
        AccessController.doPrivileged(
            new PrivilegedAction<SandboxClass>() {
              @Override
              public SandboxClass run() {
                return add(path, name, functions, loader, inForce);
              }
            });
    if (!opened.linker().defines(functions)) {
      throw new UnsatisfiedLinkError(
          "cannot load " + path + ": this class loader has another sandbox class named " + name);
    }
    return opened;
  }

  /** Returns the sandbox classes of this name in every loader. */
  synchronized List<SandboxClass> named(String name) {
    List<SandboxClass> found = new ArrayList<>();
    for (Iterator<WeakReference<SandboxClass>> all = loaded.iterator(); all.hasNext(); ) {
      SandboxClass next = all.next().get();
      if (next == null) {
        all.remove();
      } else if (next.name().equals(name)) {
        found.add(next);
      }
    }
    return found;
  }

  /** Returns the sandbox class of this name in the nearest of the caller's loaders, or null. */
  SandboxClass visibleToCaller(String name) {
    Class<?> caller = Privileged.caller();
    ClassLoader callers = caller == null ? null : Privileged.loaderOf(caller);
    SandboxClass nearest = null;
    for (SandboxClass next : named(name)) {
      if (Privileged.isAncestor(next.loader(), callers)
          && (nearest == null || Privileged.isAncestor(nearest.loader(), next.loader()))) {
        nearest = next;
      }
    }
    return nearest;
  }

  private SandboxClass loadedBy(ClassLoader loader, String name) {
    for (SandboxClass next : named(name)) {
      if (next.loader() == loader) {
        return next;
      }
    }
    return null;
  }

  private synchronized SandboxClass add(
      String path, String name, List<String> functions, ClassLoader loader, Policies inForce) {
    SandboxClass added = loadedBy(loader, name);
    if (added == null) {
      boolean isPermanent = Privileged.isAncestor(loader, ClassLoader.getSystemClassLoader());
      added = new SandboxClass(name, loader, functions, inForce, bindings);
      added.open(path, isPermanent);
      loaded.add(new WeakReference<>(added));
      if (isPermanent) {
        permanent.add(added);
      }
    }
    return added;
  }
}
