package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Arrays;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The agent notices when the plain library is no longer the one that a class was built for. */
class ReplacementTest extends ProbeTestBase {
  private static final String AGENT = " -javaagent:\"$JAR\"" + POLICY;
  private static final String STALE = ".*UnsatisfiedLinkError: .* another version .*--replaces=.*";
  private static final String UNBOUND = ".*UnsatisfiedLinkError: .*app.Library.next.*";

  /** Version 2 has other code, and version 3 another function too. */
  @BeforeEach
  void buildVersions() throws Exception {
    shell.write("policy", "v.isolation = capability");
    shell.write(
        "v.c",
        "int Java_app_Library_next(void) { return VERSION; }",
        "#if VERSION == 3",
        "int Java_app_Library_divide(void) { return 0; }",
        "#endif");
    shell.run("for v in 1 2 3; do mkdir $v; cc -shared -DVERSION=$v -o $v/libv.so v.c; done");
  }

  private void buildClass(String flags) throws Exception {
    shell.run("cheri-cc -shared -DVERSION=1 -o sandboxed/libv.so v.c " + flags);
  }

  @Test
  void classReplacesOnlyWhatItRecords() throws Exception {
    buildClass("--replaces=1/libv.so --replaces=3/libv.so");
    assertSteps(AGENT + SANDBOXED, "load=3/libv.so nextAlone", "done", "1 true");
    assertSteps(
        AGENT + SANDBOXED,
        "load=2/libv.so load=sandboxed/libv.so loadLibrary=v next load=1/libv.so nextAlone",
        STALE,
        STALE,
        STALE,
        UNBOUND,
        "done",
        "1 true");
  }

  @Test
  void libraryThatWouldHaveBeenNextCountsToo() throws Exception {
    buildClass("--replaces=1/libv.so");
    String inJar = AGENT + SANDBOXED + "-cp \"$JAR:app.jar\"";
    String pack = "jar cf app.jar -C \"$MODULE\"/target/test-classes app sandboxed/libv.so ";
    shell.run(pack + "1/libv.so");
    assertSteps(inJar, "loadLibrary=v nextAlone", "done", "1 true");
    shell.run(pack + "2/libv.so");
    assertSteps(inJar, "loadLibrary=v next", STALE, UNBOUND);
    assertSteps(AGENT + "-Djava.library.path=sandboxed:2", "loadLibrary=v", STALE);
    assertSteps(AGENT + "-Djava.library.path=sandboxed:1", "loadLibrary=v", "done");
  }

  @Test
  void librariesElsewhereOnTheClassPathCountToo() throws Exception {
    buildClass("--replaces=1/libv.so");
    shell.run("for v in 1 2; do jar cMf $v.jar -C $v .; done");
    // From JDK 24, the JVM itself warns of native access that nobody has enabled.
    String quiet = "-XX:+IgnoreUnrecognizedVMOptions --enable-native-access=ALL-UNNAMED ";
    String beside = AGENT + SANDBOXED + quiet + "-cp \"$JAR:$MODULE/target/test-classes\":";
    for (String suffix : new String[] {".jar", "/"}) {
      assertSteps(beside + "1" + suffix, "loadLibrary=v", "done");
      assertEquals("", shell.errors());
      assertSteps(beside + "2" + suffix, "loadLibrary=v", STALE);
    }
  }

  @Test
  void libraryUnderAnotherNameIsComparedOnceThePolicyListsIt() throws Exception {
    buildClass("--replaces=1/libv.so");
    shell.run("cp 2/libv.so core.bin; jar cf core.jar core.bin");
    String options = AGENT + SANDBOXED + "-cp \"$JAR:$MODULE/target/test-classes:core.jar\"";
    assertSteps(options, "loadLibrary=v loadLibrary=v 2> log", "done", "done");
    assertEquals(Arrays.asList("1"), shell.run("grep -c 'cannot tell.*v.library = FILE' log"));
    shell.write("policy", "v.library = core.*");
    assertSteps(options, "loadLibrary=v", STALE);
  }

  @Test
  void classThatRecordsNothingMustDefineEveryFunction() throws Exception {
    buildClass("");
    shell.run("head -c 2000 1/libv.so > libv.so");
    assertSteps(
        AGENT + SANDBOXED,
        "load=3/libv.so load=libv.so next load=2/libv.so nextAlone",
        ".* lacks Java_app_Library_divide; .*",
        ".* exports cannot be read; .*",
        UNBOUND,
        "done",
        "1 true");
  }
}
