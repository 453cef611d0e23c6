package cherijni;

import java.io.Closeable;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.net.URL;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * The class files in one class's jar or folder. Callers hold the privileges.
 *
 * <p>It searches for resources only where that is not a local file, since a search could deadlock
 * inside {@code System.load}: see {@link RuntimeLoader}.
 */
final class ClassFiles implements Closeable {
  private static final String SUFFIX = ".class";

  private final Class<?> sample;
  private final File folder;
  private final ZipFile jar;

  ClassFiles(Class<?> sample) throws IOException {
    this.sample = sample;
    File place = placeOf(sample);
    folder = place != null && place.isDirectory() ? place : null;
    jar = place != null && place.isFile() ? new ZipFile(place) : null;
  }

  /** Returns null if the class has no file. */
  static ClassFile readOne(Class<?> type) throws IOException {
    ClassFiles files = new ClassFiles(type);
    try {
      return files.read(type.getName());
    } finally {
      files.close();
    }
  }

  /** Returns the class with this binary name, or null if it has no file here. */
  ClassFile read(String className) throws IOException {
    String path = className.replace('.', '/') + SUFFIX;
    ZipEntry entry = jar == null ? null : jar.getEntry(path);
    InputStream input;
    if (entry != null) {
      input = jar.getInputStream(entry);
    } else if (folder != null && new File(folder, path).isFile()) {
      input = new FileInputStream(new File(folder, path));
    } else if ((jar == null && folder == null) || className.equals(sample.getName())) {
      input = sample.getResourceAsStream("/" + path);
    } else {
      input = null;
    }
    return input == null ? null : new ClassFile(LibraryFiles.read(input, Integer.MAX_VALUE));
  }

  /** Returns the binary names of a package's classes, or none if this place cannot be listed. */
  List<String> list(String packageName) {
    String prefix = packageName.isEmpty() ? "" : packageName.replace('.', '/') + "/";
    List<String> paths = new ArrayList<>();
    if (jar != null) {
      for (ZipEntry entry : Collections.list(jar.entries())) {
        paths.add(entry.getName());
      }
    }
    String[] fileNames = folder == null ? null : new File(folder, prefix).list();
    for (String fileName : fileNames == null ? new String[0] : fileNames) {
      paths.add(prefix + fileName);
    }
    List<String> names = new ArrayList<>();
    for (String path : paths) {
      if (path.startsWith(prefix)
          && path.endsWith(SUFFIX)
          && path.indexOf('/', prefix.length()) < 0) {
        names.add(path.substring(0, path.length() - SUFFIX.length()).replace('/', '.'));
      }
    }
    return names;
  }

  @Override
  public void close() throws IOException {
    if (jar != null) {
      jar.close();
    }
  }

  private static File placeOf(Class<?> type) {
    CodeSource source = type.getProtectionDomain().getCodeSource();
    return source == null ? null : fileAt(source.getLocation());
  }

  /** Returns null unless this is a local file. */
  static File fileAt(URL location) {
    if (location == null || !location.getProtocol().equals("file")) {
      return null;
    }
    try {
      return new File(location.toURI());
    } catch (URISyntaxException | IllegalArgumentException unescaped) {
      return new File(location.getPath());
    }
  }
}
