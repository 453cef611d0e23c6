package cherijni.jars;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandboxes;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TurboJpegTest {
  private static final Path POLICY = Checkout.CLASSES.resolve("turbojpeg/turbojpeg.policy");

  @TempDir Path folder;

  /** Says whether the library is sandboxed, then runs the TJUnitTest that its jar carries. */
  static final class UnitTest {
    public static void main(String[] args) throws Exception {
      Class<?> natives = Class.forName("org.libjpegturbo.turbojpeg.TJ");
      System.err.println("sandboxed: " + Sandboxes.isSandboxed(natives));
      Method main = Class.forName("TJUnitTest").getMethod("main", String[].class);
      main.setAccessible(true);
      String mode = System.getProperty("mode");
      main.invoke(null, (Object) (mode.isEmpty() ? args : new String[] {mode}));
    }

    private UnitTest() {}
  }

  private ChildJvm run(String mode, String... options) throws Exception {
    List<String> all = new ArrayList<>(Arrays.asList(options));
    all.add("-Dmode=" + mode);
    return new ChildJvm(folder, UnitTest.class, all.toArray(new String[0]));
  }

  /** The jar's overflowTest, which comes last, is newer than the glue and fails in both builds. */
  @ParameterizedTest
  @ValueSource(strings = {"", "-yuv", "-bi"})
  void itsOwnUnitTestGivesThePlainBuildsResults(String mode) throws Exception {
    ChildJvm plain = run(mode, "-Djava.library.path=" + Checkout.BUILD.resolve("reference"));
    assertTrue(plain.errors.contains("sandboxed: false"), plain.errors);
    assertTrue(plain.output.split("Passed", -1).length > 100, plain.output + plain.errors);

    ChildJvm sandboxed = run(mode, Checkout.agentOptions(POLICY));
    assertTrue(sandboxed.errors.contains("sandboxed: true"), sandboxed.errors);
    assertEquals(plain.output, sandboxed.output, sandboxed.errors);
    assertEquals(plain.status, sandboxed.status);
  }
}
