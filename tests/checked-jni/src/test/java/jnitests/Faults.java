package jnitests;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import java.util.Arrays;
import org.junit.jupiter.api.function.Executable;

/** Assertions about faults and their messages. */
final class Faults {
  private Faults() {}

  static SandboxFault assertFaults(Executable call, SandboxFault.Kind... anyOf) {
    SandboxFault fault = assertThrows(SandboxFault.class, call);
    if (!Arrays.asList(anyOf).contains(fault.kind())) {
      throw new AssertionError(fault.kind() + " is not among " + Arrays.toString(anyOf), fault);
    }
    return fault;
  }

  static void assertSays(String text, String... parts) {
    for (String part : parts) {
      assertTrue(text.contains(part), "No \"" + part + "\" in: " + text);
    }
  }
}
