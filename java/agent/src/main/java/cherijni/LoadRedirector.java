package cherijni;

import java.io.File;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Decides what becomes of each load of a library. Both entries return true once a sandbox class has
 * taken the library's place and false to let the JDK load it, and throw to refuse it.
 */
final class LoadRedirector {
  private static final String[] JDK_PACKAGES = {"java.", "javax.", "jdk.", "sun.", "com.sun."};

  /** The name in the lines for libraries whose own names seem to be random. */
  private static final String UNNAMED = "unnamed";

  private final Policies policies;
  private final boolean strict;
  private final LibrarySearch search = new LibrarySearch();
  private final Replacements replacements = new Replacements();
  private final Set<String> logged = ConcurrentHashMap.newKeySet();

  LoadRedirector(Policies policies, boolean strict) {
    this.policies = policies;
    this.strict = strict;
    // Loading these classes later, inside one of the JDK's own loads, could recurse.
    isExempt(Object.class);
    isExempt(LoadRedirector.class);
  }

  boolean isStrict() {
    return strict;
  }

  /** Whether the JDK would not get to load a library, as far as the name of its file tells. */
  boolean keepsOut(String fileName) {
    String name = new Load(null, fileName, Collections.emptyList()).nameInPolicy();
    return name != null
        ? !policies.isPlain(name)
        : strict || (policies.exists() && !policies.isPlain(Policies.OTHERS));
  }

  boolean load(Class<?> caller, String path) {
    File file = new File(path);
    // The JDK refuses a relative path, and says why.
    if (isExempt(caller) || !file.isAbsolute()) {
      return false;
    }
    SecurityChecks.requireLink(path);
    return redirect(
        caller,
        file.getName(),
        () -> file.exists() ? Collections.singletonList(file) : Collections.emptyList());
  }

  boolean loadLibrary(Class<?> caller, String name) {
    if (isExempt(caller) || name.contains("/")) {
      return false;
    }
    SecurityChecks.requireLink(name);
    return redirect(caller, System.mapLibraryName(name), () -> search.find(caller, name));
  }

  private boolean redirect(Class<?> caller, String fileName, PrivilegedAction<List<File>> files) {
    LoadedClass replacement =
        AccessController.doPrivileged(
            (PrivilegedAction<LoadedClass>) () -> new Load(caller, fileName, files.run()).decide());
    if (replacement != null) {
      // This runs JNI_OnLoad, which must not have the agent's privileges.
      replacement.linker().bindDefined(caller);
    }
    return replacement != null;
  }

  /** The caller is null on a thread that has no Java frames. */
  private static boolean isExempt(Class<?> caller) {
    if (caller == null) {
      return false;
    }
    // Other agents, and -Xbootclasspath/a, put classes that are not the JDK's in its loader.
    for (String prefix : JDK_PACKAGES) {
      if (caller.getName().startsWith(prefix)) {
        return Jdk.owns(caller);
      }
    }
    // By name, since another class loader may have its own copy of the runtime.
    return caller.getName().equals(RuntimeLoader.class.getName());
  }

  private void logOnce(String message) {
    if (logged.add(message)) {
      Log.warning(Text.printable(message));
    }
  }

  /** One attempt to load a library. */
  private final class Load {
    private final Class<?> caller;
    private final String fileName;

    /** What the JDK would load, or null if no such file was found. */
    private final File file;

    /** That file, then those that it hides. */
    private final List<PlainLibrary> found = new ArrayList<>();

    Load(Class<?> caller, String fileName, List<File> files) {
      this.caller = caller;
      this.fileName = fileName;
      file = files.isEmpty() ? null : files.get(0);
      files.forEach(next -> found.add(new PlainLibrary(next)));
    }

    /** Returns the sandbox class to bind, or null to let the JDK go on. */
    LoadedClass decide() {
      if (file != null && LibraryFiles.isSandboxClass(file)) {
        findDefault(NativeRuntime.describe(file.getPath())[0]);
        // The JDK would give the file to one class loader only.
        LoadedClass own = LoadedClasses.INSTANCE.open(file.getPath(), caller);
        replacements.checkUnasked(own, caller, found.subList(1, found.size()));
        return own;
      }
      String name = chooseName();
      boolean isNamedAfter = name != null && LibraryNames.isNamedAfter(name, fileName);
      if (file != null && search.isInJdk(file) && !isNamedAfter) {
        return null;
      }
      if (name == null) {
        return decideUnnamed();
      }
      if (policies.isPlain(name)) {
        return allow(name, "the policy says " + name + ".isolation = none");
      }
      if (caller == null) {
        throw new UnsatisfiedLinkError("only an application's class can load " + name);
      }
      return policies.isInProcess(name) ? inProcess(name) : checked(find(name));
    }

    private LoadedClass inProcess(String name) {
      if (file == null) {
        // Loaders often try several names before they unpack the library.
        throw new UnsatisfiedLinkError(Text.printable("cannot find the library " + fileName));
      }
      return LoadedClasses.INSTANCE.openPrebuilt(name, file, caller);
    }

