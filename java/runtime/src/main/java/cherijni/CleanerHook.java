package cherijni;

import java.util.Collections;
import java.util.Queue;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Takes the place of the action that frees a direct buffer. Memory that a sandbox may still reach
 * is left for the revoker to free.
 */
final class CleanerHook implements Runnable {
  /** Another copy of the runtime may have wrapped our hook in its own. */
  private static final Set<Object> HOOKED =
      Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<Object, Boolean>()));

  private static final Queue<CleanerHook> POSTPONED = new ConcurrentLinkedQueue<>();

  /** A free can run another hook, which must not go on through the queue in ever deeper calls. */
  private static final AtomicBoolean IS_CATCHING_UP = new AtomicBoolean();

  /** The size of the buffers that are hollow, and so no longer count as direct memory. */
  private static final AtomicLong HOLLOW_BYTES = new AtomicLong();

  private enum Kind {
    /** A buffer whose cleaner had an action of its own. */
    WRAPPED,
    /** A buffer of {@link OffHeap}'s. */
    OFF_HEAP,
    /** A block that {@link UnsafeMemory} is freeing. */
    BLOCK
  }

  private final Kind kind;
  private final long address;

  /** The cleaner's own action, or null. */
  private final Runnable action;

  /** As {@link NativeMemory#describe} gives it. For a wrapped buffer, only once it is hollow. */
  private final long[] allocation;

  private boolean isHollow;

  private CleanerHook(Kind kind, Runnable action, long address, long size) {
    this.kind = kind;
    this.action = action;
    this.address = address;
    allocation = new long[] {address, size, size};
  }

  /** Revokes a block, and frees it as soon as that is safe. */
  static void freeBlock(long address, long size) {
    new CleanerHook(Kind.BLOCK, null, address, size).run();
  }

  /** Returns the action that frees and unreserves a buffer in an arena. */
  static Runnable forOffHeap(long address, int capacity) {
    return new CleanerHook(Kind.OFF_HEAP, null, address, capacity);
  }

  /** Called by the native runtime. Returns the action that {@code cleaner} must run from now on. */
  static Runnable wrap(Object cleaner, Runnable action, long address) {
    Runnable hook = new CleanerHook(Kind.WRAPPED, action, address, 0);
    return HOOKED.add(cleaner) ? hook : action;
  }

  /** Frees what no sandbox can reach any more. Returns whether anything is left for later. */
  static boolean freePostponed() {
    for (int left = POSTPONED.size(); left > 0; left--) {
      freeOldest();
    }
    return !POSTPONED.isEmpty();
  }

  @Override
  public void run() {
    if (kind != Kind.WRAPPED) {
      NativeMemory.close(address);
    }
    // Two for each one keep the queue short, however fast buffers are freed.
    if (!POSTPONED.isEmpty() && IS_CATCHING_UP.compareAndSet(false, true)) {
      try {
        freeOldest();
        freeOldest();
      } finally {
        IS_CATCHING_UP.set(false);
      }
    }
    freeOrPostpone();
  }

  private static void freeOldest() {
    CleanerHook oldest = POSTPONED.poll();
    if (oldest != null) {
      oldest.freeOrPostpone();
    }
  }

  private void freeOrPostpone() {
    int answer = NativeMemory.release(address, kind == Kind.BLOCK);
    if (answer == NativeMemory.FREE) {
      freeNow();
      return;
    }
    if (answer == NativeMemory.HOLLOW && !isHollow) {
      hollow();
    }
    POSTPONED.add(this);
    RuntimeLoader.housekeeper().wakeRevoker();
  }

  private void hollow() {
    if (kind == Kind.WRAPPED && !NativeMemory.describe(action, allocation)) {
      return;
    }
    long size = allocation[1];
    if (kind != Kind.BLOCK) {
      // Hostile code could fill the pages again, so the JVM's limit applies to them separately.
      if (HOLLOW_BYTES.addAndGet(size) > NativeMemory.limit()) {
        HOLLOW_BYTES.addAndGet(-size);
        return;
      }
      NativeMemory.unreserve(size, (int) allocation[2]);
    }
    NativeMemory.discard(allocation[0], size);
    isHollow = true;
  }

  private void freeNow() {
    if (kind == Kind.BLOCK) {
      NativeMemory.free(address);
    } else if (isHollow) {
      UnsafeMemory.free(allocation[0]);
      HOLLOW_BYTES.addAndGet(-allocation[1]);
    } else if (kind == Kind.OFF_HEAP) {
      UnsafeMemory.free(address);
      NativeMemory.unreserve(allocation[1], (int) allocation[2]);
    } else {
      action.run();
    }
  }
}
