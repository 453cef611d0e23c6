package cherijni;

import java.util.Collections;
import java.util.Queue;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * Takes the place of the action that frees a direct buffer. Memory that a sandbox may still reach
 * is left for the revoker to free.
 */
final class CleanerHook implements Runnable {
  /** Another copy of the runtime may have wrapped our hook in its own. */
  private static final Set<Object> HOOKED =
      Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<Object, Boolean>()));

  private static final Queue<CleanerHook> POSTPONED = new ConcurrentLinkedQueue<>();

  private final long address;

  /** The cleaner's own action. It is null for a block that {@code Unsafe} is freeing. */
  private final Runnable free;

  /** What {@link NativeMemory#hollow} gave. For such a block, only its size. */
  private final long[] extent = new long[2];

  private boolean isHollow;

  private CleanerHook(Runnable free, long address) {
    this.free = free;
    this.address = address;
  }

  /** Revokes a block of {@code Unsafe}'s, and frees it as soon as that is safe. */
  static void freeBlock(long address, long size) {
    CleanerHook hook = new CleanerHook(null, address);
    hook.extent[1] = size;
    hook.run();
  }

  /** Called by the native runtime. Returns the action that {@code cleaner} must run from now on. */
  static Runnable wrap(Object cleaner, Runnable free, long address) {
    Runnable hook = new CleanerHook(free, address);
    return HOOKED.add(cleaner) ? hook : free;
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
    // Two for each one keep the queue short, however fast buffers are freed.
    freeOldest();
    freeOldest();
    freeOrPostpone();
  }

  private static void freeOldest() {
    CleanerHook oldest = POSTPONED.poll();
    if (oldest != null) {
      oldest.freeOrPostpone();
    }
  }

  private void freeOrPostpone() {
    int answer = NativeMemory.release(address, free == null);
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
    if (free == null) {
      NativeMemory.discard(address, extent[1]);
    }
    isHollow = free == null || NativeMemory.hollow(free, extent);
  }

  private void freeNow() {
    if (free == null) {
      NativeMemory.free(address);
    } else if (isHollow) {
      NativeMemory.freeHollow(extent[0], extent[1]);
    } else {
      free.run();
    }
  }
}
