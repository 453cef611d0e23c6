package cherijni;

import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;

/**
 * The entry of {@code -javaagent:cheri-jni.jar[=strict]}, and of an application's jar that starts
 * the agent itself. Only the JVM calls it.
 */
public final class Agent {
  private static volatile LoadRedirector redirector;

  private Agent() {}

  /** Installs the agent, or ends the JVM: the application must not run unprotected. */
  public static void premain(String options, Instrumentation instrumentation) {
    try {
      install(options == null ? "" : options, instrumentation);
    } catch (LinkageError | IllegalArgumentException | UnmodifiableClassException e) {
      System.err.println("cheri-jni agent: " + e.getMessage());
      System.exit(1);
    }
  }

  /** The same, for a jar whose manifest has {@code Launcher-Agent-Class}. */
  public static void agentmain(String options, Instrumentation instrumentation) {
    premain(options, instrumentation);
  }

  /** Called first by {@code System.load}. Returns whether nothing is left for the JDK to load. */
  public static boolean load0(Class<?> caller, String path) {
    return redirector.load(caller, path);
  }

  /** Called first by {@code System.loadLibrary}, with the same result as {@link #load0}. */
  public static boolean loadLibrary0(Class<?> caller, String name) {
    return redirector.loadLibrary(caller, name);
  }

  private static void install(String options, Instrumentation instrumentation)
      throws UnmodifiableClassException {
    boolean strict = options.equals("strict");
    if (!strict && !options.isEmpty()) {
      throw new IllegalArgumentException("unknown option " + options + "; the only one is strict");
    }
    if (!instrumentation.isRetransformClassesSupported()) {
      throw new LinkageError("add Can-Retransform-Classes: true to the manifest that starts it");
    }
    ManifestNativeAccess.apply(instrumentation);
    LoadRedirector earlier = redirector;
    redirector =
        new LoadRedirector(
            LoadedClasses.INSTANCE.policies(), strict || (earlier != null && earlier.isStrict()));
    if (earlier != null) {
      return;
    }
    RuntimePatcher patcher = new RuntimePatcher();
    instrumentation.addTransformer(patcher, true);
    instrumentation.retransformClasses(Runtime.class);
    if (!patcher.succeeded()) {
      throw new LinkageError("cannot intercept System.load on this JVM");
    }
    MemoryPatcher.install(instrumentation);
    // It comes first, since the others must change the classes that it chooses.
    instrumentation.addTransformer(new JniVersionChooser(file -> redirector.keepsOut(file)));
    instrumentation.addTransformer(new OffHeapRedirector(LoadedClasses.INSTANCE.policies()));
    instrumentation.addTransformer(new BindInserter());
    Requirement.noteAgent();
  }
}
