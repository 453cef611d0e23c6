package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import org.junit.jupiter.api.Test;

/** The agent puts plain libraries in helper processes. */
class PrebuiltTest extends ProbeTestBase {
  private static final String AGENT = " -javaagent:\"$JAR\"" + POLICY;
  private static final String CC =
      "jdk=$(dirname \"$(realpath \"$(command -v javac)\")\")/..\n"
          + "cc -shared -fPIC -I\"$jdk\"/include{,/linux} ";

  @Test
  void aGrantLeavesALibraryInTheProcessThatTheWildcardGivesIt() throws Exception {
    shell.write("policy", "probe.memory = 64m", "*.isolation = process");
    assertSteps(AGENT, "load=plain/libprobe.so next", "done", "1 sandboxed");
    shell.write("policy", "probe.isolation = capability", "*.isolation = process");
    assertSteps(
        AGENT,
        "load=plain/libprobe.so",
        ".*cannot find the sandbox class .*probe.isolation = process");
  }

  @Test
  void onlyAGrantLoadsAnEarlierLibraryThatItLinksAgainst() throws Exception {
    shell.run(
        "mkdir first second\n"
            + "echo 'int base;' | cc -shared -xc - -Wl,-soname,libbase.so.1 -o first/libbase.so\n"
            + CC
            + "-o second/libprobe.so \"$MODULE\"/src/test/c/probe.c"
            + " -Wl,--no-as-needed first/libbase.so");
    shell.run("cheri-jni scan first second > policy");
    String steps = "load=first/libbase.so load=second/libprobe.so";
    assertSteps(AGENT, steps + " 2> log", "done", ".*libbase.so.1: cannot open .*");
    shell.run("grep -o 'probe.needs = base' log >> policy");
    assertSteps(AGENT, steps + " next", "done", "done", "1 sandboxed");
  }

  @Test
  void librariesThatNameOneAllocatorShareItsMemory() throws Exception {
    shell.write("policy", "*.isolation = process", "one.off-heap = Pool", "two.off-heap = Pool");
    shell.write("add.c", "int NAME(void *env, void *type, char *byte) { return ++*byte; }");
    shell.write(
        "Pool.java",
        "class Pool {",
        "  static native int one(long address);",
        "  static native int two(long address);",
        "  public static void main(String[] args) {",
        "    System.loadLibrary(\"two\");",
        "    System.loadLibrary(\"one\");",
        "    java.nio.ByteBuffer buffer = java.nio.ByteBuffer.allocateDirect(1);",
        "    long address = cherijni.Sandboxes.address(buffer);",
        "    System.out.println(one(address) + \" \" + two(address) + \" \" + buffer.get(0));",
        "  }",
        "}");
    assertEquals(
        Arrays.asList("1 2 2"),
        shell.run(
            "for name in one two; do cc -shared -DNAME=Java_Pool_$name add.c -o lib$name.so; done\n"
                + "javac -cp \"$JAR\" Pool.java; java -Djava.library.path=."
                + AGENT
                + "Pool"));
  }

  @Test
  void onlyAGrantLetsItAskForTheTypeOfAnArraysElements() throws Exception {
    shell.write(
        "types.c",
        "#include <jni.h>",
        "jboolean Java_Types_finds(JNIEnv *env, jclass type) {",
        "  return (*env)->GetMethodID(env, (*env)->GetObjectClass(env, type), \"getComponentType\",",
        "                             \"()Ljava/lang/Class;\") != NULL;",
        "}");
    shell.write(
        "Types.java",
        "class Types {",
        "  static native boolean finds();",
        "  public static void main(String[] args) {",
        "    System.loadLibrary(\"types\");",
        "    System.out.println(finds());",
        "  }",
        "}");
    shell.write("policy", "types.isolation = process");
    String java = "java -Djava.library.path=." + AGENT + "Types";
    shell.run(CC + "types.c -o libtypes.so; javac Types.java; ! " + java);
    String line = "types.java = java.lang.Class#getComponentType";
    assertTrue(shell.errors().contains("NoSuchMethodError"), shell.errors());
    assertTrue(shell.errors().contains(line), shell.errors());
    shell.write("policy", "types.isolation = process", line);
    assertEquals(Arrays.asList("true"), shell.run(java));
  }
}
