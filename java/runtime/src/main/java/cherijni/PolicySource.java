package cherijni;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Set;

/**
 * The text of the application's policy: what {@code -Dcherijni.policy} names, or else the resource
 * {@code cherijni.policy}.
 *
 * <p>This may run inside {@code System.load}, so it asks each loader and module for its own
 * resources. A search would start with the JDK's, and could deadlock: see {@link RuntimeLoader}.
 */
final class PolicySource {
  private static final String PROPERTY = "cherijni.policy";
  private static final String USUAL_RESOURCE = "cherijni.policy";
  private static final String RESOURCE_PREFIX = "classpath:";

  final byte[] text;

  /** Names the text in messages. It is null if the application has no policy. */
  final String origin;

  /** The caller holds the privileges, and none of our locks. */
  PolicySource() {
    String named = System.getProperty(PROPERTY);
    String place = named != null ? named : RESOURCE_PREFIX + USUAL_RESOURCE;
    try {
      InputStream input = open(place);
      if (input == null && named != null) {
        throw new IOException("there is no such resource");
      }
      origin = input == null ? null : place;
      text = input == null ? new byte[0] : LibraryFiles.read(input, Policies.MAX_FILE_BYTES);
    } catch (Exception e) {
      String subject = named != null ? "-D" + PROPERTY + "=" + named : place;
      throw LibraryFiles.linkError("cannot read " + subject + ": " + e, e);
    }
  }

  private static InputStream open(String place) throws Exception {
    if (!place.startsWith(RESOURCE_PREFIX)) {
      return new FileInputStream(place);
    }
    String path = place.substring(RESOURCE_PREFIX.length()).replaceFirst("^/", "");
    ClassLoader loader = PolicySource.class.getClassLoader();
    loader = loader != null ? loader : ClassLoader.getSystemClassLoader();
    for (; loader != null; loader = loader.getParent()) {
      InputStream found = openIn(loader, path);
      if (found != null) {
        return found;
      }
    }
    return hasModules() ? openInApplicationModules(path) : null;
  }

  private static InputStream openIn(ClassLoader loader, String path) throws Exception {
    URL resource;
    if (loader instanceof URLClassLoader) {
      resource = ((URLClassLoader) loader).findResource(path);
    } else if (hasModules() && Jdk.owns(loader.getClass())) {
      return openInModule(ClassLoader.class.getMethod("getUnnamedModule").invoke(loader), path);
    } else {
      resource = loader.getResource(path);
    }
    return resource == null ? null : LibraryFiles.open(resource);
  }

  private static InputStream openInApplicationModules(String path) throws Exception {
    Class<?> layer = Class.forName("java.lang.ModuleLayer");
    Object boot = layer.getMethod("boot").invoke(null);
    for (Object module : (Set<?>) layer.getMethod("modules").invoke(boot)) {
      String name = (String) module.getClass().getMethod("getName").invoke(module);
      boolean isJdks = name.startsWith("java.") || name.startsWith("jdk.");
      InputStream found = isJdks ? null : openInModule(module, path);
      if (found != null) {
        return found;
      }
    }
    return null;
  }

  private static InputStream openInModule(Object module, String path) throws Exception {
    return (InputStream)
        module.getClass().getMethod("getResourceAsStream", String.class).invoke(module, path);
  }

  private static boolean hasModules() {
    return Jdk.has("java.lang.Module");
  }
}
