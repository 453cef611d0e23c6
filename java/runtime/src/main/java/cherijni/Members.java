package cherijni;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** The JVM's rules of inheritance, in terms of reflection. Nothing here initialises a class. */
final class Members {
  private Members() {}

  /** Returns the class, then its superclasses from the nearest, then all their interfaces. */
  static Set<Class<?>> supertypes(Class<?> type) {
    List<Class<?>> found = new ArrayList<>();
    for (Class<?> next = type; next != null; next = next.getSuperclass()) {
      found.add(next);
    }
    if (type.isInterface()) {
      found.add(Object.class);
    }
    Set<Class<?>> distinct = new LinkedHashSet<>(found);
    for (int i = 0; i < found.size(); i++) {
      for (Class<?> implemented : found.get(i).getInterfaces()) {
        if (distinct.add(implemented)) {
          found.add(implemented);
        }
      }
    }
    return distinct;
  }

  /** Whether a call of this member can land in an override. */
  static boolean isVirtual(Member member) {
    return member instanceof Method
        && (member.getModifiers() & (Modifier.STATIC | Modifier.PRIVATE)) == 0;
  }

  /** Returns the virtual method that {@code type} declares with the descriptor of {@code like}. */
  static Method declaredLike(Class<?> type, Method like) {
    for (Method method : Privileged.methodsOf(type)) {
      if (isVirtual(method)
          && method.getName().equals(like.getName())
          && method.getReturnType() == like.getReturnType()
          && Arrays.equals(method.getParameterTypes(), like.getParameterTypes())) {
        return method;
      }
    }
    return null;
  }

  /** Returns the method that a virtual call of {@code method} runs on a {@code receiver}. */
  static Method select(Class<?> receiver, Method method) {
    if (!isVirtual(method)) {
      return method;
    }
    Method selected = null;
    for (Class<?> type : supertypes(receiver)) {
      Method candidate = declaredLike(type, method);
      if (candidate == null) {
        continue;
      }
      if (!type.isInterface()) {
        if (overrides(candidate, method)) {
          return candidate;
        }
      } else if (selected == null || selected.getDeclaringClass().isAssignableFrom(type)) {
        selected = candidate;
      }
    }
    return selected == null ? method : selected;
  }

  /** Whether {@code lower} is or overrides {@code upper}, given that their descriptors match. */
  private static boolean overrides(Method lower, Method upper) {
    Class<?> top = upper.getDeclaringClass();
    if ((upper.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0
        || isSamePackage(lower.getDeclaringClass(), top)) {
      return true;
    }
    // A package-private method can be overridden from elsewhere through one that widens it.
    for (Class<?> between = lower.getDeclaringClass().getSuperclass();
        between != null && between != top;
        between = between.getSuperclass()) {
      Method widened = declaredLike(between, upper);
      if (widened != null && isSamePackage(between, top) && overrides(lower, widened)) {
        return true;
      }
    }
    return false;
  }

  private static boolean isSamePackage(Class<?> one, Class<?> other) {
    return Privileged.loaderOf(one) == Privileged.loaderOf(other)
        && packageOf(one.getName()).equals(packageOf(other.getName()));
  }

  static String packageOf(String className) {
    return className.substring(0, Math.max(0, className.lastIndexOf('.')));
  }

  /** Returns the type itself, or the innermost component of an array type. */
  static Class<?> elementOf(Class<?> type) {
    return type.isArray() ? elementOf(type.getComponentType()) : type;
  }

  static Class<?>[] parametersOf(Member member) {
    if (member instanceof Field) {
      return new Class<?>[0];
    }
    return member instanceof Method
        ? ((Method) member).getParameterTypes()
        : ((Constructor<?>) member).getParameterTypes();
  }

  /** Returns the name that the JNI and the policy use. */
  static String nameOf(Member member) {
    return member instanceof Constructor ? "<init>" : member.getName();
  }

  /** Returns {@code a.b.Class#member}. */
  static String describe(Member member) {
    return member.getDeclaringClass().getName() + "#" + nameOf(member);
  }

  static List<Method> nativeMethodsOf(Class<?> type) {
    List<Method> natives = new ArrayList<>();
    for (Method method : Privileged.methodsOf(type)) {
      if (Modifier.isNative(method.getModifiers())) {
        natives.add(method);
      }
    }
    return natives;
  }
}
