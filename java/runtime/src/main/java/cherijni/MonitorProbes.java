package cherijni;

import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.IdentityHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;

/**
 * Finds out when a monitor is free. Java cannot wait for one with a time limit, so another thread
 * enters and exits it, and the caller waits for that thread.
 */
final class MonitorProbes {
  private static final long SLICE_MILLISECONDS = 10;

  /** Guards itself. One probe serves all who wait for an object, however often they give up. */
  private final IdentityHashMap<Object, CountDownLatch> running = new IdentityHashMap<>();

  private final Executor threads;

  MonitorProbes(final ThreadGroup group) {
    threads =
        Executors.newCachedThreadPool(
            new ThreadFactory() {
              @Override
              public Thread newThread(Runnable body) {
                Thread thread = new Thread(group, body, "cheri-jni monitor probe");
                thread.setDaemon(true);
                thread.setContextClassLoader(null);
                return thread;
              }
            });
  }

  /**
   * As {@link NativeRuntime.Jvm#awaitMonitor}. Like {@code MonitorEnter}, it ignores interrupts.
   */
  boolean await(Object object) {
    if (Thread.holdsLock(object)) {
      return true;
    }
    CountDownLatch wasFree = probe(object);
    boolean interrupted = Thread.interrupted();
    try {
      return wasFree.await(SLICE_MILLISECONDS, TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      interrupted = true;
      return false;
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private CountDownLatch probe(final Object object) {
    synchronized (running) {
      CountDownLatch known = running.get(object);
      if (known != null) {
        return known;
      }
      final CountDownLatch wasFree = new CountDownLatch(1);
      start(
          new Runnable() {
            @Override
            public void run() {
              synchronized (object) {
                synchronized (running) {
                  running.remove(object);
                }
              }
              wasFree.countDown();
            }
          });
      running.put(object, wasFree);
      return wasFree;
    }
  }

  private void start(final Runnable probe) {
    AccessController.doPrivileged(
        new PrivilegedAction<Void>() {
          @Override
          public Void run() {
            threads.execute(probe);
            return null;
          }
        });
  }
}
