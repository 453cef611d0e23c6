package cherijni;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Recognises a library by its file name, which a jar often changes as it unpacks the library. */
final class LibraryNames {
  private static final String PREFIX = "(?:lib|.*(?:[^a-z]|[0-9a-f]{8})lib(?!rary))?";

  /** A version, a number or a UUID, then the extension. */
  private static final String SUFFIX =
      "(?:(?:[-_.][0-9]|[0-9]{4}|[-_.]?[0-9a-f]{8}-|[-_.][0-9a-f]{8})[-_.0-9a-f]*|\\.so[-_.0-9]*)?"
          + "(?:\\.so[.0-9]*|\\.tmp)?";

  private static final String RANDOM =
      "(?i)[0-9].*|[a-f]|.*(?:[0-9]{4}|[0-9a-f]{8}|[0-9][a-z]+[0-9]+[a-z]).*";

  /** Linux allows no longer one. */
  private static final int MAX_FILE_NAME = 255;

  private LibraryNames() {}

  /** Matches a pattern in which {@code *} stands for any run of characters. */
  static boolean matches(String pattern, String fileName) {
    String[] parts = pattern.split("\\*", -1);
    if (parts.length == 1) {
      return pattern.equals(fileName);
    }
    int at = parts[0].length();
    for (int i = 1; i < parts.length - 1 && at >= 0; i++) {
      int found = fileName.indexOf(parts[i], at);
      at = found < 0 ? -1 : found + parts[i].length();
    }
    String last = parts[parts.length - 1];
    return at >= 0
        && fileName.startsWith(parts[0])
        && fileName.endsWith(last)
        && at + last.length() <= fileName.length();
  }

  /**
   * Whether this is {@code libNAME.so}, perhaps with a prefix, or with a version or the digits that
   * {@code createTempFile} adds. A longer word, as in {@code libNAMEx.so}, is another library.
   */
  static boolean isNamedAfter(String name, String fileName) {
    return around(Pattern.quote(name), fileName).matches();
  }

  /** Returns {@code name} in the letter case that a file named after it has, or else as it is. */
  static String spellingIn(String fileName, String name) {
    Matcher match = around(Pattern.quote(name), fileName);
    return match.matches() ? match.group(1) : name;
  }

  /** Returns every name that a file is named after, the longest first. */
  static List<String> namesOf(String fileName) {
    List<String> names = new ArrayList<>();
    int size = fileName.length() <= MAX_FILE_NAME ? fileName.length() : 0;
    Matcher prefix = Pattern.compile(PREFIX, Pattern.CASE_INSENSITIVE).matcher(fileName);
    Matcher suffix = Pattern.compile(SUFFIX, Pattern.CASE_INSENSITIVE).matcher(fileName);
    prefix.useTransparentBounds(true);
    for (int length = size; length > 0; length--) {
      for (int start = 0; start + length <= size; start++) {
        String name = fileName.substring(start, start + length);
        if (prefix.region(0, start).matches()
            && suffix.region(start + length, size).matches()
            && SandboxNames.isValid(name)) {
          names.add(name);
        }
      }
    }
    return names;
  }

  /** Returns the shortest name that a file is named after, or null if that seems to be random. */
  static String stemOf(String fileName) {
    Matcher match = around("\\w.*?", fileName);
    String stem = match.matches() ? match.group(1) : "";
    return SandboxNames.isValid(stem) && !stem.matches(RANDOM) ? stem : null;
  }

  private static Matcher around(String name, String fileName) {
    return Pattern.compile(PREFIX + "(" + name + ")" + SUFFIX, Pattern.CASE_INSENSITIVE)
        .matcher(fileName);
  }
}
