package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;

/** Object and Method sandboxes of the small class "other". */
@Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "other")
final class Small {
  static {
    Sandboxes.bind(Small.class);
  }

  /** Allocates a block, and counts. */
  native int touch();

  native void hold(Object object);

  native Object held();

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "other")
  static native void holdInMethodScope(Object object);

  /** Returns what it finds left over from an earlier call, and leaves all that it can. */
  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "other")
  static native String dirty(int firstFreeDescriptor);
}