    private LoadedClass find(String name) {
      try {
        return LoadedClasses.INSTANCE.find(name, LibraryNames.spellingIn(fileName, name), caller);
      } catch (UnsatisfiedLinkError e) {
        logOnce(e.getMessage());
        throw e;
      }
    }

    /** A sandbox class that has a default policy needs no line in the application's. */
    private String chooseName() {
      String named = nameInPolicy();
      if (named == null || policies.isPlain(named)) {
        for (String name : LibraryNames.namesOf(fileName)) {
          if (!policies.isPlain(name) && findDefault(name)) {
            return name;
          }
        }
      }
      return named;
    }

    private boolean findDefault(String name) {
      String lowerCase = name.toLowerCase(Locale.ROOT);
      return caller != null
          && (policies.findDefault(name, caller)
              || (!lowerCase.equals(name) && policies.findDefault(lowerCase, caller)));
    }

    /** A sandbox class comes before {@code isolation = none}, so no wide pattern can expose it. */
    private String nameInPolicy() {
      String plain = null;
      for (boolean byKey : new boolean[] {true, false}) {
        for (String name : policies.names()) {
          if (byKey ? isListedFor(name) : LibraryNames.isNamedAfter(name, fileName)) {
            if (!policies.isPlain(name)) {
              return name;
            }
            plain = plain == null ? name : plain;
          }
        }
      }
      return plain;
    }

    private boolean isListedFor(String name) {
      for (String item : policies.of(name).values(name, "library")) {
        String prefix = PlainLibrary.CHECKSUM_PREFIX;
        if (item.regionMatches(true, 0, prefix, 0, prefix.length())
            ? file != null && item.equalsIgnoreCase(found.get(0).checksum())
            : LibraryNames.matches(item, fileName)) {
          return true;
        }
      }
      return false;
    }

    private LoadedClass decideUnnamed() {
      String stem = LibraryNames.stemOf(fileName);
      LoadedClass namesake = stem == null || caller == null ? null : namesake(stem);
      if (namesake != null) {
        if (namesake.prebuilt() != null) {
          return inProcess(namesake.name());
        }
        NativeRuntime.learn(namesake.name(), "isolation", "capability");
        return checked(namesake);
      }
      if (stem != null && caller != null && policies.isInProcess(stem)) {
        return inProcess(stem);
      }
      if (!strict && policies.isPlain(Policies.OTHERS)) {
        return allow(stem, "the policy says *.isolation = none");
      }
      if (!strict && policies.isLearning()) {
        learnPlain(stem);
        return allow(stem, "learning mode allows it");
      }
      if (!strict && !policies.exists()) {
        return allow(stem, "there is no policy");
      }
      throw refusal(stem);
    }

    /** A plain twin of a bound sandbox class could register its own functions over the class's. */
    private LoadedClass namesake(String stem) {
      if (!policies.isLearning()) {
        return LoadedClasses.INSTANCE.loadedBy(caller.getClassLoader(), stem);
      }
      try {
        return LoadedClasses.INSTANCE.find(stem, caller);
      } catch (UnsatisfiedLinkError absent) {
        return null;
      }
    }

    private void learnPlain(String stem) {
      if (file != null) {
        if (stem == null) {
          NativeRuntime.learn(UNNAMED, "library", found.get(0).checksum());
        }
        NativeRuntime.learn(stem == null ? UNNAMED : stem, "isolation", "none");
      }
    }

    private LoadedClass checked(LoadedClass replacement) {
      if (file == null) {
        replacements.checkUnasked(replacement, caller, found);
      } else {
        replacements.check(replacement, found.get(0));
      }
      return replacement;
    }

    private LoadedClass allow(String name, String reason) {
      if (file != null) {
        logOnce("the library " + (name == null ? fileName : name) + " has no sandbox: " + reason);
      }
      return null;
    }

    private UnsatisfiedLinkError refusal(String stem) {
      String sandboxed = stem + ".isolation = capability";
      String plain = stem + ".isolation = none";
      String confined = stem + ".isolation = process";
      if (stem == null) {
        String item = file == null ? fileName : found.get(0).checksum();
        sandboxed = "NAME.library = " + item;
        String unnamed = UNNAMED + ".library = " + item + " and " + UNNAMED;
        plain = unnamed + ".isolation = none";
        confined = unnamed + ".isolation = process";
      }
      String message =
          String.format(
              "the agent refuses %s%s, as the policy does not name it; to run it in a helper"
                  + " process, add %s; to use the sandbox class"
                  + " lib%s.so instead, add %s; to load it with no sandbox, add to the policy: %s",
              stem == null ? "a library" : "the library " + stem,
              caller == null ? "" : " for " + caller.getName(),
              confined,
              stem == null ? "NAME" : stem,
              sandboxed,
              plain);
      if (file == null) {
        // Loaders often try several names, and only one that exists needs a line.
        return new UnsatisfiedLinkError(Text.printable(message + " (no such file was found)"));
      }
      // Logged too, since loaders tend to catch the error and try elsewhere.
      logOnce(message);
      return new UnsatisfiedLinkError(Text.printable(message));
    }
  }
}
