package cherijni;

import java.lang.reflect.Array;
import java.util.Locale;

/** The JNI's names for native methods: "Resolving Native Method Names" in its specification. */
final class JniNames {
  static final String PREFIX = "Java_";

  private JniNames() {}

  /** Returns the C name that leaves out the parameters. It takes precedence over the long one. */
  static String shortName(Declaration method) {
    return PREFIX + mangle(method.getDeclaringClass().getName()) + "_" + mangle(method.getName());
  }

  /** Returns the C name that tells overloads apart. */
  static String longName(Declaration method) {
    String signature = method.signature();
    return shortName(method) + "__" + mangle(signature.substring(1, signature.lastIndexOf(')')));
  }

  static String signatureOf(Class<?>[] parameters, Class<?> result) {
    StringBuilder signature = new StringBuilder("(");
    for (Class<?> parameter : parameters) {
      signature.append(signatureOf(parameter));
    }
    return signature.append(')').append(signatureOf(result)).toString();
  }

  static String signatureOf(Class<?> type) {
    if (type == void.class) {
      return "V";
    }
    // The name of an array class is "[" and the signature of its component.
    return Array.newInstance(type, 0).getClass().getName().substring(1).replace('.', '/');
  }

  /** Turns {@code a/B}, {@code La/B;} or {@code [La/B;} into what {@code Class.forName} takes. */
  static String binaryNameOf(String name) {
    boolean isSignature = name.startsWith("L") && name.endsWith(";");
    return (isSignature ? name.substring(1, name.length() - 1) : name).replace('/', '.');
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
