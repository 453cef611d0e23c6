package cherijni;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** The ready-made classes that are installed, and those that can be built. */
final class Catalog {
  private static final Pattern RECIPE =
      Pattern.compile("META-INF/cheri-jni/recipes/([^/]+)/([^/]+)\\.policy");

  final List<FoundLibrary> installed;

  /** The target of {@code make}, by the name of the library. */
  final Map<String, String> targets;

  Catalog(List<FoundLibrary> installed, Map<String, String> targets) {
    this.installed = installed;
    this.targets = targets;
  }

  static Catalog beside(File ownJar) throws IOException {
    LibraryFinder finder = new LibraryFinder(ScanLimits.usual());
    File[] jars =
        ownJar.getParentFile().listFiles((folder, name) -> name.matches("cheri-jni-.*\\.jar"));
    if (jars != null) {
      Arrays.stream(jars).sorted().forEach(finder::search);
    }
    Map<String, String> targets = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    try (ZipFile jar = new ZipFile(ownJar)) {
      for (ZipEntry entry : Collections.list(jar.entries())) {
        Matcher recipe = RECIPE.matcher(entry.getName());
        if (recipe.matches()) {
          targets.put(recipe.group(2), recipe.group(1));
        }
      }
    }
    return new Catalog(finder.libraries(), targets);
  }
}
