package cherijni;

import java.lang.reflect.Array;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Recognises the native calls that a library's class initialisers make, and copies their arguments,
 * so that every fresh sandbox can repeat them. An application's own initialisers are left out: they
 * may do real work, which must happen once.
 */
final class Initialisers {
  private static final long MOST_BYTES = 64L << 20;
  private static final long BYTES_PER_CALL = 128;

  private final Set<String> packages =
      Collections.newSetFromMap(new ConcurrentHashMap<String, Boolean>());
  private final AtomicLong bytesKept = new AtomicLong();

  /** Takes a class that declares native methods of the library, or that loads it. */
  void addPackageOf(Class<?> type) {
    packages.add(packageOf(type.getName()));
  }

  /**
   * Whether such an initialiser is making the native call that asks. A call that is nested in
   * another, or in {@code JNI_OnLoad}, is repeated along with that one, and does not count.
   */
  boolean areCalling() {
    boolean isPastCall = false;
    for (StackTraceElement frame : new Throwable().getStackTrace()) {
      String type = frame.getClassName();
      boolean isLibrary = packages.contains(packageOf(type));
      if (frame.isNativeMethod() && (isLibrary || type.equals(NativeRuntime.class.getName()))) {
        if (isPastCall) {
          return false;
        }
        isPastCall = true;
      } else if (isLibrary && frame.getMethodName().equals("<clinit>")) {
        return true;
      }
    }
    return false;
  }

  /** As {@link #copy}, but null once all that has been kept is past the limit. */
  Object[] keep(Object[] arguments) {
    long size = BYTES_PER_CALL + sizeOf(arguments, new IdentityHashMap<Object, Object>());
    return bytesKept.addAndGet(size) <= MOST_BYTES ? copy(arguments) : null;
  }

  /** Copies arrays, at any depth, since Java or C may change them. Other objects are shared. */
  static Object[] copy(Object[] arguments) {
    return (Object[]) copy(arguments, new IdentityHashMap<Object, Object>());
  }

  private static Object copy(Object value, Map<Object, Object> copies) {
    if (value == null || !value.getClass().isArray()) {
      return value;
    }
    Object copy = copies.get(value);
    if (copy != null) {
      return copy;
    }
    int length = Array.getLength(value);
    copy = Array.newInstance(value.getClass().getComponentType(), length);
    copies.put(value, copy);
    if (value instanceof Object[]) {
      for (int i = 0; i < length; i++) {
        ((Object[]) copy)[i] = copy(((Object[]) value)[i], copies);
      }
    } else {
      System.arraycopy(value, 0, copy, 0, length);
    }
    return copy;
  }

  private static long sizeOf(Object value, Map<Object, Object> seen) {
    if (value instanceof String) {
      return 2L * ((String) value).length();
    }
    if (value == null || !value.getClass().isArray() || seen.put(value, value) != null) {
      return 0;
    }
    long size = (long) Array.getLength(value) * widthOf(value.getClass().getComponentType());
    if (value instanceof Object[]) {
      for (Object element : (Object[]) value) {
        size += sizeOf(element, seen);
      }
    }
    return size;
  }

  private static int widthOf(Class<?> element) {
    if (element == byte.class || element == boolean.class) {
      return 1;
    }
    if (element == short.class || element == char.class) {
      return 2;
    }
    return element == int.class || element == float.class ? 4 : 8;
  }

  private static String packageOf(String className) {
    return className.substring(0, className.lastIndexOf('.') + 1);
  }
}
