package cherijni;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.URI;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SandboxProcessorTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "class A { @Sandbox(SandboxClass='sum') static native void f(); }",
        "class A { @Sandbox(scope=Scope.Object, SandboxClass='zstd-jni') native void f(); }",
        "@Sandbox(scope=Scope.Object, SandboxClass='a') class A { native void f(); static void g() {}"
            + " @Sandbox(SandboxClass='a') static native void h(); }"
      })
  void acceptsInSilence(String source) {
    assertEquals("[]", compile(source).toString());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "class A { @Sandbox(SandboxClass='a') void f() {} } | make this one native",
        "class A { @Sandbox(scope=Scope.Object, SandboxClass='a') static native void f(); } | Global",
        "@Sandbox(scope=Scope.Object, SandboxClass='a') class A { static native void f(); } | Global",
        "@Sandbox(SandboxClass='a') class A { class B { native void f(); } } | move it",
        "class A { @Sandbox(SandboxClass='libsum.so') native void f(); } | for libsum.so write",
        "class A { @Sandbox(SandboxClass='../sum') native void f(); } | not the name",
        "class A { @Sandbox(SandboxClass='') native void f(); } | not the name",
        "class A { @Sandbox native void f(); } | SandboxClass"
      })
  void saysHowToFixAMistake(String source, String advice) {
    List<Diagnostic<? extends JavaFileObject>> diagnostics = compile(source);
    assertEquals(1, diagnostics.size(), diagnostics.toString());
    assertEquals(Diagnostic.Kind.ERROR, diagnostics.get(0).getKind());
    assertTrue(diagnostics.get(0).getMessage(Locale.ROOT).contains(advice), diagnostics.toString());
  }

  /** The processor is found as a user's build finds it, by its service file. */
  private static List<Diagnostic<? extends JavaFileObject>> compile(String source) {
    JavaFileObject file =
        new SimpleJavaFileObject(URI.create("string:///A.java"), JavaFileObject.Kind.SOURCE) {
          @Override
          public String getCharContent(boolean ignoreEncodingErrors) {
            return "import cherijni.Sandbox; import cherijni.Sandbox.Scope;"
                + source.replace('\'', '"');
          }
        };
    DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
    ToolProvider.getSystemJavaCompiler()
        .getTask(null, null, diagnostics, Arrays.asList("-proc:only"), null, Arrays.asList(file))
        .call();
    return diagnostics.getDiagnostics();
  }
}
