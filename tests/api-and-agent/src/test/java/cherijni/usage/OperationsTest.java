package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.Arrays;
import org.junit.jupiter.api.Test;

class OperationsTest extends ProbeTestBase {
  private static final String DENIED = "JNI_MISUSE .*probe.java = java.lang.System#getProperty\\)";

  @Test
  void beanCountsWhatHappenedAndTheLogHasEachDenialOnce() throws Exception {
    assertSteps(
        SANDBOXED,
        "loadLibrary=probe divide=0 property=a property=a next bean={Calls,Faults,"
            + "Faults_ARITHMETIC,Faults_BOUNDS,Denials} 2> log",
        "done",
        "ARITHMETIC .*",
        DENIED,
        DENIED,
        "1 sandboxed",
        "4",
        "3",
        "1",
        "0",
        "2");
    assertEquals(Arrays.asList("1"), shell.run("grep -c 'System#getProperty' log"));
  }

  @Test
  void javaBaseAloneRunsASandboxAndLogsItsDenials() throws Exception {
    assumeTrue(Shell.javaVersion() >= 9);
    shell.write(
        "Alone.java",
        "public class Alone {",
        "  public static void main(String[] path) throws Exception {",
        "    app.Library.load(path[0]);",
        "    System.out.println(app.Library.open(path[0], false) + \" \" + app.Library.next());",
        "    Thread.sleep(1000);",
        "  }",
        "}");
    String classPath = " -cp \"$JAR:$MODULE/target/test-classes:.\" ";
    shell.run("javac" + classPath + "Alone.java");
    assertEquals(
        Arrays.asList("13 1"),
        shell.run(
            "java --limit-modules java.base --enable-native-access=ALL-UNNAMED"
                + classPath
                + "Alone \"$PWD\"/sandboxed/libprobe.so"));
    assertLinesMatch(
        Arrays.asList("cherijni: WARNING: .*probe.read = .*libprobe.so"),
        Arrays.asList(shell.errors().trim()));
  }

  @Test
  void beanIsPublishedThroughTheApplicationsOwnBuilder() throws Exception {
    assertSteps(
        SANDBOXED + "'-Djavax.management.builder.initial=app.Main$OwnBuilder'",
        "loadLibrary=probe next bean=Calls",
        "done",
        "1 sandboxed",
        "1");
  }

  @Test
  void learnedPolicyAllowsTheTrialRunAndNoMore() throws Exception {
    shell.run("touch used unused");
    String steps = "loadLibrary=probe property=file.separator open=used";
    assertSteps(SANDBOXED + "-Dcherijni.learn=policy", steps, "done", "/", "0 0");
    assertSteps(SANDBOXED + POLICY, steps + " open=unused", "done", "/", "0 0", "13 13");
  }

  @Test
  void classInAnotherFolderIsNotInitialisedUntilItIsGranted() throws Exception {
    shell.write("Stranger.java", "class Stranger { static { System.out.println(\"ran\"); } }");
    shell.run("javac -source 8 -target 8 Stranger.java");
    String options = SANDBOXED + "-cp \"$JAR:$MODULE/target/test-classes:.\"";
    String steps = "loadLibrary=probe finds";
    assertSteps(options, steps, "done", "java.lang.NoClassDefFoundError: .*probe.java = Stranger");
    assertSteps(options + " -Dcherijni.learn=policy", steps, "done", "ran", "true");
    assertSteps(options + POLICY, steps, "done", "ran", "true");
  }

  @Test
  void flightRecorderGetsFaultsAndDenials() throws Exception {
    assumeTrue(Shell.javaVersion() >= 17);
    shell.write("events.jfc", "<configuration version='2.0'/>");
    shell.run(
        JAVA
            + SANDBOXED
            + "-XX:StartFlightRecording=filename=run.jfr,settings=events.jfc app.Main"
            + " loadLibrary=probe divide=0 property=a");
    assertLinesMatch(
        Arrays.asList("cherijni.Fault {", ".*ARITHMETIC.*", "cherijni.Denial {", ">> >>"),
        shell.run("jfr print --events 'cherijni.*' run.jfr | grep -E '^cherijni|kind ='"));
  }

  @Test
  void jarIsANamedModuleThatNeedsNoOtherNativeAccess() throws Exception {
    assumeTrue(Shell.javaVersion() >= 17);
    assertSteps(
        SANDBOXED
            + "-p \"$JAR\" --add-modules cherijni --enable-native-access=cherijni"
            + " -javaagent:\"$JAR\"=strict",
        "annotated",
        "1 2 1");
    assertEquals("", shell.errors());
  }
}
