package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import cherijni.Sandboxes;
import com.github.luben.zstd.Zstd;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.xerial.snappy.Snappy;
import scala.Tuple2;

/**
 * Reads blocks of a log with snappy, shuffles its lines by page with Spark's default codec, lz4,
 * and archives each page's lines with zstd. Then it meets a block that lies about its length.
 */
public final class ArchiveLogs {
  private static final int BLOCKS = Integer.getInteger("blocks", 400);
  private static final int RUNS = Integer.getInteger("runs", 5);
  private static final int PARTITIONS = 8;
  private static final String[] NATIVE_CLASSES = {
    "org.xerial.snappy.SnappyNative", "net.jpountz.lz4.LZ4JNI", "com.github.luben.zstd.Zstd"
  };

  private ArchiveLogs() {}

  /** Compressed text, and the length that its sender claims for it. */
  private static final class Block implements Serializable {
    private static final long serialVersionUID = 1;

    private final int length;
    private final byte[] packed;

    Block(int length, byte[] text) throws IOException {
      this.length = length;
      packed = Snappy.compress(text);
    }

    /** The bug: this trusts the length, and snappy does not check that its output fits. */
    Iterator<String> lines() throws IOException {
      byte[] text = new byte[length];
      Snappy.uncompress(packed, 0, packed.length, text, 0);
      return Arrays.asList(new String(text, UTF_8).split("\n")).iterator();
    }
  }

  private static final class Totals extends SparkListener {
    final AtomicLong processorNanoseconds = new AtomicLong();
    final AtomicInteger failedTasks = new AtomicInteger();
    final AtomicInteger lostExecutors = new AtomicInteger();

    @Override
    public void onTaskEnd(SparkListenerTaskEnd end) {
      failedTasks.addAndGet(end.taskInfo().failed() ? 1 : 0);
      if (end.taskMetrics() != null) {
        processorNanoseconds.addAndGet(end.taskMetrics().executorCpuTime());
      }
    }

    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved removed) {
      lostExecutors.incrementAndGet();
    }
  }

  private static Block goodBlock(int seed) throws IOException {
    Random random = new Random(seed);
    StringBuilder log = new StringBuilder();
    for (int line = 0; line < 5000; line++) {
      log.append("/items/").append(random.nextInt(1000));
      log.append(" user=").append(random.nextInt(50_000));
      log.append(" status=200 agent=browser-").append(random.nextInt(9)).append('\n');
    }
    byte[] text = log.toString().getBytes(UTF_8);
    return new Block(text.length, text);
  }

  private static Block badBlock(int seed) throws IOException {
    byte[] text = new byte[100 << 20];
    Arrays.fill(text, (byte) 'A');
    return new Block(16, text);
  }

  /** Returns the size of all the archives. */
  private static long archive(JavaRDD<Block> blocks) {
    return blocks
        .flatMap(Block::lines)
        .mapToPair(line -> new Tuple2<>(line.substring(0, line.indexOf(' ')), line))
        .groupByKey(PARTITIONS)
        .map(page -> (long) Zstd.compress(sorted(page._2()).getBytes(UTF_8)).length)
        .reduce(Long::sum);
  }

  private static String sorted(Iterable<String> lines) {
    List<String> all = new ArrayList<>();
    lines.forEach(all::add);
    Collections.sort(all);
    return String.join("\n", all);
  }

  private static int sandboxedCodecs() throws ClassNotFoundException {
    int count = 0;
    for (String name : NATIVE_CLASSES) {
      count += Sandboxes.isSandboxed(Class.forName(name)) ? 1 : 0;
    }
    return count;
  }

  private static String median(double[] figures) {
    Arrays.sort(figures);
    return String.format(Locale.ROOT, "%.2f", figures[figures.length / 2]);
  }

  public static void main(String[] args) throws TimeoutException {
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("ArchiveLogs"))) {
      Totals totals = new Totals();
      spark.sc().addSparkListener(totals);
      List<Integer> seeds = IntStream.range(0, BLOCKS).boxed().collect(Collectors.toList());
      JavaRDD<Block> blocks =
          spark.parallelize(seeds, PARTITIONS).map(ArchiveLogs::goodBlock).cache();

      // The first run warms the executors up.
      long size = archive(blocks);
      double[] seconds = new double[RUNS];
      double[] processorSeconds = new double[RUNS];
      for (int run = 0; run < RUNS; run++) {
        spark.sc().listenerBus().waitUntilEmpty();
        totals.processorNanoseconds.set(0);
        long start = System.nanoTime();
        archive(blocks);
        seconds[run] = (System.nanoTime() - start) / 1e9;
        spark.sc().listenerBus().waitUntilEmpty();
        processorSeconds[run] = totals.processorNanoseconds.get() / 1e9;
      }
      int codecs = Collections.min(blocks.map(block -> sandboxedCodecs()).collect());
      System.out.println("sandboxed codecs in each executor: " + codecs);
      System.out.println("archived bytes: " + size);
      System.out.println("median seconds: " + median(seconds));
      System.out.println("median processor seconds of its tasks: " + median(processorSeconds));

      try {
        archive(spark.parallelize(Collections.singletonList(0), 1).map(ArchiveLogs::badBlock));
      } catch (Exception failure) {
        String reason = failure.getMessage().split("\n")[0];
        System.out.println("the bad block: " + reason.replaceFirst(".*?executor \\d+\\): ", ""));
      }
      System.out.println("archived bytes afterwards: " + archive(blocks));
      spark.sc().listenerBus().waitUntilEmpty();
      System.out.println("failed tasks: " + totals.failedTasks);
      System.out.println("lost executors: " + totals.lostExecutors);
    }
  }
}
