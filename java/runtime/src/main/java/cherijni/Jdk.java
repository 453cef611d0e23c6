package cherijni;

import java.io.FileDescriptor;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.HashSet;
import java.util.Set;

/** Which parts of the JDK a sandbox reaches by default, and which it never reaches. */
final class Jdk {
  /** Classes whose public members are harmless, but for those that {@link #isHarmless} drops. */
  private static final Set<String> HARMLESS_CLASSES =
      names(
          "java.lang.: Object String CharSequence StringBuilder StringBuffer Enum Iterable",
          "java.lang.: Number Boolean Byte Character Short Integer Long Float Double Void",
          "java.util.: Collection List Set Queue Deque Map Map$Entry Iterator ListIterator",
          "java.util.: ArrayList LinkedList ArrayDeque HashSet LinkedHashSet TreeSet",
          "java.util.: HashMap LinkedHashMap TreeMap",
          "java.nio.: Buffer ByteBuffer CharBuffer ShortBuffer IntBuffer LongBuffer",
          "java.nio.: FloatBuffer DoubleBuffer ByteOrder charset.StandardCharsets");

  private static final Set<String> HARMLESS_MEMBERS =
      names(
          "java.lang.Class#: getName getSimpleName",
          "java.lang.Throwable#: getMessage getLocalizedMessage getCause initCause",
          "java.lang.Throwable#: addSuppressed getSuppressed printStackTrace",
          "java.sql.SQLException#: getErrorCode getSQLState",
          "java.nio.charset.Charset#: forName name");

  /** These read system properties. */
  private static final Set<String> HARMFUL_MEMBERS =
      names("java.lang.: Boolean#getBoolean Integer#getInteger Long#getLong");

  /** Types that a harmless member may take, beside the harmless classes and throwables. */
  private static final Set<String> HARMLESS_PARAMETERS =
      names("java.: nio.charset.Charset util.Locale");

  /** Reflection and its equivalents, and ways to load code or to reach raw memory. */
  private static final Set<String> FORBIDDEN_PACKAGES =
      names("java.: lang.reflect lang.invoke lang.foreign lang.instrument lang.module beans");

  private static final Set<String> FORBIDDEN_CLASSES =
      names(
          "java.: lang.Class lang.Module lang.ModuleLayer util.ServiceLoader",
          ": sun.misc.Unsafe jdk.internal.misc.Unsafe");

  /** These only describe a type, so a grant can cover them. JNA needs them. */
  private static final Set<String> DESCRIBING_MEMBERS =
      names(
          "java.lang.: Class#getComponentType",
          "java.lang.reflect.Method#: getParameterTypes getReturnType");

  private static final Set<String> FORBIDDEN_MEMBERS =
      names("java.lang.: System#load System#loadLibrary Runtime#load Runtime#loadLibrary");

  /** The classes whose {@code long} fields are known to be numbers. Others' may be addresses. */
  private static final String NUMERIC_CLASSES =
      "java\\.(lang\\.Long|(math|sql|time|util|util\\.concurrent\\.atomic)\\.[A-Z].*)";

  private static final Set<String> PLATFORM_LOADERS =
      names(
          "jdk.internal.loader.: ClassLoaders$PlatformClassLoader",
          "sun.misc.: Launcher$ExtClassLoader");

  private Jdk() {}

  static boolean owns(Class<?> type) {
    ClassLoader loader = Privileged.loaderOf(type);
    return loader == null || PLATFORM_LOADERS.contains(loader.getClass().getName());
  }

  /** Whether this JVM has a class, which it does not initialise. An image may lack any module. */
  static boolean has(String className) {
    try {
      Class.forName(className, false, Jdk.class.getClassLoader());
      return true;
    } catch (ClassNotFoundException absent) {
      return false;
    }
  }

  /** Whether any bytecode could name this class of the JDK. */
  static boolean isPublic(Class<?> type) {
    return Modifier.isPublic(type.getModifiers()) && isInPublicPackage(type);
  }

  static boolean isInPublicPackage(Class<?> type) {
    return type.getName().matches("(java|javax|org\\.w3c|org\\.xml)\\..*");
  }

