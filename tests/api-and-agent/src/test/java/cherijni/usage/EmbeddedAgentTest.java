package cherijni.usage;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cherijni.plugin.ApplicationJar;
import cherijni.plugin.BuildFailure;
import java.io.File;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;

/** What both build plugins do to an application's jar. */
class EmbeddedAgentTest extends ProbeTestBase {
  private static final String MANIFEST = "META-INF/MANIFEST.MF";
  private static final String MAIN = "Main-Class: app.Main\n";
  private static final List<File> RUNTIME =
      Collections.singletonList(Shell.STAGE.resolve("share/java/cheri-jni.jar").toFile());

  @Test
  void jarStartsTheAgentWithItsPolicyAndNoticesAnotherStart() throws Exception {
    shell.write("policy", "probe.scope = method");
    shell.run("jar cfe app.jar app.Main -C \"$MODULE/target/test-classes\" app -C sandboxed .");
    embed(RUNTIME, folder.resolve("policy").toFile());
    String steps = " load=plain/libprobe.so require=Library next next";
    String agent = Shell.javaVersion() < 9 ? "-javaagent:app.jar" : "";
    assertEquals(
        Arrays.asList("done", "done", "1 sandboxed", "1 sandboxed"),
        shell.run("java " + agent + " -jar app.jar" + steps));
    assertEquals("", shell.errors());
    assertLinesMatch(
        Arrays.asList("done", ".*the agent is not running.*", "1 plain", "2 plain"),
        shell.run("java -cp app.jar app.Main" + steps));
  }

  @Test
  void agentHasNativeAccessOnlyIfTheJarThatRunsAsksForIt() throws Exception {
    assumeTrue(Shell.javaVersion() >= 24);
    String java = "java --illegal-native-access=deny ";
    shell.run("jar cfe app.jar app.Main -C \"$MODULE/target/test-classes\" app -C sandboxed .");
    shell.run("! " + java + "-javaagent:\"$JAR\" -jar app.jar");
    assertTrue(shell.errors().contains("native access"), shell.errors());
    embed(RUNTIME, null);
    shell.run("! " + java + "-javaagent:app.jar -cp app.jar app.Main");
    assertTrue(shell.errors().contains("native access"), shell.errors());
    assertEquals(Arrays.asList("done"), shell.run(java + "-jar app.jar bind=Annotated"));
  }

  @Test
  void nestedJarsStayStoredAndASecondRunChangesNothing() throws Exception {
    pack("", MANIFEST, MAIN, "lib/nested.jar", "stored");
    embed(RUNTIME, null);
    byte[] once = Files.readAllBytes(jar().toPath());
    embed(RUNTIME, null);
    assertArrayEquals(once, Files.readAllBytes(jar().toPath()));
    try (ZipFile zip = new ZipFile(jar())) {
      assertEquals(ZipEntry.STORED, zip.getEntry("lib/nested.jar").getMethod());
    }
  }

  @Test
  void jarThatWouldBreakIsRefusedAndLeftAsItWas() throws Exception {
    pack("", "a.txt", "");
    assertRefused("no Main-Class", RUNTIME, null);
    pack("", MANIFEST, MAIN + "Launcher-Agent-Class: other.Agent\n");
    assertRefused("already starts the agent other.Agent", RUNTIME, null);
    pack("", MANIFEST, MAIN, "META-INF/KEY.SF", "");
    assertRefused("is signed", RUNTIME, null);
    pack("#!/bin/sh\n", MANIFEST, MAIN);
    assertRefused("begins with a script", RUNTIME, null);
    pack("", MANIFEST, MAIN);
    assertRefused("add that to the dependencies", Collections.emptyList(), null);
    assertRefused("does not exist", RUNTIME, folder.resolve("absent").toFile());
  }

  private void assertRefused(String reason, List<File> dependencies, File policy) throws Exception {
    byte[] before = Files.readAllBytes(jar().toPath());
    String message = assertThrows(BuildFailure.class, () -> embed(dependencies, policy)).toString();
    assertTrue(message.contains(reason), message);
    assertArrayEquals(before, Files.readAllBytes(jar().toPath()));
  }

  private void embed(List<File> dependencies, File policy) throws Exception {
    new ApplicationJar(jar()).embedAgent(dependencies, policy, jar());
  }

  private File jar() {
    return folder.resolve("app.jar").toFile();
  }

  private void pack(String prefix, String... namesAndTexts) throws Exception {
    try (OutputStream file = Files.newOutputStream(jar().toPath());
        ZipOutputStream zip = new ZipOutputStream(file)) {
      file.write(prefix.getBytes(UTF_8));
      for (int i = 0; i < namesAndTexts.length; i += 2) {
        byte[] bytes = namesAndTexts[i + 1].getBytes(UTF_8);
        CRC32 crc = new CRC32();
        crc.update(bytes);
        ZipEntry entry = new ZipEntry(namesAndTexts[i]);
        entry.setMethod(ZipEntry.STORED);
        entry.setSize(bytes.length);
        entry.setCrc(crc.getValue());
        zip.putNextEntry(entry);
        zip.write(bytes);
      }
    }
  }
}
