package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class ClassLoaderTest extends ProbeTestBase {
  private static final List<String> SEPARATE_THEN_COLLECTED =
      Arrays.asList("1 2 1", "3 1", "calls 6", "collected", "again 1");

  @Test
  void eachLoaderHasItsOwnSandboxAndIsCollectedWithIt() throws Exception {
    shell.run("for copy in a b c; do cp sandboxed/libprobe.so $copy.so; done");
    assertEquals(SEPARATE_THEN_COLLECTED, shell.run(JAVA + "app.Server \"$PWD\"/{a,b,c}.so"));
  }

  @Test
  void aHundredLoadersEachHaveTheirOwnRuntimeAndCloseTheirJars() throws Exception {
    shell.write("policy", "probe.timeout = 1s");
    shell.run("jar cf app.jar -C \"$MODULE\"/target/test-classes app -C sandboxed libprobe.so");
    assertEquals(
        Arrays.asList("100 TIMEOUT TIMEOUT", "open jars 0"),
        shell.run(
            JAVA + POLICY + "-cp \"$MODULE\"/target/test-classes app.Copies \"$JAR\" app.jar 100"));
  }

  @Test
  void agentLetsLoadersShareOneFile() throws Exception {
    assertEquals(
        SEPARATE_THEN_COLLECTED,
        shell.run(JAVA + "-javaagent:\"$JAR\" app.Server \"$PWD\"/sandboxed/libprobe.so{,,}"));
  }
}
