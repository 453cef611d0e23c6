package cherijni;

import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.net.JarURLConnection;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.URLConnection;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.function.Predicate;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/**
 * Finds the libraries that a class could unpack from its class path. They can be read until this is
 * closed. Callers hold the privileges.
 */
final class ClassPathLibraries implements Closeable {
  /** A folder on the class path may be someone's whole home. */
  private static final int MOST_FILES_IN_FOLDER = 20_000;

  private final Class<?> user;
  private final Predicate<String> fileNames;
  private final List<JarFile> jars = new ArrayList<>();

  ClassPathLibraries(Class<?> user, Predicate<String> fileNames) {
    this.user = user;
    this.fileNames = fileNames;
  }

  /** Returns those in the class's own jar, by their paths. */
  Map<String, PlainLibrary> inOwnJar() throws IOException {
    Map<String, PlainLibrary> found = new LinkedHashMap<>();
    addJarOf(user.getResource("/" + user.getName().replace('.', '/') + ".class"), found);
    return found;
  }

  /** Returns those in each jar and folder of the class's loader and its ancestors. */
  Map<String, PlainLibrary> anywhere() throws IOException {
    Map<String, PlainLibrary> found = new LinkedHashMap<>();
    for (ClassLoader next = user.getClassLoader(); next != null; next = next.getParent()) {
      for (File entry : entriesOf(next)) {
        if (entry.isDirectory()) {
          addFolder(entry, found);
        } else {
          addJar(entry, found);
        }
      }
    }
    if (user.getClassLoader() != null) {
      // This finds the jars that a manifest names, and those of loaders that list nothing.
      for (URL url : Collections.list(user.getClassLoader().getResources(JarFile.MANIFEST_NAME))) {
        addJarOf(url, found);
      }
    }
    return found;
  }

  @Override
  public void close() throws IOException {
    for (JarFile jar : jars) {
      jar.close();
    }
  }

  private static List<File> entriesOf(ClassLoader loader) {
    List<File> entries = new ArrayList<>();
    if (loader instanceof URLClassLoader) {
      for (URL url : ((URLClassLoader) loader).getURLs()) {
        entries.add(ClassFiles.fileAt(url));
      }
      entries.removeIf(entry -> entry == null);
    } else if (loader == ClassLoader.getSystemClassLoader()) {
      entries.addAll(LibraryFiles.foldersOf(System.getProperty("java.class.path")));
    }
    return entries;
  }

  private void addFolder(File root, Map<String, PlainLibrary> found) {
    Queue<File> folders = new ArrayDeque<>(Collections.singleton(root));
    for (int seen = 0; seen < MOST_FILES_IN_FOLDER && !folders.isEmpty(); ) {
      File[] files = folders.remove().listFiles();
      for (File file : files == null ? new File[0] : files) {
        seen++;
        if (file.isDirectory()) {
          folders.add(file);
        } else if (fileNames.test(file.getName()) && file.isFile()) {
          found.putIfAbsent(
              root.toURI().relativize(file.toURI()).getPath(), new PlainLibrary(file));
        }
      }
    }
  }

  private void addJar(File file, Map<String, PlainLibrary> found) {
    try {
      add(new JarFile(file, false), found);
    } catch (IOException unreadable) {
      // The class loader skips such an entry too.
    }
  }

  private void addJarOf(URL resource, Map<String, PlainLibrary> found) throws IOException {
    URLConnection connection = resource == null ? null : resource.openConnection();
    if (connection instanceof JarURLConnection) {
      // A cached jar would stay open after its class loader has gone.
      connection.setUseCaches(false);
      add(((JarURLConnection) connection).getJarFile(), found);
    }
  }

  private void add(JarFile jar, Map<String, PlainLibrary> found) throws IOException {
    if (jars.stream().anyMatch(known -> known.getName().equals(jar.getName()))) {
      jar.close();
      return;
    }
    jars.add(jar);
    for (JarEntry entry : Collections.list(jar.entries())) {
      if (fileNames.test(new File(entry.getName()).getName())) {
        found.putIfAbsent(
            entry.getName(),
            new PlainLibrary(entry + " in " + jar.getName(), () -> jar.getInputStream(entry)));
      }
    }
  }
}
