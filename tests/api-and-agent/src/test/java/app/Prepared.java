package app;

import cherijni.Sandbox;
import cherijni.SandboxPolicy;
import cherijni.Sandboxes;

/** Sets its policy as it is initialised, and says when that is. */
final class Prepared {
  static {
    System.out.println("initialised");
    Sandboxes.setPolicy(SandboxPolicy.builder("probe").memory(1 << 24).build());
  }

  private Prepared() {}

  @Sandbox(SandboxClass = "probe")
  static native int next();
}
