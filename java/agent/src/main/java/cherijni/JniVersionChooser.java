package cherijni;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.ClassFileTransformer;
import java.net.JarURLConnection;
import java.net.URI;
import java.net.URL;
import java.nio.ByteBuffer;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.security.ProtectionDomain;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * A multi-release jar may call its library through the JNI up to JDK 21, and through the foreign
 * function API after that. The second way cannot reach a sandbox, so such a package gets the
 * classes that it has on JDK 21.
 */
final class JniVersionChooser implements ClassFileTransformer {
  private static final int FIRST_FOREIGN_RELEASE = 22;
  private static final int FIRST_FOREIGN_CLASS_VERSION = 66;
  private static final int MOST_CLASS_BYTES = 16 << 20;
  private static final String VERSIONS = "META-INF/versions/";
  private static final Pattern CLASS_ENTRY =
      Pattern.compile("(?:" + VERSIONS + "([0-9]{1,4})/)?(.*)\\.class");

  private final Predicate<String> isKeptOut;

  /** For each package that has been looked at, the classes that replace its own, by name. */
  private final Map<ProtectionDomain, Map<String, Map<String, byte[]>>> replacements =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** {@code isKeptOut} says whether the JVM will not load a library with that file name. */
  JniVersionChooser(Predicate<String> isKeptOut) {
    this.isKeptOut = isKeptOut;
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String className, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (loader == null
        || className == null
        || old != null
        || ByteBuffer.wrap(bytes).getChar(6) < FIRST_FOREIGN_CLASS_VERSION) {
      return null;
    }
    Map<String, Map<String, byte[]>> packages =
        replacements.computeIfAbsent(domain, unused -> new ConcurrentHashMap<>());
    // The search may load other classes, so it runs under no lock.
    if (!packages.containsKey(packageOf(className))) {
      PrivilegedAction<Map<String, byte[]>> search = () -> replacementsBeside(className, loader);
      packages.putIfAbsent(packageOf(className), AccessController.doPrivileged(search));
    }
    return packages.get(packageOf(className)).get(className);
  }

  private Map<String, byte[]> replacementsBeside(String className, ClassLoader loader) {
    URL resource = loader.getResource(className + ".class");
    int end = resource == null ? -1 : resource.toString().lastIndexOf("!/" + VERSIONS);
    if (end < 0) {
      return Collections.emptyMap();
    }
    try {
      URL root = URI.create(resource.toString().substring(0, end) + "!/").toURL();
      JarURLConnection connection = (JarURLConnection) root.openConnection();
      connection.setUseCaches(false);
      try (JarFile jar = connection.getJarFile()) {
        return hasLibraryThatIsKeptOut(jar)
            ? replacementsIn(jar, packageOf(className))
            : Collections.emptyMap();
      }
    } catch (IOException | RuntimeException e) {
      // The JVM would ignore the exception. The package then finds no symbol in its library.
      Log.error("cannot tell whether " + className + " has a version that uses the JNI", e);
      return Collections.emptyMap();
    }
  }

  private boolean hasLibraryThatIsKeptOut(JarFile jar) {
    return jar.stream()
        .map(entry -> entry.getName().substring(entry.getName().lastIndexOf('/') + 1))
        .anyMatch(name -> name.endsWith(".so") && isKeptOut.test(name));
  }

  private static Map<String, byte[]> replacementsIn(JarFile jar, String wanted) throws IOException {
    Map<String, TreeMap<Integer, JarEntry>> versions = new HashMap<>();
    for (JarEntry entry : Collections.list(jar.entries())) {
      Matcher parts = CLASS_ENTRY.matcher(entry.getName());
      if (parts.matches() && packageOf(parts.group(2)).equals(wanted)) {
        int release = parts.group(1) == null ? 0 : Integer.parseInt(parts.group(1));
        versions.computeIfAbsent(parts.group(2), unused -> new TreeMap<>()).put(release, entry);
      }
    }
    Map<String, byte[]> older = new HashMap<>();
    boolean looksUpSymbols = false;
    for (Map.Entry<String, TreeMap<Integer, JarEntry>> each : versions.entrySet()) {
      Map<Integer, JarEntry> later = each.getValue().tailMap(FIRST_FOREIGN_RELEASE);
      for (JarEntry entry : later.values()) {
        looksUpSymbols |= new String(read(jar, entry), ISO_8859_1).contains("foreign/SymbolLookup");
      }
      Map.Entry<Integer, JarEntry> earlier = each.getValue().lowerEntry(FIRST_FOREIGN_RELEASE);
      if (earlier != null && !later.isEmpty()) {
        older.put(each.getKey(), read(jar, earlier.getValue()));
      }
    }
    return looksUpSymbols && older.values().stream().anyMatch(JniVersionChooser::hasNativeMethod)
        ? older
        : Collections.emptyMap();
  }

  private static byte[] read(JarFile jar, JarEntry entry) throws IOException {
    try (InputStream input = jar.getInputStream(entry)) {
      return LibraryFiles.read(input, MOST_CLASS_BYTES);
    }
  }

  private static boolean hasNativeMethod(byte[] classFile) {
    boolean[] found = {false};
    ClassVisitor visitor =
        new ClassVisitor(Opcodes.ASM9) {
          @Override
          public MethodVisitor visitMethod(
              int access, String name, String descriptor, String signature, String[] exceptions) {
            found[0] |= (access & Opcodes.ACC_NATIVE) != 0;
            return null;
          }
        };
    new ClassReader(classFile).accept(visitor, ClassReader.SKIP_CODE);
    return found[0];
  }

  private static String packageOf(String className) {
    return className.substring(0, className.lastIndexOf('/') + 1);
  }
}
