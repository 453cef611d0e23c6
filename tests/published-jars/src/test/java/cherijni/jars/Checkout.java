package cherijni.jars;

import java.nio.file.Path;
import java.nio.file.Paths;

/** Where the build puts what these tests need. */
final class Checkout {
  static final Path BUILD = Paths.get(System.getProperty("cheri.build"));
  static final Path SANDBOXED = BUILD.resolve("sandboxed");
  static final Path JAR = BUILD.resolve("stage/share/java/cheri-jni.jar");
  static final Path CLASSES = BUILD.resolveSibling("sandbox-classes");
  static final String AGENT = "-javaagent:" + JAR + "=strict";

  /**
   * {@code make test-classes} tests the SQLite that is shipped, and {@code make test} a smaller
   * one.
   */
  static final boolean HAS_SQLITE_JAR = Boolean.getBoolean("tests.sqliteJar");

  static final Path SQLITE = HAS_SQLITE_JAR ? SANDBOXED : SANDBOXED.resolve("small");

  private Checkout() {}

  static Path readyMadeJar(String name) {
    return SANDBOXED.resolve("cheri-jni-" + name + ".jar");
  }
}
