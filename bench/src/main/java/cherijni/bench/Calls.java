package cherijni.bench;

import cherijni.Sandboxes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Calls that do next to nothing, so that the crossing is all that is timed. */
final class Calls extends Benchmark {
  private final Natives natives = new Natives();
  private final int[] left = {1, 2, 3, 4};
  private final int[] right = {10, 20, 30, 40};
  private int[] elements;
  private int pid;

  /** The size is the bytes of the array whose elements are taken. */
  @Override
  void prepare(int size) throws IOException {
    elements = new int[size / Integer.BYTES];
    pid = Integer.parseInt(Files.readSymbolicLink(Paths.get("/proc/self")).toString());
  }

  void empty(int count) {
    for (int i = 0; i < count; i++) {
      natives.empty();
    }
  }

  void arguments(int count) {
    for (int i = 0; i < count; i++) {
      check(natives.arguments(1, 2, 3, left, right, 4, 5) == 17);
    }
  }

  void twoArrays(int count) {
    for (int i = 0; i < count; i++) {
      check(natives.twoArrays(left, right) == 11);
    }
  }

  void readField(int count) {
    for (int i = 0; i < count; i++) {
      check(natives.readField() == Natives.VALUE);
    }
  }

  void callJava(int count) {
    for (int i = 0; i < count; i++) {
      check(natives.callJava() == Natives.VALUE);
    }
  }

  void elements(int count) {
    for (int i = 0; i < count; i++) {
      int next = elements[0] + 1;
      check(natives.elements(elements) == next && elements[0] == next);
    }
  }

  void getpid(int count) {
    for (int i = 0; i < count; i++) {
      check(natives.getpid() == pid);
    }
  }

  void emptyInFreshSandbox(int count) {
    for (int i = 0; i < count; i++) {
      natives.emptyInFreshSandbox();
    }
  }

  void allocateInFreshSandbox(int count) {
    for (int i = 0; i < count; i++) {
      check(natives.allocateInFreshSandbox() == 7);
    }
  }

  void createSandbox(int count) {
    for (int i = 0; i < count; i++) {
      new Natives().emptyInOwnSandbox();
    }
  }

  void restart(int count) {
    for (int i = 0; i < count; i++) {
      Sandboxes.resetGlobalSandbox("bench");
      natives.empty();
    }
  }
}
