package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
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
  void mistypedNameIsRefusedWithLinesThatWork() throws Exception {
    String steps = "load=libprobe8301274512.so next";
    shell.run("mv plain/libprobe.so libprobe8301274512.so");
    shell.write("policy", "prboe.memory = 64m");
    assertSteps(AGENT + SANDBOXED + POLICY, steps + " 2> log", REFUSED, UNBOUND);
    shell.run("grep -o '[^ ]*isolation = capability' log > policy");
    assertSteps(AGENT + SANDBOXED + POLICY, steps, "done", "1 sandboxed");
    shell.run("grep -o '[^ ]*isolation = none' log > policy; mv libprobe8*.so libprobe99999.so");
    assertSteps(AGENT + SANDBOXED + POLICY, "load=libprobe99999.so next", "done", "1 plain");
  }

  @Test
  void anyPolicyCountsAndSoDoesAnyCaller() throws Exception {
    shell.write("policy", "");
    assertSteps(AGENT + POLICY, "load=plain/libprobe.so", REFUSED);
    assertSteps(AGENT, "setPolicy=threads load=plain/libcrowd.so", "done", REFUSED);
    shell.write(
        "Boot.java", "class Boot { public static void main(String[] a) { System.load(a[0]); } }");
    shell.run("mkdir boot; javac -d boot Boot.java");
    assertLinesMatch(
        Arrays.asList(REFUSED),
        shell.run(
            JAVA
                + AGENT
                + POLICY
                + "-Xbootclasspath/a:boot Boot \"$PWD\"/plain/libprobe.so 2> log"
                + " || grep UnsatisfiedLinkError log"));
  }

  @Test
  void noneAllowsOneLibraryAndIsLoggedOnce() throws Exception {
    shell.write("policy", "Probe.isolation = none");
    assertSteps(
        AGENT + "=strict" + POLICY,
        "load=plain/libprobe.so{,} load=plain/libcrowd.so next 2> log",
        "done",
        "done",
        REFUSED,
        "1 plain");
    assertEquals(Arrays.asList("1"), shell.run("grep -c 'Probe has no sandbox' log"));
  }

  @Test
  void wideExemptionsNeverCoverASandboxClass() throws Exception {
    for (String wide : Arrays.asList("*.isolation = none", "x.isolation = none\nx.library = *")) {
      shell.write("policy", wide, "probe.threads = 1");
      assertSteps(AGENT + SANDBOXED + POLICY, "load=plain/libprobe.so next", "done", "1 sandboxed");
      shell.write("policy", wide);
      assertSteps(AGENT + SANDBOXED + POLICY, "load=plain/libprobe.so next", "done", "1 plain");
    }
    shell.write("policy", "*.isolation = none");
    assertSteps(AGENT + "=strict" + POLICY, "load=plain/libprobe.so", REFUSED);
  }

  @Test
  void learnedLinesOutliveTemporaryNames() throws Exception {
    String learn = AGENT + " -Dcherijni.learn=policy";
    shell.run(
        "for name in libprobe{1111,2222}.so 5e0c91aa.tmp 77f3b2d1.tmp; do cp plain/libprobe.so $name; done");
    assertSteps(learn + SANDBOXED, "load=libprobe1111.so next", "done", "1 sandboxed");
    assertSteps(AGENT + POLICY + SANDBOXED, "load=libprobe2222.so next", "done", "1 sandboxed");
    assertSteps(learn, "load=libprobe1111.so next", "done", "1 plain");
    assertSteps(AGENT + POLICY, "load=libprobe2222.so next", "done", "1 plain");
    assertSteps(learn, "load=5e0c91aa.tmp next", "done", "1 plain");
    assertSteps(
        AGENT + POLICY,
        "load=77f3b2d1.tmp load=plain/libcrowd.so next",
        "done",
        REFUSED,
        "1 plain");
  }

  @Test
  void namesIgnoreCase() throws Exception {
    shell.write("policy", "PROBE.scope = method");
    String resource = " -cp \"$JAR:$MODULE/target/test-classes:sandboxed\"";
    for (String place : Arrays.asList(SANDBOXED, resource)) {
      assertSteps(
          AGENT + POLICY + place,
          "load=plain/libprobe.so next next",
          "done",
          "1 sandboxed",
          "1 sandboxed");
    }
  }

  @Test
  void namedLibraryIsRedirectedEvenFromTheJdksFolder() throws Exception {
    shell.write("policy", "j2pkcs11.threads = 1");
    assertSteps(AGENT + POLICY, "loadLibrary=j2pkcs11", ".*cannot find the sandbox class .*");
  }

  @Test
  void plainTwinOfABoundClassIsRedirectedWithNoPolicy() throws Exception {
    assertSteps(
        AGENT + SANDBOXED, "annotated load=plain/libprobe.so next", "1 2 1", "done", "3 sandboxed");
  }

  @Test
  void withNoPolicyLeavesOtherLibrariesAloneUnlessStrict() throws Exception {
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
