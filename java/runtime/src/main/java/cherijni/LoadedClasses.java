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
final class LoadedClasses {
  static final LoadedClasses INSTANCE = new LoadedClasses();

  private final Bindings bindings = new Bindings();
  private final List<WeakReference<LoadedClass>> loaded = new ArrayList<>();
  private final List<LoadedClass> permanent = new ArrayList<>();
  private volatile Policies policies;

  private LoadedClasses() {}

  Bindings bindings() {
    return bindings;
  }

  /** Throws, each time that it is called, while the policy file is missing or wrong. */
  Policies policies() {
    RuntimeLoader.load();
    if (policies == null) {
      AccessController.doPrivileged(
          new PrivilegedAction<Void>() {
            @Override
            public Void run() {
              adopt(new PolicySource());
              return null;
            }
          });
    }
    return policies;
  }

  private synchronized void adopt(PolicySource source) {
    if (policies == null) {
      policies = new Policies(source);
    }
  }

  /**
   * Returns the sandbox class of this name for the loader of {@code user}, loading it if need be.
   */
  LoadedClass find(String name, Class<?> user) {
    return find(name, name, user);
  }

  /**
   * The same. Names ignore case, but resources cannot be listed, so each likely spelling is tried.
   */
  LoadedClass find(final String name, final String otherSpelling, final Class<?> user) {
    LoadedClass found = loadedBy(Privileged.loaderOf(user), name);
    if (found != null) {
      return found;
    }
    return AccessController.doPrivileged(
        new PrivilegedAction<LoadedClass>() {
          @Override
          public LoadedClass run() {
            return search(user, name, otherSpelling, name.toLowerCase(Locale.ROOT));
          }
        });
  }

  private LoadedClass search(Class<?> user, String... spellings) {
    String name = spellings[0];
    String fileName = "lib" + name + ".so";
    boolean hasDefault = false;
    for (String spelling : policies().isInProcess(name) ? new String[0] : spellings) {
      hasDefault = hasDefault || policies().findDefault(spelling, user);
    }
    File file = LibraryFiles.search(fileName, false);
    if (hasDefault && file != null && !LibraryFiles.isSandboxClass(file)) {
      // This is the library that the jar's sandbox class replaces.
      file = null;
    }
    for (int i = 0; file == null && i < spellings.length; i++) {
      InputStream resource = LibraryFiles.openResource("lib" + spellings[i] + ".so", user);
      if (resource != null) {
        File copy = LibraryFiles.extract(resource, fileName);
        try {
          return openAs(name, copy, user);
        } finally {
          LibraryFiles.delete(copy);
        }
      }
    }
    file = file != null ? file : LibraryFiles.search(fileName, true);
    if (file == null) {
      boolean isPlain = policies().isInProcess(name);
      String remedies =
          "; add its jar to the class path, build it with cheri-cc -shared -o "
              + fileName
              + ", or run a plain library in a helper process with "
              + name
              + ".isolation = process";
      throw new UnsatisfiedLinkError(
          Text.printable(
              (isPlain ? "cannot find the library " : "cannot find the sandbox class ")
                  + fileName
                  + ": it is neither on java.library.path ("
                  + System.getProperty("java.library.path")
                  + ") nor a class-path resource"
                  + (isPlain ? "" : remedies)));
    }
    return openAs(name, file, user);
  }

  private LoadedClass openAs(String name, File file, Class<?> user) {
    return policies().isInProcess(name) && !LibraryFiles.isSandboxClass(file)
        ? openPrebuilt(name, file, user)
        : open(file.getPath(), name, Privileged.loaderOf(user));
  }

  /**
   * Returns a plain library that runs in helper processes, for the caller's loader, and binds
   * nothing. The caller holds the privileges.
   */
  LoadedClass openPrebuilt(String name, File file, Class<?> caller) {
    Prebuilt prebuilt = new Prebuilt(file);
    return openOnce(
        file.getAbsolutePath(), name, prebuilt.functions, Privileged.loaderOf(caller), prebuilt);
  }

  /** Does for the sandbox class in this file what {@code System.load} does for a library. */
  void load(String path, Class<?> caller) {
    open(path, caller).linker().bindDefined(caller);
  }

