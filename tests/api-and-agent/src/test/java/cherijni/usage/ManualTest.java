package cherijni.usage;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Does what the manual and the examples tell a reader to do. */
class ManualTest {
  private static final Pattern LISTING = Pattern.compile("(?ms)^```(\\w+)\n(.*?)\n```$");

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(strings = {"tutorial.md", "own-code.md", "faults.md", "prebuilt.md"})
  void pageGivesTheOutputThatItShows(String page) throws Exception {
    follow(new Shell(folder), "docs/guide/" + page);
  }

  @Test
  void cmakeExampleRuns() throws Exception {
    Shell shell = new Shell(folder);
    shell.run("cp \"$ROOT\"/examples/cmake/*.* .");
    follow(shell, "examples/cmake/README.md");
  }

  @Test
  void mavenExampleRunsAndRebuildsOnlyWhatChanged() throws Exception {
    Shell shell = new Shell(Files.createDirectory(folder.resolve("my project")));
    shell.run("cp -r \"$ROOT\"/examples/maven/{pom.xml,src} .");
    follow(shell, "examples/maven/README.md");

    String build =
        "mvn -B -o cherijni:cheri-jni-maven-plugin:compile | grep -E 'Compiling|\\.so'\n";
    assertLinesMatch(
        Arrays.asList(".*libchecksum.so is up to date", ".*Compiling .*extra.c", ".*libextra.so"),
        shell.run("echo 'int extra;' > src/main/c/extra.c\n" + build));
    assertLinesMatch(
        Arrays.asList(
            ".*adler.c", ".*glue.c", ".*Linking libchecksum.so", "example", "libchecksum.so"),
        shell.run(
            "rm src/main/c/extra.c; echo 'int more(void) __attribute__((weak));"
                + " int more(void) { return 1; }' >> src/main/c/checksum/adler.h\n"
                + build
                + "ls target/classes"));
    assertPacksWhatALibraryOrANewHeaderChanges(shell);
    assertAParentCanDeclareThePlugin(shell);
  }

  /** Its modules have C and C++, nothing native, and broken C that is skipped. */
  private static void assertAParentCanDeclareThePlugin(Shell shell) throws Exception {
    shell.run("mkdir -p family/{mixed/src/main/c/m,none,skipped/src/main/c}");
    String id = "<groupId>g</groupId><artifactId>family</artifactId><version>1</version>";
    String start = "<project><modelVersion>4.0.0</modelVersion>";
    shell.write(
        "family/pom.xml",
        start + id + "<packaging>pom</packaging>",
        "<modules><module>mixed</module><module>none</module><module>skipped</module></modules>",
        "<build><plugins><plugin><groupId>cherijni</groupId>",
        "<artifactId>cheri-jni-maven-plugin</artifactId><configuration>",
        "<flags><flag>-DNAME=Java_M_both</flag></flags>",
        "<cFlags><flag>-std=c11</flag></cFlags><cxxFlags><flag>-std=c++14</flag></cxxFlags>",
        "</configuration></plugin></plugins></build></project>");
    for (String module : Arrays.asList("mixed", "none", "skipped")) {
      shell.write(
          "family/" + module + "/pom.xml",
          start + "<parent>" + id + "</parent><artifactId>" + module + "</artifactId>",
          "<properties><cheri.skip>" + module.equals("skipped") + "</cheri.skip></properties>",
          "</project>");
    }
    shell.write(
        "family/mixed/src/main/c/m/a.c",
        "_Static_assert(__STDC_VERSION__ == 201112L, \"\"); void NAME(void) {}");
    shell.write("family/mixed/src/main/c/m/b.cpp", "static_assert(__cplusplus == 201402L, \"\");");
    shell.write("family/skipped/src/main/c/s.c", "#error skipped");
    assertLinesMatch(
        Arrays.asList(
            ".*the packaging is pom",
            ".*Linking libm.so",
            ".*There is no src/main/c.*",
            ".*skip is set",
            "Java_M_both"),
        shell.run(
            "cd family; mvn -B -o cherijni:cheri-jni-maven-plugin:compile > log || cat log >&2\n"
                + "grep -E 'Skipped|Linking|There is no' log\n"
                + "grep -ao Java_M_both mixed/target/classes/libm.so | sort -u"));
  }

  /** Each version of the archive has the same size and time. */
  private static void assertPacksWhatALibraryOrANewHeaderChanges(Shell shell) throws Exception {
    shell.run("rm -r src/main/c/*; mkdir src/main/c/t");
    shell.write("src/main/c/name.h", "#define NAME Java_T_first");
    shell.write(
        "src/main/c/t/t.c",
        "#include <name.h>",
        "const char *version(void);",
        "int NAME(void *env, void *type, int i) { return version()[i]; }");
    shell.write(
        "build.sh",
        "echo \"const char *version(void) { return \\\"$1\\\"; }\" | cheri-cc -xc -c -o v.o -",
        "ar rcD libv.a v.o; touch -d 2020-01-01 libv.a",
        "mvn -B -o -q cherijni:cheri-jni-maven-plugin:compile >&2",
        "grep -aoE 'version-[0-9]|Java_T_(first|second)' target/classes/libt.so | sort -u");
    shell.run(
        "sed -i '/>cheri-jni-maven-plugin</a <configuration><flags><flag>-L.</flag>"
            + "<flag>-lv</flag></flags></configuration>' pom.xml");
    assertEquals(Arrays.asList("Java_T_first", "version-1"), shell.run(". ./build.sh version-1"));
    assertEquals(Arrays.asList("Java_T_first", "version-2"), shell.run(". ./build.sh version-2"));
    shell.write("src/main/c/t/name.h", "#define NAME Java_T_second");
    assertEquals(Arrays.asList("Java_T_second", "version-2"), shell.run(". ./build.sh version-2"));
  }

  /** Saves each listing, runs each script, and expects each text as the end of its output. */
  static void follow(Shell shell, String page) throws Exception {
    String text = new String(Files.readAllBytes(Shell.ROOT.resolve(page)), UTF_8);
    StringBuilder exports = new StringBuilder();
    List<String> output = Collections.emptyList();
    int comparisons = 0;
    for (Matcher listing = LISTING.matcher(text); listing.find(); ) {
      List<String> lines = Arrays.asList(listing.group(2).split("\n", -1));
      if (listing.group(1).equals("sh")) {
        output = shell.run(exports + listing.group(2));
        lines.stream().filter(l -> l.startsWith("export ")).forEach(l -> exports.append(l + "\n"));
      } else if (listing.group(1).equals("text")) {
        // Maven prints colour codes even when it is quiet.
        String printed = String.join("\n", output).replaceAll("\u001b\\[0m", "");
        int start = Math.max(0, printed.length() - listing.group(2).length());
        assertEquals(listing.group(2), printed.substring(start), shell.errors());
        comparisons++;
      } else {
        shell.write(lines.get(0).replaceFirst("^(//|#) ", ""), listing.group(2));
      }
    }
    assertTrue(comparisons > 0, page + " shows no output");
  }
}
