package example;

import cherijni.Sandbox;
import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.nio.charset.StandardCharsets;

/** Calls C that trusts its arguments, and survives a wrong one. */
@Sandbox(SandboxClass = "checksum")
public final class Checksum {
  static {
    Sandboxes.bind(Checksum.class);
  }

  private Checksum() {}

  static native int adler(byte[] bytes, int length);

  public static void main(String[] arguments) {
    byte[] text = "Wikipedia".getBytes(StandardCharsets.UTF_8);
    try {
      adler(text, 1000);
    } catch (SandboxFault fault) {
      System.out.println("too long: " + fault.kind());
    }
    System.out.printf("checksum: %08x%n", adler(text, text.length));
  }
}