  /**
   * Whether a sandbox needs no grant for this public member of the public class {@code type}. One
   * that takes a function or a stream, such as {@code forEach}, would call it for the sandbox.
   */
  static boolean isHarmless(Class<?> type, Declaration member) {
    Class<?>[] types = member.types();
    for (int i = 0; i < types.length - 1; i++) {
      if (types[i] == null) {
        return false;
      }
      Class<?> element = Members.elementOf(types[i]);
      if (!element.isPrimitive()
          && !isPublicThrowable(element)
          && !HARMLESS_CLASSES.contains(element.getName())
          && !HARMLESS_PARAMETERS.contains(element.getName())) {
        return false;
      }
    }
    String name = type.getName() + "#" + member.getName();
    return HARMLESS_MEMBERS.contains(name)
        || (HARMLESS_CLASSES.contains(type.getName()) && !HARMFUL_MEMBERS.contains(name))
        || (member.isConstructor() && isPublicThrowable(type));
  }

  /** Whether this is one of the interfaces that a caller passes only to have it called. */
  static boolean isCallback(Class<?> type) {
    return type.getName()
        .matches(
            "java\\.(lang\\.Runnable|util\\.(Comparator|concurrent\\.Callable|function\\..*))");
  }

  /** Whether this member is reflection, or loads code: no grant covers it. */
  static boolean isForbidden(Declaration member) {
    Class<?> type = member.getDeclaringClass();
    if (ClassLoader.class.isAssignableFrom(type)) {
      return true;
    }
    return (isForbidden(type) || FORBIDDEN_MEMBERS.contains(member.toString()))
        && !DESCRIBING_MEMBERS.contains(member.toString())
        && !isHarmless(type, member);
  }

  static boolean isForbidden(Class<?> type) {
    return !Throwable.class.isAssignableFrom(type)
        && (FORBIDDEN_PACKAGES.contains(Members.packageOf(type.getName()))
            || FORBIDDEN_CLASSES.contains(type.getName()));
  }

  /** Whether this is the field that the native runtime reads as the sandbox's own number. */
  static boolean isFileNumber(Declaration member) {
    return member.getDeclaringClass() == FileDescriptor.class
        && member.getName().equals("fd")
        && member.signature().equals("I");
  }

  /**
   * Whether a grant may let a sandbox read this member, although it is not public API. The field
   * must hold no address, and nothing that a sandbox could change without a further grant.
   */
  static boolean isSafeToRead(Declaration member) {
    Class<?> type = member.isField() ? member.types()[0] : null;
    if (type == long.class) {
      return member.getDeclaringClass().getName().matches(NUMERIC_CLASSES);
    }
    if (type == null || type.isArray() || type.isInterface() || type == Object.class) {
      return false;
    }
    if (type.isPrimitive() || type == String.class || type.isEnum()) {
      return true;
    }
    for (Class<?> above : Members.supertypes(type)) {
      if (above != Object.class && HARMLESS_CLASSES.contains(above.getName())) {
        return false;
      }
    }
    return !Modifier.isStatic(member.getModifiers()) && isPublic(type) && !isForbidden(type);
  }

  /** Whether any code may set all this class's state, like a {@code Rectangle}'s. */
  static boolean isPlainData(Class<?> type) {
    // Reflection hides every field of some sensitive classes, so having none proves nothing.
    boolean hasState = false;
    for (Class<?> next : Members.supertypes(type)) {
      for (Field field : Privileged.fieldsOf(next)) {
        int modifiers = field.getModifiers();
        if (!Modifier.isStatic(modifiers)) {
          if (!Modifier.isPublic(modifiers) || Modifier.isFinal(modifiers)) {
            return false;
          }
          hasState = true;
        }
      }
    }
    return hasState && isPublic(type);
  }

  private static boolean isPublicThrowable(Class<?> type) {
    return Throwable.class.isAssignableFrom(type) && owns(type) && isPublic(type);
  }

  /** Expands rows of the form {@code "prefix: suffix suffix"}. */
  private static Set<String> names(String... rows) {
    Set<String> names = new HashSet<>();
    for (String row : rows) {
      int colon = row.indexOf(": ");
      for (String suffix : row.substring(colon + 2).split(" ", -1)) {
        names.add(row.substring(0, colon) + suffix);
      }
    }
    return names;
  }
}
