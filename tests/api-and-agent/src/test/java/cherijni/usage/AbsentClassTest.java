package cherijni.usage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Classes whose members name an optional dependency that is not there, and natives left undefined.
 */
class AbsentClassTest {
  private static final List<String> RESULTS = Arrays.asList("1 7 null", "called back");

  @TempDir Path folder;

  @Test
  void theyWorkAsUnderPlainJni() throws Exception {
    Shell shell = new Shell(folder);
    shell.write(
        "Main.java",
        "import cherijni.*;",
        "class Absent extends Exception {}",
        "class Listener implements Runnable {",
        "  public void run() { System.out.println(\"called back\"); }",
        "  void use(Absent unused) {}",
        "}",
        "class Annotated {",
        "  @Deprecated @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = \"t\")",
        "  static native int count() throws Absent;",
        "}",
        "class Impostor implements Runnable {",
        "  public native void run();",
        "  void use(Absent unused) {}",
        "}",
        "public class Main {",
        "  static Absent field;",
        "  static int seven(Absent unused) { return 7; }",
        "  static native int count();",
        "  static native int callSeven(Absent unused);",
        "  static native Absent echo(Object object);",
        "  static native void call(Runnable task);",
        "  static native void undefined();",
        "  static void test() {",
        "    System.loadLibrary(\"t\");",
        "    System.out.println(count() + \" \" + callSeven(null) + \" \" + (Object) echo(null));",
        "    call(new Listener());",
        "  }",
        "}",
        "class Plain { public static void main(String[] none) { Main.test(); } }",
        "class Sandboxed {",
        "  public static void main(String[] plain) throws Exception {",
        "    Sandboxes.bind(Annotated.class);",
        "    System.out.println(Annotated.count() + \" \" + Annotated.count());",
        "    Main.test();",
        "    try { Main.echo(\"text\"); } catch (SandboxFault e) { System.out.println(e); }",
        "    try { Main.call(new Impostor()); } catch (SandboxFault e) { System.out.println(e); }",
        "    System.out.println(Sandboxes.isSandboxed(Main.class));",
        "    System.load(plain[0]);",
        "    System.out.println(Sandboxes.isSandboxed(Main.class));",
        "  }",
        "}");
    shell.write(
        "t.c",
        "#include <jni.h>",
        "static int count;",
        "jint Java_Main_count(JNIEnv *e, jclass c) { return ++count; }",
        "jint Java_Annotated_count(JNIEnv *e, jclass c) { return ++count; }",
        "jobject Java_Main_echo(JNIEnv *e, jclass c, jobject object) { return object; }",
        "jint Java_Main_callSeven(JNIEnv *e, jclass c, jobject unused) {",
        "  jfieldID field = (*e)->GetStaticFieldID(e, c, \"field\", \"LAbsent;\");",
        "  jmethodID seven = (*e)->GetStaticMethodID(e, c, \"seven\", \"(LAbsent;)I\");",
        "  return (*e)->CallStaticIntMethod(e, c, seven, (*e)->GetStaticObjectField(e, c, field));",
        "}",
        "void Java_Main_call(JNIEnv *e, jclass c, jobject task) {",
        "  jclass type = (*e)->FindClass(e, \"java/lang/Runnable\");",
        "  (*e)->CallVoidMethod(e, task, (*e)->GetMethodID(e, type, \"run\", \"()V\"));",
        "}");
    shell.write("rest.c", "void Java_Main_undefined(void) {}");
    shell.run(
        "mkdir classes plain; javac -cp \"$JAR\" -d classes Main.java; rm classes/Absent.class\n"
            + "jar cf app.jar -C classes .; cheri-cc -shared -o libt.so t.c\n"
            + "jdk=$(dirname \"$(realpath \"$(command -v javac)\")\")/..\n"
            + "cc -shared -fPIC -I\"$jdk\"/include{,/linux} -o plain/libt.so t.c\n"
            + "cc -shared -o plain/librest.so rest.c");
    assertEquals(RESULTS, shell.run("java -Djava.library.path=plain -cp classes Plain"));
    for (String place : Arrays.asList("classes", "app.jar")) {
      assertLinesMatch(
          Arrays.asList(
              "1 1",
              RESULTS.get(0),
              RESULTS.get(1),
              ".*the result of Main.echo: it is an instance of java.lang.String; .* absent.*",
              ".*Impostor#run; it is a native method outside any sandbox.*",
              "true",
              "false"),
          shell.run(
              "java -Djava.library.path=. -cp \"$JAR\":"
                  + place
                  + " Sandboxed \"$PWD\"/plain/librest.so"));
    }
  }
}
