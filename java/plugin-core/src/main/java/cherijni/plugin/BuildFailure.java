package cherijni.plugin;

/** A mistake in the user's project. Its message says what to do. */
public final class BuildFailure extends Exception {
  private static final long serialVersionUID = 1L;

  public BuildFailure(String message) {
    super(message);
  }
}
