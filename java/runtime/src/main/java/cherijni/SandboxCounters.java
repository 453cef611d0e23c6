package cherijni;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What a sandbox class had done when {@link Sandboxes#counters} was called. */
public final class SandboxCounters {
  /** In the order of {@link NativeRuntime#counters}, which leaves out the faults. */
  private enum Total {
    Calls,
    Faults,
    Denials,
    Memory,
    Sandboxes,
    Sweeps,
    LeaksReleased
  }

  private final Map<String, Long> values = new LinkedHashMap<>();

  /** Adds up the counters of these sandbox classes. */
  SandboxCounters(List<LoadedClass> classes) {
    for (Total total : Total.values()) {
      values.put(total.name(), 0L);
    }
    for (SandboxFault.Kind kind : SandboxFault.Kind.values()) {
      values.put(nameOf(kind), 0L);
    }
    for (LoadedClass sandboxClass : classes) {
      long[] totals = NativeRuntime.counters(sandboxClass.handle());
      int next = 0;
      for (Total total : Total.values()) {
        add(total.name(), total == Total.Faults ? 0 : totals[next++]);
      }
      add(Total.Denials.name(), sandboxClass.reporter().javaDenials());
      for (SandboxFault.Kind kind : SandboxFault.Kind.values()) {
        long faults = sandboxClass.reporter().faults(kind);
        add(nameOf(kind), faults);
        add(Total.Faults.name(), faults);
      }
    }
  }

  /** Returns how many native methods have been called. */
  public long calls() {
    return values.get(Total.Calls.name());
  }

  /** Returns how many faults there have been, of every kind. */
  public long faults() {
    return values.get(Total.Faults.name());
  }

  /** Returns how many calls have ended in a fault of this kind. */
  public long faults(SandboxFault.Kind kind) {
    return values.get(nameOf(kind));
  }

  /** Returns how many system calls and uses of Java have been refused. */
  public long denials() {
    return values.get(Total.Denials.name());
  }

  /** Returns how many bytes the live sandboxes use. */
  public long memory() {
    return values.get(Total.Memory.name());
  }

  /** Returns how many sandboxes are live. */
  public long sandboxes() {
    return values.get(Total.Sandboxes.name());
  }

  /** Returns how many times a sandbox's tags have been swept. */
  public long sweeps() {
    return values.get(Total.Sweeps.name());
  }

  /** Returns how many leaked references, arrays and buffers the revoker has released. */
  public long leaksReleased() {
    return values.get(Total.LeaksReleased.name());
  }

  @Override
  public String toString() {
    return values.toString();
  }

  /** Returns every counter under the name of its JMX attribute. */
  Map<String, Long> byName() {
    return values;
  }

  private void add(String name, long amount) {
    values.put(name, values.get(name) + amount);
  }

  private static String nameOf(SandboxFault.Kind kind) {
    return "Faults_" + kind.name();
  }
}
