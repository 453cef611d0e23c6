package cherijni.plugin;

import java.io.File;
import java.io.IOException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A project's C and C++. Its folder {@code NAME}, or its file {@code NAME.c}, is one class. */
public final class SourceFolder {
  /** Below the project's folder. */
  public static final String USUAL_PLACE = "src/main/c";

  private final File project;
  private final Path root;
  private final Flags flags;
  private final BuildLog log;

  public SourceFolder(File project, File root, Flags flags, BuildLog log) {
    this.project = project;
    this.root = root.toPath();
    this.flags = flags;
    this.log = log;
  }

  /**
   * Leaves a sandbox class in {@code output} for each name, and none whose sources have gone.
   *
   * @param home where CHERI JNI is installed, or null to search {@code PATH}
   * @param work keeps what lets the next build skip the steps that have not changed
   */
  public void build(File home, File work, File output) throws IOException, BuildFailure {
    Map<String, List<Path>> classes = findSources();
    String[] built = work.list();
    for (String name : built == null ? new String[0] : built) {
      if (!classes.containsKey(name)) {
        Files.deleteIfExists(output.toPath().resolve(libraryOf(name)));
      }
    }
    if (classes.isEmpty()) {
      passOver();
      return;
    }
    Files.createDirectories(output.toPath());
    Toolchain toolchain = new Toolchain(home, project, log);
    for (Map.Entry<String, List<Path>> entry : classes.entrySet()) {
      String name = entry.getKey();
      // An unchanged time keeps the jar up to date.
      Files.copy(
          buildOne(toolchain, name, entry.getValue(), work.toPath().resolve(name)),
          output.toPath().resolve(libraryOf(name)),
          StandardCopyOption.REPLACE_EXISTING,
          StandardCopyOption.COPY_ATTRIBUTES);
    }
  }

  /** A module that has no C may inherit the plugin. Any other empty folder is a mistake. */
  private void passOver() throws BuildFailure {
    if (Files.exists(root) || !root.equals(project.toPath().resolve(USUAL_PLACE))) {
      throw new BuildFailure(
          "no C or C++ in "
              + root
              + ": put a sandbox class's sources in a folder of its name there");
    }
    log.progress.accept("There is no " + USUAL_PLACE + ", so no sandbox class is built");
  }

  private Path buildOne(Toolchain toolchain, String name, List<Path> sources, Path work)
      throws IOException, BuildFailure {
    List<Path> objects = new ArrayList<>();
    for (Path source : sources) {
      Path object = work.resolve(root.relativize(source) + ".o");
      List<String> arguments = flags.toCompile(source);
      arguments.add("-I" + root.resolve(name));
      arguments.add("-I" + root);
      toolchain.compile(source, arguments, object);
      objects.add(object);
    }
    Path library = work.resolve(libraryOf(name));
    toolchain.link(objects, sources.stream().anyMatch(Toolchain::isCxx), flags.toLink(), library);
    return library;
  }

  private Map<String, List<Path>> findSources() throws IOException {
    Map<String, List<Path>> classes = new TreeMap<>();
    if (Files.isDirectory(root)) {
      try (Stream<Path> files = Files.walk(root, FileVisitOption.FOLLOW_LINKS)) {
        for (Path file : files.filter(Toolchain::isSource).sorted().collect(Collectors.toList())) {
          Path relative = root.relativize(file);
          String first = relative.getName(0).toString();
          String name = relative.getNameCount() > 1 ? first : first.replaceFirst("\\.[^.]*$", "");
          classes.computeIfAbsent(name, unused -> new ArrayList<>()).add(file);
        }
      }
    }
    return classes;
  }

  private static String libraryOf(String name) {
    return "lib" + name + ".so";
  }
}
