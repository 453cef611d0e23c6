package cherijni.usage;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** A user's shell in one folder, with the staged product installed in {@code $PREFIX}. */
final class Shell {
  static final Path MODULE = Paths.get("").toAbsolutePath();
  static final Path ROOT = MODULE.resolve("../..").normalize();
  static final Path STAGE = Paths.get(System.getProperty("cheri.stage")).toAbsolutePath();

  private final Path folder;
  private String path = System.getenv("PATH");

  Shell(Path folder) {
    this.folder = folder;
  }

  static double javaVersion() {
    return Double.parseDouble(System.getProperty("java.specification.version"));
  }

  void addToPath(String programs) {
    path = programs + ":" + path;
  }

  /** Returns the lines of standard output of a script that must succeed. */
  List<String> run(String script) throws IOException, InterruptedException {
    ProcessBuilder builder =
        new ProcessBuilder("bash", "-euo", "pipefail", "-c", script)
            .directory(folder.toFile())
            .redirectOutput(folder.resolve(".stdout").toFile())
            .redirectError(folder.resolve(".stderr").toFile());
    Map<String, String> environment = builder.environment();
    environment.put("PREFIX", STAGE.toString());
    environment.put("JAR", STAGE + "/share/java/cheri-jni.jar");
    environment.put("ROOT", ROOT.toString());
    environment.put("MODULE", MODULE.toString());
    // JDK 8 has its tools one folder further up.
    String jdk = System.getProperty("java.home");
    environment.put("PATH", String.join(":", STAGE + "/bin", jdk + "/bin", jdk + "/../bin", path));
    Process process = builder.start();
    try {
      assertTrue(process.waitFor(5, TimeUnit.MINUTES), "hung: " + script);
    } finally {
      process.destroyForcibly();
    }
    List<String> output = Files.readAllLines(folder.resolve(".stdout"));
    assertEquals(
        0, process.exitValue(), script + "\n" + String.join("\n", output) + "\n" + errors());
    return output;
  }

  /** Returns the last script's standard error. */
  String errors() throws IOException {
    return new String(Files.readAllBytes(folder.resolve(".stderr")), UTF_8);
  }

  void write(String name, String... lines) throws IOException {
    Files.write(folder.resolve(name), (String.join("\n", lines) + "\n").getBytes(UTF_8));
  }
}
