package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import org.junit.jupiter.api.Test;

class ScanTest extends ProbeTestBase {
  @Test
  void choosesTheClassForItsOwnVersionAndAProcessForAnyOther() throws Exception {
    shell.run(
        "cheri-cc -shared -o libprobe.so \"$MODULE\"/src/test/c/probe.c --replaces=plain/libprobe.so\n"
            + "mkdir lib installed; cp \"$JAR\" installed; cp plain/libcrowd.so lib/libsnappyjava.so\n"
            + "jar cf installed/cheri-jni-probe.jar libprobe.so; jar cf app.jar plain/libprobe.so");
    String scan = "java -jar installed/cheri-jni.jar scan app.jar lib | tee policy";
    assertLinesMatch(
        Arrays.asList(
            ">> heading >>",
            "# app.jar!/plain/libprobe.so",
            "# A ready-made class suits it. Add .*/cheri-jni-probe.jar to the class path.",
            "probe.isolation = capability",
            "",
            "# lib/libsnappyjava.so",
            "# A process suits it, as no sandbox class for it is installed.",
            ".* sandbox-classes/snappy-java .*",
            "snappyjava.isolation = process",
            "snappyjava.library = sha256:\\w+"),
        shell.run(scan));
    assertSteps(
        "-javaagent:\"$JAR\" -cp \"$MODULE\"/target/test-classes:installed/cheri-jni-probe.jar"
            + POLICY,
        "load=plain/libprobe.so next",
        "done",
        "1 sandboxed");

    assertLinesMatch(
        Arrays.asList(
            ">> list >>", ".* is for another version.", "probe.isolation = process", ".*"),
        shell.run(
            "echo >> plain/libprobe.so; cheri-jni scan plain/libprobe.so installed/*-probe.jar"));
  }

  @Test
  void statusTellsOfAnIncompleteScanAndOfMisuse() throws Exception {
    assertEquals(
        Arrays.asList("2", "1"),
        shell.run("cheri-jni scan || echo $?; cheri-jni scan absent.jar > policy || echo $?"));
    assertTrue(shell.errors().contains("absent.jar: there is no such file"), shell.errors());
  }
}
