package cherijni;

import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.security.CodeSource;
import java.util.Collections;
import java.util.Map;
import java.util.Set;
import java.util.jar.JarFile;
import java.util.jar.Manifest;

/**
 * Applies the {@code Enable-Native-Access} line of the jar that {@code java -jar} runs. The JDK
 * does so only after it has started the agents, which is too late for the load of our runtime.
 */
final class ManifestNativeAccess {
  private static final int FIRST_JDK_THAT_RESTRICTS_JNI = 24;
  private static final String INTERNAL_PACKAGE = "jdk.internal.module";

  private ManifestNativeAccess() {}

  static void apply(Instrumentation instrumentation) {
    try {
      String version = System.getProperty("java.specification.version");
      if (Double.parseDouble(version) >= FIRST_JDK_THAT_RESTRICTS_JNI && isRequested()) {
        enable(instrumentation);
      }
    } catch (IOException | ReflectiveOperationException | RuntimeException e) {
      // The JDK then warns or refuses, and names the flag to pass.
      Log.warning("cannot apply the manifest's Enable-Native-Access before the agent starts: " + e);
    }
  }

  private static boolean isRequested() throws IOException {
    String path = System.getProperty("java.class.path", "");
    if (path.isEmpty() || !(System.getProperty("sun.java.command") + " ").startsWith(path + " ")) {
      return false;
    }
    try (JarFile jar = new JarFile(path, false)) {
      Manifest manifest = jar.getManifest();
      return manifest != null
          && "ALL-UNNAMED".equals(manifest.getMainAttributes().getValue("Enable-Native-Access"));
    }
  }

  /** A class in a loader of its own makes the call, so that the application gains no export. */
  private static void enable(Instrumentation instrumentation)
      throws IOException, ReflectiveOperationException {
    CodeSource own = ManifestNativeAccess.class.getProtectionDomain().getCodeSource();
    try (URLClassLoader loader = new URLClassLoader(new URL[] {own.getLocation()}, null)) {
      Class<?> copy = loader.loadClass(Launcher.class.getName());
      Method moduleOf = Class.class.getMethod("getModule");
      Class<?> module = moduleOf.getReturnType();
      Instrumentation.class
          .getMethod(
              "redefineModule", module, Set.class, Map.class, Map.class, Set.class, Map.class)
          .invoke(
              instrumentation,
              moduleOf.invoke(Object.class),
              Collections.emptySet(),
              Collections.singletonMap(
                  INTERNAL_PACKAGE, Collections.singleton(moduleOf.invoke(copy))),
              Collections.emptyMap(),
              Collections.emptySet(),
              Collections.emptyMap());
      Method enable = copy.getDeclaredMethod("enable");
      enable.setAccessible(true);
      enable.invoke(null);
    }
  }

  /** Does what the JDK's launcher is about to do. */
  static final class Launcher {
    private Launcher() {}

    static void enable() throws ReflectiveOperationException {
      Class.forName(INTERNAL_PACKAGE + ".Modules")
          .getMethod("addEnableNativeAccessToAllUnnamed")
          .invoke(null);
    }
  }
}
