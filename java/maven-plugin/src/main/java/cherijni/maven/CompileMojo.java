package cherijni.maven;

import java.io.File;
import java.io.IOException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.maven.plugin.AbstractMojo;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.plugins.annotations.LifecyclePhase;
import org.apache.maven.plugins.annotations.Mojo;
import org.apache.maven.plugins.annotations.Parameter;

/**
 * Builds C and C++ into sandbox classes, and puts them where they are packed into the jar. The
 * folder {@code NAME} in the source folder, or the file {@code NAME.c}, is the sandbox class NAME.
 */
@Mojo(name = "compile", defaultPhase = LifecyclePhase.COMPILE, threadSafe = true)
public final class CompileMojo extends AbstractMojo {
  /** The folder that CHERI JNI is installed in. Without it, {@code PATH} is searched. */
  @Parameter(property = "cheri.home")
  private File home;

  /** The folder that holds the sources. */
  @Parameter(defaultValue = "${project.basedir}/src/main/c")
  private File sourceDirectory;

  /** Flags for compiling and linking, after {@code -O2 -g}. */
  @Parameter private List<String> flags = new ArrayList<>();

  @Parameter(defaultValue = "${project.basedir}", readonly = true)
  private File projectDirectory;

  @Parameter(defaultValue = "${project.build.directory}/cheri-jni", readonly = true)
  private File workDirectory;

  @Parameter(defaultValue = "${project.build.outputDirectory}", readonly = true)
  private File outputDirectory;

  @Override
  public void execute() throws MojoExecutionException, MojoFailureException {
    try {
      Map<String, List<Path>> classes = findSources();
      Files.createDirectories(outputDirectory.toPath());
      removeAllBut(classes);
      Toolchain toolchain = new Toolchain(home, projectDirectory, getLog());
      for (Map.Entry<String, List<Path>> entry : classes.entrySet()) {
        build(toolchain, entry.getKey(), entry.getValue());
      }
    } catch (IOException e) {
      throw new MojoExecutionException("cannot build the sandbox classes: " + e, e);
    }
  }

  private void build(Toolchain toolchain, String name, List<Path> sources)
      throws IOException, MojoFailureException {
    Path work = workDirectory.toPath().resolve(name);
    List<String> common = new ArrayList<>(Arrays.asList("-O2", "-g"));
    common.addAll(flags);
    List<Path> objects = new ArrayList<>();
    for (Path source : sources) {
      Path object = work.resolve(sourceDirectory.toPath().relativize(source) + ".o");
      List<String> arguments = new ArrayList<>(common);
      arguments.add("-I" + sourceDirectory.toPath().resolve(name));
      arguments.add("-I" + sourceDirectory);
      toolchain.compile(source, arguments, object);
      objects.add(object);
    }
    Path library = work.resolve(libraryOf(name));
    toolchain.link(objects, sources.stream().anyMatch(Toolchain::isCxx), common, library);
    Path packed = outputDirectory.toPath().resolve(libraryOf(name));
    // An unchanged time keeps the jar up to date.
    Files.copy(
        library, packed, StandardCopyOption.REPLACE_EXISTING, StandardCopyOption.COPY_ATTRIBUTES);
  }

  private Map<String, List<Path>> findSources() throws IOException, MojoFailureException {
    Path root = sourceDirectory.toPath();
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
    if (classes.isEmpty()) {
      throw new MojoFailureException(
          "no C or C++ in "
              + root
              + ": put a sandbox class's sources in a folder of its name there");
    }
    return classes;
  }

  /** Keeps a sandbox class whose sources have gone out of the jar. */
  private void removeAllBut(Map<String, List<Path>> classes) throws IOException {
    String[] built = workDirectory.list();
    for (String name : built == null ? new String[0] : built) {
      if (!classes.containsKey(name)) {
        Files.deleteIfExists(outputDirectory.toPath().resolve(libraryOf(name)));
      }
    }
  }

  private static String libraryOf(String name) {
    return "lib" + name + ".so";
  }
}
