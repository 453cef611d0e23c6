package cherijni;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs a native method in a sandbox. On a class, it covers each native method that the class
 * declares and that has no annotation of its own.
 *
 * <pre>
 * class HasNative {
 *   static { Sandboxes.bind(HasNative.class); }
 *
 *   &#64;Sandbox(scope = Sandbox.Scope.Global, SandboxClass = "sum")
 *   native int sumArray(int[] arr, int len);
 * }
 * </pre>
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
public @interface Sandbox {
  /** Which calls share a sandbox, and so share C's globals and heap. */
  enum Scope {
    /** One sandbox for the sandbox class. Threads run in it concurrently. */
    Global,
    /** One sandbox for each receiver, which goes when the receiver is collected. */
    Object,
    /** A fresh sandbox for each call. */
    Method
  }

  /** Returns which calls share a sandbox. */
  Scope scope() default Scope.Global;

  /** Returns the name of the sandbox class: {@code "sum"} for {@code libsum.so}. */
  String SandboxClass();
}
