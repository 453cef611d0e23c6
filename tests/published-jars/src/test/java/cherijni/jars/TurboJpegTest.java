package cherijni.jars;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TurboJpegTest {
  @TempDir Path folder;

  private ChildJvm run(String mode, String... options) throws Exception {
    List<String> all = new ArrayList<>(Arrays.asList(options));
    all.add("-Dmode=" + mode);
    return new ChildJvm(folder, TurboJpegSuite.class, all.toArray(new String[0]));
  }

  @ParameterizedTest
  @ValueSource(strings = {"pixels", "yuv", "images"})
  void itsOwnUnitTestGivesThePlainBuildsResults(String mode) throws Exception {
    ChildJvm plain = run(mode, "-Djava.library.path=" + Checkout.BUILD.resolve("reference"));
    assertTrue(plain.errors.contains("sandboxed: false"), plain.errors);
    assertTrue(plain.output.split("Passed", -1).length > 100, plain.output + plain.errors);

    ChildJvm sandboxed = run(mode, Checkout.AGENT);
    assertTrue(sandboxed.errors.contains("sandboxed: true"), sandboxed.errors);
    sandboxed.assertPrinted(plain.output.trim());
  }

  @Test
  @EnabledIfSystemProperty(named = "tests.slow", matches = "true")
  void soDoesItsTestOfEveryBufferSize() throws Exception {
    itsOwnUnitTestGivesThePlainBuildsResults("sizes");
  }
}
