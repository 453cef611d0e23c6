package cherijni;

/** What a sandbox class may be called. The name is part of a file name and of policy keys. */
final class SandboxNames {
  private SandboxNames() {}

  static boolean isValid(String name) {
    return name.matches("[A-Za-z0-9_][A-Za-z0-9_+.-]*") && !name.endsWith(".so");
  }

  static String complaint(String name) {
    return "\""
        + name
        + "\" is not the name of a sandbox class: for libsum.so write \"sum\", using only letters,"
        + " digits and _ + . -";
  }
}
