package cherijni;

import java.util.logging.Level;
import java.util.logging.Logger;

/** Writes to the logger {@code cherijni}, or to standard error on a JVM that has no logging. */
final class Log {
  private static final String NAME = "cherijni";

  /** Null without the module {@code java.logging}. */
  private static final Logging LOGGING = Jdk.has("java.util.logging.Logger") ? new Logging() : null;

  private Log() {}

  /** Loads what it needs while our class loader is sure to be open, and starts no logging. */
  static void prepare() {}

  static void warning(String message) {
    write(false, null, message, null);
  }

  static void warning(String sandboxClass, String message) {
    write(false, sandboxClass, message, null);
  }

  static void error(String message, Throwable cause) {
    write(true, null, message, cause);
  }

  private static void write(boolean severe, String source, String message, Throwable cause) {
    if (LOGGING != null) {
      LOGGING.write(severe, source, message, cause);
      return;
    }
    System.err.println(NAME + (severe ? ": SEVERE: " : ": WARNING: ") + message);
    if (cause != null) {
      cause.printStackTrace();
    }
  }

  private static final class Logging {
    void write(boolean severe, String source, String message, Throwable cause) {
      Logger.getLogger(NAME)
          .logp(severe ? Level.SEVERE : Level.WARNING, NAME, source, message, cause);
    }
  }
}
