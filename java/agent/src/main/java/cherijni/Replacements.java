package cherijni;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SortedSet;
import java.util.WeakHashMap;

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
   * search path, or else those in the caller's jar, or else those on its class path.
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
    try (ClassPathLibraries libraries =
        new ClassPathLibraries(caller, fileName -> mayBeVersion(replacement, fileName))) {
      List<PlainLibrary> versions = versionsAmong(libraries.inOwnJar(), replacement);
      if (versions.isEmpty()) {
        versions = versionsAmong(libraries.anywhere(), replacement);
      }
      if (versions.isEmpty() && NativeRuntime.replacedLibraries(replacement.handle()).length > 0) {
        replacement.warn(
            String.format(
                "the agent cannot tell whether the sandbox class %1$s is up to date, because no"
                    + " library that it replaces is on the class path; if one is there under"
                    + " another name, add to the policy: %1$s.library = FILE",
                replacement.name()));
      }
      checkAny(replacement, versions);
    } catch (IOException e) {
      throw LibraryFiles.linkError(
          Text.printable("cannot read the class path of " + caller.getName() + ": " + e), e);
    }
  }

  private static boolean mayBeVersion(LoadedClass replacement, String fileName) {
    String name = replacement.name().toLowerCase(Locale.ROOT);
    return (fileName.contains(".so") && fileName.toLowerCase(Locale.ROOT).contains(name))
        || isListed(replacement, fileName);
  }

  private static boolean isListed(LoadedClass replacement, String fileName) {
    return replacement.libraries().stream().anyMatch(item -> LibraryNames.matches(item, fileName));
  }

  private static List<PlainLibrary> versionsAmong(
      Map<String, PlainLibrary> byPath, LoadedClass replacement) {
    List<PlainLibrary> versions = new ArrayList<>();
    byPath.forEach(
        (path, plain) -> {
          String fileName = new File(path).getName();
          boolean named =
              LibraryNames.isNamedAfter(replacement.name(), fileName)
                  || isListed(replacement, fileName);
          if (isVersionOf(replacement, plain, named)) {
            // A jar may have one for each system, and a refusal should name the one for this.
            boolean isOurs = path.matches("(?i)(?!.*(musl|android)).*linux.*");
            versions.add(isOurs ? 0 : versions.size(), plain);
          }
        });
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
