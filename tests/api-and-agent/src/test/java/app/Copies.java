package app;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

/** Deploys applications that bring their own copy of the runtime. It has none itself. */
public final class Copies {
  private Copies() {}

  /** Takes the runtime's jar, the application's jar, and the number of loaders. */
  public static void main(String[] arguments) throws Exception {
    URL runtime = new File(arguments[0]).toURI().toURL();
    URL application = new File(arguments[1]).toURI().toURL();
    List<URLClassLoader> loaders = new ArrayList<>();
    int fresh = 0;
    for (int i = 0; i < Integer.parseInt(arguments[2]); i++) {
      loaders.add(new URLClassLoader(new URL[] {runtime, application}, null));
      fresh += next(loaders.get(i)) == 1 ? 1 : 0;
    }
    // The first copy's signals pass through the handlers of all the others.
    System.out.println(fresh + " " + spin(loaders.get(0)) + " " + spin(loaders.get(fresh - 1)));
    awaitBeans();
    for (URLClassLoader loader : loaders) {
      loader.close();
    }
    System.out.println("open jars " + countOpen(arguments[0], arguments[1]));
  }

  private static int next(ClassLoader loader) throws Exception {
    return (int) loader.loadClass("app.Deployed").getMethod("next").invoke(null);
  }

  private static Object spin(ClassLoader loader) throws Exception {
    return loader.loadClass("app.Deployed").getMethod("spinUntilStopped").invoke(null);
  }

  private static void awaitBeans() throws InterruptedException {
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().equals("cheri-jni JMX")) {
        thread.join();
      }
    }
  }

  private static int countOpen(String... jars) throws IOException {
    int count = 0;
    for (File descriptor : new File("/proc/self/fd").listFiles()) {
      for (String jar : jars) {
        count += descriptor.getCanonicalFile().equals(new File(jar).getCanonicalFile()) ? 1 : 0;
      }
    }
    return count;
  }
}
