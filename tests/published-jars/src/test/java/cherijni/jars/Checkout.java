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

  private Checkout() {}

  static Path readyMadeJar(String name) {
    return SANDBOXED.resolve("cheri-jni-" + name + ".jar");
  }
}
