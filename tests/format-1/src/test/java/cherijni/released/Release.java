package cherijni.released;

import java.nio.file.Path;
import java.nio.file.Paths;

/** Where {@code make test-format-1} puts the release, and what its compiler builds. */
final class Release {
  static final Path CLASSES = Paths.get(System.getProperty("cheri.build"), "format-1");
  static final Path SOURCES = CLASSES.resolve("release");

  private Release() {}
}
