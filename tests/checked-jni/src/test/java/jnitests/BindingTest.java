package jnitests;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandbox;
import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.io.File;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** Finding, loading and unloading sandbox classes. Every way to get it wrong fails closed. */
class BindingTest {
  private static boolean initialised;

  static final class Absent {
    @Sandbox(SandboxClass = "absent")
    native int count();
  }

  @Sandbox(SandboxClass = "other")
  static final class Incomplete {
    native int present();

    native int missing();
  }

  static final class Mismatched {
    @Sandbox(SandboxClass = "other")
    native Object count(Object value);
  }

  static final class Uninitialised {
    static {
      initialised = true;
    }

    @Sandbox(SandboxClass = "other")
    native int count();
  }

  private static String refusalOf(Executable load) {
    return assertThrows(UnsatisfiedLinkError.class, load).getMessage();
  }

  private static Path other() {
    return Jvm.SANDBOXED.resolve("libother.so");
  }

  /** JDK 8 to 25 let only one class loader load each file. */
  private static String copyOfOther(String name) throws Exception {
    return Files.copy(other(), Folder.current().resolve(name)).toString();
  }

  @Test
  void aMissingLibrary() {
    assertSays(refusalOf(() -> Sandboxes.bind(Absent.class)), "libabsent.so");
    assertThrows(UnsatisfiedLinkError.class, () -> new Absent().count());
  }

  @Test
  void aMissingFunction() {
    assertSays(refusalOf(() -> Sandboxes.bind(Incomplete.class)), "missing");
    assertFalse(Sandboxes.isSandboxed(Incomplete.class));
    assertThrows(UnsatisfiedLinkError.class, () -> new Incomplete().missing());
  }

  @Test
  void aFunctionOfAnotherSignature() {
    assertSays(refusalOf(() -> Sandboxes.bind(Mismatched.class)), "count");
  }

  static void printRefusal() {
    System.out.println(refusalOf(() -> Sandboxes.bind(Small.class)));
  }

  private static String refusalOfFile(Path folder, byte[] file) throws Exception {
    Files.write(folder.resolve("libother.so"), file);
    return Jvm.run(BindingTest.class, "printRefusal", "-Djava.library.path=" + folder);
  }

  @Test
  void aPlainLibrary(@TempDir Path folder) throws Exception {
    byte[] plain = Files.readAllBytes(Jvm.SANDBOXED.resolveSibling("plain/libconformance.so"));
    assertSays(refusalOfFile(folder, plain), "libother.so", "plain", "cheri-cc");
  }

  @Test
  void aClassFromAnIncompatibleCompiler(@TempDir Path folder) throws Exception {
    byte[] file = Files.readAllBytes(other());
    String owner = "CHERI-JNI\0\0\0";
    file[new String(file, ISO_8859_1).indexOf(owner) + owner.length()]++;
    assertSays(refusalOfFile(folder, file), "libother.so", "format", "cheri-cc");
  }

  @Test
  void aTruncatedFile(@TempDir Path folder) throws Exception {
    byte[] file = Files.readAllBytes(other());
    assertSays(refusalOfFile(folder, Arrays.copyOf(file, 8192)), "libother.so");
  }

  static void printCount() {
    System.out.println("count " + new Small().touch());
  }

  @Test
  void aClassPathResource() throws Exception {
    String classPath = Jvm.classPath() + File.pathSeparator + Jvm.SANDBOXED;
    assertSays(
        Jvm.run(BindingTest.class, "printCount", "-Djava.library.path=", "-cp", classPath),
        "count 1");
  }

  @Test
  @Policy
  void bindingDoesNotInitialise() {
    Sandboxes.bind(Uninitialised.class);
    assertTrue(Sandboxes.isSandboxed(Uninitialised.class));
    assertFalse(initialised);
    assertEquals(1, new Uninitialised().count());
  }

  @Test
  @Policy
  void systemLoadBindsEveryMethodUnderTheLinkTimeName() throws Exception {
    System.load(copyOfOther("libextracted-1234.so"));
    assertFalse(initialised);
    assertTrue(Sandboxes.isSandboxed(Unannotated.class));
    assertEquals(1, new Unannotated().count());
    assertEquals(2, new Unannotated().count());
    Sandboxes.resetGlobalSandbox("other");
    assertEquals(1, new Unannotated().count());
  }

  @Test
  @Policy("scope = object")
  void unannotatedMethodsTakeTheirScopeFromThePolicy() throws Exception {
    System.load(copyOfOther("libother.so"));
    Unannotated first = new Unannotated();
    assertEquals(1, first.count());
    assertEquals(2, first.count());
    assertEquals(1, new Unannotated().count());
  }

  @Test
  @Policy("env = ON_LOAD=fail")
  void onLoadRefuses() {
    assertSays(refusalOf(() -> Sandboxes.bind(Small.class)), "JNI_OnLoad");
  }

  @Test
  @Policy("env = ON_LOAD=fault")
  void onLoadFaults() {
    SandboxFault fault =
        Faults.assertFaults(() -> Sandboxes.bind(Small.class), SandboxFault.Kind.ABORT);
    assertSays(Arrays.toString(fault.getStackTrace()), "JNI_OnLoad");
  }

  static int countGlobally() {
    return new Scoped().otherGlobal();
  }

  private static WeakReference<ClassLoader> useAndDropALoader() throws Throwable {
    try (Isolation loader = new Isolation()) {
      assertEquals(
          1, loader.call(BindingTest.class, BindingTest.class.getDeclaredMethod("countGlobally")));
      return new WeakReference<>(loader);
    }
  }

  @Test
  void eachLoaderHasItsOwnSandboxesAndUnloadsThem() throws Throwable {
    try (Folder folder = Folder.create()) {
      countGlobally();
      Isolation.setPolicy(folder.expand("write = @/output; env = ON_UNLOAD=@/output/unloaded"));
      WeakReference<ClassLoader> loader = useAndDropALoader();
      Threads.awaitCollecting("the loader is collected", () -> loader.get() == null);
      Threads.awaitCollecting(
          "JNI_OnUnload has run", () -> Files.exists(folder.resolve("output/unloaded")));
    } finally {
      Isolation.setPolicy("");
    }
  }
}
