import cherijni.Sandbox;
import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.util.concurrent.CompletableFuture;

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
  private static native void faultInsidePrintf();

  @Sandbox(SandboxClass = "in_class")
  private static native boolean tryRecursiveLock();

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

  public static void main(String[] arguments) {
    printWithoutNewline();

    check(countCalls() == 1, "the sandbox is fresh");
    checkFaults(InClass::throwOut, SandboxFault.Kind.ABORT, "runtime_error: boom");
    checkFaults(InClass::exit, SandboxFault.Kind.ABORT, "exit(3)");
    checkFaults(InClass::exitThread, SandboxFault.Kind.ABORT, "belongs to Java");
    check(countCalls() == 2, "faults that hold no lock leave the sandbox as it is");
    checkFaults(InClass::faultInsidePrintf, SandboxFault.Kind.BOUNDS, "unterminated");
    check(countCalls() == 1, "a fault under a stream's lock resets the sandbox");

    check(tryRecursiveLock(), "the mutex is free");
    check(tryRecursiveLock(), "a Java thread keeps its identity from call to call");
    check(
        !CompletableFuture.supplyAsync(InClass::tryRecursiveLock).join(),
        "another Java thread has another identity");
    System.out.print("[done]");
  }
}
