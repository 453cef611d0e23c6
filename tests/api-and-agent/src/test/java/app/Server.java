package app;

import cherijni.Sandboxes;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;

/** Deploys {@link Library} twice, as an application server would, then drops both. */
public final class Server {
  private Server() {}

  public static void main(String[] paths) throws Exception {
    WeakReference<ClassLoader> first = deployTwice(paths[0], paths[1]);
    long deadline = System.nanoTime() + 20_000_000_000L;
    while (first.get() != null && System.nanoTime() < deadline) {
      System.gc();
      Thread.sleep(20);
    }
    System.out.println(first.get() == null ? "collected" : "leaked");
    System.out.println("again " + call(deploy(paths[2]), "next"));
  }

  private static WeakReference<ClassLoader> deployTwice(String one, String two) throws Exception {
    Class<?> first = deploy(one);
    Class<?> second = deploy(two);
    call(first, "keep");
    System.out.println(
        call(first, "next") + " " + call(first, "next") + " " + call(second, "next"));
    call(second, "reset");
    System.out.println(call(first, "next") + " " + call(second, "next"));
    System.out.println("calls " + Sandboxes.counters("probe").calls());
    return new WeakReference<>(first.getClassLoader());
  }

  private static Class<?> deploy(String path) throws Exception {
    URL[] classes = {Server.class.getProtectionDomain().getCodeSource().getLocation()};
    ClassLoader loader =
        new URLClassLoader(classes) {
          @Override
          protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            boolean own = name.equals("app.Library") && findLoadedClass(name) == null;
            return own ? findClass(name) : super.loadClass(name, resolve);
          }
        };
    Thread.currentThread().setContextClassLoader(loader);
    Class<?> library = loader.loadClass("app.Library");
    library.getMethod("load", String.class).invoke(null, path);
    Thread.currentThread().setContextClassLoader(null);
    return library;
  }

  private static Object call(Class<?> library, String method) throws Exception {
    return library.getMethod(method).invoke(null);
  }
}
