package jnitests.conformance;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import jnitests.Jvm;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;

/** A class that is built with {@code -fspectre} reaches the JNI by a path of its own. */
class SpectreTest {
  private static final Path HARDENED = Paths.get(System.getProperty("suites.natives"), "hardened");
  private static final Path LIBRARY = HARDENED.resolve("libconformance.so");

  private static String read(Path file) throws Exception {
    return new String(Files.readAllBytes(file), ISO_8859_1);
  }

  static void runTheCases() throws Throwable {
    for (DynamicTest test : new Conformance().tests(".*")) {
      test.getExecutable().execute();
    }
    assertTrue(read(Paths.get("/proc/self/maps")).contains(LIBRARY.toRealPath().toString()));
  }

  @Test
  void legalJniWorks() throws Exception {
    assertTrue(read(LIBRARY).contains("-fspectre=mask"));
    Jvm.runThrough(
        "compiler/as-if-unaffected",
        SpectreTest.class,
        "runTheCases",
        "-Djava.library.path=" + HARDENED);
  }
}
