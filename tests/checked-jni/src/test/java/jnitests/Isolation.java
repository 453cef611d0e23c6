package jnitests;

import cherijni.SandboxPolicy;
import cherijni.Sandboxes;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;

/**
 * A class loader with its own copy of the tests' classes, and so its own sandbox classes. It
 * borrows other classes from the tests' loader, but is no child of it, and so sees none of its
 * sandbox classes.
 */
final class Isolation extends URLClassLoader {
  Isolation() {
    super(new URL[] {Isolation.class.getProtectionDomain().getCodeSource().getLocation()}, null);
  }

  /** Sets the policy of later loads of the tests' sandbox classes. See {@link Policy}. */
  static void setPolicy(String settings) throws Throwable {
    // Only a loader that has yet to load a sandbox class may set its policy.
    try (Isolation loader = new Isolation()) {
      loader.call(
          Isolation.class,
          Isolation.class.getDeclaredMethod("applyPolicy", String.class),
          settings);
    }
  }

  static void applyPolicy(String settings) {
    for (String name : new String[] {"probe", "other", "prebuilt"}) {
      SandboxPolicy.Builder builder = SandboxPolicy.builder(name);
      builder.set("isolation", name.equals("prebuilt") ? "process" : Jvm.ISOLATION);
      for (String setting : settings.split(";", -1)) {
        String[] sides = setting.split("=", 2);
        if (sides.length == 2) {
          builder.set(sides[0].trim(), sides[1].trim());
        }
      }
      Sandboxes.setPolicy(builder.build());
    }
  }

  /** Calls an isolated copy of {@code method} under a policy, with a new folder. */
  static void callUnder(String policy, Class<?> type, Method method, Object... arguments)
      throws Throwable {
    try (Folder folder = Folder.create();
        Isolation loader = new Isolation()) {
      setPolicy(folder.expand(policy));
      loader.call(type, method, arguments);
    } finally {
      setPolicy("");
    }
  }

  /** Calls this loader's copy of {@code method}, on a new {@code type} unless it is static. */
  Object call(Class<?> type, Method method, Object... arguments) throws Throwable {
    Constructor<?> constructor = copyOf(type).getDeclaredConstructor();
    Method copy =
        copyOf(method.getDeclaringClass())
            .getDeclaredMethod(method.getName(), method.getParameterTypes());
    constructor.setAccessible(true);
    copy.setAccessible(true);
    try {
      return copy.invoke(
          Modifier.isStatic(copy.getModifiers()) ? null : constructor.newInstance(), arguments);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  private Class<?> copyOf(Class<?> type) throws ClassNotFoundException {
    return loadClass(type.getName());
  }

  @Override
  protected synchronized Class<?> loadClass(String name, boolean resolve)
      throws ClassNotFoundException {
    if (!name.startsWith("jnitests.")
        || name.equals(Folder.class.getName())
        || name.equals(ProcessCases.class.getName())) {
      return Isolation.class.getClassLoader().loadClass(name);
    }
    Class<?> loaded = findLoadedClass(name);
    return loaded != null ? loaded : findClass(name);
  }
}
