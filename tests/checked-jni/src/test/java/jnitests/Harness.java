package jnitests;

import java.lang.reflect.Method;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;

/**
 * Applies to every test. It honours {@link Policy}, and with {@code -Dsuites.collect=true} keeps a
 * thread forcing collections.
 */
public final class Harness implements InvocationInterceptor {
  static {
    if (Jvm.IN_PROCESS) {
      try {
        Isolation.setPolicy("");
      } catch (Throwable e) {
        throw new AssertionError(e);
      }
    }
    if (Boolean.getBoolean("suites.collect")) {
      Thread collector = new Thread(Harness::collectForEver, "forced collections");
      collector.setDaemon(true);
      collector.start();
    }
  }

  /** Rests for longer than each collection took, so that the tests still get most of the time. */
  private static void collectForEver() {
    while (true) {
      long start = System.nanoTime();
      System.gc();
      LockSupport.parkNanos(Math.min(3 * (System.nanoTime() - start), TimeUnit.SECONDS.toNanos(1)));
    }
  }

  @Override
  public void interceptTestMethod(
      Invocation<Void> invocation,
      ReflectiveInvocationContext<Method> call,
      ExtensionContext context)
      throws Throwable {
    Policy policy = call.getExecutable().getAnnotation(Policy.class);
    if (policy == null) {
      invocation.proceed();
      return;
    }
    invocation.skip();
    Isolation.callUnder(
        policy.value(), call.getTargetClass(), call.getExecutable(), call.getArguments().toArray());
  }

  @Override
  public void interceptTestTemplateMethod(
      Invocation<Void> invocation,
      ReflectiveInvocationContext<Method> call,
      ExtensionContext context)
      throws Throwable {
    interceptTestMethod(invocation, call, context);
  }
}
