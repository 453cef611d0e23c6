package jnitests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** Fuzzes the JVM's end of the channel. {@code -Dsuites.sequences} says for how long. */
class HostileHelperTest {
  private static final int CALLS = Integer.getInteger("suites.sequences", 4000);
  private static final int CALLS_FOR_EACH_SEED = 1000;

  @Test
  @Policy
  void plausibleNonsenseReachesNothingButItsArguments() throws Exception {
    Prebuilt bystander = new Prebuilt();
    bystander.countInObject();
    ByteBuffer whole = ByteBuffer.allocateDirect(48);
    ((java.nio.Buffer) whole).position(16).limit(32);
    ByteBuffer middle = whole.slice();
    Set<String> functions = new HashSet<>();
    for (int call = 0; call < CALLS; call++) {
      Subject subject = new Subject();
      try {
        Object result =
            Prebuilt.talkNonsense(
                call / CALLS_FOR_EACH_SEED, subject, new byte[40], middle, "text");
        assertTrue(result == null || result instanceof String);
      } catch (SandboxFault fault) {
        functions.add(fault.getMessage().replaceFirst("(?s):.*", ""));
      } catch (RuntimeException | LinkageError | OutOfMemoryError thrownByAHandler) {
        functions.add(thrownByAHandler.getClass().getName());
      }
      subject.snapshot();
      if (call % CALLS_FOR_EACH_SEED == CALLS_FOR_EACH_SEED - 1) {
        Sandboxes.resetGlobalSandbox("prebuilt");
      }
    }
    assertTrue(functions.size() > 100, functions.toString());
    ((java.nio.Buffer) whole).clear();
    assertEquals(0, whole.getLong(0) | whole.getLong(8) | whole.getLong(32) | whole.getLong(40));
    assertEquals(2, bystander.countInObject());
  }

  @Test
  @Policy("timeout = 20s")
  void aFalseCountOfLettersDoesNotKeepTheJvmServingAHelperThatHasEnded() {
    Faults.assertFaults(Prebuilt::miscountAndExit, SandboxFault.Kind.ABORT);
    assertEquals(1, Prebuilt.count());
  }

  @Test
  @Policy("timeout = 2s")
  void aScribbledMailboxEndsItsCallAndTheNextHelperWorks() {
    for (int seed = 0; seed < Math.max(1, CALLS / 4000); seed++) {
      int chosen = seed;
      assertThrows(
          SandboxFault.class,
          () -> {
            // The nonsense may happen to say that the call has returned.
            while (true) {
              Prebuilt.scribble(chosen);
            }
          });
      Sandboxes.resetGlobalSandbox("prebuilt");
      assertEquals(1, Prebuilt.count());
    }
  }
}
