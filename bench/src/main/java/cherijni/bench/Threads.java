package cherijni.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntConsumer;

/** Several threads, each of which repeats the work. The size is their number. */
final class Threads extends Benchmark {
  private final List<Compression> compressions = new ArrayList<>();
  private final Calls calls = new Calls();
  private ExecutorService pool;
  private boolean hasInflated;

  @Override
  void prepare(int size) throws Exception {
    pool = Executors.newFixedThreadPool(size, Threads::daemon);
    for (int i = 0; i < size; i++) {
      compressions.add(new Compression());
      compressions.get(i).prepare(8192);
    }
  }

  private static Thread daemon(Runnable work) {
    Thread thread = new Thread(work);
    thread.setDaemon(true);
    return thread;
  }

  void inflate(int count) throws Exception {
    onEach(thread -> compressions.get(thread).inflate(count));
    hasInflated = true;
  }

  /** Shares the count among the threads. */
  void empty(int count) throws Exception {
    onEach(thread -> calls.empty((count + thread) / compressions.size()));
  }

  private void onEach(IntConsumer work) throws Exception {
    List<Callable<Object>> tasks = new ArrayList<>();
    for (int i = 0; i < compressions.size(); i++) {
      int thread = i;
      tasks.add(Executors.callable(() -> work.accept(thread)));
    }
    for (Future<Object> done : pool.invokeAll(tasks)) {
      done.get();
    }
  }

  @Override
  void finish() throws Exception {
    pool.shutdown();
    if (hasInflated) {
      for (Compression compression : compressions) {
        compression.finish();
      }
    }
  }
}
