package cherijni;

import java.util.EnumSet;
import java.util.LinkedHashSet;
import java.util.Set;

/**
 * The latest look-ups that gave one sandbox class {@code NULL} because they were denied. C that has
 * no fallback faults later, perhaps in another call, and that fault's report must name the grant.
 */
final class DeniedLookUps {
  private static final int MOST_KEPT = 4;

  /** How C ends when it uses a null class or ID, or finds that it has one. */
  private static final Set<SandboxFault.Kind> CONSEQUENCES =
      EnumSet.of(SandboxFault.Kind.JNI_MISUSE, SandboxFault.Kind.TAG, SandboxFault.Kind.ABORT);

  private final Set<String> messages = new LinkedHashSet<>();

  /** Set from a thread's denial until its next fault. */
  private final ThreadLocal<Boolean> isUnreported = new ThreadLocal<>();

  synchronized void add(String message) {
    messages.remove(message);
    messages.add(message);
    if (messages.size() > MOST_KEPT) {
      messages.remove(messages.iterator().next());
    }
    isUnreported.set(true);
  }

  /** Returns what to append to the message of this thread's fault, which may be nothing. */
  synchronized String explain(SandboxFault.Kind kind) {
    StringBuilder text = new StringBuilder();
    if (!messages.isEmpty() && (isUnreported.get() != null || CONSEQUENCES.contains(kind))) {
      isUnreported.remove();
      for (String message : messages) {
        text.append(" (an earlier look-up returned NULL: ").append(message).append(')');
      }
    }
    return text.toString();
  }
}
