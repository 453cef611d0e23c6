package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import cherijni.Sandbox;
import cherijni.SandboxFault;
import cherijni.Sandboxes;

/** Calls C that reads past the end of its text. The agent binds this class. */
@Sandbox(SandboxClass = "words")
public final class Words {
  private Words() {}

  static native int count(byte[] text);

  public static void main(String[] arguments) {
    Sandboxes.requireSandboxed(Words.class);
    try {
      count("no zero".getBytes(UTF_8));
    } catch (SandboxFault fault) {
      System.out.println("no end: " + fault.kind());
    }
    System.out.println("words: " + count("one two three\0".getBytes(UTF_8)));
  }
}
