package cherijni;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * What one sandbox class may do: the lines of a policy file, built in Java.
 *
 * <pre>
 * Sandboxes.setPolicy(SandboxPolicy.builder("sqlitejdbc").read("/var/db").write("/var/db").build());
 * </pre>
 */
public final class SandboxPolicy {
  private final String sandboxClass;
  private final String text;

  private SandboxPolicy(String sandboxClass, String text) {
    this.sandboxClass = sandboxClass;
    this.text = text;
  }

  /** Starts a policy for the named sandbox class, with nothing granted. */
  public static Builder builder(String sandboxClass) {
    if (!SandboxNames.isValid(sandboxClass)) {
      throw new IllegalArgumentException(Text.printable(SandboxNames.complaint(sandboxClass)));
    }
    return new Builder(sandboxClass);
  }

  String sandboxClass() {
    return sandboxClass;
  }

  /** Returns the policy as the text of a policy file. */
  @Override
  public String toString() {
    return text;
  }

  /** Collects a policy's keys. Grants add up; for other keys the last value counts. */
  public static final class Builder {
    private final String sandboxClass;
    private final Map<String, List<String>> values = new LinkedHashMap<>();

    private Builder(String sandboxClass) {
      this.sandboxClass = sandboxClass;
    }

    /** Grants reading these files, and all that is below these folders. */
    public Builder read(String... paths) {
      return grant("read", paths);
    }

    /** Grants writing these files, and all that is below these folders, but not reading. */
    public Builder write(String... paths) {
      return grant("write", paths);
    }

    /** Grants connecting to these endpoints, such as {@code 127.0.0.1:5432}. */
    public Builder connect(String... endpoints) {
      return grant("connect", endpoints);
    }

    /** Grants listening on these endpoints. */
    public Builder listen(String... endpoints) {
      return grant("listen", endpoints);
    }

    /** Adds these variables to the sandbox's environment, which is otherwise empty. */
    public Builder env(String... variables) {
      return grant("env", variables);
    }

    /** Grants packages ({@code a.b.*}), classes ({@code a.b.C}) or members ({@code a.b.C#m}). */
    public Builder java(String... names) {
      return grant("java", names);
    }

    /** Limits each sandbox's memory. Past the limit, {@code malloc} returns {@code NULL}. */
    public Builder memory(long bytes) {
      return set("memory", Long.toString(bytes));
    }

    /** Limits the time that a call may take. */
    public Builder timeout(long duration, TimeUnit unit) {
      // Rounded up, because zero would mean no limit.
      long nanoseconds = unit.toNanos(duration);
      return set("timeout", (nanoseconds / 1000000 + Long.signum(nanoseconds % 1000000)) + "ms");
    }

    /** Limits the threads that each sandbox may start. */
    public Builder threads(int count) {
      return set("threads", Integer.toString(count));
    }

    /** Sets the scope of methods that have no annotation. */
    public Builder scope(Sandbox.Scope scope) {
      return set("scope", scope.name().toLowerCase(Locale.ROOT));
    }

    /** Sets any key in the syntax of a file, such as {@code set("on-fault", "continue")}. */
    public Builder set(String key, String value) {
      if (!key.matches("[A-Za-z0-9_.-]+")) {
        throw new IllegalArgumentException(Text.printable(key) + " is not a policy key");
      }
      values.remove(key);
      // A final backslash would join the next line to this one.
      if (value.endsWith("\\")) {
        throw new IllegalArgumentException("the value of " + key + " ends with a backslash");
      }
      return add(key, Text.printable(value));
    }

    /** Returns the policy. {@link Sandboxes#setPolicy} checks its keys and values. */
    public SandboxPolicy build() {
      StringBuilder text = new StringBuilder();
      for (Map.Entry<String, List<String>> entry : values.entrySet()) {
        for (String value : entry.getValue()) {
          text.append(sandboxClass + "." + entry.getKey() + " = " + value + "\n");
        }
      }
      return new SandboxPolicy(sandboxClass, text.toString());
    }

    private Builder grant(String key, String[] items) {
      for (String item : items) {
        add(key, Text.escape(item, "\\,#\"'$~ "));
      }
      return this;
    }

    private Builder add(String key, String value) {
      if (!values.containsKey(key)) {
        values.put(key, new ArrayList<String>());
      }
      values.get(key).add(value);
      return this;
    }
  }
}
