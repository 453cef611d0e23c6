package cherijni;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URL;
import java.net.URLConnection;
import java.util.ArrayList;
import java.util.List;

/** Finds the files of sandbox classes and of the native runtime. Callers hold the privileges. */
final class LibraryFiles {
  static final String TEMPORARY_FOLDER_ADVICE =
      "name a folder that is writable and not mounted noexec with -Dcherijni.tmpdir";

  private LibraryFiles() {}

  /** Finds a resource beside {@code user}, or else at the root of its class path, or gives null. */
  static URL findResource(String fileName, Class<?> user) {
    URL resource = user.getResource(fileName);
    return resource != null ? resource : user.getResource("/" + fileName);
  }

  /** Opens what {@link #findResource} finds, or returns null. */
  static InputStream openResource(String fileName, Class<?> user) {
    URL resource = findResource(fileName, user);
    return resource == null ? null : open(resource);
  }

  static InputStream open(URL resource) {
    try {
      URLConnection connection = resource.openConnection();
      // A cached jar would stay open after its class loader has gone.
      connection.setUseCaches(false);
      return connection.getInputStream();
    } catch (IOException e) {
      throw linkError("cannot read " + resource + " (" + e + ")", e);
    }
  }

  /** Searches {@code java.library.path}. Returns null if no folder has the file. */
  static File search(String fileName, boolean anyCase) {
    for (File folder : foldersOf(System.getProperty("java.library.path"))) {
      String[] entries = anyCase ? folder.list() : new String[] {fileName};
      for (String entry : entries == null ? new String[0] : entries) {
        if (entry.equalsIgnoreCase(fileName) && new File(folder, entry).isFile()) {
          return new File(folder, entry);
        }
      }
    }
    return null;
  }

  static boolean isSandboxClass(File file) {
    try {
      return NativeRuntime.describe(file.getPath()) != null;
    } catch (UnsatisfiedLinkError plain) {
      return false;
    }
  }

  /** Splits a search path, which may be null, into absolute folders. */
  static List<File> foldersOf(String path) {
    List<File> folders = new ArrayList<>();
    if (path != null && !path.isEmpty()) {
      for (String folder : path.split(File.pathSeparator, -1)) {
        folders.add(new File(folder).getAbsoluteFile());
      }
    }
    return folders;
  }

  /**
   * Copies a resource to a temporary file. The caller deletes it once it is loaded, or a sandbox
   * that may write to the temporary folder could change the code that is running.
   */
  static File extract(InputStream resource, String fileName) {
    String folder = System.getProperty("cherijni.tmpdir", System.getProperty("java.io.tmpdir"));
    File file = null;
    try {
      byte[] content = read(resource, Integer.MAX_VALUE);
      file = File.createTempFile("cheri-jni-", "-" + fileName, new File(folder));
      if (!file.setWritable(false, false) || !file.setWritable(true, true)) {
        throw new IOException("cannot keep other users from changing " + file);
      }
      OutputStream output = new FileOutputStream(file);
      try {
        output.write(content);
      } finally {
        output.close();
      }
      return file.getAbsoluteFile();
    } catch (IOException e) {
      if (file != null) {
        delete(file);
      }
      throw linkError(
          "cannot copy " + fileName + " to " + folder + " (" + e + "); " + TEMPORARY_FOLDER_ADVICE,
          e);
    }
  }

  static void delete(File file) {
    if (!file.delete()) {
      Log.warning("cannot delete " + file);
    }
  }

  /** Reads a stream to its end, or until it is past {@code limit} bytes, and closes it. */
  static byte[] read(InputStream input, int limit) throws IOException {
    try {
      ByteArrayOutputStream content = new ByteArrayOutputStream();
      byte[] block = new byte[65536];
      for (int n = input.read(block); n >= 0 && content.size() <= limit; n = input.read(block)) {
        content.write(block, 0, n);
      }
      return content.toByteArray();
    } finally {
      input.close();
    }
  }

  static UnsatisfiedLinkError linkError(String message, Throwable cause) {
    UnsatisfiedLinkError error = new UnsatisfiedLinkError(message);
    error.initCause(cause);
    return error;
  }
}
