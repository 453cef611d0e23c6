package cherijni;

import java.security.AccessControlContext;
import java.security.AccessController;
import java.security.PrivilegedAction;

/** Puts a sandbox's system calls to the security manager, on the JVMs that can have one. */
final class SecurityChecks {
  private static final int NO_MANAGER = -1;
  private static final int REFUSED = 0;
  private static final int ALLOWED = 1;

  private SecurityChecks() {}

  /** Throws unless the callers have this {@link RuntimePermission}. */
  static void require(String permission) {
    SecurityManager manager = System.getSecurityManager();
    if (manager != null) {
      manager.checkPermission(new RuntimePermission(permission));
    }
  }

  /** Throws unless the callers may load this library. A sandbox class's file is trusted. */
  static void requireLink(String library) {
    SecurityManager manager = System.getSecurityManager();
    if (manager != null) {
      manager.checkLink(library);
    }
  }

  /** Implements {@link NativeRuntime.Callbacks#checkPermission}. */
  static int ask(final String type, final String name, final String action, Object context) {
    if (context == null) {
      return ask(type, name, action);
    }
    return AccessController.doPrivileged(
        new PrivilegedAction<Integer>() {
          @Override
          public Integer run() {
            return ask(type, name, action);
          }
        },
        (AccessControlContext) context);
  }

  /** Calls the methods that the JDK's own I/O calls, since a manager may override only those. */
  private static int ask(String type, String name, String action) {
    SecurityManager manager = System.getSecurityManager();
    if (manager == null) {
      return NO_MANAGER;
    }
    try {
      if (type.equals("runtime")) {
        manager.checkPermission(new RuntimePermission(name));
      } else if (type.equals("file")) {
        askAboutFile(manager, name, action);
      } else {
        askAboutSocket(manager, name, action);
      }
      return ALLOWED;
    } catch (SecurityException e) {
      return REFUSED;
    }
  }

  private static void askAboutFile(SecurityManager manager, String path, String action) {
    switch (action) {
      case "read":
        manager.checkRead(path);
        break;
      case "write":
        manager.checkWrite(path);
        break;
      case "delete":
        manager.checkDelete(path);
        break;
      default:
        throw new SecurityException(action);
    }
  }

  private static void askAboutSocket(SecurityManager manager, String endpoint, String action) {
    int colon = endpoint.lastIndexOf(':');
    String host = endpoint.substring(0, colon);
    int port = Integer.parseInt(endpoint.substring(colon + 1));
    switch (action) {
      case "connect":
        manager.checkConnect(host, port);
        break;
      case "listen":
        manager.checkListen(port);
        break;
      case "accept":
        manager.checkAccept(host, port);
        break;
      default:
        throw new SecurityException(action);
    }
  }
}
