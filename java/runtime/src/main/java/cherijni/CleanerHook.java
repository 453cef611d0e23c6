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

  private final Runnable free;
  private final long address;

  private CleanerHook(Runnable free, long address) {
    this.free = free;
    this.address = address;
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
    if (release(address)) {
      free.run();
    } else {
      POSTPONED.add(this);
      RuntimeLoader.housekeeper().wakeRevoker();
    }
  }

  /** Takes the memory back from the sandboxes. Returns whether it is now safe to free. */
  private static native boolean release(long address);
}
