package cherijni;

import java.io.File;
import java.util.ArrayList;
import java.util.List;

/** What the runtime must know of a plain library that will run in helper processes. */
final class Prebuilt {
  /** Its {@code Java_} functions. */
  final List<String> functions;

  private final boolean hasOnLoad;
  private final String soname;
  private final List<String> needed;

  /** The caller holds the privileges. */
  Prebuilt(File file) {
    PlainLibrary.Contents contents = new PlainLibrary(file).contents();
    if (contents.jniFunctions == null) {
      throw new UnsatisfiedLinkError(
          Text.printable(file + " is not a library for x86-64 Linux, or has no section headers"));
    }
    hasOnLoad = contents.jniFunctions.remove("JNI_OnLoad");
    functions = new ArrayList<>(contents.jniFunctions);
    soname = contents.soname;
    needed = contents.needed;
  }

  /** False for a library that a jar loads only so that the next one finds it. */
  boolean hasJni() {
    return hasOnLoad || !functions.isEmpty();
  }

  boolean linksAgainst(Prebuilt other) {
    return needed.contains(other.soname);
  }
}
