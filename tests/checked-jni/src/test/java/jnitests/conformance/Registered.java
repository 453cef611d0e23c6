package jnitests.conformance;

import cherijni.Sandbox;

/** Native methods that no function is named after: {@code JNI_OnLoad} registers them. */
@Sandbox(SandboxClass = "conformance")
final class Registered {
  private Registered() {}

  static native int loads();

  static native Class<?> classFoundOnLoad();
}
