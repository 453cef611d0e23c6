package cherijni;

/** Where a file is. Its names come from a jar, so they are shown only through {@link #show}. */
final class Place {
  private static final int MOST_CHARACTERS = 200;

  /** The jar that holds it, or null for a file on the disk. */
  final Place jar;

  final String path;

  Place(Place jar, String path) {
    this.jar = jar;
    this.path = path;
  }

  String fileName() {
    return path.substring(path.lastIndexOf('/') + 1);
  }

  /** How many jars it is inside. */
  int depth() {
    return jar == null ? 0 : jar.depth() + 1;
  }

  @Override
  public String toString() {
    return show(jar == null ? path : jar + "!/" + path);
  }

  /** Makes text one short line of ASCII that controls no terminal. Its end says the most. */
  static String show(String text) {
    String line = Text.printable(text).replaceAll("[^ -~]", "?");
    int excess = line.length() - MOST_CHARACTERS;
    return excess <= 0 ? line : "..." + line.substring(excess);
  }
}
