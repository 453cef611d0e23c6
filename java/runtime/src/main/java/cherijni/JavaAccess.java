package cherijni;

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
  /** A grant of any one member lets its class be found, and no member has this name. */
  static final String FIND = "#class";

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
  void addSignature(NativeMethod method) {
    Set<Class<?>> types = new HashSet<>(Arrays.asList(method.declaration.types()));
    for (String exception : method.exceptions) {
      types.add(Privileged.classSeenFrom(method.declaration.getDeclaringClass(), exception));
    }
    types.remove(null);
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
        checkInternalClass(type, action);
      }
    } else if (!Throwable.class.isAssignableFrom(type)
        && !isHome(type)
        && !isNamed(type)
        && !isGranted(type)
        && !hasMemberGrant(type)) {
      throw Denial.unless(action, type.getName());
    }
  }

  /** Glue finds such a class to read one of its fields, which takes a grant of one member. */
  private void checkInternalClass(Class<?> type, String action) throws Denial {
    if (Jdk.isForbidden(type)) {
      throw Denial.always(action, "it is internal to the JDK");
    }
    if (!hasMemberGrant(type)) {
      throw Denial.unless(action, type.getName() + FIND);
    }
  }

  /**
   * Checks getting the ID of a member that was found by looking in the class {@code through}.
   * Returns what the ID must stand for: the member, or an interface's method that it implements.
   */
  Declaration admit(Class<?> through, Declaration member) throws Denial {
    if (Jdk.isFileNumber(member)) {
      return member;
    }
    if (!isObjectMethod(member)) {
      checkTarget(member);
    }
    Class<?> grantable = null;
    for (Class<?> type : Members.supertypes(through)) {
      Declaration seen = asSeenIn(type, through, member);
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
    String action = "use " + member;
    if (grantable != null) {
      throw Denial.unless(action, grantable.getName() + "#" + member.getName());
    }
    if (!Jdk.isSafeToRead(member)) {
      throw Denial.always(action, "it is internal to the JDK");
    }
    if (!grants.contains(member.toString())) {
      throw Denial.unless("read " + member, member.toString());
    }
    return member;
  }

  /** Checks a store to a field that has passed {@link #admit}. */
  void checkStore(Declaration field) throws Denial {
    Class<?> type = field.getDeclaringClass();
    int modifiers = field.getModifiers();
    if (Jdk.owns(type) && !(Jdk.isPublic(type) && Modifier.isPublic(modifiers))) {
      throw Denial.always("store to " + field, "it is internal to the JDK");
    }
    if (!Modifier.isFinal(modifiers)) {
      return;
    }
    String action = "store to the final field " + field;
    if (Jdk.owns(type) || Modifier.isStatic(modifiers) || isRecord(type)) {
      throw Denial.always(action, "the JVM takes it for a constant");
    }
    if (!grants.contains(field.toString())) {
      throw Denial.unless(action, field.toString());
    }
  }

  private static boolean isRecord(Class<?> type) {
    return type.getSuperclass().getName().equals("java.lang.Record");
  }

  /** Checks where a virtual call of a method that has passed {@link #admit} lands. */
  void checkVirtualCall(Class<?> receiver, Declaration method) throws Denial {
    Declaration target = Members.select(receiver, method);
    if (!isObjectMethod(target)) {
      checkTarget(target);
    }
  }

  /** Checks a call that ignores overrides: bytecode at home must be able to make the same one. */
  void checkNonvirtualCall(Class<?> receiver, Declaration method) throws Denial {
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
        "call " + method + " on a " + receiver.getName() + " non-virtually",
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
  void checkRegistration(Declaration method) throws Denial {
    Class<?> type = method.getDeclaringClass();
    String action = "register " + method;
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
  private void checkTarget(Declaration member) throws Denial {
    String action = "use " + member;
    if (isRuntime(member.getDeclaringClass())) {
      throw Denial.always(action, "it is part of the sandbox runtime");
    }
    if (Jdk.isForbidden(member)) {
      throw Denial.always(action, "it is reflection or loads code");
    }
    if (isUnsandboxedNative(member)) {
      throw Denial.always(action, "it is a native method outside any sandbox");
    }
    if (member.isConstructor() && Enum.class.isAssignableFrom(member.getDeclaringClass())) {
      throw Denial.always(action, "an enum has no instances but its constants");
    }
  }

  private boolean isUnsandboxedNative(Declaration member) {
    return member.isNative()
        && !Jdk.owns(member.getDeclaringClass())
        && bindings.ownerOf(member) == null;
  }

  /** {@code toString}, {@code equals} and {@code hashCode} may be called on anything in Java. */
  private boolean isObjectMethod(Declaration member) {
    Declaration overridden = member.isVirtual() ? Members.declaredLike(Object.class, member) : null;
    return overridden != null
        && Modifier.isPublic(overridden.getModifiers())
        && !isUnsandboxedNative(member);
  }

  /**
   * Returns the member of {@code type}, a supertype of {@code through}, that stands for {@code
   * member}: the member itself, or a method for which a virtual call selects it. Null if none does.
   */
  private static Declaration asSeenIn(Class<?> type, Class<?> through, Declaration member) {
    Class<?> declaring = member.getDeclaringClass();
    if (type == declaring) {
      return member;
    }
    if (declaring.isAssignableFrom(type)) {
      return member.isConstructor() ? null : member;
    }
    if (!member.isVirtual()) {
      return null;
    }
    for (Class<?> above : Members.supertypes(type)) {
      Declaration overridden = Members.declaredLike(above, member);
      if (overridden != null) {
        return Members.select(through, overridden).equals(member) ? overridden : null;
      }
    }
    return null;
  }

  /** Whether {@code type.member} can be reached at all. The JDK's access modifiers always hold. */
  private static boolean isVisible(Class<?> type, Declaration member) {
    Class<?> declaring = member.getDeclaringClass();
    if (Jdk.owns(declaring)) {
      // A subclass must not open up what it inherits from the JDK: a Thread is still a Thread.
      return Jdk.owns(type) && Jdk.isPublic(type) && Modifier.isPublic(member.getModifiers());
    }
    return type == declaring
        || (member.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0;
  }

  private boolean reaches(Class<?> type, Declaration member) {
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
  private static boolean isBetterGrant(Class<?> type, Declaration seen, Class<?> best) {
    return type == seen.getDeclaringClass() && type.isAssignableFrom(best);
  }

  private boolean hasMemberGrant(Class<?> type) {
    for (String grant : grants) {
      if (grant.startsWith(type.getName() + "#")) {
        return true;
      }
    }
    return false;
  }

  private boolean isGranted(Class<?> type) {
    return grants.contains(type.getName())
        || grants.contains(type.getName() + DEFINE)
        || grants.contains(Members.packageOf(type.getName()) + ".*");
  }

  private boolean isGranted(Class<?> type, Declaration member) {
    return isGranted(type) || grants.contains(type.getName() + "#" + member.getName());
  }
}
