package cherijni;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;

/**
 * A field, method or constructor. Unlike reflection's objects, it can stand for one whose signature
 * names a class that is absent, as an optional dependency often is.
 */
final class Declaration implements Member {
  static final String CONSTRUCTOR = "<init>";

  private static final String PRIMITIVE_LETTERS = "ZBCSIJFDV";
  private static final Class<?>[] PRIMITIVES = {
    boolean.class,
    byte.class,
    char.class,
    short.class,
    int.class,
    long.class,
    float.class,
    double.class,
    void.class
  };

  private final Class<?> declaring;
  private final String name;
  private final String signature;
  private final int modifiers;

  Declaration(Class<?> declaring, String name, String signature, int modifiers) {
    this.declaring = declaring;
    this.name = name;
    this.signature = signature;
    this.modifiers = modifiers;
  }

  static Declaration of(Member reflected) {
    String name = reflected.getName();
    String signature;
    if (reflected instanceof Field) {
      signature = JniNames.signatureOf(((Field) reflected).getType());
    } else if (reflected instanceof Method) {
      Method method = (Method) reflected;
      signature = JniNames.signatureOf(method.getParameterTypes(), method.getReturnType());
    } else {
      name = CONSTRUCTOR;
      signature =
          JniNames.signatureOf(((Constructor<?>) reflected).getParameterTypes(), void.class);
    }
    return new Declaration(
        reflected.getDeclaringClass(), name, signature, reflected.getModifiers());
  }

  @Override
  public Class<?> getDeclaringClass() {
    return declaring;
  }

  /** Returns the name that the JNI and the policy use. */
  @Override
  public String getName() {
    return name;
  }

  @Override
  public int getModifiers() {
    return modifiers;
  }

  @Override
  public boolean isSynthetic() {
    return (modifiers & ClassFile.SYNTHETIC) != 0;
  }

  /** Returns the JNI's form of its type, such as {@code I} or {@code ([B)V}. */
  String signature() {
    return signature;
  }

  boolean isField() {
    return !signature.startsWith("(");
  }

  boolean isConstructor() {
    return name.equals(CONSTRUCTOR);
  }

  boolean isNative() {
    return Modifier.isNative(modifiers);
  }

  /** Whether a call of it can land in an override. */
  boolean isVirtual() {
    return !isField()
        && !isConstructor()
        && (modifiers & (Modifier.STATIC | Modifier.PRIVATE)) == 0;
  }

  /**
   * Loads the types of its parameters, and last that of its result or value. An absent one is null.
   * The native runtime calls this.
   */
  Class<?>[] types() {
    List<Class<?>> types = new ArrayList<>();
    String all = isField() ? signature : signature.substring(1);
    for (int start = 0, end; start < all.length(); start = end) {
      start += all.charAt(start) == ')' ? 1 : 0;
      end = start;
      while (all.charAt(end) == '[') {
        end++;
      }
      end = 1 + (all.charAt(end) == 'L' ? all.indexOf(';', end) : end);
      types.add(load(all.substring(start, end)));
    }
    return types.toArray(new Class<?>[0]);
  }

  private Class<?> load(String type) {
    return type.length() == 1
        ? PRIMITIVES[PRIMITIVE_LETTERS.indexOf(type)]
        : Privileged.classSeenFrom(declaring, JniNames.binaryNameOf(type));
  }

  @Override
  public boolean equals(Object other) {
    if (!(other instanceof Declaration)) {
      return false;
    }
    Declaration that = (Declaration) other;
    return declaring == that.declaring
        && name.equals(that.name)
        && signature.equals(that.signature);
  }

  @Override
  public int hashCode() {
    return name.hashCode();
  }

  /** Returns {@code a.b.Class#member}, as in a grant. */
  @Override
  public String toString() {
    return declaring.getName() + "#" + name;
  }
}
