package cherijni;

import java.io.File;
import java.io.IOException;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.Arrays;

/**
 * Decides what becomes of each load of a library. Both entries return true once a sandbox class has
 * taken the library's place and false to let the JDK load it, and throw to refuse it.
 */
final class LoadRedirector {
  private final Policies policies;
  private final boolean strict;

  LoadRedirector(Policies policies, boolean strict) {
    this.policies = policies;
    this.strict = strict;
    // Loading these classes later, inside one of the JDK's own loads, could recurse.
    isExempt(LoadRedirector.class);
  }

  boolean isStrict() {
    return strict;
  }

  boolean load(Class<?> caller, String path) {
    File file = new File(path);
    // The JDK refuses a relative path, and says why.
    if (isExempt(caller) || !file.isAbsolute()) {
      return false;
    }
    SecurityChecks.requireLink(path);
    return redirect(caller, file.getName(), file, privileged(() -> isInJdk(file)));
  }

  boolean loadLibrary(Class<?> caller, String name) {
    if (isExempt(caller) || name.contains("/")) {
      return false;
    }
    SecurityChecks.requireLink(name);
    String fileName = System.mapLibraryName(name);
    boolean inJdk =
        privileged(() -> LibraryFiles.search("sun.boot.library.path", fileName) != null)
            && !findsOwnLibraries(caller);
    File file = privileged(() -> LibraryFiles.search("java.library.path", fileName));
    return redirect(caller, fileName, file, inJdk);
  }

  private boolean redirect(Class<?> caller, String fileName, File file, boolean inJdk) {
    if (inJdk) {
      return false;
    }
    if (file != null && isSandboxClass(file)) {
      // The JDK would give the file to one class loader only.
      SandboxClasses.INSTANCE.load(file.getPath(), caller);
      return true;
    }
    String name = policies.classForLibrary(fileName);
    if (name != null && caller != null) {
      SandboxClasses.INSTANCE.find(name, caller).linker().bindDefined(caller);
      return true;
    }
    if (strict || name != null) {
      String message =
          Text.printable(
              "the agent refuses the unsandboxed library "
                  + (file == null ? fileName : file)
                  + "; build it as a sandbox class NAME, and add to the policy: NAME.library = "
                  + fileName);
      // Logged too, since loaders tend to catch the error and try elsewhere.
      Reporter.logger().warning(message);
      throw new UnsatisfiedLinkError(message);
    }
    return false;
  }

  /** The caller is null on a thread that has no Java frames. */
  private static boolean isExempt(Class<?> caller) {
    return caller != null && (Jdk.owns(caller) || caller == RuntimeLoader.class);
  }

  private static boolean isInJdk(File file) {
    try {
      File home = new File(System.getProperty("java.home")).getCanonicalFile();
      return file.getCanonicalPath().startsWith(home + File.separator);
    } catch (IOException unresolvable) {
      return false;
    }
  }

  /** Such a loader is asked before the JDK's own folder is searched. */
  private static boolean findsOwnLibraries(Class<?> caller) {
    return caller != null
        && Members.supertypes(Privileged.loaderOf(caller).getClass()).stream()
            .filter(type -> !Jdk.owns(type))
            .flatMap(type -> Arrays.stream(Privileged.methodsOf(type)))
            .anyMatch(method -> method.getName().equals("findLibrary"));
  }

  private static boolean isSandboxClass(File file) {
    try {
      return NativeRuntime.describe(file.getPath()) != null;
    } catch (UnsatisfiedLinkError plain) {
      return false;
    }
  }

  private static <T> T privileged(PrivilegedAction<T> action) {
    return AccessController.doPrivileged(action);
  }
}
