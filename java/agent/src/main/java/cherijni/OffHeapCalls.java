package cherijni;

import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;

/**
 * What the agent has a class call instead of its own allocations, under the policy key {@code
 * off-heap}. Applications use {@link Sandboxes#allocate}. The last two arguments of each method are
 * the calling class and the name of the sandbox class.
 */
public final class OffHeapCalls {
  private static final ClassValue<AtomicReference<OffHeap>> ARENAS =
      new ClassValue<AtomicReference<OffHeap>>() {
        @Override
        protected AtomicReference<OffHeap> computeValue(Class<?> type) {
          return new AtomicReference<>();
        }
      };

  private OffHeapCalls() {}

  /** Replaces {@link ByteBuffer#allocateDirect}. */
  public static ByteBuffer allocateDirect(int capacity, Class<?> caller, String name) {
    return arenaOf(caller, name).allocateBuffer(capacity);
  }

  /** Replaces {@code Unsafe.allocateMemory}. */
  public static long allocateMemory(Object unsafe, long size, Class<?> caller, String name) {
    Objects.requireNonNull(unsafe);
    if (size < 0) {
      throw new IllegalArgumentException("cannot allocate " + size + " bytes");
    }
    return size == 0 ? 0 : arenaOf(caller, name).allocate(size);
  }

  /** Returns what to give {@code Unsafe.reallocateMemory}, which keeps a block in its arena. */
  public static long orNewBlock(long address, Class<?> caller, String name) {
    return address != 0 ? address : arenaOf(caller, name).allocate(0);
  }

  private static OffHeap arenaOf(Class<?> caller, String name) {
    AtomicReference<OffHeap> known = ARENAS.get(caller);
    OffHeap arena = known.get();
    if (arena == null || !arena.isNamed(name)) {
      arena = OffHeap.of(name, Privileged.loaderOf(caller));
      known.set(arena);
    }
    return arena;
  }
}
