package cherijni.bench;

import static cherijni.bench.Natives.VALUE;
import static cherijni.bench.Natives.check;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** Calls that do next to nothing, so that the crossing is all that is timed. */
@State(Scope.Thread)
public class Calls {
  private final Natives natives = new Natives();
  private final int[] left = {1, 2, 3, 4};
  private final int[] right = {10, 20, 30, 40};
  private final int[] mebibyte = new int[1 << 18];
  private int pid;

  @Setup
  public void findPid() throws IOException {
    pid = Integer.parseInt(Files.readSymbolicLink(Paths.get("/proc/self")).toString());
  }

  @Benchmark
  public void empty() {
    natives.empty();
  }

  @Benchmark
  public void emptyJob() {
    natives.emptyJob();
  }

  @Benchmark
  public void arguments() {
    check(natives.arguments(1, 2, 3, left, right, 4, 5) == 17);
  }

  @Benchmark
  public void twoArrays() {
    check(natives.twoArrays(left, right) == 11);
  }

  @Benchmark
  public void readField() {
    check(natives.readField() == VALUE);
  }

  @Benchmark
  public void callJava() {
    check(natives.callJava() == VALUE);
  }

  @Benchmark
  public void elements() {
    int next = mebibyte[0] + 1;
    check(natives.elements(mebibyte) == next && mebibyte[0] == next);
  }

  @Benchmark
  public void fewElements() {
    int next = left[0] + 1;
    check(natives.elements(left) == next && left[0] == next);
  }

  @Benchmark
  public void getpid() {
    check(natives.getpid() == pid);
  }

  @Benchmark
  public void emptyInFreshSandbox() {
    natives.emptyInFreshSandbox();
  }

  @Benchmark
  public void allocateInFreshSandbox() {
    check(natives.allocateInFreshSandbox() == 7);
  }

  @Benchmark
  public void createSandbox() {
    new Natives().emptyInOwnSandbox();
  }
}
