package app;

import cherijni.Sandboxes;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * Loads a sandbox class at the worst time: while other threads, halfway through initialising the
 * JDK's classes or our runtime, wait for the lock on libraries that the loading thread holds.
 */
final class Crowd {
  private static final List<Thread> OTHERS = new ArrayList<>();
  private static String sandboxClass;

  private Crowd() {}

  static void load(String path) throws InterruptedException {
    sandboxClass = path;
    System.load(new File("plain/libcrowd.so").getAbsolutePath());
    for (Thread other : OTHERS) {
      other.join();
    }
  }

  static void onLoad() throws InterruptedException {
    runUntilBlocked(() -> Sandboxes.bind(Annotated.class));
    runUntilBlocked(() -> Objects.requireNonNull(Crowd.class.getResource("Crowd.class")));
    runUntilBlocked(ManagementFactory::getPlatformMBeanServer);
    runUntilBlocked(InetAddress::getLoopbackAddress);
    Library.load(sandboxClass);
  }

  private static void runUntilBlocked(Runnable work) throws InterruptedException {
    Thread other = new Thread(work);
    OTHERS.add(other);
    other.start();
    // A thread that waits for another's class initialiser still counts as runnable.
    for (int i = 0; i < 100 && other.getState() == Thread.State.RUNNABLE; i++) {
      other.join(10);
    }
  }
}
