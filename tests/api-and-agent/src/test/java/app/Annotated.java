package app;

import cherijni.Sandbox;

/** Never calls {@code bind}. */
@Sandbox(SandboxClass = "probe")
public final class Annotated {
  private Annotated() {}

  public static native int next();

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "probe")
  static native int fresh();
}
