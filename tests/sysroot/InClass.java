import cherijni.Sandbox;
import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** What the C and C++ libraries do differently in a sandbox class, under on-fault = continue. */
final class InClass {
  static {
    Sandboxes.bind(InClass.class);
  }

  private InClass() {}

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "in_class")
  private static native void printWithoutNewline();

  @Sandbox(SandboxClass = "in_class")
  private static native int countCalls();

  @Sandbox(SandboxClass = "in_class")
  private static native void throwOut();

  @Sandbox(SandboxClass = "in_class")
  private static native void exit();

  @Sandbox(SandboxClass = "in_class")
  private static native void exitThread();

  @Sandbox(SandboxClass = "in_class")
  private static native void faultInsidePrintf(boolean underLock);

  @Sandbox(SandboxClass = "in_class")
  private static native boolean tryRecursiveLock();

  @Sandbox(SandboxClass = "in_class")
  private static native void lockAfter(int lock, boolean faults, Runnable task);

  private static void check(boolean condition, String expectation) {
    if (!condition) {
      throw new AssertionError(expectation);
    }
  }

  private static void checkFaults(Runnable call, SandboxFault.Kind kind, String message) {
    try {
      call.run();
    } catch (SandboxFault fault) {
      check(fault.kind() == kind && fault.getMessage().contains(message), fault.toString());
      return;
    }
    throw new AssertionError("no fault for: " + message);
  }

  /** The last of these locks is a reader's, which stops no other reader. */
  private static void checkLocks(Executor other) {
    int last = 6;
    for (int each = 0; each <= last; each++) {
      int lock = each;
      Runnable faulty =
          () -> checkFaults(() -> lockAfter(lock, true, null), SandboxFault.Kind.ABORT, "abort");
      Runnable needy =
          () -> lockAfter(lock, false, () -> CompletableFuture.runAsync(faulty, other).join());
      countCalls();
      if (lock == last) {
        needy.run();
      } else {
        checkFaults(needy, SandboxFault.Kind.RESET, "needs a lock");
      }
      check(countCalls() == 1, "a fault under lock " + lock + " restarts the sandbox");
      lockAfter(lock, false, null);
      checkFaults(InClass::exitThread, SandboxFault.Kind.ABORT, "belongs to Java");
      check(countCalls() == 2, "lock " + lock + " no longer counts once it is released");
    }
  }

  public static void main(String[] arguments) {
    printWithoutNewline();

    check(countCalls() == 1, "the sandbox is fresh");
    checkFaults(InClass::throwOut, SandboxFault.Kind.ABORT, "runtime_error: boom");
    checkFaults(InClass::exit, SandboxFault.Kind.ABORT, "exit(3)");
    checkFaults(InClass::exitThread, SandboxFault.Kind.ABORT, "belongs to Java");
    checkFaults(() -> faultInsidePrintf(false), SandboxFault.Kind.BOUNDS, "unterminated");
    check(countCalls() == 2, "faults that hold no lock leave the sandbox as it is");
    checkFaults(() -> faultInsidePrintf(true), SandboxFault.Kind.BOUNDS, "unterminated");
    check(countCalls() == 1, "a fault under a stream's lock resets the sandbox");

    // If that thread ended, the robust mutex would pass on.
    ExecutorService other = Executors.newSingleThreadExecutor();
    try {
      checkLocks(other);
    } finally {
      other.shutdown();
    }

    check(tryRecursiveLock(), "the mutex is free");
    check(tryRecursiveLock(), "a Java thread keeps its identity from call to call");
    check(
        !CompletableFuture.supplyAsync(InClass::tryRecursiveLock).join(),
        "another Java thread has another identity");
    System.out.print("[done]");
  }
}
