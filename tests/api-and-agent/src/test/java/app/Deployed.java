package app;

import cherijni.Sandbox;
import cherijni.SandboxFault;
import cherijni.Sandboxes;

/** The application that {@link Copies} deploys. */
@Sandbox(SandboxClass = "probe")
public final class Deployed {
  static {
    Sandboxes.bind(Deployed.class);
  }

  private Deployed() {}

  public static native int next();

  private static native void spin();

  public static String spinUntilStopped() {
    try {
      spin();
      return "returned";
    } catch (SandboxFault e) {
      return e.kind().name();
    }
  }
}
