package cherijni;

import java.security.CodeSource;

/** A jar or folder, as one class loader sees it. */
final class Origin {
  private final ClassLoader loader;
  private final String location;

  Origin(Class<?> type) {
    loader = Privileged.loaderOf(type);
    location = locationOf(type);
  }

  boolean contains(Class<?> type) {
    return Privileged.loaderOf(type) == loader
        && location != null
        && location.equals(locationOf(type));
  }

  /** Empty for a class that its loader made from bytes; null for a proxy, which has no source. */
  private static String locationOf(Class<?> type) {
    CodeSource source = Privileged.domainOf(type).getCodeSource();
    if (source == null) {
      return null;
    }
    // Compared as text, because URL.equals resolves host names.
    return source.getLocation() == null ? "" : source.getLocation().toExternalForm();
  }
}
