package cherijni.bench;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongSupplier;

/**
 * Runs slices of rows for the harness. It first prints the number of its thread, and then answers
 * each line of input with one of output:
 *
 * <ul>
 *   <li>{@code prepare CLASS METHOD SIZE} starts a row.
 *   <li>{@code run COUNT} prints the nanoseconds that the method took, or else what it returned.
 *   <li>{@code work COUNT} does the same, but with the processor time of the thread.
 *   <li>{@code finish} checks the row's results.
 * </ul>
 */
public final class Worker {
  private final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
  private Benchmark benchmark;
  private Method method;

  private Worker() {}

  public static void main(String[] arguments) throws Exception {
    System.out.println(Files.readSymbolicLink(Paths.get("/proc/thread-self")).getFileName());
    BufferedReader input =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Worker worker = new Worker();
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      System.out.println(worker.answer(line.split(" ", -1)));
    }
  }

  private Object answer(String[] words) throws Exception {
    switch (words[0]) {
      case "prepare":
        Class<?> type = Class.forName("cherijni.bench." + words[1]);
        benchmark = type.asSubclass(Benchmark.class).getDeclaredConstructor().newInstance();
        method = type.getDeclaredMethod(words[2], int.class);
        benchmark.prepare(Integer.parseInt(words[3]));
        return 0;
      case "run":
        return time(System::nanoTime, Integer.valueOf(words[1]));
      case "work":
        return time(threads::getCurrentThreadCpuTime, Integer.valueOf(words[1]));
      case "finish":
        benchmark.finish();
        return 0;
      default:
        throw new IllegalArgumentException("no such command: " + words[0]);
    }
  }

  private Object time(LongSupplier clock, Object... count) throws Exception {
    long start = clock.getAsLong();
    Object figure = method.invoke(benchmark, count);
    long elapsed = clock.getAsLong() - start;
    return figure != null ? figure : elapsed;
  }
}
