package cherijni;

import java.io.File;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;

/**
 * The one registry: the loaded sandbox classes, by class loader and name in any case. It holds each
 * weakly, unless its loader is permanent. No sandboxed code runs while it is locked.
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
  SandboxClass find(String name, Class<?> user) {
    return find(name, name, user);
  }

  /**
   * The same. Names ignore case, but resources cannot be listed, so each likely spelling is tried.
   */
  SandboxClass find(final String name, final String otherSpelling, final Class<?> user) {
    SandboxClass found = loadedBy(Privileged.loaderOf(user), name);
    if (found != null) {
      return found;
    }
    return AccessController.doPrivileged(
        new PrivilegedAction<SandboxClass>() {
          @Override
          public SandboxClass run() {
            return search(user, name, otherSpelling, name.toLowerCase(Locale.ROOT));
          }
        });
  }

  private SandboxClass search(Class<?> user, String... spellings) {
    String name = spellings[0];
    String fileName = "lib" + name + ".so";
    File file = LibraryFiles.search(fileName, false);
    for (int i = 0; file == null && i < spellings.length; i++) {
      InputStream resource = LibraryFiles.openResource("lib" + spellings[i] + ".so", user);
      if (resource != null) {
        File copy = LibraryFiles.extract(resource, fileName);
        try {
          return open(copy.getPath(), name, Privileged.loaderOf(user));
        } finally {
          LibraryFiles.delete(copy);
        }
      }
    }
    file = file != null ? file : LibraryFiles.search(fileName, true);
    if (file == null) {
      throw new UnsatisfiedLinkError(
          Text.printable(
              "cannot find the sandbox class "
                  + fileName
                  + ": it is neither on java.library.path ("
                  + System.getProperty("java.library.path")
                  + ") nor a class-path resource; build it with cheri-cc -shared -o "
                  + fileName));
    }
    return open(file.getPath(), name, Privileged.loaderOf(user));
  }

  /** Does for the sandbox class in this file what {@code System.load} does for a library. */
  void load(String path, Class<?> caller) {
    open(path, caller).linker().bindDefined(caller);
  }

  /** Returns the sandbox class in this file for the caller's loader, and binds nothing. */
  SandboxClass open(String path, Class<?> caller) {
    if (caller == null) {
      throw new UnsatisfiedLinkError("only an application's class can load " + path);
    }
    return open(path, null, Privileged.loaderOf(caller));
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
    if (expected != null && !expected.equalsIgnoreCase(name)) {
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
    if (!opened.name().equals(name) || !opened.linker().defines(functions)) {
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
      } else if (next.name().equalsIgnoreCase(name)) {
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

  /** Returns the sandbox class of this name in exactly this loader, or null. */
  SandboxClass loadedBy(ClassLoader loader, String name) {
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
