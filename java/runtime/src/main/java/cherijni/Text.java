package cherijni;

import java.util.Locale;

/** Escapes text on its way into a log or a policy. */
final class Text {
  private Text() {}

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
