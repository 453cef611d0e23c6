package outside;

import java.util.ArrayList;
import java.util.List;

/** An application class in another folder than the tests' native methods. */
@SuppressWarnings({"UnusedVariable", "UnusedMethod"})
public class Outsider {
  public int open = 1;
  private int closed = 2;

  /** Returns a list whose override refuses what its superclass would do. */
  public static List<Object> guardedList() {
    return new GuardedList();
  }

  public int first() {
    return 3;
  }

  public int second() {
    return 4;
  }

  private int third() {
    return 5;
  }

  /** An exception whose constructor is out of reach. */
  public static final class Alarm extends RuntimeException {
    private static final long serialVersionUID = 1L;

    public Alarm(String message) {
      super(message);
    }
  }

  /** Overrides a method of its superclass. */
  public static final class Stricter extends Outsider {
    @Override
    public int first() {
      return 0;
    }
  }

  private static final class GuardedList extends ArrayList<Object> {
    private static final long serialVersionUID = 1L;

    @Override
    public void clear() {
      throw new UnsupportedOperationException();
    }
  }
}
