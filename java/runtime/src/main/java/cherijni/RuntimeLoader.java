package cherijni;

import java.io.File;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.security.AccessController;
import java.security.PrivilegedAction;

/** Loads and starts the native runtime, on first use. */
final class RuntimeLoader {
  private static final String LIBRARY = "libcheri-jni.so";

  private static File library;
  private static int borrowers;
  private static volatile boolean started;

  private RuntimeLoader() {}

  static void load() {
    if (started) {
      return;
    }
    AccessController.doPrivileged(
        new PrivilegedAction<Void>() {
          @Override
          public Void run() {
            File file = borrowFile();
            try {
              // No lock is held: a thread inside System.load holds the JDK's, and then comes here.
              if (file != null) {
                link(file);
                start();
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
      URL resource = RuntimeLoader.class.getResource("linux-x86_64/" + LIBRARY);
      if (resource == null) {
        throw new UnsatisfiedLinkError(
            "the resource cherijni/linux-x86_64/" + LIBRARY + " is missing from cheri-jni.jar");
      }
      library = LibraryFiles.extract(resource, LIBRARY);
    }
    borrowers++;
    return library;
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

  private static synchronized void start() {
    if (!started) {
      Housekeeper housekeeper = new Housekeeper();
      NativeRuntime.initialize(housekeeper, pinsSingleObjects());
      housekeeper.start();
      started = true;
    }
  }

  private static boolean pinsSingleObjects() {
    if (System.getProperty("java.vm.name").contains("JamVM")) {
      return true;
    }
    for (String argument : ManagementFactory.getRuntimeMXBean().getInputArguments()) {
      // Checked JNI hands out copies while it says that they are not.
      if (argument.equals("-Xcheck:jni") || argument.equals("-XX:+CheckJNICalls")) {
        return false;
      }
    }
    boolean g1Pins = Double.parseDouble(System.getProperty("java.specification.version")) >= 22;
    for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
      String name = collector.getName();
      if (name.startsWith("Shenandoah") || (name.startsWith("G1") && g1Pins)) {
        return true;
      }
    }
    return false;
  }
}
