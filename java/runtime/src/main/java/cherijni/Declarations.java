package cherijni;

import java.io.IOException;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;

/**
 * Lists what a class declares, without initialising it. Reflection refuses a whole class if one of
 * its members names an absent class, and the class file is then read instead.
 */
final class Declarations {
  private static final Map<Class<?>, ClassFile> FILES =
      Collections.synchronizedMap(new WeakHashMap<Class<?>, ClassFile>());

  private Declarations() {}

  /** Returns the member that {@code type} itself declares with this name and signature, or null. */
  static Declaration find(Class<?> type, String name, String signature) {
    ClassFile file = FILES.get(type);
    if (file == null) {
      try {
        return reflect(type, name, signature);
      } catch (LinkageError absent) {
        file = fileOf(type, absent);
      }
    }
    for (ClassFile.Entry entry : file.members()) {
      if (entry.name.equals(name) && entry.signature.equals(signature)) {
        return entry.in(type);
      }
    }
    return null;
  }

  static List<NativeMethod> nativeMethodsOf(Class<?> type) {
    ClassFile file = FILES.get(type);
    if (file == null) {
      try {
        return reflectNativeMethods(type);
      } catch (LinkageError absent) {
        file = fileOf(type, absent);
      }
    }
    List<NativeMethod> natives = new ArrayList<>();
    for (ClassFile.Entry entry : file.members()) {
      if (Modifier.isNative(entry.modifiers)) {
        natives.add(
            new NativeMethod(entry.in(type), entry.sandboxClass, entry.scope, entry.exceptions));
      }
    }
    return natives;
  }

  /** Returns the name of a method that has {@link Sandbox} but is not native, or null. */
  static String wronglyAnnotatedIn(Class<?> type) {
    // The compiler copies a method's annotations to its bridges, which are synthetic.
    int excused = Modifier.NATIVE | ClassFile.SYNTHETIC;
    try {
      for (Method method : Privileged.methodsOf(type)) {
        if (!Modifier.isNative(method.getModifiers())
            && !method.isSynthetic()
            && method.isAnnotationPresent(Sandbox.class)) {
          return method.getName();
        }
      }
    } catch (LinkageError absent) {
      for (ClassFile.Entry entry : fileOf(type, absent).members()) {
        if ((entry.modifiers & excused) == 0 && entry.sandboxClass != null) {
          return entry.name;
        }
      }
    }
    return null;
  }

  private static Declaration reflect(Class<?> type, String name, String signature) {
    for (Member member : Privileged.membersLike(type, name, signature)) {
      if (name.equals(Declaration.CONSTRUCTOR) || member.getName().equals(name)) {
        Declaration candidate = Declaration.of(member);
        if (candidate.signature().equals(signature)) {
          return candidate;
        }
      }
    }
    return null;
  }

  private static List<NativeMethod> reflectNativeMethods(Class<?> type) {
    List<NativeMethod> natives = new ArrayList<>();
    for (Method method : Privileged.methodsOf(type)) {
      if (Modifier.isNative(method.getModifiers())) {
        List<String> exceptions = new ArrayList<>();
        for (Class<?> exception : method.getExceptionTypes()) {
          exceptions.add(exception.getName());
        }
        Sandbox own = method.getAnnotation(Sandbox.class);
        natives.add(
            own == null
                ? new NativeMethod(Declaration.of(method), null, null, exceptions)
                : new NativeMethod(
                    Declaration.of(method), own.SandboxClass(), own.scope(), exceptions));
      }
    }
    return natives;
  }

  /** Throws reflection's error again if the class has no file, as a generated one has not. */
  private static ClassFile fileOf(final Class<?> type, LinkageError absent) {
    ClassFile file =
        AccessController.doPrivileged(
            new PrivilegedAction<ClassFile>() {
              @Override
              public ClassFile run() {
                try {
                  return ClassFiles.readOne(type);
                } catch (IOException e) {
                  Log.warning("cannot read the class file of " + type.getName() + ": " + e);
                  return null;
                }
              }
            });
    if (file == null) {
      throw absent;
    }
    FILES.put(type, file);
    return file;
  }
}
