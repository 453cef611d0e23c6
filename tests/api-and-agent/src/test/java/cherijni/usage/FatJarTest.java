package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A library that shares a jar or folder with its application does not get the application. */
class FatJarTest {
  private static final String MEMBERS = " public static int open; private static int closed; ";

  @TempDir Path folder;

  @Test
  void libraryReachesItsOwnPackagesAndWhatTheyName() throws Exception {
    Shell shell = new Shell(folder);
    declare(shell, "org.lib.core.Natives", "public static native boolean has(String c, String f);");
    declare(shell, "org.lib.core.Beside", "org.lib.Named[] named; Object o = new org.dep.Used();");
    declare(shell, "org.lib.Named", "static class Nested {" + MEMBERS + "}");
    declare(shell, "org.lib.Unnamed", "");
    declare(shell, "org.lib.core.below.Below", "");
    declare(shell, "org.dep.Used", "");
    declare(shell, "org.app.main.below.More", "native void unused();");
    declare(shell, "org.app.shaded.Neighbour", "native void unused();");
    declare(
        shell,
        "org.app.main.Main",
        "static boolean has(String type, String field) {"
            + " try { return org.lib.core.Natives.has(type, field); }"
            + " catch (LinkageError denied) { return false; } }"
            + "public static void main(String[] types) { System.loadLibrary(\"t\");"
            + " for (String t : types) System.out.println(has(t, \"open\") + \" \" + has(t, \"closed\")); }");
    shell.write(
        "t.c",
        "#include <jni.h>",
        "jboolean HAS(JNIEnv *e, jclass self, jstring type, jstring field) {",
        "  jclass found = (*e)->FindClass(e, (*e)->GetStringUTFChars(e, type, 0));",
        "  const char *name = (*e)->GetStringUTFChars(e, field, 0);",
        "  return found && (*e)->GetStaticFieldID(e, found, name, \"I\");",
        "}",
        "#ifdef REGISTERS",
        "jint JNI_OnLoad(JavaVM *vm, void *unused) {",
        "  JNIEnv *e;",
        "  (*vm)->GetEnv(vm, (void **)&e, JNI_VERSION_1_6);",
        "  JNINativeMethod has = {\"has\", \"(Ljava/lang/String;Ljava/lang/String;)Z\", HAS};",
        "  (*e)->RegisterNatives(e, (*e)->FindClass(e, \"org/lib/core/Natives\"), &has, 1);",
        "  return JNI_VERSION_1_6;",
        "}",
        "#endif");
    shell.run("mkdir classes; javac -d classes *.java; jar cf 'fat app.jar' -C classes .");
    for (String binding : Arrays.asList("-DHAS=Java_org_lib_core_Natives_has", "-DREGISTERS")) {
      shell.run("cheri-cc -shared -o libt.so t.c " + binding);
      for (String place : Arrays.asList("fat app.jar", "classes")) {
        assertEquals(
            Arrays.asList(
                "true true",
                "true true",
                "true true",
                "true false",
                "false false",
                "false false",
                "false false",
                "false false",
                binding.equals("-DREGISTERS") ? "true true" : "false false"),
            shell.run(
                "java -Djava.library.path=. -cp \"$JAR:"
                    + place
                    + "\" org.app.main.Main"
                    + " org/lib/{core/Beside,Named,'Named$Nested'} org/dep/Used"
                    + " org/lib/{Unnamed,core/below/Below} org/app/{main/Main,shaded/Neighbour,main/below/More}"),
            binding + " in " + place);
      }
    }
  }

  private static void declare(Shell shell, String name, String body) throws Exception {
    int dot = name.lastIndexOf('.');
    String simple = name.substring(dot + 1);
    shell.write(
        simple + ".java",
        "package " + name.substring(0, dot) + ";",
        "public class " + simple + " {" + MEMBERS + body + "}");
  }
}
