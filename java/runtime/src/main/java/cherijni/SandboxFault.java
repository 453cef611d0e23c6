package cherijni;

import java.util.Arrays;

/**
 * Sandboxed code broke a rule and its call was abandoned. The JVM is unharmed. The sandbox carries
 * on, unless {@link #restarted} says otherwise.
 *
 * <p>The message gives the access and the capability. The stack trace starts with the C frames.
 */
public final class SandboxFault extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** The rule that was broken. */
  public enum Kind {
    /** An access outside the bounds of its capability. */
    BOUNDS,
    /** A use of a pointer that is no capability: null, or one made from data. */
    TAG,
    /** An access that a capability does not permit, or a use of Java that the policy does not. */
    PERMISSION,
    /** A sealed capability used as memory, or as something of another type. */
    SEAL,
    /**
     * A use of something that was freed, released or deleted, or of an earlier sandbox's handle.
     */
    REVOKED,
    /** A JNI call that breaks the JNI's rules or Java's types. */
    JNI_MISUSE,
    /** The sandbox ran out of stack. */
    STACK_OVERFLOW,
    /** An integer division by zero, or one that overflows. */
    ARITHMETIC,
    /** The call outlasted the policy's {@code timeout}. */
    TIMEOUT,
    /** The code gave up: {@code abort}, {@code exit}, {@code FatalError} and the like. */
    ABORT,
    /** The sandbox was reset on request, or this call could not finish after a restart. */
    RESET,
    /** A signal ended the helper process of a library that has {@code isolation = process}. */
    CRASH
  }

  private final Kind kind;
  private final String sandboxClass;
  private volatile boolean restarted;

  /** Must be called by the code that native code called, whose frame the C frames replace. */
  SandboxFault(
      Kind kind, String sandboxClass, String message, StackTraceElement[] frames, Throwable cause) {
    super(message, cause);
    this.kind = kind;
    this.sandboxClass = sandboxClass;
    StackTraceElement[] java = getStackTrace();
    int kept = Math.max(0, java.length - 1);
    StackTraceElement[] trace = Arrays.copyOf(frames, frames.length + kept);
    System.arraycopy(java, java.length - kept, trace, frames.length, kept);
    setStackTrace(trace);
  }

  /** Returns the rule that was broken. */
  public Kind kind() {
    return kind;
  }

  /** Returns the name of the sandbox class whose code faulted. */
  public String sandboxClass() {
    return sandboxClass;
  }

  /**
   * Returns whether this fault restarted its Global or Object sandbox. Later calls then go to a
   * fresh one, in which the handles of the old one are stale.
   */
  public boolean restarted() {
    return restarted;
  }

  void noteRestart(boolean happened) {
    if (happened) {
      restarted = true;
    }
  }

  /**
   * Whether a call that this fault is passing through ends with {@code outer} for the same cause.
   */
  boolean causes(String outerClass, Kind outer) {
    return sandboxClass.equals(outerClass)
        && (outer == Kind.RESET || (outer == Kind.TIMEOUT && kind == Kind.TIMEOUT));
  }
}
