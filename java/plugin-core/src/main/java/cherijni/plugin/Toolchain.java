package cherijni.plugin;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** Runs {@code cheri-cc}, unless the command and every file that it reads are as they were. */
final class Toolchain {
  private final Path bin;
  private final File directory;
  private final BuildLog log;

  /** Each file is read once. An object is first read for the link, which is after it was made. */
  private final Map<Path, String> checksums = new HashMap<>();

  Toolchain(File home, File directory, BuildLog log) throws BuildFailure {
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
                    new BuildFailure(
                        "cheri-cc is not in "
                            + folders
                            + ": put it on PATH, or set the property cheri.home to the folder"
                            + " where CHERI JNI is installed"));
  }

  static boolean isSource(Path file) {
    return (file.toString().endsWith(".c") || isCxx(file)) && Files.isRegularFile(file);
  }

  static boolean isCxx(Path file) {
    return file.getFileName().toString().matches(".*\\.(cc|cpp|cxx|C)");
  }

  void compile(Path source, List<String> flags, Path object) throws IOException, BuildFailure {
    String step = "Compiling " + directory.toPath().relativize(source);
    List<String> command = command(isCxx(source), flags);
    command.add(source.toString());
    // The headers are found afresh, since a new one may hide one that was used before.
    List<String> headers =
        MakeRule.prerequisites(ask(step, with(command, "-M", "-MT", "object", "-MF", "-")));
    make(step, with(command, "-c", "-o", object.toString()), headers, object);
  }

  void link(List<Path> objects, boolean cxx, List<String> flags, Path library)
      throws IOException, BuildFailure {
    List<String> arguments = objects.stream().map(Path::toString).collect(Collectors.toList());
    arguments.addAll(flags);
    List<String> command = with(command(cxx, arguments), "-shared", "-o", library.toString());
    if (!make("Linking " + library.getFileName(), command, Collections.emptyList(), library)) {
      log.progress.accept(library.getFileName() + " is up to date");
    }
  }

  private List<String> command(boolean cxx, List<String> arguments) {
    List<String> command = new ArrayList<>(arguments);
    command.add(0, bin.resolve(cxx ? "cheri-c++" : "cheri-cc").toString());
    return command;
  }

  private static List<String> with(List<String> command, String... more) {
    List<String> longer = new ArrayList<>(command);
    Collections.addAll(longer, more);
    return longer;
  }

  /** Returns whether the command had to run. */
  private boolean make(String step, List<String> command, List<String> headers, Path output)
      throws IOException, BuildFailure {
    List<String> inputs = new ArrayList<>(headers);
    Collections.addAll(inputs, ask(step, with(command, "--print-inputs")).trim().split("\n", -1));
    // Taken first, so that a file which is edited during the command counts as changed next time.
    StringBuilder state = new StringBuilder(String.join("\n", command));
    for (String input : inputs) {
      state.append('\n').append(input).append(' ').append(checksumOf(input));
    }
    byte[] expected = state.toString().getBytes(UTF_8);
    Path stamp = Paths.get(output + ".stamp");
    if (Files.exists(output)
        && Files.exists(stamp)
        && Arrays.equals(Files.readAllBytes(stamp), expected)) {
      return false;
    }
    log.progress.accept(step);
    Files.createDirectories(output.getParent());
    Files.deleteIfExists(stamp);
    run(step, command, log.warnings);
    Files.write(stamp, expected);
    return true;
  }

  /** Times are no guide: archives and reproducible builds give different files the same one. */
  private String checksumOf(String input) throws IOException {
    Path file = directory.toPath().resolve(input);
    if (!checksums.containsKey(file)) {
      try {
        byte[] sum = MessageDigest.getInstance("SHA-256").digest(Files.readAllBytes(file));
        checksums.put(file, Base64.getEncoder().encodeToString(sum));
      } catch (NoSuchAlgorithmException e) {
        throw new IllegalStateException(e);
      }
    }
    return checksums.get(file);
  }

  /** Runs a command that only reports. The real one will give its warnings again. */
  private String ask(String step, List<String> command) throws IOException, BuildFailure {
    return run(step, command, repeated -> {});
  }

  /** Returns the command's standard output. */
  private String run(String step, List<String> command, Consumer<String> warnings)
      throws IOException, BuildFailure {
    log.commands.accept(String.join(" ", command));
    Path errors = Files.createTempFile("cheri-cc", ".log");
    Process process = null;
    try {
      process =
          new ProcessBuilder(command).directory(directory).redirectError(errors.toFile()).start();
      String output;
      try (BufferedReader reader =
          new BufferedReader(new InputStreamReader(process.getInputStream(), UTF_8))) {
        output = reader.lines().collect(Collectors.joining("\n"));
      }
      int status = process.waitFor();
      String messages = new String(Files.readAllBytes(errors), UTF_8).trim();
      if (status != 0) {
        throw new BuildFailure(step + " failed:\n" + messages);
      }
      if (!messages.isEmpty()) {
        warnings.accept(messages);
      }
      return output;
    } catch (InterruptedException e) {
      process.destroy();
      Thread.currentThread().interrupt();
      throw new InterruptedIOException(step);
    } finally {
      Files.delete(errors);
    }
  }
}
