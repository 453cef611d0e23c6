package cherijni;

import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.security.ProtectionDomain;

/** Look-ups that the runtime makes with its own permissions, whoever its caller is. */
final class Privileged {
  private Privileged() {}

  static ClassLoader loaderOf(final Class<?> type) {
    return AccessController.doPrivileged(
        new PrivilegedAction<ClassLoader>() {
          @Override
          public ClassLoader run() {
            return type.getClassLoader();
          }
        });
  }

  static ProtectionDomain domainOf(final Class<?> type) {
    return AccessController.doPrivileged(
        new PrivilegedAction<ProtectionDomain>() {
          @Override
          public ProtectionDomain run() {
            return type.getProtectionDomain();
          }
        });
  }

  static Method[] methodsOf(final Class<?> type) {
    return AccessController.doPrivileged(
        new PrivilegedAction<Method[]>() {
          @Override
          public Method[] run() {
            return type.getDeclaredMethods();
          }
        });
  }

  static Field[] fieldsOf(final Class<?> type) {
    return AccessController.doPrivileged(
        new PrivilegedAction<Field[]>() {
          @Override
          public Field[] run() {
            return type.getDeclaredFields();
          }
        });
  }

  /** Returns the fields, the constructors or the methods: whichever the arguments describe. */
  static Member[] membersLike(final Class<?> type, final String name, final String signature) {
    return AccessController.doPrivileged(
        new PrivilegedAction<Member[]>() {
          @Override
          public Member[] run() {
            if (!signature.startsWith("(")) {
              return type.getDeclaredFields();
            }
            return name.equals(Declaration.CONSTRUCTOR)
                ? type.getDeclaredConstructors()
                : type.getDeclaredMethods();
          }
        });
  }

  /** Loads the class that {@code user} means by a binary name. Returns null if that fails. */
  static Class<?> classSeenFrom(final Class<?> user, final String name) {
    return AccessController.doPrivileged(
        new PrivilegedAction<Class<?>>() {
          @Override
          public Class<?> run() {
            try {
              return Class.forName(name, false, user.getClassLoader());
            } catch (ClassNotFoundException | LinkageError absent) {
              return null;
            }
          }
        });
  }

  /** Whether {@code ancestor} is {@code loader} or one that it delegates to. */
  static boolean isAncestor(final ClassLoader ancestor, final ClassLoader loader) {
    return AccessController.doPrivileged(
        new PrivilegedAction<Boolean>() {
          @Override
          public Boolean run() {
            ClassLoader next = loader;
            while (next != null && next != ancestor) {
              next = next.getParent();
            }
            return next == ancestor;
          }
        });
  }

  static ThreadGroup rootGroup() {
    return AccessController.doPrivileged(
        new PrivilegedAction<ThreadGroup>() {
          @Override
          public ThreadGroup run() {
            ThreadGroup group = Thread.currentThread().getThreadGroup();
            while (group.getParent() != null) {
              group = group.getParent();
            }
            return group;
          }
        });
  }

  /** Returns the nearest class on the stack that is neither the JDK's nor ours, or null. */
  static Class<?> caller() {
    Class<?>[] stack =
        AccessController.doPrivileged(
            new PrivilegedAction<Class<?>[]>() {
              @Override
              public Class<?>[] run() {
                return new StackReader().classes();
              }
            });
    for (Class<?> type : stack) {
      if (!Jdk.owns(type) && !JavaAccess.isRuntime(type)) {
        return type;
      }
    }
    return null;
  }

  /** Never installed: it is the one way to see the stack's classes that every JVM has. */
  private static final class StackReader extends SecurityManager {
    Class<?>[] classes() {
      return getClassContext();
    }
  }
}
