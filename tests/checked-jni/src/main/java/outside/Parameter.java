package outside;

/** A class in another folder than the tests' native methods, but in the signature of one. */
@SuppressWarnings("UnusedVariable")
public final class Parameter {
  public int open = 1;
  private int closed = 2;
}
