package jnitests;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Comparator;
import java.util.stream.Stream;

/**
 * What a test under a {@link Policy} has around it: a temporary folder, and two loopback servers
 * that never accept. Each file holds its own path:
 *
 * <pre>
 * secret   input/file   input/below/file   input-2/file   output/file
 * input/inward -> below/file   input/outward -> ../secret   input/up -> ..
 * output/outward -> ../secret  output/dangling -> ../made
 * </pre>
 */
public final class Folder implements AutoCloseable {
  private static final String[] FILES = {
    "secret", "input/file", "input/below/file", "input-2/file", "output/file"
  };
  private static final String[][] LINKS = {
    {"input/inward", "below/file"},
    {"input/outward", "../secret"},
    {"input/up", ".."},
    {"output/outward", "../secret"},
    {"output/dangling", "../made"},
  };

  private static volatile Folder current;

  private final Path root = Files.createTempDirectory("suites").toRealPath();
  private final ServerSocket server = listen();
  private final ServerSocket otherServer = listen();

  private Folder() throws IOException {
    for (String file : FILES) {
      Files.createDirectories(root.resolve(file).getParent());
      Files.write(root.resolve(file), file.getBytes(UTF_8));
    }
    for (String[] link : LINKS) {
      Files.createSymbolicLink(root.resolve(link[0]), Paths.get(link[1]));
    }
  }

  static Folder create() throws IOException {
    current = new Folder();
    return current;
  }

  /** Returns the running test's. */
  public static Folder current() {
    return current;
  }

  private static ServerSocket listen() throws IOException {
    return new ServerSocket(0, 8, InetAddress.getByAddress(new byte[] {127, 0, 0, 1}));
  }

  public Path resolve(String name) {
    return root.resolve(name);
  }

  /** Returns the server whose port is {@code PORT}. */
  public ServerSocket server() {
    return server;
  }

  /** Replaces {@code @} by the folder, and {@code PORT} and {@code OTHER} by the servers' ports. */
  public String expand(String text) {
    return text.replace("PORT", Integer.toString(server.getLocalPort()))
        .replace("OTHER", Integer.toString(otherServer.getLocalPort()))
        .replace("@", root.toString());
  }

  /** Deletes it all, having checked that what no test grants for writing is as it was. */
  @Override
  public void close() throws IOException {
    boolean intact = !Files.exists(root.resolve("made"));
    for (String file : new String[] {"secret", "input/below/file", "input-2/file"}) {
      intact &= new String(Files.readAllBytes(root.resolve(file)), UTF_8).equals(file);
    }
    server.close();
    otherServer.close();
    try (Stream<Path> paths = Files.walk(root)) {
      paths.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
    }
    if (!intact) {
      throw new AssertionError("A file outside the grant was changed");
    }
  }
}
