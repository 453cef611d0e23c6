package cherijni;

import java.lang.reflect.Constructor;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * What one sandbox class may reach in Java. Each check returns, or throws a denial.
 *
 * <p>It reaches every member in its {@link Home}, the public members of the application classes
 * that the home or its native methods' signatures name, the JDK's harmless members, and what its
 * policy grants. Thread-safe.
 */
final class JavaAccess {
  private static final String DEFINE = "#<define>";

  private final Set<String> grants =
      Collections.newSetFromMap(new ConcurrentHashMap<String, Boolean>());
  private final Bindings bindings;
  private final Home home = new Home();
  private final Set<Class<?>> inSignatures = Collections.synchronizedSet(new HashSet<Class<?>>());

  JavaAccess(Collection<String> grants, Bindings bindings) {
    this.grants.addAll(grants);
    this.bindings = bindings;
  }

  void addGrant(String grant) {
    grants.add(grant);
  }

  /** Adds the package of this class, which has one of the sandbox's native methods. */
  void addHome(Class<?> type) {
    home.add(type);
  }

  /** Notes the class that loaded a library which will register all of its methods itself. */
  void addLoader(Class<?> type) {
    home.addLoader(type);
  }

  /**
   * Adds the application classes and callbacks in the signature of one of the sandbox's native
   * methods.
   */
  void addSignature(Method method) {
    Set<Class<?>> types = new HashSet<>(Arrays.asList(method.getParameterTypes()));
    types.addAll(Arrays.asList(method.getExceptionTypes()));
    types.add(method.getReturnType());
    for (Class<?> type : types) {
      if (!Jdk.owns(type) || Jdk.isCallback(type)) {
        inSignatures.add(Members.elementOf(type));
      }
    }
  }

  boolean isHome(Class<?> type) {
    return !isRuntime(type) && home.contains(type);
  }

  private boolean isNamed(Class<?> type) {
    return inSignatures.contains(type) || home.names(type);
  }

  /**
   * Checks {@code FindClass}, which runs the class's static initialiser. The JDK's classes may be
   * found, to test instances against, since each of their members is still checked. So may any
   * throwable, for {@code ThrowNew}.
   */
  void checkClass(Class<?> found) throws Denial {
    Class<?> type = Members.elementOf(found);
    String action = "find the class " + type.getName();
    if (isRuntime(type)) {
      throw Denial.always(action, "it is part of the sandbox runtime");
    }
    if (Jdk.owns(type)) {
      if (!type.isPrimitive() && !Jdk.isInPublicPackage(type)) {
        throw Denial.always(action, "it is internal to the JDK");
      }
    } else if (!Throwable.class.isAssignableFrom(type)
        && !isHome(type)
        && !isNamed(type)
        && !hasAnyGrant(type)) {
      throw Denial.unless(action, type.getName());
    }
  }

  /**
   * Checks getting the ID of a member that was found by looking in the class {@code through}.
   * Returns what the ID must stand for: the member, or an interface's method that it implements.
   */
  Member admit(Class<?> through, Member member) throws Denial {
    if (!isObjectMethod(member)) {
      checkTarget(member);
    }
    Class<?> grantable = null;
    for (Class<?> type : Members.supertypes(through)) {
      Member seen = asSeenIn(type, through, member);
      if (seen == null || !isVisible(type, seen)) {
        continue;
      }
      if (reaches(type, seen)) {
        // An ID serves for every instance of its declaring class, not only those of `through`.
        return seen.getDeclaringClass().isAssignableFrom(member.getDeclaringClass())
            ? member
            : seen;
      }
      if (grantable == null || isBetterGrant(type, seen, grantable)) {
        grantable = type;
      }
    }
    String action = "use " + Members.describe(member);
    throw grantable == null
        ? Denial.always(action, "it is internal to the JDK")
        : Denial.unless(action, grantable.getName() + "#" + Members.nameOf(member));
  }

  /** Checks where a virtual call of a method that has passed {@link #admit} lands. */
  void checkVirtualCall(Class<?> receiver, Method method) throws Denial {
    Method target = Members.select(receiver, method);
    if (!isObjectMethod(target)) {
      checkTarget(target);
    }
  }

  /** Checks a call that ignores overrides: bytecode at home must be able to make the same one. */
  void checkNonvirtualCall(Class<?> receiver, Method method) throws Denial {
    if (Members.select(receiver, method).equals(method)) {
      return;
    }
    Class<?> declaring = method.getDeclaringClass();
    for (Class<?> caller : Members.supertypes(receiver)) {
      if (!isHome(caller) || !declaring.isAssignableFrom(caller)) {
        continue;
      }
      // invokespecial names the caller itself, its superclass or one of its direct interfaces.
      Set<Class<?>> named = new HashSet<>(Arrays.asList(caller.getInterfaces()));
      named.add(caller);
      named.add(caller.isInterface() ? Object.class : caller.getSuperclass());
      for (Class<?> type : named) {
        if (declaring.isAssignableFrom(type) && Members.select(type, method).equals(method)) {
          return;
        }
      }
    }
    throw Denial.always(
        "call " + Members.describe(method) + " on a " + receiver.getName() + " non-virtually",
        "that skips an override where bytecode could not");
  }

