package cherijni;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URL;
import java.net.URLConnection;

/**
 * A jar's {@code NAME.policy}, beside its {@code libNAME.so}. Finding one searches the class path,
 * which must not happen inside {@code System.load}: see {@link RuntimeLoader}.
 */
final class DefaultPolicy {
  final byte[] text;
  final String origin;

  private DefaultPolicy(byte[] text, String origin) {
    this.text = text;
    this.origin = origin;
  }

  /** Returns the one that {@code user} sees, or null. The caller holds the privileges. */
  static DefaultPolicy find(String name, Class<?> user) {
    URL library = LibraryFiles.findResource("lib" + name + ".so", user);
    String fileName = name + ".policy";
    // A folder may be someone's working folder, where that name is a draft or a learned policy.
    if (library == null || library.getProtocol().equals("file")) {
      return null;
    }
    // Loaders report a missing sibling in many ways, so first ask if there is any such resource.
    if (LibraryFiles.findResource(fileName, user) == null) {
      return null;
    }
    return beside(library, fileName);
  }

  /** Returns the one at the root of a jar that {@code loader} has, or null. */
  static DefaultPolicy find(String name, ClassLoader loader) {
    URL library = loader.getResource("lib" + name + ".so");
    return library == null || library.getProtocol().equals("file")
        ? null
        : beside(library, name + ".policy");
  }

  private static DefaultPolicy beside(URL library, String fileName) {
    try {
      URL sibling = new URL(library, fileName);
      URLConnection connection = sibling.openConnection();
      connection.setUseCaches(false);
      byte[] text = LibraryFiles.read(connection.getInputStream(), Policies.MAX_FILE_BYTES);
      return new DefaultPolicy(text, sibling.toString());
    } catch (FileNotFoundException elsewhere) {
      return null;
    } catch (IOException e) {
      throw LibraryFiles.linkError("cannot read the default policy of " + library + ": " + e, e);
    }
  }
}
