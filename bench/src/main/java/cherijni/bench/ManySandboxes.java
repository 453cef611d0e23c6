package cherijni.bench;

import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** An empty call while many Object sandboxes are alive. */
@State(Scope.Thread)
public class ManySandboxes {
  @Param("1")
  public int size;

  private Natives[] owners;
  private int next;

  @Setup
  public void createSandboxes() {
    owners = new Natives[size];
    for (int i = 0; i < size; i++) {
      owners[i] = new Natives();
      owners[i].emptyInOwnSandbox();
    }
  }

  @Benchmark
  public void callOne() {
    owners[size / 2].emptyInOwnSandbox();
  }

  @Benchmark
  public void callEach() {
    next = next + 1 == size ? 0 : next + 1;
    owners[next].emptyInOwnSandbox();
  }
}
