package cherijni;

import cherijni.FoundLibrary.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * A scan's result: a policy whose comments list the libraries. It grants nothing, and never lets a
 * library load with no sandbox, whatever the jars hold.
 */
final class StartingPolicy {
  private static final Pattern WITH_SYSTEM = Pattern.compile("(\\w[-\\w]*?)(\\.so)?[-_]linux.*");

  private final Catalog catalog;
  private final List<FoundLibrary> scanned;
  private final Map<String, List<FoundLibrary>> byName =
      new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
  private final StringBuilder text = new StringBuilder();

  StartingPolicy(LibraryFinder finder, Catalog catalog) {
    this.catalog = catalog;
    scanned = finder.libraries();
    comment("A starting policy from cheri-jni scan. It grants no files, network or Java classes.");
    comment("Run your tests with it: the log has the line to add for each thing that is denied.");
    comment("A library that gets addresses as longs, as Netty's do, also needs the key off-heap.");
    finder.problems().forEach(problem -> comment("NOT SCANNED: " + problem));
    for (FoundLibrary library : scanned) {
      if (library.kind != Kind.FOREIGN) {
        byName.computeIfAbsent(library.name(), unused -> new ArrayList<>()).add(library);
      }
    }
    List<FoundLibrary> foreign = only(Kind.FOREIGN, scanned);
    byName.forEach(this::describe);
    if (!foreign.isEmpty()) {
      text.append('\n');
      comment("These are for other systems, and need no line:");
      list(foreign);
    }
    if (scanned.isEmpty()) {
      comment("No native library was found.");
    }
  }

  @Override
  public String toString() {
    return text.toString();
  }

  private void describe(String name, List<FoundLibrary> local) {
    text.append('\n');
    list(local);
    List<FoundLibrary> plain = only(Kind.JNI, local);
    if (!plain.isEmpty()) {
      choose(name, plain);
    } else if (!only(Kind.SANDBOX_CLASS, local).isEmpty()) {
      comment("This is a sandbox class.");
      set(name, "isolation", "capability");
    } else if (!only(Kind.NOT_JNI, local).isEmpty()) {
      comment("This exports no JNI function. A library that links against it must name it with");
      comment("the key needs. The foreign function API would give it no sandbox.");
      putInProcess(name, only(Kind.NOT_JNI, local));
    } else {
      comment("This is part of CHERI JNI.");
    }
  }

  private void choose(String name, List<FoundLibrary> versions) {
    List<FoundLibrary> present = classesNamed(name, scanned);
    List<FoundLibrary> installed = classesNamed(name, catalog.installed);
    // One that the application already has would be found before one that is added.
    List<FoundLibrary> candidates = present.isEmpty() ? installed : present;
    FoundLibrary fitting =
        candidates.stream().filter(c -> replacesAll(c, versions)).findFirst().orElse(null);
    if (fitting != null) {
      Place place = fitting.place.jar == null ? fitting.place : fitting.place.jar;
      comment(
          present.isEmpty()
              ? "A ready-made class suits it. Add " + place + " to the class path."
              : "The sandbox class in " + place + " replaces it.");
      pointToRecipe("For what differs from the jar's own library", name);
      set(name, "isolation", "capability");
      return;
    }
    comment(
        candidates.isEmpty()
            ? "A process suits it, as no sandbox class for it is installed."
            : "A process suits it, as " + candidates.get(0).place + " is for another version.");
    pointToRecipe("For exact bounds", name);
    putInProcess(name, versions);
  }

  private void pointToRecipe(String purpose, String name) {
    if (catalog.targets.containsKey(name)) {
      comment(purpose + ", see sandbox-classes/" + catalog.targets.get(name) + " in CHERI JNI.");
    }
  }

  private void putInProcess(String fullName, List<FoundLibrary> versions) {
    String brief = withoutSystem(fullName);
    long namesakes =
        byName.keySet().stream().filter(n -> withoutSystem(n).equalsIgnoreCase(brief)).count();
    String name = namesakes == 1 ? brief : fullName;
    set(name, "isolation", "process");
    // A jar may unpack it under any name.
    versions.stream().map(v -> v.checksum).distinct().forEach(sum -> set(name, "library", sum));
    if (!name.equals(fullName)) {
      // The jar's next version has another checksum, and may not be named after the brief name.
      set(name, "library", "lib" + fullName + "*");
    }
  }

  /** Gives {@code rocksdbjni} for {@code rocksdbjni-linux64}, as every grant must repeat it. */
  private static String withoutSystem(String name) {
    Matcher match = WITH_SYSTEM.matcher(name);
    return match.matches() ? match.group(1) : name;
  }

  /** A class that records no checksum is left for the agent to compare, function by function. */
  private static boolean replacesAll(FoundLibrary sandboxClass, List<FoundLibrary> versions) {
    return sandboxClass.replaced.isEmpty()
        || versions.stream().allMatch(v -> replacesOneBeside(sandboxClass, v, versions));
  }

  /** A jar may hold several builds of one version. */
  private static boolean replacesOneBeside(
      FoundLibrary sandboxClass, FoundLibrary version, List<FoundLibrary> versions) {
    return sandboxClass.replaced.contains(version.checksum)
        || (version.place.jar != null
            && versions.stream()
                .filter(other -> version.place.jar.equals(other.place.jar))
                .anyMatch(other -> sandboxClass.replaced.contains(other.checksum)));
  }

  private static List<FoundLibrary> classesNamed(String name, List<FoundLibrary> libraries) {
    List<FoundLibrary> classes = only(Kind.SANDBOX_CLASS, libraries);
    classes.removeIf(library -> !library.name().equalsIgnoreCase(name));
    return classes;
  }

  private static List<FoundLibrary> only(Kind kind, List<FoundLibrary> libraries) {
    return libraries.stream()
        .filter(library -> library.kind == kind)
        .collect(Collectors.toCollection(ArrayList::new));
  }

  private void list(List<FoundLibrary> files) {
    files.forEach(file -> comment(file.place.toString()));
  }

  private void comment(String line) {
    text.append("# ").append(line).append('\n');
  }

  private void set(String name, String key, String value) {
    text.append(name).append('.').append(key).append(" = ").append(value).append('\n');
  }
}
