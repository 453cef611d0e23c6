package cherijni.bench;

/** An empty call while many Object sandboxes are alive. The size is their number. */
final class ManySandboxes extends Benchmark {
  private Natives[] owners;
  private int next;

  @Override
  void prepare(int size) {
    owners = new Natives[size];
    for (int i = 0; i < size; i++) {
      owners[i] = new Natives();
      owners[i].emptyInOwnSandbox();
    }
  }

  void callOne(int count) {
    for (int i = 0; i < count; i++) {
      owners[owners.length / 2].emptyInOwnSandbox();
    }
  }

  void callEach(int count) {
    for (int i = 0; i < count; i++) {
      next = next + 1 == owners.length ? 0 : next + 1;
      owners[next].emptyInOwnSandbox();
    }
  }
}
