package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.util.Arrays;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Policies on the class path: the application's, and the defaults in sandbox classes' jars. */
class PolicyResourceTest extends ProbeTestBase {
  private static final String AGENT = " -javaagent:\"$JAR\"";
  private static final String READY = on("ready.jar");
  private static final String REFUSED = ".*UnsatisfiedLinkError: the agent refuses .*";

  @BeforeEach
  void provideAnotherLibrary() throws Exception {
    shell.run("cc -shared -o plain/libother.so -xc /dev/null");
  }

  @Test
  void jarWithADefaultPolicyIsEnoughAndRefusesNothingElse() throws Exception {
    packProbe("probe.scope = method");
    shell.run("cp plain/libprobe.so app-1.0-9f1c-libprobe4711.so");
    assertSteps(
        AGENT + READY,
        "load=app-1.0-9f1c-libprobe4711.so next next load=plain/libother.so require=Library",
        "done",
        "1 sandboxed",
        "1 sandboxed",
        "done",
        "done");
    assertSteps(
        AGENT + READY + " -Djava.library.path=plain",
        "loadLibrary=probe next",
        "done",
        "1 sandboxed");
  }

  @Test
  void applicationAddsToTheDefaultAndHasTheLastWord() throws Exception {
    packProbe("probe.scope = method\nprobe.read = " + folder.resolve("plain"));
    shell.write(
        "policy",
        "*.isolation = none",
        "probe.scope = global",
        "probe.read = " + folder.resolve("sandboxed"));
    assertSteps(
        AGENT + READY + POLICY,
        "load=plain/libprobe.so next next open={plain,sandboxed}/libprobe.so open=policy",
        "done",
        "1 sandboxed",
        "2 sandboxed",
        "0 0",
        "0 0",
        "13 13");
    shell.write("policy", "probe.isolation = none");
    assertSteps(
        AGENT + READY + POLICY,
        "load=plain/libprobe.so next require=Library",
        "done",
        "1 plain",
        ".*app.Library is not sandboxed: the policy lets its library load with no sandbox.*");
  }

  @Test
  void defaultThatSpeaksOfOthersKeepsItsLibraryFromLoading() throws Exception {
    packProbe("other.isolation = none");
    assertSteps(
        AGENT + "=strict" + READY,
        "load=plain/libprobe.so load=plain/libother.so next",
        ".*ready.jar!/probe.policy: the default policy of probe cannot name .other.*",
        REFUSED,
        ".*UnsatisfiedLinkError: .*app.Library.next.*");
  }

  @Test
  void policyOfTheSameNameInAFolderIsNoDefault() throws Exception {
    shell.write("sandboxed/probe.policy", "probe.scope = method");
    assertSteps(
        AGENT + on("sandboxed"),
        "load=plain/libprobe.so next require=Library",
        "done",
        "1 plain",
        ".*is not sandboxed: no policy names its library.*");
  }

  @Test
  void applicationsPolicyMayBeAResource() throws Exception {
    shell.write("sandboxed/cherijni.policy", "probe.scope = method");
    shell.write("sandboxed/other.policy", "other.isolation = none");
    String options = AGENT + on("sandboxed");
    String steps = "load=plain/lib{probe,other}.so";
    assertSteps(options, steps, "done", REFUSED);
    assertSteps(options + " -Dcherijni.policy=classpath:other.policy", steps, REFUSED, "done");
    assertSteps(
        on("sandboxed"),
        "load=sandboxed/libprobe.so next next",
        "done",
        "1 sandboxed",
        "1 sandboxed");
    assertEquals(
        Arrays.asList("1"),
        shell.run(JAVA + options + " -Dcherijni.policy=classpath:absent app.Main || echo $?"));
    assertTrue(shell.errors().contains("there is no such resource"), shell.errors());
  }

  @Test
  void requirementNamesWhatIsMissing() throws Exception {
    assertSteps(
        "",
        "load=plain/libprobe.so require=Library require=Main",
        "done",
        ".*IllegalStateException: app.Library is not sandboxed: the agent is not running.*",
        ".*app.Main is not sandboxed: it declares no native method.*");
  }

  private static String on(String entry) {
    return " -cp \"$JAR:$MODULE/target/test-classes:" + entry + "\"";
  }

  private void packProbe(String policy) throws Exception {
    shell.write("sandboxed/probe.policy", policy);
    try (JarOutputStream jar =
        new JarOutputStream(Files.newOutputStream(folder.resolve("ready.jar")))) {
      for (String name : Arrays.asList("libprobe.so", "probe.policy")) {
        jar.putNextEntry(new JarEntry(name));
        Files.copy(folder.resolve("sandboxed").resolve(name), jar);
      }
    }
  }
}
