package cherijni;

import java.util.regex.Pattern;

/** Recognises a library by its file name, which a jar often changes as it unpacks the library. */
final class LibraryNames {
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
    String stem = "(?:(?:.*[^a-z])?lib)?" + Pattern.quote(name);
    String decorations =
        "(?:(?:[-_.][0-9]|[0-9]{4})[-_.0-9a-f]*|\\.so[-_.0-9]*)?(?:\\.so[.0-9]*|\\.tmp)?";
    return Pattern.compile(stem + decorations, Pattern.CASE_INSENSITIVE)
        .matcher(fileName)
        .matches();
  }
}
