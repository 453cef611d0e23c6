package cherijni;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Finds the files that the JDK would load. Callers hold the privileges. */
final class LibrarySearch {
  /** The JDK goes on using the values that these had at the start. */
  private final String jdkPath = System.getProperty("sun.boot.library.path", "");

  private final String firstPath = System.getProperty("java.library.path", "");
  private final File jdk = new File(System.getProperty("java.home"));

  /** Returns what {@code System.loadLibrary} would try for this caller, in order. */
  List<File> find(Class<?> caller, String name) {
    try {
      String own = askLoader(caller == null ? null : caller.getClassLoader(), name);
      if (own != null) {
        return Collections.singletonList(new File(own));
      }
    } catch (ReflectiveOperationException | RuntimeException unknown) {
      // It may have any file in mind, so this must not pass for a library of the JDK.
      return Collections.emptyList();
    }
    List<File> files = new ArrayList<>();
    for (String path : new String[] {jdkPath, firstPath, System.getProperty("java.library.path")}) {
      for (File folder : LibraryFiles.foldersOf(path)) {
        File file = new File(folder, System.mapLibraryName(name));
        if (file.isFile() && !files.contains(file)) {
          files.add(file);
        }
      }
    }
    return Collections.unmodifiableList(files);
  }

  boolean isInJdk(File file) {
    try {
      // A distribution may link a file of the JDK's own folder to elsewhere.
      return LibraryFiles.foldersOf(jdkPath).contains(file.getParentFile())
          || file.getCanonicalPath().startsWith(jdk.getCanonicalPath() + File.separator);
    } catch (IOException unresolvable) {
      return false;
    }
  }

  /** The JDK asks a loader's {@code findLibrary} before it searches any folder. */
  private static String askLoader(ClassLoader loader, String name)
      throws ReflectiveOperationException {
    Class<?> type = loader == null ? Object.class : loader.getClass();
    for (; !Jdk.owns(type); type = type.getSuperclass()) {
      try {
        Method method = type.getDeclaredMethod("findLibrary", String.class);
        method.setAccessible(true);
        return (String) method.invoke(loader, name);
      } catch (NoSuchMethodException inherited) {
        // A superclass may declare it.
      }
    }
    return null;
  }
}
