package cherijni;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.reflect.Member;
import java.net.URI;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.security.cert.Certificate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class JavaAccessTest {
  private final ClassLoader loader = new TwoJars();
  private final Bindings bindings = new Bindings();

  @ParameterizedTest
  @ValueSource(
      strings = {
        "fixtures.Home#field",
        "fixtures.Home#inherited",
        "fixtures.Home#sandboxed(Argument[] Runnable)",
        "fixtures.Home$Callback#call()",
        "fixtures.Home$Worker#<init>()",
        "fixtures.Other$Argument#open",
        "fixtures.Other$Argument#<init>()",
        "fixtures.Other$Argument#greet()",
        "fixtures.Other$UserCallback#call()",
        "fixtures.Other$Stranger#toString()",
        "java.lang.Runnable#run()",
        "java.lang.Object#hashCode()",
        "java.lang.Class#getName()",
        "java.lang.Class#toString()",
        "java.lang.String#<init>(byte[] String)",
        "java.lang.String#getBytes(Charset)",
        "java.lang.StringBuilder#append(int)",
        "java.lang.Integer#valueOf(int)",
        "java.lang.Integer#MAX_VALUE",
        "java.io.IOException#<init>(String Throwable)",
        "java.io.UncheckedIOException#<init>(IOException)",
        "java.io.IOException#getMessage()",
        "java.lang.reflect.InvocationTargetException#getCause()",
        "java.util.ArrayList#toString()",
        "java.util.ArrayList$Itr#hasNext()",
        "java.util.HashMap$Node#getKey()",
        "java.util.concurrent.ConcurrentHashMap#get(Object)",
        "java.nio.DirectByteBuffer#get(int)",
        "java.nio.DirectByteBuffer#capacity()",
        "java.nio.ByteOrder#nativeOrder()"
      })
  void needsNoGrant(String name) throws Exception {
    assertEquals(member(name), admit(access(), name));
  }

  @ParameterizedTest
  @CsvSource({
    "fixtures.Home#secret, fixtures.Other$Base#secret",
    "fixtures.Other$Argument#closed, fixtures.Other$Argument#closed",
    "fixtures.Other$Argument#guarded(), fixtures.Other$Argument#guarded",
    "fixtures.Other$Stranger#run(), fixtures.Other$Stranger#run",
    "fixtures.Other$UserCallback#extra(), fixtures.Other$UserCallback#extra",
    "fixtures.Other$UserCallback#<init>(), fixtures.Other$UserCallback#<init>",
    "fixtures.Home$Worker#interrupt(), java.lang.Thread#interrupt",
    "java.lang.Runtime#exec(String), java.lang.Runtime#exec",
    "java.util.concurrent.Callable#call(), java.util.concurrent.Callable#call",
    "java.lang.System#exit(int), java.lang.System#exit",
    "java.lang.System#nanoTime(), java.lang.System#nanoTime",
    "java.lang.Integer#getInteger(String), java.lang.Integer#getInteger",
    "java.lang.Boolean#getBoolean(String), java.lang.Boolean#getBoolean",
    "java.lang.Throwable#printStackTrace(PrintStream), java.lang.Throwable#printStackTrace",
    "java.lang.Enum#valueOf(Class String), java.lang.Enum#valueOf",
    "java.util.ArrayList#forEach(Consumer), java.lang.Iterable#forEach",
    "java.util.Properties#getProperty(String), java.util.Properties#getProperty",
    "java.io.FileInputStream#<init>(String), java.io.FileInputStream#<init>",
    "java.io.FileInputStream#read(), java.io.InputStream#read"
  })
  void needsTheGrantThatItsDenialNames(String name, String grant) throws Exception {
    Denial denial = assertThrows(Denial.class, () -> admit(access(), name));
    assertTrue(denial.message("lib").endsWith(": lib.java = " + grant), denial.message("lib"));
    assertEquals(member(name), admit(access(grant), name));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "fixtures.Home#plain()",
        "fixtures.Other$Argument#poke()",
        "fixtures.Other$NativeCallback#call()",
        "fixtures.Home$Loader#define()",
        "fixtures.Home$Loader#<init>()",
        "fixtures.Home$Colour#<init>(String int)",
        "fixtures.Home#clone()",
        "cherijni.Sandboxes#setPolicy(SandboxPolicy)",
        "cherijni.NativeRuntime#reap()",
        "java.lang.Class#forName(String)",
        "java.lang.Class#getClassLoader()",
        "java.lang.ClassLoader#loadClass(String)",
        "java.net.URLClassLoader#<init>(URL[])",
        "java.lang.reflect.Method#invoke(Object Object[])",
        "java.lang.invoke.MethodHandles#lookup()",
        "java.lang.System#load(String)",
        "java.lang.String#value",
        "java.nio.Buffer#address",
        "java.nio.ByteBuffer#hb",
        "java.util.Collections$UnmodifiableList#list",
        "java.io.FileInputStream#closeLock",
        "java.nio.DirectByteBuffer#address()",
        "java.nio.DirectByteBuffer#cleaner()",
        "sun.misc.Unsafe#theUnsafe",
        "sun.misc.Unsafe#getLong(long)"
      })
  void isBeyondEveryGrant(String name) throws Exception {
    String declaring = member(name).getDeclaringClass().getName();
    JavaAccess access =
        access(
            member(name).toString(),
            declaring,
            Members.packageOf(declaring) + ".*",
            "sun.nio.ch.*");
    assertNeverAllowed(() -> admit(access, name));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "java.lang.Integer#value",
        "java.lang.Long#value",
        "java.nio.Buffer#position",
        "java.io.File#path",
        "sun.nio.ch.FileChannelImpl#fd"
      })
  void hiddenFieldOfTheJdkNeedsItsOwnGrantAndIsReadOnly(String name) throws Exception {
    Declaration field = member(name);
    String declaring = field.getDeclaringClass().getName();
    JavaAccess wide = access(declaring, Members.packageOf(declaring) + ".*");
    assertEquals(name, assertThrows(Denial.class, () -> admit(wide, name)).grant);
    access(name).checkClass(field.getDeclaringClass());
    assertEquals(field, admit(access(name), name));
    assertNeverAllowed(() -> access(name).checkStore(field));
  }

  @Test
  void storeToAFinalFieldNeedsItsOwnGrant() throws Exception {
    String name = "fixtures.Home#fixed";
    JavaAccess wide = access("fixtures.Home", "fixtures.*");
    assertEquals(name, assertThrows(Denial.class, () -> wide.checkStore(member(name))).grant);
    access(name).checkStore(member(name));
    for (String constant : Arrays.asList("fixtures.Home$Colour#RED", "java.awt.Event#F1")) {
      assertNeverAllowed(() -> access(constant).checkStore(member(constant)));
    }
  }

  @Test
  void grantCoversNothingNextToIt() throws Exception {
    JavaAccess access = access("fixtures.Other$Stranger#run", "java.util.*", "java.io.File");
    admit(access, "java.util.Random#nextInt()");
    admit(access, "java.io.File#delete()");
    for (String name :
        Arrays.asList(
            "fixtures.Other$Stranger#stop()",
            "java.util.zip.ZipFile#close()",
            "java.io.FileWriter#<init>(String)")) {
      assertThrows(Denial.class, () -> admit(access, name), name);
    }
  }

  @Test
  void interfaceAtHomeDoesNotOpenTheJdkMethodThatImplementsIt() throws Exception {
    assertEquals(
        member("fixtures.Home$Startable#start()"), admit(access(), "fixtures.Home$Worker#start()"));
  }

  @Test
  void sameJarInAnotherLoaderIsNotHome() throws Exception {
    assertTrue(access().isHome(type("fixtures.Home$Child")));
    assertFalse(access().isHome(new TwoJars().loadClass("fixtures.Home$Child")));
  }

  @Test
  void findsOnlyTheApplicationClassesThatItReaches() throws Exception {
    for (String name :
        Arrays.asList("fixtures.Home$Child", "[Lfixtures.Other$Argument;", "[[I", "java.io.File")) {
      access().checkClass(type(name));
    }
    String stranger = "fixtures.Other$Stranger";
    for (String name : Arrays.asList(stranger, "[L" + stranger + ";")) {
      assertEquals(
          stranger, assertThrows(Denial.class, () -> access().checkClass(type(name))).grant);
      access(stranger + "#run").checkClass(type(name));
    }
    assertNeverAllowed(() -> access("cherijni.*").checkClass(Sandboxes.class));
    assertNeverAllowed(() -> access("sun.misc.Unsafe#class").checkClass(type("sun.misc.Unsafe")));
    Class<?> internal = type("sun.nio.ch.FileChannelImpl");
    assertThrows(Denial.class, () -> access("sun.nio.ch.*").checkClass(internal));
  }

  @Test
  void virtualCallCannotLandInAnUnsandboxedNativeMethod() throws Exception {
    Declaration call = member("fixtures.Home$Callback#call()");
    access().checkVirtualCall(type("fixtures.Other$UserCallback"), call);
    assertNeverAllowed(
        () -> access().checkVirtualCall(type("fixtures.Other$NativeCallback"), call));
  }

  @Test
  void virtualCallCannotLandInCodeThatLoadsClasses() throws Exception {
    Declaration iterator = member("java.lang.Iterable#iterator()");
    access().checkVirtualCall(ArrayList.class, iterator);
    assertNeverAllowed(() -> access().checkVirtualCall(type("java.util.ServiceLoader"), iterator));
  }

  @ParameterizedTest
  @CsvSource({
    "fixtures.Home, fixtures.Other$Base#greet()",
    "fixtures.Home$Child, fixtures.Home#greet()",
    "fixtures.Other$UserCallback, fixtures.Home$Callback#call()",
    "fixtures.Other$StrictList, java.util.ArrayList#size()"
  })
  void nonvirtualCallMayDoWhatBytecodeAtHomeCould(String receiver, String method) throws Exception {
    access().checkNonvirtualCall(type(receiver), member(method));
  }

  @ParameterizedTest
  @CsvSource({
    "fixtures.Other$StrictList, java.util.ArrayList#clear()",
    "fixtures.Other$Stranger, java.lang.Object#toString()",
    "java.util.LinkedHashMap, java.util.HashMap#clear()"
  })
  void nonvirtualCallCannotSkipOtherOverrides(String receiver, String method) {
    assertNeverAllowed(() -> access().checkNonvirtualCall(type(receiver), member(method)));
  }

  @Test
  void allocationNeedsAGrantEvenAtHome() throws Exception {
    for (String name : Arrays.asList("fixtures.Home", "java.awt.Rectangle")) {
      assertEquals(
          name, assertThrows(Denial.class, () -> access().checkAllocation(type(name))).grant);
      access(name).checkAllocation(type(name));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "java.lang.String",
        "java.lang.Class",
        "java.lang.reflect.Field",
        "java.nio.DirectByteBuffer",
        "fixtures.Home$Worker",
        "fixtures.Home$Colour",
        "cherijni.SandboxPolicy"
      })
  void allocationNeverSkipsAConstructorThatTheJvmReliesOn(String name) {
    assertNeverAllowed(() -> access(name).checkAllocation(type(name)));
  }

  @Test
  void definitionNeedsAGrantForExactlyThatNewClass() throws Exception {
    access("fixtures.New#<define>").checkDefinition("fixtures.New", loader);
    JavaAccess calling = access("fixtures.*", "fixtures.New");
    assertThrows(Denial.class, () -> calling.checkDefinition("fixtures.New", loader));
    for (String name : Arrays.asList("fixtures.Other", "fixtures.*", "cherijni.New")) {
      assertNeverAllowed(() -> access(name + "#<define>").checkDefinition(name, loader));
    }
  }

  private static void assertNeverAllowed(Executable attempt) {
    assertNull(assertThrows(Denial.class, attempt).grant);
  }

  private JavaAccess access(String... grants) throws ClassNotFoundException {
    Declaration sandboxed = member("fixtures.Home#sandboxed(Argument[] Runnable)");
    bindings.add(sandboxed, "lib");
    JavaAccess access = new JavaAccess(Arrays.asList(grants), bindings);
    access.addHome(sandboxed.getDeclaringClass());
    access.addSignature(new NativeMethod(sandboxed, null, null, new ArrayList<>()));
    return access;
  }

  private Declaration admit(JavaAccess access, String name) throws ClassNotFoundException, Denial {
    return access.admit(type(name.substring(0, name.indexOf('#'))), member(name));
  }

  private Class<?> type(String name) throws ClassNotFoundException {
    return Class.forName(name, false, loader);
  }

  /** Resolves {@code Class#field} or {@code Class#method(Simple Names)} as the JNI would. */
  private Declaration member(String name) throws ClassNotFoundException {
    int hash = name.indexOf('#');
    for (Class<?> type : Members.supertypes(type(name.substring(0, hash)))) {
      List<Member> members = new ArrayList<>(Arrays.asList(type.getDeclaredFields()));
      members.addAll(Arrays.asList(type.getDeclaredMethods()));
      members.addAll(Arrays.asList(type.getDeclaredConstructors()));
      for (Member reflected : members) {
        Declaration member = Declaration.of(reflected);
        Class<?>[] types = member.types();
        String parameters =
            Arrays.stream(types, 0, types.length - 1)
                .map(Class::getSimpleName)
                .collect(Collectors.joining(" ", "(", ")"));
        if (name.substring(hash + 1)
            .equals(member.getName() + (member.isField() ? "" : parameters))) {
          return member;
        }
      }
    }
    throw new AssertionError("no member " + name);
  }

  /** Loads the two fixtures, with their nested classes, as if each were in its own jar. */
  private static final class TwoJars extends ClassLoader {
    TwoJars() {
      super(JavaAccessTest.class.getClassLoader());
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      if (!name.startsWith("fixtures.")) {
        return super.loadClass(name, resolve);
      }
      Class<?> loaded = findLoadedClass(name);
      if (loaded != null) {
        return loaded;
      }
      try {
        byte[] bytes =
            LibraryFiles.read(getResourceAsStream(name.replace('.', '/') + ".class"), 1 << 20);
        URI jar = URI.create("file:/" + name.replaceFirst("\\$.*", "") + ".jar");
        CodeSource source = new CodeSource(jar.toURL(), (Certificate[]) null);
        return defineClass(name, bytes, 0, bytes.length, new ProtectionDomain(source, null));
      } catch (IOException e) {
        throw new ClassNotFoundException(name, e);
      }
    }
  }
}
