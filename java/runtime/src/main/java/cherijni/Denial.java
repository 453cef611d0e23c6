package cherijni;

/** Why a sandbox may not do something in Java. Its message completes "may not". */
final class Denial extends Exception {
  private static final long serialVersionUID = 1L;

  /** The item of the {@code java} key that would allow it, or null if none would. */
  final String grant;

  private final String reason;

  private Denial(String action, String grant, String reason) {
    super(action);
    this.grant = grant;
    this.reason = reason;
  }

  static Denial unless(String action, String grant) {
    return new Denial(action, grant, null);
  }

  static Denial always(String action, String reason) {
    return new Denial(action, null, reason);
  }

  String message(String sandboxClass) {
    String remedy =
        grant == null
            ? reason + ", and no policy can allow it"
            : "to allow it, add to the policy: " + sandboxClass + ".java = " + grant;
    return Text.printable(
        "sandbox class " + sandboxClass + " may not " + getMessage() + "; " + remedy);
  }
}
