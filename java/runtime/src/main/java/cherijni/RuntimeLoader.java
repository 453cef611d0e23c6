package cherijni;

import java.io.File;
import java.io.InputStream;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.security.AccessController;
import java.security.PrivilegedAction;

/**
 * Loads and starts the native runtime, on first use.
 *
 * <p>Up to JDK 17, a thread inside {@code System.load} holds the one lock for all libraries. If it
 * used a JDK class whose initialiser loads a library, it would deadlock with a thread that has
 * begun that initialiser. So nothing that {@link NativeRuntime#onLoad} reaches may use such a
 * class, as management and the search for a resource do, and nothing may do so under a lock of
 * ours.
 */
final class RuntimeLoader {
  static final String MANAGEMENT = "java.lang.management.ManagementFactory";

  private static final String LIBRARY = "libcheri-jni.so";

  private static final String RESOURCE = "cherijni/linux-x86_64/" + LIBRARY;
  private static final Housekeeper HOUSEKEEPER = new Housekeeper();

  private static File library;
  private static int borrowers;
  private static volatile boolean started;

  private RuntimeLoader() {}

  static void load() {
    load(false);
  }

  static void loadInsideSystemLoad() {
    load(true);
  }

  static Housekeeper housekeeper() {
    return HOUSEKEEPER;
  }

  private static void load(final boolean insideSystemLoad) {
    if (started) {
      return;
    }
    AccessController.doPrivileged(
        new PrivilegedAction<Void>() {
          @Override
          public Void run() {
            File file = borrowFile();
            try {
              if (file != null) {
                link(file);
                start(pinsSingleObjects(insideSystemLoad));
              }
            } finally {
              returnFile();
            }
            return null;
          }
        });
  }

  /** Threads that race to load the runtime share one file. Returns null once it has started. */
  private static synchronized File borrowFile() {
    if (library == null && !started) {
      String platform = System.getProperty("os.name") + " " + System.getProperty("os.arch");
      if (!platform.matches("Linux (amd64|x86_64)")) {
        throw new UnsatisfiedLinkError("CHERI JNI runs on x86-64 Linux, not on " + platform);
      }
      InputStream resource = openResource(RESOURCE);
      if (resource == null) {
        throw new UnsatisfiedLinkError(
            "the resource " + RESOURCE + " is missing from cheri-jni.jar");
      }
      library = LibraryFiles.extract(resource, LIBRARY);
    }
    borrowers++;
    return library;
  }

  /**
   * Asks our own module or loader where it can, since a search would start with the JDK's modules.
   * An unnamed module leaves the jar open in the JDK's cache, which suits only a permanent loader.
   */
  static InputStream openResource(String path) {
    ClassLoader loader = RuntimeLoader.class.getClassLoader();
    try {
      Object module = Class.class.getMethod("getModule").invoke(RuntimeLoader.class);
      if (module.getClass().getMethod("getName").invoke(module) != null
          || Privileged.isAncestor(loader, ClassLoader.getSystemClassLoader())) {
        Method open = module.getClass().getMethod("getResourceAsStream", String.class);
        return (InputStream) open.invoke(module, path);
      }
    } catch (NoSuchMethodException beforeModules) {
      // The search below has no modules to go through.
    } catch (Exception e) {
      throw LibraryFiles.linkError("cannot read the resource " + path, e);
    }
    URL own =
        loader instanceof URLClassLoader ? ((URLClassLoader) loader).findResource(path) : null;
    URL resource = own != null ? own : RuntimeLoader.class.getResource("/" + path);
    return resource == null ? null : LibraryFiles.open(resource);
  }

  private static synchronized void returnFile() {
    if (--borrowers == 0 && library != null) {
      LibraryFiles.delete(library);
      library = null;
    }
  }

  private static void link(File file) {
    try {
      System.load(file.getPath());
    } catch (UnsatisfiedLinkError e) {
      throw LibraryFiles.linkError(
          "cannot load the native runtime ("
              + e.getMessage()
              + "); if the folder is the cause, "
              + LibraryFiles.TEMPORARY_FOLDER_ADVICE,
          e);
    }
  }

  private static synchronized void start(boolean pinsSingleObjects) {
    if (!started) {
      NativeRuntime.initialize(
          HOUSEKEEPER, pinsSingleObjects, Boolean.getBoolean("cherijni.laxJvm"));
      Log.prepare();
      loadCallbackClasses();
      HOUSEKEEPER.start();
      started = true;
    }
  }

  /** GNU Classpath loads a class with its first user's permissions, which may be too few. */
  private static void loadCallbackClasses() {
    Class<?>[] types = {SandboxFault.class, SecurityChecks.class, Denial.class, Text.class};
    for (Class<?> type : types) {
      try {
        Class.forName(type.getName());
      } catch (ClassNotFoundException e) {
        throw new AssertionError(e);
      }
    }
  }

  private static boolean pinsSingleObjects(boolean insideSystemLoad) {
    if (System.getProperty("java.vm.name").contains("JamVM")) {
      return true;
    }
    double version = Double.parseDouble(System.getProperty("java.specification.version"));
    if ((insideSystemLoad && version <= 17) || !Jdk.has(MANAGEMENT)) {
      // Management is out of reach, and this answer is safe under every collector.
      return false;
    }
    for (String argument : ManagementFactory.getRuntimeMXBean().getInputArguments()) {
      // Checked JNI hands out copies while it says that they are not.
      if (argument.equals("-Xcheck:jni") || argument.equals("-XX:+CheckJNICalls")) {
        return false;
      }
    }
    for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
      String name = collector.getName();
      if (name.startsWith("Shenandoah") || (name.startsWith("G1") && version >= 22)) {
        return true;
      }
    }
    return false;
  }
}
