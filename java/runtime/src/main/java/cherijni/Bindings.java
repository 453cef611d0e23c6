package cherijni;

import java.util.HashMap;
import java.util.Map;
import java.util.WeakHashMap;

/** Which sandbox class runs each bound native method. It keeps no class alive. */
final class Bindings {
  private final Map<Class<?>, Map<String, String>> owners = new WeakHashMap<>();

  synchronized void add(Declaration method, String sandboxClass) {
    Map<String, String> ofClass = owners.get(method.getDeclaringClass());
    if (ofClass == null) {
      ofClass = new HashMap<>();
      owners.put(method.getDeclaringClass(), ofClass);
    }
    ofClass.put(keyOf(method), sandboxClass);
  }

  /** Returns the name of the sandbox class, or null if the method is not bound. */
  synchronized String ownerOf(Declaration method) {
    Map<String, String> ofClass = owners.get(method.getDeclaringClass());
    return ofClass == null ? null : ofClass.get(keyOf(method));
  }

  private static String keyOf(Declaration method) {
    return method.getName() + method.signature();
  }
}
