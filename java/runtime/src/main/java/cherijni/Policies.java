package cherijni;

import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.WeakHashMap;

/**
 * The policy in force: the application's file, those built in Java, and sandbox classes' defaults.
 */
final class Policies {
  /** Stands for the libraries that the policy does not name. */
  static final String OTHERS = "*";

  /** The parser refuses more than this, and says so. */
  static final int MAX_FILE_BYTES = 1 << 20;

  /** One policy's text, and what the native parser found in it. */
  static final class Parsed {
    private final byte[] text;
    private final Set<String> names = new LinkedHashSet<>();

    /** By {@code sandboxClass.key}. */
    private final Map<String, List<String>> values = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    private Parsed(byte[] text, String origin) {
      this.text = text;
      String[] triples = NativeRuntime.readPolicy(text, origin);
      for (int i = 0; i < triples.length; i += 3) {
        if (!triples[i].equals(OTHERS)) {
          names.add(triples[i]);
        }
        String key = triples[i] + "." + triples[i + 1];
        if (!values.containsKey(key)) {
          values.put(key, new ArrayList<String>());
        }
        values.get(key).add(triples[i + 2]);
      }
    }

    byte[] text() {
      return text;
    }

    List<String> values(String sandboxClass, String key) {
      List<String> found = values.get(sandboxClass + "." + key);
      return found == null ? Collections.<String>emptyList() : found;
    }

    Sandbox.Scope scope(String sandboxClass) {
      List<String> chosen = values(sandboxClass, "scope");
      for (Sandbox.Scope scope : Sandbox.Scope.values()) {
        if (!chosen.isEmpty() && chosen.get(0).equalsIgnoreCase(scope.name())) {
          return scope;
        }
      }
      return Sandbox.Scope.Global;
    }
  }

  private final Parsed file;
  private final boolean hasFile;
  private final boolean learning;
  private final Map<String, Parsed> built = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
  private final Map<ClassLoader, Map<String, DefaultPolicy>> defaults = new WeakHashMap<>();

  /** The caller holds the privileges. */
  Policies(PolicySource source) {
    String learned = System.getProperty("cherijni.learn");
    hasFile = source.origin != null;
    learning = learned != null;
    try {
      file = new Parsed(source.text, hasFile ? source.origin : "");
      if (learning) {
        NativeRuntime.startLearning(learned, file.text);
        Log.warning("learning mode: sandboxes get what they ask for, recorded in " + learned);
      }
    } catch (IllegalArgumentException e) {
      throw LibraryFiles.linkError(e.getMessage(), e);
    }
  }

  boolean isLearning() {
    return learning;
  }

  synchronized void set(SandboxPolicy policy) {
    byte[] text = policy.toString().getBytes(Charset.forName("UTF-8"));
    built.put(policy.sandboxClass(), new Parsed(text, "SandboxPolicy"));
  }

  synchronized Parsed of(String sandboxClass) {
    return built.containsKey(sandboxClass) ? built.get(sandboxClass) : file;
  }

  /** The same, over the default policy that {@link #findDefault} found for this loader. */
  synchronized Parsed of(String sandboxClass, ClassLoader loader) {
    DefaultPolicy found =
        defaults.containsKey(loader) ? defaults.get(loader).get(sandboxClass) : null;
    Parsed own = of(sandboxClass);
    try {
      return found == null
          ? own
          : new Parsed(
              NativeRuntime.addDefaults(own.text, sandboxClass, found.text, found.origin),
              found.origin);
    } catch (IllegalArgumentException e) {
      throw LibraryFiles.linkError(e.getMessage(), e);
    }
  }

  /**
   * Returns whether {@code user} sees a default policy under this spelling, and keeps it for that
   * class's loader. The caller holds the privileges, and is not inside {@code System.load}.
   */
  boolean findDefault(String sandboxClass, Class<?> user) {
    DefaultPolicy found = DefaultPolicy.find(sandboxClass, user);
    if (found != null) {
      keep(found, sandboxClass, user.getClassLoader());
    }
    return found != null;
  }

  synchronized void keep(DefaultPolicy found, String sandboxClass, ClassLoader loader) {
    if (!defaults.containsKey(loader)) {
      defaults.put(loader, new TreeMap<String, DefaultPolicy>(String.CASE_INSENSITIVE_ORDER));
    }
    defaults.get(loader).put(sandboxClass, found);
  }

  /** Whether there is a file, even an empty one, or a policy has been built in Java. */
  synchronized boolean exists() {
    return hasFile || !built.isEmpty();
  }

  /** Whether a name, or {@link #OTHERS}, has {@code isolation = none}. */
  boolean isPlain(String name) {
    return of(name).values(name, "isolation").contains("none");
  }

  /** Whether a name has {@code isolation = process}, or is left to {@link #OTHERS}, which has. */
  boolean isInProcess(String name) {
    List<String> own = of(name).values(name, "isolation");
    return (own.isEmpty() ? of(OTHERS).values(OTHERS, "isolation") : own).contains("process");
  }

  /** Returns the names, the longest first, so that {@code z-1} is tried before {@code z}. */
  synchronized List<String> names() {
    List<String> names = new ArrayList<>(built.keySet());
    names.addAll(file.names);
    Collections.sort(
        names,
        new Comparator<String>() {
          @Override
          public int compare(String one, String other) {
            return other.length() - one.length();
          }
        });
    return names;
  }
}
