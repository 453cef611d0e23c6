package cherijni;

import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** The JVM's rules of inheritance. Nothing here initialises a class. */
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

  /** Returns the member that the JNI finds through {@code type}, or null. */
  static Declaration resolve(Class<?> type, String name, String signature) {
    for (Class<?> next : supertypes(type)) {
      Declaration found = Declarations.find(next, name, signature);
      if (found != null) {
        return found;
      }
    }
    return null;
  }

  /** Returns the virtual method that {@code type} declares with the signature of {@code like}. */
  static Declaration declaredLike(Class<?> type, Declaration like) {
    if (type == like.getDeclaringClass()) {
      return like;
    }
    Declaration found = Declarations.find(type, like.getName(), like.signature());
    return found != null && found.isVirtual() ? found : null;
  }

  /** Returns the method that a virtual call of {@code method} runs on a {@code receiver}. */
  static Declaration select(Class<?> receiver, Declaration method) {
    if (!method.isVirtual()) {
      return method;
    }
    Declaration selected = null;
    for (Class<?> type : supertypes(receiver)) {
      Declaration candidate = declaredLike(type, method);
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
  private static boolean overrides(Declaration lower, Declaration upper) {
    Class<?> top = upper.getDeclaringClass();
    if ((upper.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0
        || isSamePackage(lower.getDeclaringClass(), top)) {
      return true;
    }
    // A package-private method can be overridden from elsewhere through one that widens it.
    for (Class<?> between = lower.getDeclaringClass().getSuperclass();
        between != null && between != top;
        between = between.getSuperclass()) {
      Declaration widened = declaredLike(between, upper);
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
}
