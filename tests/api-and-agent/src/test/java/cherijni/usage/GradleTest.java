package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;

@EnabledIfSystemProperty(
    named = "tests.gradle",
    matches = ".+",
    disabledReason = "make test-gradle runs it")
class GradleTest {
  private static final String BUILD = "gradle embedAgent -Pcheri.home=\"$PREFIX\" ";

  @TempDir Path folder;

  @Test
  void exampleRunsAndFollowsEachChange() throws Exception {
    Shell shell = new Shell(Files.createDirectory(folder.resolve("my project")));
    shell.addToPath(System.getProperty("tests.gradle").replaceFirst("/[^/]*$", ""));
    shell.run("cp -r \"$ROOT\"/examples/gradle/{*.kts,src} .");
    shell.write(
        "gradle.properties",
        "org.gradle.daemon.idletimeout=20000",
        "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "org.gradle.configuration-cache=true",
        "org.gradle.warning.mode=fail");
    ManualTest.follow(shell, "examples/gradle/README.md");

    assertLinesMatch(
        Arrays.asList("Reusing configuration cache.", ".*embedAgent UP-TO-DATE"),
        shell.run(BUILD + "| grep -E 'Reusing|embedAgent'"));

    shell.write("src/main/c/words.h", "#error from the header");
    shell.run("echo '#include \"words.h\"' >> src/main/c/words.c; ! " + BUILD);
    assertTrue(shell.errors().contains("words.h:1:2: error: from the header"), shell.errors());

    shell.write("src/main/c/words.h", "_Static_assert(__STDC_VERSION__ == 201112L, \"\");");
    shell.write("other.policy", "words.threads = 0");
    shell.write("src/main/c/more.cpp", "static_assert(MORE == 1);");
    shell.write(
        "more.kts",
        "tasks.compileSandboxClasses { flagsForCxx.add(\"-DMORE=1\") }",
        "tasks.embedAgent { policy = file(\"other.policy\") }");
    assertEquals(
        Arrays.asList("libmore.so", "libwords.so", "words.threads = 0"),
        shell.run(
            "cat more.kts >> build.gradle.kts\n"
                + BUILD
                + "-q\n"
                + "mkdir out; cd out; jar xf ../build/libs/*-sandboxed.jar; ls *.so; cat *.policy"));
  }
}
