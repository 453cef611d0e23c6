package cherijni;

import java.util.List;

/** A native method, and what binding it needs to know beyond its signature. */
final class NativeMethod {
  final Declaration declaration;

  /** What the {@link Sandbox} that covers it says. Both are null if none does. */
  final String sandboxClass;

  final Sandbox.Scope scope;

  /** The binary names in its {@code throws} clause. */
  final List<String> exceptions;

  /** The name and the scope are those of its own annotation, or null to use its class's. */
  NativeMethod(
      Declaration declaration, String sandboxClass, Sandbox.Scope scope, List<String> exceptions) {
    Sandbox ofClass =
        sandboxClass == null ? declaration.getDeclaringClass().getAnnotation(Sandbox.class) : null;
    this.declaration = declaration;
    this.sandboxClass = ofClass != null ? ofClass.SandboxClass() : sandboxClass;
    this.scope = ofClass != null ? ofClass.scope() : scope;
    this.exceptions = exceptions;
  }

  boolean isAnnotated() {
    return sandboxClass != null;
  }
}
