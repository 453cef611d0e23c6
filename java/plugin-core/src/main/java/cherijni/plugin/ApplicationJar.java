package cherijni.plugin;

import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;

/** Makes an executable jar start the agent, and carry its policy. */
public final class ApplicationJar {
  /** The resource that the runtime reads when no property names a policy. */
  public static final String POLICY = "cherijni.policy";

  private static final String AGENT = "cherijni.Agent";
  private static final String AGENT_FILE = "cherijni/Agent.class";
  private static final String LAUNCHER_AGENT = "Launcher-Agent-Class";

  private final File file;

  public ApplicationJar(File file) {
    this.file = file;
  }

  /**
   * Writes a copy that holds the runtime and the policy at its root, where the JVM's own class
   * loader finds them even if the jar keeps its classes and dependencies further down.
   *
   * @param dependencies the application's class path, which must have {@code cheri-jni.jar}
   * @param policy null to leave the jar with the policy that it has, if any
   * @param output may be this jar, which stays as it was after a failure
   */
  public void embedAgent(Collection<File> dependencies, File policy, File output)
      throws IOException, BuildFailure {
    if (policy != null && !policy.isFile()) {
      throw new BuildFailure("the policy " + policy + " does not exist");
    }
    Path draft = Paths.get(output + ".tmp");
    try {
      try (JarFile jar = new JarFile(file, false);
          ZipFile runtime = new ZipFile(runtimeAmong(dependencies));
          ZipOutputStream zip =
              new ZipOutputStream(new BufferedOutputStream(Files.newOutputStream(draft)))) {
        checkCanBeRewritten(jar);
        write(jar, runtime, policy, zip);
      }
      Files.move(draft, output.toPath(), StandardCopyOption.REPLACE_EXISTING);
    } finally {
      Files.deleteIfExists(draft);
    }
  }

  private void write(JarFile jar, ZipFile runtime, File policy, ZipOutputStream zip)
      throws IOException, BuildFailure {
    Manifest manifest = withAgent(jar.getManifest());
    // What is added takes the manifest's time, so that a reproducible build stays so.
    long time = jar.getEntry(JarFile.MANIFEST_NAME).getTime();
    Map<String, ZipEntry> added = entriesToAdd(runtime);
    Set<String> written = new HashSet<>(added.keySet());
    // Readers of a stream expect the manifest at its start.
    begin("META-INF/", time, zip);
    begin(JarFile.MANIFEST_NAME, time, zip);
    manifest.write(zip);
    Collections.addAll(written, "META-INF/", JarFile.MANIFEST_NAME);
    if (policy != null) {
      begin(POLICY, time, zip);
      Files.copy(policy.toPath(), zip);
      written.add(POLICY);
    }
    for (ZipEntry entry : Collections.list(jar.entries())) {
      if (written.add(entry.getName())) {
        // This keeps a nested jar stored, as the launchers that read it in place require.
        ZipEntry same = new ZipEntry(entry);
        if (same.getMethod() != ZipEntry.STORED) {
          same.setCompressedSize(-1);
        }
        zip.putNextEntry(same);
        copy(jar, entry, zip);
      }
    }
    for (Map.Entry<String, ZipEntry> entry : added.entrySet()) {
      begin(entry.getKey(), time, zip);
      copy(runtime, entry.getValue(), zip);
    }
  }

  private Manifest withAgent(Manifest manifest) throws BuildFailure {
    Attributes main = manifest == null ? new Attributes() : manifest.getMainAttributes();
    if (!main.containsKey(Attributes.Name.MAIN_CLASS)) {
      throw new BuildFailure(
          file + " has no Main-Class, and only java -jar starts a jar's agent; add one");
    }
    String other = main.getValue(LAUNCHER_AGENT);
    if (other != null && !other.equals(AGENT)) {
      throw new BuildFailure(
          file + " already starts the agent " + other + "; start one of the two with -javaagent");
    }
    main.putIfAbsent(Attributes.Name.MANIFEST_VERSION, "1.0");
    main.putValue(LAUNCHER_AGENT, AGENT);
    main.putValue("Can-Retransform-Classes", "true");
    main.putValue("Can-Set-Native-Method-Prefix", "true");
    main.putIfAbsent(new Attributes.Name("Premain-Class"), AGENT);
    main.putIfAbsent(new Attributes.Name("Enable-Native-Access"), "ALL-UNNAMED");
    return manifest;
  }

  private void checkCanBeRewritten(JarFile jar) throws IOException, BuildFailure {
    if (jar.stream()
        .anyMatch(e -> e.getName().toUpperCase(Locale.ROOT).matches("META-INF/[^/]*\\.SF"))) {
      throw new BuildFailure(file + " is signed; embed the agent first, and sign the result");
    }
    try (InputStream start = Files.newInputStream(file.toPath())) {
      if (start.read() != 'P' || start.read() != 'K') {
        throw new BuildFailure(file + " begins with a script; embed the agent before you add that");
      }
    }
  }

  /** By their names in the application, which need not be a multi-release jar. */
  private static Map<String, ZipEntry> entriesToAdd(ZipFile runtime) {
    Map<String, ZipEntry> entries = new TreeMap<>();
    for (ZipEntry entry : Collections.list(runtime.entries())) {
      String name = entry.getName().replaceFirst("^META-INF/versions/[0-9]+/", "");
      if (name.startsWith("cherijni/") || name.startsWith("META-INF/licenses/")) {
        entries.put(name, entry);
      }
    }
    return entries;
  }

  private static File runtimeAmong(Collection<File> dependencies) throws IOException, BuildFailure {
    for (File dependency : dependencies) {
      if (dependency.isFile() && dependency.getName().matches("cheri-jni.*\\.jar")) {
        try (ZipFile jar = new ZipFile(dependency)) {
          if (jar.getEntry(AGENT_FILE) != null) {
            return dependency;
          }
        }
      }
    }
    throw new BuildFailure("the agent is in cherijni:cheri-jni; add that to the dependencies");
  }

  private static void begin(String name, long time, ZipOutputStream zip) throws IOException {
    ZipEntry entry = new ZipEntry(name);
    entry.setTime(time);
    zip.putNextEntry(entry);
  }

  private static void copy(ZipFile from, ZipEntry entry, OutputStream to) throws IOException {
    try (InputStream input = from.getInputStream(entry)) {
      byte[] block = new byte[8192];
      for (int n = input.read(block); n >= 0; n = input.read(block)) {
        to.write(block, 0, n);
      }
    }
  }
}
