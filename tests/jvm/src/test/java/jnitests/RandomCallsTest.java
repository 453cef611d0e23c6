package jnitests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandbox;
import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;

/**
 * Random JNI calls with wrong arguments harm neither the JVM, nor Java's types, nor the canaries
 * around delegated memory. {@code -Dsuites.sequences=N} sets the length of the run.
 */
class RandomCallsTest {
  private static final int SEQUENCES = Integer.getInteger("suites.sequences", 20_000);
  private static final byte CANARY = 0x5a;
  private static final int WRITABLE_FROM = 16;
  private static final int WRITABLE_TO = 32;

  @Sandbox(SandboxClass = "probe")
  private static native void run(int seed, Object[] objects, Member[] members, ByteBuffer progress);

  /** What the calls work on. */
  @SuppressWarnings("UnusedMethod")
  private static final class Target {
    static String shared = "shared";

    final int fixed = Integer.parseInt("23");
    boolean flag;
    int number;
    long wide;
    String text = "text";
    Target next;
    int[] ints = new int[4];
    String[] strings = new String[2];
    boolean[] flags = new boolean[4];

    Target(int number) {
      this.number = number;
    }

    int add(int amount) {
      return number + amount;
    }

    Object keep(String kept) {
      text = kept;
      return this;
    }

    static void link(Target target, int number) {
      target.next = new Target(number);
    }
  }

  @Test
  @Policy("on-fault = continue")
  void inOneLongLivedSandbox() throws ReflectiveOperationException {
    runSequences(SEQUENCES);
  }

  @Test
  @Policy("arrays = pin")
  void inFreshSandboxesThatPin() throws ReflectiveOperationException {
    runSequences(SEQUENCES / 10);
  }

  private static void runSequences(int count) throws ReflectiveOperationException {
    Sandboxes.bind(RandomCallsTest.class);
    ByteBuffer progress = ByteBuffer.allocateDirect(4).order(ByteOrder.nativeOrder());
    ByteBuffer memory = ByteBuffer.allocateDirect(WRITABLE_TO + 16);
    while (memory.hasRemaining()) {
      memory.put(CANARY);
    }
    memory.position(WRITABLE_FROM).limit(WRITABLE_TO);
    ByteBuffer writable = memory.slice();
    memory.clear();

    Set<SandboxFault.Kind> kinds = EnumSet.noneOf(SandboxFault.Kind.class);
    for (int seed = 0; seed < count; seed++) {
      Random random = new Random(seed * 0x9e3779b97f4a7c15L);
      Target target = new Target(seed);
      Object[] objects = {
        target,
        Target.class,
        "a string",
        target.ints,
        target.strings,
        target.flags,
        new byte[5000],
        writable,
        memory.asReadOnlyBuffer(),
        new IllegalStateException(),
        IllegalStateException.class,
        int.class,
        null
      };
      try {
        run(
            random.nextInt(),
            some(Arrays.asList(objects), random).toArray(),
            someMembers(random),
            progress);
      } catch (SandboxFault fault) {
        kinds.add(fault.kind());
      } catch (RuntimeException | OutOfMemoryError | LinkageError thrownByTheSequence) {
        // A sequence may leave any exception pending.
      }
      assertSound(target, memory, "seed " + seed);
    }
    assertTrue(progress.getInt(0) > count, "too few calls got past the checks");
    assertTrue(kinds.size() >= 5, "too few kinds of fault: " + kinds);
  }

  /** A few values meet each other more often than many would. */
  private static <T> List<T> some(List<T> all, Random random) {
    Collections.shuffle(all, random);
    return all.subList(0, 1 + random.nextInt(3));
  }

  private static Member[] someMembers(Random random) throws NoSuchMethodException {
    List<Member> methods =
        Arrays.asList(
            Target.class.getDeclaredConstructor(int.class),
            Target.class.getDeclaredMethod("add", int.class),
            Target.class.getDeclaredMethod("keep", String.class),
            Target.class.getDeclaredMethod("link", Target.class, int.class));
    List<Member> members = new ArrayList<>(some(methods, random));
    members.addAll(some(Arrays.asList(Target.class.getDeclaredFields()), random));
    return members.toArray(new Member[0]);
  }

  private static void assertSound(Target target, ByteBuffer memory, String seed)
      throws IllegalAccessException {
    for (Field field : Target.class.getDeclaredFields()) {
      field.setAccessible(true);
      Object value = field.get(target);
      assertTrue(
          value == null || field.getType().isPrimitive() || field.getType().isInstance(value),
          seed);
    }
    for (Object element : target.strings == null ? new Object[0] : target.strings) {
      assertTrue(element == null || element.getClass() == String.class, seed);
    }
    boolean truth = Boolean.parseBoolean("true");
    for (boolean flag : target.flags == null ? new boolean[0] : target.flags) {
      assertTrue(!flag || flag == truth, seed);
    }
    for (int i = 0; i < memory.capacity(); i++) {
      assertTrue(memory.get(i) == CANARY || (i >= WRITABLE_FROM && i < WRITABLE_TO), seed);
    }
    assertEquals(23, target.fixed, seed);
  }
}
