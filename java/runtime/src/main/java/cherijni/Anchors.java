package cherijni;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.util.List;

/**
 * Keeps objects alive for as long as a class loader lives, without keeping the loader alive. Only a
 * static field of one of the loader's own classes can do that. Callers hold the privileges.
 */
final class Anchors {
  private static final String CLASS_NAME = "cherijni.Anchor";
  private static final String RESOURCE = "cherijni/Anchor.class";

  private Anchors() {}

  /** Returns a new array of one element, which {@code loader} keeps. */
  static Object[] add(ClassLoader loader) {
    try {
      Field field = anchorIn(loader).getDeclaredField("KEPT");
      field.setAccessible(true);
      @SuppressWarnings("unchecked")
      List<Object> kept = (List<Object>) field.get(null);
      Object[] place = new Object[1];
      kept.add(place);
      return place;
    } catch (IOException
        | ClassNotFoundException
        | NoSuchFieldException
        | IllegalAccessException e) {
      throw LibraryFiles.linkError("cannot define " + CLASS_NAME + " in " + loader + ": " + e, e);
    }
  }

  private static Class<?> anchorIn(ClassLoader loader) throws IOException, ClassNotFoundException {
    InputStream resource = RuntimeLoader.openResource(RESOURCE);
    if (resource == null) {
      throw new IOException(RESOURCE + " is missing from cheri-jni.jar");
    }
    byte[] classFile = LibraryFiles.read(resource, Integer.MAX_VALUE);
    try {
      return NativeRuntime.defineClass(loader, classFile);
    } catch (LinkageError duplicate) {
      // Another sandbox class came first, perhaps through another copy of the runtime.
      return Class.forName(CLASS_NAME, false, loader);
    }
  }
}
