package jnitests;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.Function;

/** A native call on another thread, held in a call back to Java until the test lets it go on. */
final class Bystander<T> {
  private final CompletableFuture<Void> released = new CompletableFuture<>();
  private final Future<T> result;

  /** {@code call} passes its argument to C as the callback. */
  Bystander(Function<Runnable, T> call) throws Throwable {
    CompletableFuture<Void> inside = new CompletableFuture<>();
    Runnable pause =
        () -> {
          inside.complete(null);
          released.join();
        };
    result = Threads.start(() -> call.apply(pause));
    Threads.finish(inside);
  }

  /** Returns the call's result, or throws what it threw. */
  T finish() throws Throwable {
    released.complete(null);
    return Threads.finish(result);
  }
}
