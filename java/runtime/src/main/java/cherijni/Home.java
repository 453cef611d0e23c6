package cherijni;

import java.io.IOException;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * The Java half of a sandbox class's library. A jar is no guide to that, since it may hold a whole
 * application. The home is the packages of the native methods, and the classes that these name in
 * related packages of the same jar. Thread-safe, and holds no lock while it reads class files.
 */
final class Home {
  private final List<Part> parts = new CopyOnWriteArrayList<>();

  /** The packages that loaded a library whose exports name no class. */
  private final List<Part> loaders = new CopyOnWriteArrayList<>();

  private final List<Part> examined = new CopyOnWriteArrayList<>();

  /** Adds the package of a class that has one of the library's native methods. */
  void add(Class<?> type) {
    partIn(parts, type);
  }

  /**
   * Lets packages that this one holds or names join the home when asked for, if they have natives.
   */
  void addLoader(Class<?> type) {
    partIn(loaders, type);
  }

  boolean contains(Class<?> type) {
    for (Part part : parts) {
      if (part.holds(type) || (part.isRelatedTo(type) && part.names(type))) {
        return true;
      }
    }
    for (Part loader : loaders) {
      if ((loader.holds(type) || loader.isAbove(type) || loader.names(type))
          && partIn(examined, type).contents().hasNativeMethod) {
        add(type);
        return true;
      }
    }
    return false;
  }

  /** Whether one of the home's own packages names this class of the same jar. */
  boolean names(Class<?> type) {
    for (Part part : parts) {
      if (part.names(type)) {
        return true;
      }
    }
    return false;
  }

  /** Returns the part that holds a class, which it adds if there is none. */
  private static Part partIn(List<Part> parts, Class<?> type) {
    for (Part part : parts) {
      if (part.holds(type)) {
        part.include(type);
        return part;
      }
    }
    Part added = new Part(type);
    parts.add(added);
    return added;
  }

  /** A class and those nested in it count as one, as they do for access in Java. */
  private static String outermost(String className) {
    int nested = className.indexOf('$', className.lastIndexOf('.') + 2);
    return nested < 0 ? className : className.substring(0, nested);
  }

  /** One package of one jar or folder. */
  private static final class Part {
    private final Origin origin;
    private final String name;
    private final CopyOnWriteArrayList<Class<?>> known = new CopyOnWriteArrayList<>();
    private volatile Contents contents;

    Part(Class<?> type) {
      origin = new Origin(type);
      name = Members.packageOf(type.getName());
      known.add(type);
    }

    void include(Class<?> type) {
      known.addIfAbsent(type);
    }

    boolean holds(Class<?> type) {
      return name.equals(Members.packageOf(type.getName())) && origin.contains(type);
    }

    boolean isAbove(Class<?> type) {
      return type.getName().startsWith(name + ".") && origin.contains(type);
    }

    /** Whether one package is inside the other, or they start alike, as in {@code org.sqlite}. */
    boolean isRelatedTo(Class<?> type) {
      String[] ours = name.split("\\.", -1);
      String[] theirs = Members.packageOf(type.getName()).split("\\.", -1);
      return ours[0].equals(theirs[0])
          && (ours.length == 1 || theirs.length == 1 || ours[1].equals(theirs[1]))
          && origin.contains(type);
    }

    boolean names(Class<?> type) {
      return origin.contains(type) && contents().named.contains(outermost(type.getName()));
    }

    Contents contents() {
      final List<Class<?>> start = new ArrayList<>(known);
      Contents read = contents;
      if (read == null || read.startedFrom != start.size()) {
        read =
            AccessController.doPrivileged(
                new PrivilegedAction<Contents>() {
                  @Override
                  public Contents run() {
                    return new Contents(name, start);
                  }
                });
        contents = read;
      }
      return read;
    }
  }

  /** What a package's class files say. What cannot be read is left out, and so needs a grant. */
  private static final class Contents {
    final Set<String> named = new HashSet<>();
    final int startedFrom;
    boolean hasNativeMethod;

    Contents(String packageName, List<Class<?>> start) {
      startedFrom = start.size();
      List<String> pending = new ArrayList<>();
      for (Class<?> type : start) {
        pending.add(type.getName());
        hasNativeMethod |= !Declarations.nativeMethodsOf(type).isEmpty();
      }
      try {
        ClassFiles files = new ClassFiles(start.get(0));
        try {
          pending.addAll(files.list(packageName));
          read(files, packageName, pending);
        } finally {
          files.close();
        }
      } catch (IOException e) {
        Log.warning("cannot read the classes beside " + start.get(0) + ": " + e);
      }
    }

    /** Follows names inside the package, which finds its classes where they cannot be listed. */
    private void read(ClassFiles files, String packageName, List<String> pending)
        throws IOException {
      Set<String> seen = new HashSet<>();
      while (!pending.isEmpty()) {
        String next = pending.remove(pending.size() - 1);
        boolean isNew = Members.packageOf(next).equals(packageName) && seen.add(next);
        ClassFile file = isNew ? files.read(next) : null;
        if (file != null) {
          hasNativeMethod |= file.hasNativeMethod();
          for (String className : file.namedClasses()) {
            named.add(outermost(className));
            pending.add(className);
          }
        }
      }
    }
  }
}
