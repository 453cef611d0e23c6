/** Knows nothing of sandboxes. */
public final class Greeter {
  static {
    System.loadLibrary("greeter");
  }

  private Greeter() {}

  static native String greet(String name);

  public static void main(String[] names) {
    for (String name : names) {
      try {
        System.out.println(greet(name));
      } catch (RuntimeException e) {
        System.out.println("failed: " + e.getClass().getName());
      }
    }
  }
}
