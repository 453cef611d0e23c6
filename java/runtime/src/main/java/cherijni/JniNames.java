package cherijni;

import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.Locale;

/** The JNI's names for native methods: "Resolving Native Method Names" in its specification. */
final class JniNames {
  static final String PREFIX = "Java_";

  private JniNames() {}

  /** Returns the C name that leaves out the parameters. It takes precedence over the long one. */
  static String shortName(Method method) {
    return PREFIX + mangle(method.getDeclaringClass().getName()) + "_" + mangle(method.getName());
  }

  /** Returns the C name that tells overloads apart. */
  static String longName(Method method) {
    return shortName(method) + "__" + mangle(descriptorOf(method.getParameterTypes()));
  }

  static String descriptorOf(Method method) {
    return "("
        + descriptorOf(method.getParameterTypes())
        + ")"
        + descriptorOf(method.getReturnType());
  }

  static String descriptorOf(Class<?>... types) {
    StringBuilder descriptor = new StringBuilder();
    for (Class<?> type : types) {
      if (type == void.class) {
        descriptor.append('V');
      } else {
        // The name of an array class is "[" and the descriptor of its component.
        String array = Array.newInstance(type, 0).getClass().getName();
        descriptor.append(array.substring(1).replace('.', '/'));
      }
    }
    return descriptor.toString();
  }

  /** Returns the binary name of the class that a C name refers to, or null if it is malformed. */
  static String classOf(String symbol) {
    if (!symbol.startsWith(PREFIX)) {
      return null;
    }
    StringBuilder name = new StringBuilder();
    for (int i = PREFIX.length(); i < symbol.length(); i++) {
      char c = symbol.charAt(i);
      if (c != '_') {
        name.append(c);
      } else if (symbol.startsWith("_1", i)) {
        name.append('_');
        i++;
      } else if (symbol.startsWith("_0", i)) {
        String digits = symbol.substring(i + 2, Math.min(i + 6, symbol.length()));
        if (!digits.matches("[0-9a-f]{4}")) {
          return null;
        }
        name.append((char) Integer.parseInt(digits, 16));
        i += 5;
      } else if (startsParameters(symbol, i)) {
        break;
      } else {
        name.append('.');
      }
    }
    int beforeMethod = name.lastIndexOf(".");
    return beforeMethod > 0 ? name.substring(0, beforeMethod) : null;
  }

  /** Two underscores are also a separator before a name that starts with an escape. */
  private static boolean startsParameters(String symbol, int at) {
    return symbol.startsWith("__", at)
        && !symbol.startsWith("__0", at)
        && !symbol.startsWith("__1", at);
  }

  private static String mangle(String name) {
    StringBuilder mangled = new StringBuilder();
    for (int i = 0; i < name.length(); i++) {
      char c = name.charAt(i);
      int escape = "_;[".indexOf(c);
      if (c == '.' || c == '/') {
        mangled.append('_');
      } else if (escape >= 0) {
        mangled.append('_').append(escape + 1);
      } else if (c < 128 && Character.isLetterOrDigit(c)) {
        mangled.append(c);
      } else {
        mangled.append(String.format(Locale.ROOT, "_0%04x", (int) c));
      }
    }
    return mangled.toString();
  }
}
