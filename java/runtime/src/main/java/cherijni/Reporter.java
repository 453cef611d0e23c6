package cherijni;

import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Tells operators of one sandbox class's faults and denials: log, counters, Flight Recorder. */
final class Reporter {
  /** Implemented by a class that only JVMs with Flight Recorder's API find in the jar. */
  interface Events {
    void fault(String sandboxClass, String kind, String message);

    void denial(String sandboxClass, String message);
  }

  /** A sandbox chooses the text of its warnings, so it must not fill the log or the heap. */
  private static final int MAX_WARNINGS = 1000;

  private static final int MAX_WARNING_LENGTH = 10000;
  private static final Events EVENTS = findEvents();

  private final String sandboxClass;
  private final Set<String> warnings = new HashSet<>();
  private final Map<SandboxFault.Kind, Long> faults = new EnumMap<>(SandboxFault.Kind.class);
  private long javaDenials;

  Reporter(String sandboxClass) {
    this.sandboxClass = sandboxClass;
  }

  void fault(SandboxFault.Kind kind, String message) {
    synchronized (this) {
      faults.put(kind, faults(kind) + 1);
    }
    if (EVENTS != null) {
      EVENTS.fault(sandboxClass, kind.name(), message);
    }
  }

  void javaDenial(String message) {
    synchronized (this) {
      javaDenials++;
    }
    denial(message);
  }

  void denial(String message) {
    if (EVENTS != null) {
      EVENTS.denial(sandboxClass, message);
    }
    warn(message);
  }

  /** Logs each distinct message once. */
  void warn(String message) {
    String line =
        Text.printable(message.substring(0, Math.min(message.length(), MAX_WARNING_LENGTH)));
    synchronized (this) {
      if (warnings.size() == MAX_WARNINGS || !warnings.add(line)) {
        return;
      }
      if (warnings.size() == MAX_WARNINGS) {
        line += " (later warnings about this sandbox class are not logged)";
      }
    }
    Log.warning(sandboxClass, line);
  }

  synchronized long faults(SandboxFault.Kind kind) {
    return faults.containsKey(kind) ? faults.get(kind) : 0;
  }

  synchronized long javaDenials() {
    return javaDenials;
  }

  private static Events findEvents() {
    return AccessController.doPrivileged(
        new PrivilegedAction<Events>() {
          @Override
          public Events run() {
            try {
              Class.forName("jdk.jfr.FlightRecorder", false, Reporter.class.getClassLoader());
              return Class.forName("cherijni.FlightEvents")
                  .asSubclass(Events.class)
                  .getDeclaredConstructor()
                  .newInstance();
            } catch (ClassNotFoundException | UnsupportedClassVersionError absent) {
              // JDK 8 sees that class when it has been copied to the root of an application's jar.
              return null;
            } catch (Exception e) {
              throw new IllegalStateException(e);
            }
          }
        });
  }
}
