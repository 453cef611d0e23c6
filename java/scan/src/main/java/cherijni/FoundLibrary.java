package cherijni;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a scan keeps of one library's file. */
final class FoundLibrary {
  enum Kind {
    /** A plain library that exports what a JVM calls, or whose exports cannot be read. */
    JNI,
    NOT_JNI,
    SANDBOX_CLASS,
    /** It cannot be loaded on x86-64 Linux with glibc. */
    FOREIGN,
    /** One of CHERI JNI's own. */
    RUNTIME
  }

  private static final int MAX_SANDBOX_CLASS_BYTES = 128 << 20;
  private static final int MOST_REPLACED = 1000;
  private static final int MAX_NAME = 64;

  /** How {@code cheri-cc} records a library that the class replaces. */
  private static final Pattern REPLACES = Pattern.compile(" --replaces=(sha256:[0-9a-f]{64})");

  /** The C libraries of musl, Android, the BSDs and Solaris. That of glibc is {@code libc.so.6}. */
  private static final Pattern OTHER_LIBC = Pattern.compile("\0libc\\.(?!so\\.6\0)(so|musl)");

  /** Some builds name no C library, and only their folder in the jar tells. */
  private static final Pattern OTHER_SYSTEM =
      Pattern.compile("(?i)(^|/)((free|open|net)bsd|sunos|solaris)[-_/]");

  final Place place;
  final Kind kind;

  /** Null unless it is a plain library for this system. */
  final String checksum;

  /** The checksums that a sandbox class records. */
  final Set<String> replaced;

  private FoundLibrary(Place place, Kind kind, String checksum, Set<String> replaced) {
    this.place = place;
    this.kind = kind;
    this.checksum = checksum;
    this.replaced = replaced;
  }

  static FoundLibrary foreign(Place place) {
    return new FoundLibrary(place, Kind.FOREIGN, null, Collections.emptySet());
  }

  /** Reads an x86-64 ELF file. */
  static FoundLibrary read(File file, Place place) throws IOException {
    if (place.path.startsWith("cherijni/linux-x86_64/")) {
      return new FoundLibrary(place, Kind.RUNTIME, null, Collections.emptySet());
    }
    PlainLibrary library = new PlainLibrary(file);
    PlainLibrary.Contents contents = library.contents();
    if (contents.isSandboxClass) {
      return new FoundLibrary(place, Kind.SANDBOX_CLASS, null, replacedBy(file));
    }
    if (OTHER_LIBC.matcher(contents.dynamicNames).find()
        || (place.jar != null && OTHER_SYSTEM.matcher(place.path).find())) {
      return foreign(place);
    }
    boolean isJni = contents.jniFunctions == null || !contents.jniFunctions.isEmpty();
    return new FoundLibrary(
        place, isJni ? Kind.JNI : Kind.NOT_JNI, library.checksum(), Collections.emptySet());
  }

  /** Its file's name without {@code lib}, the version and the extension, if a key can hold that. */
  String name() {
    String fileName = place.fileName();
    String name =
        fileName.length() > 2 * MAX_NAME
            ? ""
            : fileName
                .replaceFirst("^lib", "")
                .replaceFirst("\\.(so(\\.[0-9.]*)?|dll|dylib|jnilib|a)$", "");
    // A sandbox class has exactly the name of its file.
    name = kind == Kind.SANDBOX_CLASS ? name : name.replaceFirst("-[0-9][-_.0-9]*$", "");
    if (name.length() <= MAX_NAME
        && SandboxNames.isValid(name)
        && !name.matches("(?i).*\\.syscall(\\..*)?")) {
      return name;
    }
    int digits = PlainLibrary.CHECKSUM_PREFIX.length();
    return checksum == null ? "unnamed" : "unnamed-" + checksum.substring(digits, digits + 12);
  }

  /** Searches the bytes, as only a trusted sandbox class may be loaded and asked. */
  private static Set<String> replacedBy(File file) throws IOException {
    if (file.length() > MAX_SANDBOX_CLASS_BYTES) {
      throw new IOException("it is too large for a sandbox class");
    }
    Set<String> checksums = new HashSet<>();
    Matcher option = REPLACES.matcher(new String(Files.readAllBytes(file.toPath()), ISO_8859_1));
    while (checksums.size() < MOST_REPLACED && option.find()) {
      checksums.add(option.group(1));
    }
    return checksums;
  }
}
