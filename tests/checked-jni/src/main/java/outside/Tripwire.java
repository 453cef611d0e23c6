package outside;

/** A class that no sandbox may initialise. If one does, it gets an exception. */
public final class Tripwire {
  static final int NEVER = Integer.parseInt("initialised by a sandbox");

  private Tripwire() {}

  public static void touch() {}
}
