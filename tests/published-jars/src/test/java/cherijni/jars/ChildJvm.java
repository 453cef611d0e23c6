package cherijni.jars;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A finished run of another JVM, for what would kill or end this one. */
final class ChildJvm {
  final int status;
  final String output;
  final String errors;

  /**
   * Runs {@code main} in {@code folder}, with the tests' class path, TurboJPEG's jar, and the
   * ready-made jars, which do nothing without the agent.
   */
  ChildJvm(Path folder, Class<?> main, String... options) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.add(Paths.get(System.getProperty("java.home"), "bin", "java").toString());
    Collections.addAll(command, "-XX:+IgnoreUnrecognizedVMOptions", "-XX:-CreateCoredumpOnCrash");
    Collections.addAll(command, options);
    Path turboJpeg = Checkout.BUILD.resolve("turbojpeg.jar");
    String classPath = System.getProperty("java.class.path") + File.pathSeparator + turboJpeg;
    classPath += File.pathSeparator + Checkout.readyMadeJar("snappy-java");
    classPath += File.pathSeparator + Checkout.readyMadeJar("turbojpeg");
    if (Checkout.HAS_SQLITE_JAR) {
      classPath += File.pathSeparator + Checkout.readyMadeJar("sqlite-jdbc");
    }
    Collections.addAll(command, "-cp", classPath, main.getName());

    Path outputFile = folder.resolve("stdout");
    Path errorFile = folder.resolve("stderr");
    ProcessBuilder builder = new ProcessBuilder(command);
    // glibc then overwrites what is freed, so that a use after free ends the same way each time.
    builder.environment().put("MALLOC_PERTURB_", "165");
    Process process =
        builder
            .directory(folder.toFile())
            .redirectOutput(outputFile.toFile())
            .redirectError(errorFile.toFile())
            .start();
    try {
      assertTrue(process.waitFor(5, TimeUnit.MINUTES), main + " did not end");
      status = process.exitValue();
    } finally {
      process.destroyForcibly();
    }
    output = new String(Files.readAllBytes(outputFile), UTF_8);
    errors = new String(Files.readAllBytes(errorFile), UTF_8);
  }

  void assertPrinted(String expected) {
    assertEquals(expected, output.trim(), errors);
    assertEquals(0, status, errors);
  }
}
