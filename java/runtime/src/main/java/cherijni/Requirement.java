package cherijni;

/** Serves {@link Sandboxes#requireSandboxed}. */
final class Requirement {
  private static volatile boolean hasAgent;

  private Requirement() {}

  static void noteAgent() {
    hasAgent = true;
  }

  static void initialise(Class<?> type) {
    try {
      Class.forName(type.getName(), true, Privileged.loaderOf(type));
    } catch (ClassNotFoundException e) {
      throw new IllegalStateException(type.getName() + " cannot be initialised", e);
    }
  }

  static IllegalStateException unmet(Class<?> type) {
    return new IllegalStateException(type.getName() + " is not sandboxed: " + likelyCause(type));
  }

  private static String likelyCause(Class<?> type) {
    if (Declarations.nativeMethodsOf(type).isEmpty()) {
      return "it declares no native method; name the class that does";
    }
    if (!hasAgent) {
      return "the agent is not running; start the JVM with -javaagent:cheri-jni.jar";
    }
    String unloaded = ", or nothing has loaded its library yet";
    return LoadedClasses.INSTANCE.policies().exists()
        ? "the policy lets its library load with no sandbox" + unloaded
        : "no policy names its library"
            + unloaded
            + "; name a policy with -Dcherijni.policy, or add the resource cherijni.policy";
  }
}
