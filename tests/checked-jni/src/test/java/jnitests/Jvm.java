package jnitests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandboxes;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Assertions;
import org.opentest4j.AssertionFailedError;
import outside.Outsider;

/** The JVM under test: its version, its use of memory, and running a method in a fresh one. */
public final class Jvm {
  public static final int VERSION =
      Integer.parseInt(System.getProperty("java.specification.version").replaceFirst("^1\\.", ""));

  /** How the conformance and misuse suites are isolated: {@code capability} or {@code process}. */
  public static final String ISOLATION = System.getProperty("suites.isolation", "capability");

  public static final boolean IN_PROCESS = ISOLATION.equals("process");

  /** Whether AddressSanitizer is loaded, as under {@code make test-sanitizers}. */
  static final boolean SANITIZED = Boolean.getBoolean("suites.sanitized");

  static final Path SANDBOXED = Paths.get(System.getProperty("suites.natives"), "sandboxed");

  private Jvm() {}

  /** Runs the static method that the arguments name. The JVM must then end by itself. */
  public static void main(String[] arguments) throws Throwable {
    Method method = Class.forName(arguments[0]).getDeclaredMethod(arguments[1]);
    method.setAccessible(true);
    try {
      method.invoke(null);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  /** Runs a static method in a new JVM with this one's collector, and returns what it printed. */
  static String run(Class<?> type, String method, String... options) throws Exception {
    return start(new ArrayList<>(), type, method, options);
  }

  /** The same, through a program that CMake has built under {@code build/tests}. */
  public static String runThrough(String launcher, Class<?> type, String method, String... options)
      throws Exception {
    List<String> command = new ArrayList<>();
    command.add(SANDBOXED.getParent().resolveSibling(launcher).toString());
    return start(command, type, method, options);
  }

  private static String start(List<String> command, Class<?> type, String method, String... options)
      throws Exception {
    command.add(Paths.get(System.getProperty("java.home"), "bin", "java").toString());
    ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(option -> option.matches("-XX:\\+(Use.*GC|Unlock.*)|--enable-native-access.*"))
        .forEach(command::add);
    command.add("-Dsuites.natives=" + System.getProperty("suites.natives"));
    command.add("-Djava.library.path=" + SANDBOXED);
    command.addAll(Arrays.asList("-cp", classPath()));
    command.addAll(Arrays.asList(options));
    command.addAll(Arrays.asList(Jvm.class.getName(), type.getName(), method));

    Path log = Files.createTempFile("suites", ".log");
    Process child =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile()).start();
    try {
      boolean ended = child.waitFor(4, TimeUnit.MINUTES);
      String output = new String(Files.readAllBytes(log), UTF_8);
      assertTrue(ended, "The JVM did not end: " + output);
      assertEquals(0, child.exitValue(), output);
      return output;
    } finally {
      child.destroyForcibly();
      Files.delete(log);
    }
  }

  static boolean hasDefaultCollector() {
    return ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .noneMatch(option -> option.matches("-XX:\\+Use.*GC"));
  }

  /** The option that starts the agent. */
  static String agent() throws URISyntaxException {
    return "-javaagent:"
        + new File(Sandboxes.class.getProtectionDomain().getCodeSource().getLocation().toURI());
  }

  static String classPath() throws URISyntaxException, ClassNotFoundException {
    List<String> entries = new ArrayList<>();
    Class<?> commons = Class.forName("org.junit.platform.commons.JUnitException");
    for (Class<?> type :
        Arrays.asList(
            Jvm.class,
            Outsider.class,
            Sandboxes.class,
            Assertions.class,
            AssertionFailedError.class,
            commons)) {
      entries.add(
          new File(type.getProtectionDomain().getCodeSource().getLocation().toURI()).getPath());
    }
    return String.join(File.pathSeparator, entries);
  }

  /** Returns a size in bytes from /proc/self/status, such as VmRSS. */
  static long memory(String name) throws IOException {
    for (String line : Files.readAllLines(Paths.get("/proc/self/status"))) {
      if (line.startsWith(name + ":")) {
        return 1024 * Long.parseLong(line.replaceAll("\\D", ""));
      }
    }
    throw new IOException("no " + name);
  }

  /** Whether this JVM has mapped a file whose path contains {@code name}. */
  public static boolean maps(String name) throws IOException {
    return new String(Files.readAllBytes(Paths.get("/proc/self/maps")), UTF_8).contains(name);
  }

  static int mappings() throws IOException {
    return Files.readAllLines(Paths.get("/proc/self/maps")).size();
  }
}
