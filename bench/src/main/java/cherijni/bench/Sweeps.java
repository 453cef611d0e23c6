package cherijni.bench;

import cherijni.Sandboxes;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;

/**
 * Each method returns the nanoseconds of its longest call, in a sandbox whose heap is all pointers.
 * The size is that heap's, in megabytes.
 */
final class Sweeps extends Benchmark {
  private static final int CALLS_PER_LOOK = 1000;

  /** Enough that the next sweep reads everything, and not only the pages that were written. */
  private static final long REWRITTEN_BYTES = 32_000_000;

  private final Natives natives = new Natives();

  @Override
  void prepare(int size) {
    check(natives.fillHeap(size * 1_000_000L));
  }

  /** What the machine alone does to a call, over a third of a second. */
  long undisturbed(int count) {
    long end = System.nanoTime() + count * 333_000_000L;
    return longestCall(0, () -> System.nanoTime() > end);
  }

  long besideRevoker(int count) {
    long before = sweeps();
    CompletableFuture<Void> revoker =
        CompletableFuture.runAsync(
            () -> {
              while (sweeps() < before + count) {
                Sandboxes.revokeGlobalSandbox("bench");
              }
            });
    long longest = longestCall(0, revoker::isDone);
    revoker.join();
    return longest;
  }

  /** The calls free enough blocks to need sweeps of their own. */
  long whileFreeing(int count) {
    natives.rewriteHeap(REWRITTEN_BYTES);
    long before = sweeps();
    return longestCall(100, () -> sweeps() >= before + count);
  }

  private static long sweeps() {
    return Sandboxes.counters("bench").sweeps();
  }

  private long longestCall(int pairs, BooleanSupplier isOver) {
    long longest = 0;
    do {
      for (int i = 0; i < CALLS_PER_LOOK; i++) {
        long start = System.nanoTime();
        natives.churn(pairs);
        longest = Math.max(longest, System.nanoTime() - start);
      }
    } while (!isOver.getAsBoolean());
    return longest;
  }
}
