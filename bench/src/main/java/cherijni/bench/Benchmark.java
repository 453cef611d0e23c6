package cherijni.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;

/**
 * The state of some rows. Each row is a method that takes a count, and repeats its work that often
 * in a loop of its own, so that no row shapes the code that is compiled for another.
 */
abstract class Benchmark {
  /** Untimed, once. Each class says what the size counts. */
  void prepare(int size) throws Exception {}

  /** Untimed, after the last slice. Throws if the work was done wrongly. */
  void finish() throws Exception {}

  /** Fails the row, so that a wrong result never gets a time. */
  static void check(boolean correct) {
    if (!correct) {
      throw new IllegalStateException("the native method gave a wrong result");
    }
  }

  static byte[] corpus(int size) throws IOException {
    byte[] whole = Files.readAllBytes(Paths.get(System.getenv("BENCH_CORPUS")));
    return Arrays.copyOfRange(whole, whole.length / 2, whole.length / 2 + size);
  }
}
