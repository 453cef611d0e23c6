package cherijni;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The arena of one sandbox class: memory that Java owns, and that C can reach by its address. Java
 * may start to use it before the sandbox class is loaded.
 */
final class OffHeap {
  /** The lock of {@link LoadedClasses} guards it, and the fields that change. */
  private static final List<OffHeap> ALL = new ArrayList<>();

  /** Sandbox classes with the same {@code off-heap} patterns use the arena of the first of them. */
  private static final Map<Set<String>, String> LEADERS = new HashMap<>();

  private static final long BYTES_PER_COLLECTION = 64 << 20;
  private static final AtomicLong BYTES_SINCE_COLLECTION = new AtomicLong();

  private final String name;
  private final long handle;

  /** That of the sandbox class, or until it is loaded, that of the first class to allocate. */
  private WeakReference<ClassLoader> loader;

  private boolean hasClass;

  /** {@code loaded} may be null. */
  private OffHeap(String name, ClassLoader loader, LoadedClass loaded) {
    this.name = name;
    this.loader = new WeakReference<>(loader);
    hasClass = loaded != null;
    handle = NativeMemory.openArena(this, hasClass ? loaded.handle() : 0);
  }

  /** Returns the arena of the sandbox class that the classes of {@code user} mean by this name. */
  static OffHeap of(String given, ClassLoader user) {
    Policies policies = LoadedClasses.INSTANCE.policies();
    synchronized (LoadedClasses.INSTANCE) {
      LoadedClass named = classFor(given, user);
      String name =
          leaderOf(
              given,
              named != null
                  ? named.offHeapPatterns()
                  : policies.of(given, user).values(given, "off-heap"));
      LoadedClass loaded = classFor(name, user);
      for (OffHeap next : named(name)) {
        ClassLoader own = next.loader.get();
        if (loaded != null ? next.hasClass && own == loaded.loader() : next.awaits(user)) {
          return next;
        }
      }
      OffHeap made = new OffHeap(name, loaded != null ? loaded.loader() : user, loaded);
      ALL.add(made);
      return made;
    }
  }

  private static String leaderOf(String name, List<String> patterns) {
    if (patterns.isEmpty()) {
      return name;
    }
    Set<String> key = new HashSet<>(patterns);
    if (!LEADERS.containsKey(key)) {
      LEADERS.put(key, name);
    }
    return LEADERS.get(key);
  }

  /** The nearest one above the user, or else the first below it. Null if neither is loaded. */
  private static LoadedClass classFor(String name, ClassLoader user) {
    LoadedClass found = LoadedClasses.INSTANCE.visibleTo(user, name);
    for (LoadedClass next : LoadedClasses.INSTANCE.named(name)) {
      if (found == null && Privileged.isAncestor(user, next.loader())) {
        found = next;
      }
    }
    return found;
  }

  /** Gives a sandbox class that is being opened the arena that has been waiting for it, if any. */
  static void adopt(LoadedClass loaded) {
    synchronized (LoadedClasses.INSTANCE) {
      if (!leaderOf(loaded.name(), loaded.offHeapPatterns()).equalsIgnoreCase(loaded.name())) {
        NativeMemory.giveArena(of(loaded.name(), loaded.loader()).handle, loaded.handle());
        return;
      }
      for (OffHeap next : named(loaded.name())) {
        if (next.awaits(loaded.loader())) {
          NativeMemory.giveArena(next.handle, loaded.handle());
          next.loader = new WeakReference<>(loaded.loader());
          next.hasClass = true;
          return;
        }
      }
    }
  }

  private static List<OffHeap> named(String name) {
    List<OffHeap> found = new ArrayList<>();
    for (Iterator<OffHeap> all = ALL.iterator(); all.hasNext(); ) {
      OffHeap next = all.next();
      if (next.loader.get() == null) {
        all.remove();
      } else if (next.isNamed(name)) {
        found.add(next);
      }
    }
    return found;
  }

  /**
   * A library's allocator and its native methods may be in different loaders, one above the other.
   */
  private boolean awaits(ClassLoader other) {
    ClassLoader own = loader.get();
    return !hasClass
        && own != null
        && (Privileged.isAncestor(own, other) || Privileged.isAncestor(other, own));
  }

  boolean isNamed(String other) {
    return name.equalsIgnoreCase(other);
  }

  /** Returns a block for {@link UnsafeMemory#free}. */
  long allocate(long size) {
    long address = NativeMemory.allocateIn(this, handle, size);
    UnsafeMemory.allocated(address, size, this);
    return address;
  }

  /** As {@link ByteBuffer#allocateDirect}. */
  ByteBuffer allocateBuffer(int capacity) {
    if (capacity < 0) {
      throw new IllegalArgumentException("capacity < 0: (" + capacity + " < 0)");
    }
    NativeMemory.reserve(capacity, capacity);
    collectIfDue(capacity);
    long address = 0;
    try {
      address = allocate(capacity);
      return NativeMemory.newBuffer(address, capacity, CleanerHook.forOffHeap(address, capacity));
    } catch (OutOfMemoryError e) {
      if (address != 0) {
        UnsafeMemory.free(address);
      }
      NativeMemory.unreserve(capacity, capacity);
      throw e;
    }
  }

  /** A JVM with no limit on direct memory, such as JamVM, never collects for its sake. */
  private static void collectIfDue(int capacity) {
    if (BYTES_SINCE_COLLECTION.addAndGet(capacity) >= BYTES_PER_COLLECTION) {
      BYTES_SINCE_COLLECTION.set(0);
      if (NativeMemory.limit() == 0) {
        System.gc();
      }
    }
  }
}
