package cherijni;

import java.io.IOException;
import java.net.JarURLConnection;
import java.net.URL;
import java.net.URLConnection;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SortedSet;
import java.util.WeakHashMap;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/**
 * Refuses a sandbox class that was built for another version of the plain library that it replaces.
 * Thread-safe. Callers hold the privileges.
 */
final class Replacements {
  /** A jar that is refused its own library often tries the sandbox class's file next. */
  private final Map<LoadedClass, String> refusals =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** Checks a load that asked for this plain library. */
  void check(LoadedClass replacement, PlainLibrary plain) {
    checkAny(replacement, Collections.singletonList(plain));
    refusals.remove(replacement);
  }

  /**
   * Checks a load that asked for no plain library's file. Many jars try {@code loadLibrary} first,
   * so what counts is the libraries that would have been next: one that lies further along the
   * search path, or else those in the caller's jar.
   */
  void checkUnasked(LoadedClass replacement, Class<?> caller, List<PlainLibrary> shadowed) {
    String earlier = refusals.get(replacement);
    if (earlier != null) {
      throw new UnsatisfiedLinkError(earlier);
    }
    for (PlainLibrary plain : shadowed) {
      if (isVersionOf(replacement, plain, true)) {
        check(replacement, plain);
        return;
      }
    }
    URL own = caller.getResource("/" + caller.getName().replace('.', '/') + ".class");
    try {
      URLConnection connection = own == null ? null : own.openConnection();
      if (connection instanceof JarURLConnection) {
        // A cached jar would stay open after its class loader has gone.
        connection.setUseCaches(false);
        try (JarFile jar = ((JarURLConnection) connection).getJarFile()) {
          checkAny(replacement, versionsIn(jar, replacement));
        }
      }
    } catch (IOException e) {
      throw LibraryFiles.linkError(Text.printable("cannot read the jar of " + own + ": " + e), e);
    }
  }

  private static List<PlainLibrary> versionsIn(JarFile jar, LoadedClass replacement) {
    List<PlainLibrary> versions = new ArrayList<>();
    String name = replacement.name().toLowerCase(Locale.ROOT);
    for (JarEntry entry : Collections.list(jar.entries())) {
      String fileName = entry.getName().substring(entry.getName().lastIndexOf('/') + 1);
      if (fileName.contains(".so") && fileName.toLowerCase(Locale.ROOT).contains(name)) {
        PlainLibrary plain =
            new PlainLibrary(entry + " in " + jar.getName(), () -> jar.getInputStream(entry));
        if (isVersionOf(replacement, plain, LibraryNames.isNamedAfter(name, fileName))) {
          // A jar may have one for each system, and a refusal should name the one for this.
          boolean isOurs = entry.getName().matches("(?i)(?!.*(musl|android)).*linux.*");
          versions.add(isOurs ? 0 : versions.size(), plain);
        }
      }
    }
    return versions;
  }

  private static boolean isVersionOf(LoadedClass replacement, PlainLibrary plain, boolean named) {
    SortedSet<String> functions = plain.jniFunctions();
    return functions != null
        && functions.stream()
            .anyMatch(
                f -> named || (f.startsWith(JniNames.PREFIX) && replacement.linker().exports(f)));
  }

  /** Passes if there is no candidate, or the sandbox class replaces one of them. */
  private void checkAny(LoadedClass replacement, List<PlainLibrary> candidates) {
    if (candidates.isEmpty()
        || candidates.stream().anyMatch(plain -> objection(replacement, plain) == null)) {
      return;
    }
    PlainLibrary plain = candidates.get(0);
    String message =
        Text.printable(
            String.format(
                "the agent refuses to replace %s with the sandbox class %s, which %s; build the"
                    + " sandbox class from that library's source, and link it with --replaces=%s",
                plain, replacement.name(), objection(replacement, plain), plain.checksum()));
    refusals.put(replacement, message);
    // Logged too, since loaders tend to catch the error and try elsewhere.
    replacement.warn(message);
    throw new UnsatisfiedLinkError(message);
  }

  /** Returns what is wrong with the sandbox class, or null. */
  private static String objection(LoadedClass replacement, PlainLibrary plain) {
    List<String> recorded = Arrays.asList(NativeRuntime.replacedLibraries(replacement.handle()));
    if (!recorded.isEmpty()) {
      return recorded.contains(plain.checksum()) ? null : "was built for another version of it";
    }
    SortedSet<String> missing = plain.jniFunctions();
    if (missing == null) {
      return "cannot be compared with it, because its exports cannot be read";
    }
    missing.removeIf(replacement.linker()::exports);
    if (missing.isEmpty()) {
      return null;
    }
    String more = missing.size() > 1 ? " and " + (missing.size() - 1) + " more" : "";
    return "lacks " + missing.first() + more;
  }
}
