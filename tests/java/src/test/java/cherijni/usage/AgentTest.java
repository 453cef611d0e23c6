package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import org.junit.jupiter.api.Test;

class AgentTest extends ProbeTestBase {
  private static final String AGENT = " -Xverify:all -javaagent:\"$JAR\"";
  private static final String REFUSED = ".*UnsatisfiedLinkError: the agent refuses .*";
  private static final String UNBOUND = ".*UnsatisfiedLinkError: .*app.Library.next.*";

  @Test
  void bindsAnnotatedMethodsWithNoCall() throws Exception {
    assertSteps(AGENT + SANDBOXED, "prepared annotated", "initialised", "1", "2 3 1");
  }

  @Test
  void annotatedMethodNeverFallsBackToAPlainLibrary() throws Exception {
    assertSteps(AGENT, "load=plain/libprobe.so annotated", "done", ".*cannot find .*libprobe.so.*");
  }

  @Test
  void redirectsATemporaryCopyOfALibraryThatThePolicyNames() throws Exception {
    shell.write("policy", "probe.memory = 64m");
    shell.run("mv plain/libprobe.so app-1.0-9f1c-libprobe.so");
    assertSteps(
        AGENT + SANDBOXED + POLICY, "load=app-1.0-9f1c-libprobe.so next", "done", "1 sandboxed");
  }

  @Test
  void redirectsByPatternEvenThroughReflection() throws Exception {
    shell.write("policy", "probe.library = native-*.tmp");
    shell.run("mv plain/libprobe.so native-7.tmp");
    assertSteps(
        AGENT + SANDBOXED + POLICY, "loadByReflection=native-7.tmp next", "done", "1 sandboxed");
  }

  @Test
  void failsClosedWhenTheSandboxClassIsMissing() throws Exception {
    shell.write("policy", "probe.memory = 64m");
    assertSteps(AGENT + POLICY, "load=plain/libprobe.so next", ".*cannot find .*", UNBOUND);
  }

  @Test
  void leavesOtherLibrariesAloneUnlessStrict() throws Exception {
    assertSteps(AGENT, "load=plain/libprobe.so next", "done", "1 plain");
    assertSteps(
        AGENT + "=strict -Djava.library.path=plain",
        "load=plain/libprobe.so loadByReflection=plain/libprobe.so loadLibrary=probe next"
            + " loadLibrary=j2pkcs11 load=sandboxed/libprobe.so next",
        REFUSED,
        REFUSED,
        REFUSED,
        UNBOUND,
        "done",
        "done",
        "1 sandboxed");
  }

  @Test
  void applicationDoesNotStartAfterAMistake() throws Exception {
    shell.write("policy", "probe.memory = lots");
    for (String[] mistake : new String[][] {{"=strcit", "strcit"}, {POLICY, "lots"}}) {
      assertEquals(
          Arrays.asList("1"), shell.run(JAVA + AGENT + mistake[0] + " app.Main next || echo $?"));
      assertTrue(shell.errors().contains(mistake[1]), shell.errors());
    }
  }
}
