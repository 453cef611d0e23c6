package cherijni.maven;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.plugin.logging.Log;

/** Runs {@code cheri-cc}, unless the command and every file that it reads are as they were. */
final class Toolchain {
  private final Path bin;
  private final File directory;
  private final Log log;

  Toolchain(File home, File directory, Log log) throws MojoFailureException {
    this.directory = directory;
    this.log = log;
    String folders = home == null ? System.getenv("PATH") : new File(home, "bin").getPath();
    bin =
        Arrays.stream(String.valueOf(folders).split(File.pathSeparator, -1))
            .map(folder -> Paths.get(folder).toAbsolutePath())
            .filter(folder -> Files.isExecutable(folder.resolve("cheri-cc")))
            .findFirst()
            .orElseThrow(
                () ->
                    new MojoFailureException(
                        "cheri-cc is not in "
                            + folders
                            + ": put it on PATH, or pass -Dcheri.home=<where it is installed>"));
  }

  static boolean isSource(Path file) {
    return (file.toString().endsWith(".c") || isCxx(file)) && Files.isRegularFile(file);
  }

  static boolean isCxx(Path file) {
    return file.getFileName().toString().matches(".*\\.(cc|cpp|cxx|C)");
  }

  void compile(Path source, List<String> flags, Path object)
      throws IOException, MojoFailureException {
    Path rule = Paths.get(object + ".d");
    List<String> command = command(isCxx(source), flags);
    command.addAll(Arrays.asList("-MD", "-MT", "object", "-MF", rule.toString()));
    command.addAll(Arrays.asList("-c", source.toString(), "-o", object.toString()));
    if (!Files.exists(rule) || !isCurrent(object, command, inputsIn(rule))) {
      run("Compiling " + directory.toPath().relativize(source), command, object);
      record(object, command, inputsIn(rule));
    }
  }

  void link(List<Path> objects, boolean cxx, List<String> flags, Path library)
      throws IOException, MojoFailureException {
    List<String> arguments = objects.stream().map(Path::toString).collect(Collectors.toList());
    List<String> command = command(cxx, arguments);
    command.addAll(flags);
    command.addAll(Arrays.asList("-shared", "-o", library.toString()));
    List<Path> inputs = new ArrayList<>(objects);
    flags.stream().filter(flag -> flag.endsWith(".a")).map(Paths::get).forEach(inputs::add);
    if (isCurrent(library, command, inputs)) {
      log.info(library.getFileName() + " is up to date");
    } else {
      run("Linking " + library.getFileName(), command, library);
      record(library, command, inputs);
    }
  }

  private List<String> command(boolean cxx, List<String> arguments) {
    List<String> command = new ArrayList<>(arguments);
    command.add(0, bin.resolve(cxx ? "cheri-c++" : "cheri-cc").toString());
    return command;
  }

  private static List<Path> inputsIn(Path rule) throws IOException {
    return MakeRule.prerequisites(new String(Files.readAllBytes(rule), UTF_8)).stream()
        .map(Paths::get)
        .collect(Collectors.toList());
  }

  private boolean isCurrent(Path output, List<String> command, List<Path> inputs)
      throws IOException {
    return Files.exists(output)
        && Files.exists(stampOf(output))
        && Arrays.equals(Files.readAllBytes(stampOf(output)), describe(command, inputs));
  }

  private void record(Path output, List<String> command, List<Path> inputs) throws IOException {
    Files.write(stampOf(output), describe(command, inputs));
  }

  private static Path stampOf(Path output) {
    return Paths.get(output + ".stamp");
  }

  /** The command, with the time and size of the compiler and of each input. */
  private byte[] describe(List<String> command, List<Path> inputs) {
    StringBuilder text = new StringBuilder(String.join("\n", command));
    List<Path> files = new ArrayList<>(inputs);
    files.add(Paths.get(command.get(0)));
    for (Path path : files) {
      File file = directory.toPath().resolve(path).toFile();
      text.append('\n').append(file + " " + file.lastModified() + " " + file.length());
    }
    return text.toString().getBytes(UTF_8);
  }

  private void run(String step, List<String> command, Path output)
      throws IOException, MojoFailureException {
    log.info(step);
    log.debug(String.join(" ", command));
    Files.createDirectories(output.getParent());
    Files.deleteIfExists(stampOf(output));
    Process process =
        new ProcessBuilder(command).directory(directory).redirectErrorStream(true).start();
    try (BufferedReader reader =
        new BufferedReader(new InputStreamReader(process.getInputStream(), UTF_8))) {
      String messages = reader.lines().collect(Collectors.joining("\n"));
      if (process.waitFor() != 0) {
        throw new MojoFailureException(step + " failed:\n" + messages);
      }
      if (!messages.isEmpty()) {
        log.warn(messages);
      }
    } catch (InterruptedException e) {
      process.destroy();
      Thread.currentThread().interrupt();
      throw new InterruptedIOException(step);
    }
  }
}