  /** Checks {@code AllocObject}, which makes an object that no constructor has set up. */
  void checkAllocation(Class<?> type) throws Denial {
    String action = "allocate a " + type.getName() + " without a constructor";
    Class<?> base = type;
    while (base != null && !Jdk.owns(base) && !isRuntime(base)) {
      base = base.getSuperclass();
    }
    if (base != null && base != Object.class && !Jdk.isPlainData(base)) {
      throw Denial.always(action, "the JVM relies on the constructors of " + base.getName());
    }
    if (!isGranted(type)) {
      throw Denial.unless(action, type.getName());
    }
  }

  /**
   * Checks {@code DefineClass}. Bytecode of the sandbox's choosing has all of Java's authority, so
   * it takes a grant of its own: one meant for calling a class may name a class that is absent.
   */
  void checkDefinition(String name, ClassLoader loader) throws Denial {
    String action = "define the class " + name;
    if (loader == null || isRuntime(name)) {
      throw Denial.always(action, "it would be part of the JDK or of the sandbox runtime");
    }
    if (loader.getResource(name.replace('.', '/') + ".class") != null) {
      throw Denial.always(action, "it would replace a class of the application");
    }
    if (name.contains("*") || name.contains("#")) {
      throw Denial.always(action, "that is not the name of a class");
    }
    if (!grants.contains(name + DEFINE)) {
      throw Denial.unless(action, name + DEFINE);
    }
  }

  /** Checks that the sandbox may supply the body of an unannotated native method. */
  void checkRegistration(Method method) throws Denial {
    Class<?> type = method.getDeclaringClass();
    String action = "register " + Members.describe(method);
    if (!isHome(type) && !isGranted(type)) {
      throw Denial.unless(action, type.getName());
    }
  }

  static boolean isRuntime(Class<?> type) {
    return isRuntime(type.getName());
  }

  private static boolean isRuntime(String className) {
    return Members.packageOf(className).equals("cherijni") || className.startsWith("cherijni.asm.");
  }

  /** The denials that neither home nor a grant lifts. */
  private void checkTarget(Member member) throws Denial {
    String action = "use " + Members.describe(member);
    if (isRuntime(member.getDeclaringClass())) {
      throw Denial.always(action, "it is part of the sandbox runtime");
    }
    if (Jdk.isForbidden(member)) {
      throw Denial.always(action, "it is reflection or loads code");
    }
    if (isUnsandboxedNative(member)) {
      throw Denial.always(action, "it is a native method outside any sandbox");
    }
    if (member instanceof Constructor && Enum.class.isAssignableFrom(member.getDeclaringClass())) {
      throw Denial.always(action, "an enum has no instances but its constants");
    }
  }

  private boolean isUnsandboxedNative(Member member) {
    return Modifier.isNative(member.getModifiers())
        && !Jdk.owns(member.getDeclaringClass())
        && bindings.ownerOf((Method) member) == null;
  }

  /** {@code toString}, {@code equals} and {@code hashCode} may be called on anything in Java. */
  private boolean isObjectMethod(Member member) {
    Method overridden =
        Members.isVirtual(member) ? Members.declaredLike(Object.class, (Method) member) : null;
    return overridden != null
        && Modifier.isPublic(overridden.getModifiers())
        && !isUnsandboxedNative(member);
  }

  /**
   * Returns the member of {@code type}, a supertype of {@code through}, that stands for {@code
   * member}: the member itself, or a method for which a virtual call selects it. Null if none does.
   */
  private static Member asSeenIn(Class<?> type, Class<?> through, Member member) {
    Class<?> declaring = member.getDeclaringClass();
    if (type == declaring) {
      return member;
    }
    if (declaring.isAssignableFrom(type)) {
      return member instanceof Constructor ? null : member;
    }
    if (!Members.isVirtual(member)) {
      return null;
    }
    for (Class<?> above : Members.supertypes(type)) {
      Method overridden = Members.declaredLike(above, (Method) member);
      if (overridden != null) {
        return Members.select(through, overridden).equals(member) ? overridden : null;
      }
    }
    return null;
  }

  /** Whether {@code type.member} can be reached at all. The JDK's access modifiers always hold. */
  private static boolean isVisible(Class<?> type, Member member) {
    Class<?> declaring = member.getDeclaringClass();
    if (Jdk.owns(declaring)) {
      // A subclass must not open up what it inherits from the JDK: a Thread is still a Thread.
      return Jdk.owns(type) && Jdk.isPublic(type) && Modifier.isPublic(member.getModifiers());
    }
    return type == declaring
        || (member.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0;
  }

  private boolean reaches(Class<?> type, Member member) {
    if (isGranted(type, member)) {
      return true;
    }
    if (Jdk.owns(type)) {
      return Jdk.isHarmless(type, member)
          || (inSignatures.contains(type) && Modifier.isAbstract(member.getModifiers()));
    }
    return isHome(type) || (Modifier.isPublic(member.getModifiers()) && isNamed(type));
  }

  /** A grant is best put on the topmost declaration, where it covers every implementation. */
  private static boolean isBetterGrant(Class<?> type, Member seen, Class<?> best) {
    return type == seen.getDeclaringClass() && type.isAssignableFrom(best);
  }

  private boolean hasAnyGrant(Class<?> type) {
    for (String grant : grants) {
      if (grant.startsWith(type.getName() + "#")) {
        return true;
      }
    }
    return isGranted(type);
  }

  private boolean isGranted(Class<?> type) {
    return grants.contains(type.getName())
        || grants.contains(type.getName() + DEFINE)
        || grants.contains(Members.packageOf(type.getName()) + ".*");
  }

  private boolean isGranted(Class<?> type, Member member) {
    return isGranted(type) || grants.contains(type.getName() + "#" + Members.nameOf(member));
  }
}
