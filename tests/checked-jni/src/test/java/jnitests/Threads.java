package jnitests;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** Starting threads and waiting. Deadlines only turn a hang into a failure, so they are long. */
final class Threads {
  private static final long DEADLINE_SECONDS = 30;

  private Threads() {}

  static <T> Future<T> start(Callable<T> body) {
    FutureTask<T> task = new FutureTask<>(body);
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
    return task;
  }

  /** Returns the result, or throws what the thread threw. */
  static <T> T finish(Future<T> future) throws Throwable {
    try {
      return future.get(DEADLINE_SECONDS, TimeUnit.SECONDS);
    } catch (ExecutionException e) {
      throw e.getCause();
    }
  }

  static void inParallel(int count, Callable<?> body)
      throws InterruptedException, ExecutionException {
    List<Future<?>> futures = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      futures.add(start(body));
    }
    for (Future<?> future : futures) {
      future.get();
    }
  }

  /** Returns an unstarted virtual thread. It needs JDK 21. */
  static Thread virtual(Runnable body) throws ReflectiveOperationException {
    Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
    return (Thread)
        Class.forName("java.lang.Thread$Builder")
            .getMethod("unstarted", Runnable.class)
            .invoke(builder, body);
  }

  static void await(String what, BooleanSupplier condition) throws InterruptedException {
    long start = System.nanoTime();
    for (long pause = 1; !condition.getAsBoolean(); pause = Math.min(2 * pause, 200)) {
      assertTrue(
          System.nanoTime() - start < TimeUnit.SECONDS.toNanos(DEADLINE_SECONDS),
          "Gave up waiting until " + what);
      Thread.sleep(pause);
    }
  }

  /** Likewise, and collects garbage before each look. */
  static void awaitCollecting(String what, BooleanSupplier condition) throws InterruptedException {
    await(
        what,
        () -> {
          System.gc();
          return condition.getAsBoolean();
        });
  }
}
