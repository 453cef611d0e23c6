package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;

/** A counter in each scope of two sandbox classes. */
final class Scoped {
  static {
    Sandboxes.bind(Scoped.class);
  }

  @Sandbox(SandboxClass = "probe")
  native int global();

  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "probe")
  native int object();

  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "probe")
  native int objectAgain();

  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "probe")
  native void fault();

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "probe")
  native int method();

  @Sandbox(scope = Sandbox.Scope.Global, SandboxClass = "other")
  native int otherGlobal();

  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "other")
  native int otherObject();

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "other")
  native int otherMethod();

  // Sandboxes must be told apart by identity.
  @Override
  public boolean equals(Object other) {
    return other instanceof Scoped;
  }

  @Override
  public int hashCode() {
    return 0;
  }
}
