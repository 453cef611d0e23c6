package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertLinesMatch;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Runs {@code app.Main} in a folder that has libprobe.so twice: in sandboxed/ and in plain/. */
abstract class ProbeTestBase {
  static final String SANDBOXED = " -Djava.library.path=sandboxed ";
  static final String POLICY = " -Dcherijni.policy=policy ";
  static final String JAVA =
      "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp \"$JAR:$MODULE/target/test-classes\" ";

  private static boolean built;

  @TempDir Path folder;
  Shell shell;

  @BeforeEach
  void provideLibraries() throws Exception {
    shell = new Shell(folder);
    buildOnce(shell);
    shell.run("cp -r \"$MODULE\"/target/libraries/* .");
  }

  private static void buildOnce(Shell shell) throws Exception {
    if (!built) {
      shell.run(
          "cd \"$MODULE/target\"; mkdir -p libraries/{sandboxed,plain}; cd libraries\n"
              + "for name in probe registered; do\n"
              + "  cheri-cc -O2 -shared -o sandboxed/lib$name.so ../../src/test/c/$name.c\n"
              + "done\n"
              + "jdk=$(dirname \"$(realpath \"$(command -v javac)\")\")/..\n"
              + "for name in probe crowd; do\n"
              + "  cc -shared -fPIC -I\"$jdk\"/include{,/linux} -o plain/lib$name.so"
              + " ../../src/test/c/$name.c\n"
              + "done");
      built = true;
    }
  }

  /** Expects one line, or a pattern for it, from each step. */
  void assertSteps(String options, String steps, String... expected) throws Exception {
    List<String> output = shell.run(JAVA + options + " app.Main " + steps);
    assertLinesMatch(Arrays.asList(expected), output, shell.errors());
  }
}
