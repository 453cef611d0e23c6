package cherijni;

import java.util.Locale;

/** Escapes text on its way into a log or a policy, and reads the names of constants. */
final class Text {
  private Text() {}

  /** As {@code valueOf}, which under GNU Classpath needs a permission from every caller. */
  static <T extends Enum<T>> T constantNamed(String name, T[] constants) {
    for (T constant : constants) {
      if (constant.name().equals(name)) {
        return constant;
      }
    }
    throw new IllegalArgumentException("there is no constant " + name);
  }

  /** Keeps text that a sandbox chose on one line, and away from a terminal's controls. */
  static String printable(String text) {
    return escape(text, "");
  }

  /** Writes the characters that are invisible or in {@code special} as Unicode escapes. */
  static String escape(String text, String special) {
    StringBuilder escaped = new StringBuilder();
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      int type = Character.getType(c);
      if (type == Character.CONTROL
          || type == Character.FORMAT
          || type == Character.LINE_SEPARATOR
          || type == Character.PARAGRAPH_SEPARATOR
          || special.indexOf(c) >= 0) {
        escaped.append(String.format(Locale.ROOT, "\\u%04x", (int) c));
      } else {
        escaped.append(c);
      }
    }
    return escaped.toString();
  }
}