  /** Returns the sandbox class in this file for the caller's loader, and binds nothing. */
  LoadedClass open(String path, Class<?> caller) {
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
  private LoadedClass open(String path, String expected, ClassLoader loader) {
    RuntimeLoader.load();
    String[] description = NativeRuntime.describe(path);
    String name = description[0];
    if (expected != null && !expected.equalsIgnoreCase(name)) {
      throw new UnsatisfiedLinkError(
          Text.printable(path + " was linked as the sandbox class " + name + ", not " + expected)
              + "; link it again under its present name");
    }
    List<String> functions = Arrays.asList(description).subList(1, description.length);
    return openOnce(path, name, functions, loader, null);
  }

  private LoadedClass openOnce(
      final String path,
      final String name,
      final List<String> functions,
      final ClassLoader loader,
      final Prebuilt prebuilt) {
    if (!SandboxNames.isValid(name)) {
      throw new UnsatisfiedLinkError(Text.printable(path + ": " + SandboxNames.complaint(name)));
    }
    final Policies inForce = policies();
    LoadedClass opened =
        AccessController.doPrivileged(
            new PrivilegedAction<LoadedClass>() {
              @Override
              public LoadedClass run() {
                return add(path, name, functions, loader, inForce, prebuilt);
              }
            });
    if (!opened.name().equals(name) || !opened.linker().defines(functions)) {
      throw new UnsatisfiedLinkError(
          "cannot load " + path + ": this class loader has another sandbox class named " + name);
    }
    return opened;
  }

  /** Returns the sandbox classes of this name in every loader. */
  synchronized List<LoadedClass> named(String name) {
    List<LoadedClass> found = new ArrayList<>();
    for (Iterator<WeakReference<LoadedClass>> all = loaded.iterator(); all.hasNext(); ) {
      LoadedClass next = all.next().get();
      if (next == null) {
        all.remove();
      } else if (next.name().equalsIgnoreCase(name)) {
        found.add(next);
      }
    }
    return found;
  }

  /** Returns the sandbox class of this name in the nearest of the caller's loaders, or null. */
  LoadedClass visibleToCaller(String name) {
    Class<?> caller = Privileged.caller();
    return visibleTo(caller == null ? null : Privileged.loaderOf(caller), name);
  }

  /** The same, for a class of this loader. */
  LoadedClass visibleTo(ClassLoader callers, String name) {
    LoadedClass nearest = null;
    for (LoadedClass next : named(name)) {
      if (Privileged.isAncestor(next.loader(), callers)
          && (nearest == null || Privileged.isAncestor(nearest.loader(), next.loader()))) {
        nearest = next;
      }
    }
    return nearest;
  }

  /** Returns the sandbox class of this name in exactly this loader, or null. */
  LoadedClass loadedBy(ClassLoader loader, String name) {
    for (LoadedClass next : named(name)) {
      if (next.loader() == loader) {
        return next;
      }
    }
    return null;
  }

  /** The earlier libraries that its helpers must load first, as the JVM would have. */
  private List<LoadedClass> dependenciesOf(LoadedClass user, Prebuilt prebuilt) {
    List<LoadedClass> found = new ArrayList<>();
    for (WeakReference<LoadedClass> reference : loaded) {
      LoadedClass next = reference.get();
      if (next != null
          && next.prebuilt() != null
          && Privileged.isAncestor(next.loader(), user.loader())
          && user.mayLoad(next.name(), prebuilt.linksAgainst(next.prebuilt()))) {
        found.add(next);
      }
    }
    return found;
  }

  private synchronized LoadedClass add(
      String path,
      String name,
      List<String> functions,
      ClassLoader loader,
      Policies inForce,
      Prebuilt prebuilt) {
    LoadedClass added = loadedBy(loader, name);
    if (added == null) {
      boolean isPermanent = Privileged.isAncestor(loader, ClassLoader.getSystemClassLoader());
      added = new LoadedClass(name, loader, functions, inForce, bindings);
      if (prebuilt == null) {
        added.open(path, isPermanent);
      } else {
        added.openPrebuilt(path, isPermanent, prebuilt, dependenciesOf(added, prebuilt));
      }
      loaded.add(new WeakReference<>(added));
      if (isPermanent) {
        permanent.add(added);
      }
    }
    return added;
  }
}
