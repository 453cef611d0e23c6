package jnitests.conformance;

import cherijni.Sandbox;

/** A native method that a case registers again. */
final class Rebound {
  private Rebound() {}

  @Sandbox(SandboxClass = "conformance")
  static native int which();
}
