package jnitests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandbox;
import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.EnumSet;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;

/**
 * Random JNI calls with wrong arguments harm neither the JVM, nor Java's types, nor the canaries
 * around delegated memory. {@code -Dsuites.sequences=N} sets the length of the run.
 */
class RandomCallsTest {
  private static final int SEQUENCES = Integer.getInteger("suites.sequences", 5000);

  @Sandbox(SandboxClass = "probe")
  private static native void run(int seed, Subject subject, ByteBuffer progress);

  @Test
  @Policy("on-fault = continue")
  void inOneLongLivedSandbox() throws IllegalAccessException {
    runSequences(SEQUENCES);
  }

  @Test
  @Policy("arrays = pin")
  void inFreshSandboxesThatPin() throws IllegalAccessException {
    runSequences(SEQUENCES / 5);
  }

  /** The threads share the C side's variables with no lock, and so each other's stale values. */
  @Test
  @Policy("on-fault = continue")
  void onThreadsThatRace() throws Exception {
    Threads.inParallel(
        3,
        () -> {
          runSequences(SEQUENCES / 3);
          return null;
        });
  }

  private static void runSequences(int count) throws IllegalAccessException {
    Sandboxes.bind(RandomCallsTest.class);
    ByteBuffer progress = ByteBuffer.allocateDirect(4).order(ByteOrder.nativeOrder());
    Set<SandboxFault.Kind> kinds = EnumSet.noneOf(SandboxFault.Kind.class);
    Random seeds = new Random(1);
    for (int i = 0; i < count; i++) {
      Subject subject = new Subject();
      try {
        run(seeds.nextInt(), subject, progress);
      } catch (SandboxFault fault) {
        kinds.add(fault.kind());
      } catch (RuntimeException | OutOfMemoryError | LinkageError thrownByTheSequence) {
        // A sequence may leave any exception pending.
      }
      assertSound(subject, "sequence " + i);
    }
    assertTrue(
        progress.getInt(0) > 10 * count,
        "too few steps got past the checks: " + progress.getInt(0));
    assertTrue(kinds.size() >= 6, "too few kinds of fault: " + kinds);
  }

  private static void assertSound(Subject subject, String sequence) throws IllegalAccessException {
    for (Field field : Subject.class.getDeclaredFields()) {
      field.setAccessible(true);
      Object value = field.get(subject);
      assertTrue(
          value == null || field.getType().isPrimitive() || field.getType().isInstance(value),
          sequence);
    }
    for (Object element : subject.strings) {
      assertTrue(element == null || element.getClass() == String.class, sequence);
    }
    boolean truth = Boolean.parseBoolean("true");
    for (boolean flag : subject.booleans) {
      assertTrue(!flag || flag == truth, sequence);
    }
    // Only the slice from 4 to 8 was ever delegated for writing.
    for (int i = 0; i < subject.direct.capacity(); i++) {
      assertTrue(subject.direct.get(i) == i || (i >= 4 && i < 8), sequence);
    }
    assertEquals(23, subject.fixed, sequence);
  }
}
