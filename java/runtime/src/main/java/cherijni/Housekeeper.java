package cherijni;

import java.io.Closeable;
import java.io.FileDescriptor;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.nio.Buffer;
import java.nio.CharBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.Semaphore;

/**
 * The daemon threads: the revoker, the reaper of sandboxes whose owners have gone, and those that
 * publish counters.
 */
final class Housekeeper implements NativeRuntime.Jvm {
  private static final long REVOKER_PERIOD_MILLISECONDS = 250;
  private static final long PUBLISHING_DELAY_MILLISECONDS = 250;

  private final ReferenceQueue<Object> collected = new ReferenceQueue<>();
  private final Set<Reference<?>> watched =
      Collections.synchronizedSet(new HashSet<Reference<?>>());
  private final Semaphore revokerWork = new Semaphore(0);
  private final Set<String> published = Collections.synchronizedSet(new HashSet<String>());

  private final Set<FileDescriptor> hooked =
      Collections.synchronizedSet(
          Collections.newSetFromMap(new WeakHashMap<FileDescriptor, Boolean>()));

  private final MonitorProbes monitors = new MonitorProbes(Privileged.rootGroup());

  private static void watchShutdown() {
    Thread hook =
        new Thread(Privileged.rootGroup(), "cheri-jni shutdown") {
          @Override
          public void run() {
            NativeRuntime.noteSecurityManager();
          }
        };
    hook.setContextClassLoader(null);
    try {
      Runtime.getRuntime().addShutdownHook(hook);
    } catch (IllegalStateException shuttingDown) {
      NativeRuntime.noteSecurityManager();
    }
  }

  void start() {
    watchShutdown();
    new Daemon("cheri-jni reaper") {
      /** Held so that it is enqueued. */
      @SuppressWarnings("UnusedVariable")
      private Reference<?> encore;

      @Override
      void step() throws InterruptedException {
        boolean wasWatched = false;
        for (Reference<?> next = collected.remove(); next != null; next = collected.poll()) {
          wasWatched |= watched.remove(next);
          next.clear();
        }
        if (wasWatched) {
          // JamVM clears the JNI's weak references only in the collection after this one.
          encore = new PhantomReference<>(new Object(), collected);
        }
        NativeRuntime.reap();
      }
    }.start();
    new Daemon("cheri-jni revoker") {
      @Override
      void step() throws InterruptedException {
        revokerWork.acquire();
        boolean again = true;
        try {
          Thread.sleep(REVOKER_PERIOD_MILLISECONDS);
          revokerWork.drainPermits();
          boolean sandboxesLeft = NativeRuntime.revokeIdle();
          boolean filesLeft = NativeRuntime.revokeClosedFileDescriptors();
          again = CleanerHook.freePostponed() || filesLeft || sandboxesLeft;
        } finally {
          if (again) {
            wakeRevoker();
          }
        }
      }
    }.start();
  }

  /**
   * Leaves JMX to a thread of its own, a moment later. It starts slowly, and loads libraries, which
   * a caller inside {@code System.load} must not wait for.
   */
  void publishCounters(final String sandboxClass) {
    if (!published.add(sandboxClass) || !Jdk.has(RuntimeLoader.MANAGEMENT)) {
      return;
    }
    AccessController.doPrivileged(
        new PrivilegedAction<Void>() {
          @Override
          public Void run() {
            new Publisher(sandboxClass).start();
            return null;
          }
        });
  }

  @Override
  public void watch(Object object) {
    watched.add(new PhantomReference<>(object, collected));
  }

  @Override
  public void wakeRevoker() {
    revokerWork.release();
  }

  @Override
  public boolean awaitMonitor(Object object) {
    return monitors.await(object);
  }

  @Override
  public Closeable closeHook(final FileDescriptor descriptor) {
    if (!hooked.add(descriptor)) {
      return null;
    }
    return new Closeable() {
      @Override
      public void close() {
        NativeRuntime.revokeFileDescriptor(descriptor);
      }
    };
  }

  @Override
  public int elementSize(Buffer buffer) {
    int size = 1;
    if (buffer instanceof LongBuffer || buffer instanceof DoubleBuffer) {
      size = 8;
    } else if (buffer instanceof IntBuffer || buffer instanceof FloatBuffer) {
      size = 4;
    } else if (buffer instanceof ShortBuffer || buffer instanceof CharBuffer) {
      size = 2;
    }
    return buffer.isReadOnly() ? -size : size;
  }

  /** Repeats a step for ever. It outlives whichever application happened to start it. */
  private abstract static class Daemon extends Thread {
    Daemon(String name) {
      super(Privileged.rootGroup(), name);
      setDaemon(true);
      setContextClassLoader(null);
    }

    abstract void step() throws InterruptedException;

    @Override
    public void run() {
      while (true) {
        try {
          step();
        } catch (InterruptedException | OutOfMemoryError passing) {
          // Other sandboxes still depend on this thread.
        } catch (RuntimeException e) {
          Log.error(getName() + " failed, and carries on", e);
        }
      }
    }
  }

  private static final class Publisher extends Thread {
    private final String sandboxClass;

    Publisher(String sandboxClass) {
      super(Privileged.rootGroup(), "cheri-jni JMX");
      this.sandboxClass = sandboxClass;
      setDaemon(true);
      // JMX looks here for the application's MBeanServerBuilder.
      setContextClassLoader(ClassLoader.getSystemClassLoader());
    }

    @Override
    public void run() {
      try {
        Thread.sleep(PUBLISHING_DELAY_MILLISECONDS);
        CountersBean.publish(LoadedClasses.INSTANCE, sandboxClass);
      } catch (InterruptedException | InternalError | LinkageError | RuntimeException e) {
        Log.warning("cannot publish the counters of " + sandboxClass + ": " + e);
      }
    }
  }
}
