package cherijni;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * {@link Anchors} defines a copy of this class in each class loader that has a sandbox class. No
 * code may name it, or the runtime's own copy would be found instead.
 */
final class Anchor {
  static final List<Object> KEPT = new CopyOnWriteArrayList<>();

  private Anchor() {}
}
