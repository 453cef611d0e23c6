package cherijni.jars;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxPolicy;
import cherijni.Sandboxes;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** For tests in which a jar's own library runs in a helper process. They need the agent. */
final class Helpers {
  private Helpers() {}

  static void confine(String name, Path... granted) {
    SandboxPolicy.Builder policy = SandboxPolicy.builder(name).set("isolation", "process");
    for (Path folder : granted) {
      policy.read(folder.toString()).write(folder.toString());
    }
    Sandboxes.setPolicy(policy.build());
  }

  static void assertRunsOutsideTheJvm(Class<?> natives, String library) throws IOException {
    assertTrue(Sandboxes.isSandboxed(natives));
    assertFalse(mapsLibrary("self", library));
    assertTrue(mapsLibrary(helper(), "cheri-jni-library"));
  }

  static void kill() throws IOException, InterruptedException {
    assertEquals(0, new ProcessBuilder("sh", "-c", "kill -KILL " + helper()).start().waitFor());
  }

  /** The process ID of this JVM's one running helper. */
  private static String helper() throws IOException {
    String jvm = Files.readSymbolicLink(Paths.get("/proc/self")).toString();
    for (String process : new File("/proc").list((folder, name) -> name.matches("\\d+"))) {
      if (read(process, "status").contains("\nPPid:\t" + jvm + "\n")
          && read(process, "maps").contains("cheri-jni-helper")) {
        return process;
      }
    }
    throw new AssertionError("no helper process is running");
  }

  private static boolean mapsLibrary(String process, String name) {
    for (String line : read(process, "maps").split("\n", -1)) {
      if (line.contains(" r-xp ") && line.contains(name)) {
        return true;
      }
    }
    return false;
  }

  /** Empty if the process has gone. */
  private static String read(String process, String file) {
    try {
      return new String(Files.readAllBytes(Paths.get("/proc", process, file)), ISO_8859_1);
    } catch (IOException gone) {
      return "";
    }
  }
}
