package jnitests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.abort;

import cherijni.Sandboxes;
import java.io.FilePermission;
import java.net.SocketPermission;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.AccessControlContext;
import java.security.AccessController;
import java.security.Permission;
import java.security.Permissions;
import java.security.PrivilegedAction;
import java.security.ProtectionDomain;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * Repeats the policy's tests under a security manager that permits everything, and shows what one
 * can veto and grant. JDK 18 to 23 need {@code -Djava.security.manager=allow}; later ones have
 * none.
 */
class SecurityManagerTest extends PolicyTest {
  private static java.security.Policy original;

  @BeforeAll
  static void install() {
    try {
      original = java.security.Policy.getPolicy();
      refuse(permission -> false);
      System.setSecurityManager(new SecurityManager());
    } catch (UnsupportedOperationException e) {
      abort(e.getMessage());
    }
  }

  @AfterAll
  static void uninstall() {
    if (System.getSecurityManager() != null) {
      System.setSecurityManager(null);
      java.security.Policy.setPolicy(original);
    }
  }

  private static void refuse(Predicate<Permission> refused) {
    java.security.Policy.setPolicy(
        new java.security.Policy() {
          @Override
          public boolean implies(ProtectionDomain domain, Permission permission) {
            return !refused.test(permission);
          }
        });
  }

  private static <T> T without(Permission withheld, Supplier<T> action) {
    refuse(withheld::implies);
    try {
      return action.get();
    } finally {
      refuse(permission -> false);
    }
  }

  private static Permission file(String name, String action) {
    return new FilePermission(Folder.current().resolve(name).toString(), action);
  }

  @Test
  @Policy("read = @/output; write = @/output")
  void itVetoesFiles() {
    Posix posix = new Posix();
    Permission writing = file("output/file", "write");
    assertEquals(
        Posix.DENIED, without(writing, () -> posix.openInFolder("output/file", Posix.WRITE_ONLY)));
    assertEquals(3, without(writing, () -> posix.openInFolder("output/file", Posix.READ_ONLY)));
    Permission reading = file("output/file", "read");
    assertEquals(
        Posix.DENIED, without(reading, () -> posix.openInFolder("output/file", Posix.READ_WRITE)));
  }

  @Test
  @Policy("read = @/output; write = @/output")
  void itVetoesDescriptorsAndSystemCalls() {
    Posix posix = new Posix();
    int file = posix.openInFolder("output/file", Posix.READ_WRITE);
    Permission reading = new RuntimePermission("readFileDescriptor");
    Permission writing = new RuntimePermission("writeFileDescriptor");
    assertEquals(Posix.DENIED, without(reading, () -> posix.readByte(file)));
    assertEquals('o', (int) without(writing, () -> posix.readByte(file)));
    assertEquals(Posix.DENIED, without(writing, () -> posix.writeByte(file, (byte) 1)));
    assertEquals(1, without(reading, () -> posix.writeByte(file, (byte) 1)));
    assertTrue(without(new RuntimePermission("syscall"), posix::processId) < 0);
    assertTrue(posix.processId() > 0);
  }

  @Test
  @Policy("connect = 127.0.0.1:PORT")
  void itVetoesConnections() {
    Posix posix = new Posix();
    int port = Folder.current().server().getLocalPort();
    Permission connecting = new SocketPermission("127.0.0.1:" + port, "connect");
    assertEquals(Posix.DENIED, without(connecting, () -> posix.connectToLoopback(port)));
    assertTrue(posix.connectToLoopback(port) >= 0);
  }

  @Test
  @Policy("security-manager = decides")
  void itGrantsWhenItDecides() {
    Posix posix = new Posix();
    Permission secret = file("secret", "read");
    assertEquals(3, without(secret, () -> posix.openInFolder("input/file", Posix.READ_ONLY)));
    assertEquals(
        Posix.DENIED, without(secret, () -> posix.openInFolder("secret", Posix.READ_ONLY)));
    assertEquals(
        Posix.DENIED, without(secret, () -> posix.openInFolder("input/outward", Posix.READ_ONLY)));
  }

  /** Runs an action as if called by code that may make system calls, but open no file. */
  private static int asRestrictedCaller(PrivilegedAction<Integer> action) {
    Permissions permissions = new Permissions();
    permissions.add(new RuntimePermission("syscall"));
    ProtectionDomain[] callers = {new ProtectionDomain(null, permissions)};
    return AccessController.doPrivileged(action, new AccessControlContext(callers));
  }

  @Test
  @Policy("read = @/input")
  void itSeesTheJavaCallersAndThreadsInheritThem() {
    Posix posix = new Posix();
    String path = Folder.current().resolve("input/file").toString();
    assertEquals(Posix.DENIED, asRestrictedCaller(() -> posix.open(path, Posix.READ_ONLY)));
    assertEquals(Posix.DENIED, asRestrictedCaller(() -> posix.openOnAWorker(path)));
    assertEquals(3, posix.open(path, Posix.READ_ONLY));
    assertEquals(4, posix.openOnAWorker(path));
  }

  @Test
  @Policy("read = @/input")
  void itVetoesTheFilesOfAHelperProcessAndSeesItsCallers() {
    String path = Folder.current().resolve("input/file").toString();
    assertEquals(3, Prebuilt.openFile(path, false));
    assertEquals(Posix.DENIED, asRestrictedCaller(() -> Prebuilt.openFile(path, false)));
    assertEquals(
        Posix.DENIED, without(file("input/file", "read"), () -> Prebuilt.openFile(path, false)));
    assertEquals(4, Prebuilt.openFile(path, false));
  }

  @Test
  @Policy("security-manager = decides")
  void itGrantsFilesToAHelperProcessWhenItDecides() {
    String path = Folder.current().resolve("secret").toString();
    assertEquals(3, Prebuilt.openFile(path, false));
    assertEquals(
        Posix.DENIED, without(file("secret", "read"), () -> Prebuilt.openFile(path, false)));
  }

  @Test
  @Policy("security-manager = decides")
  void aThreadsDestructorsBorrowNoAuthority() throws InterruptedException {
    Path file = Folder.current().resolve("output/made");
    new Thread(() -> Fragile.createAtThreadEnd(file.toString())).start();
    Threads.await("the destructor has run", () -> Fragile.keysDestroyed() == 1);
    assertFalse(Files.exists(file));
  }

  static void createAtExit() {
    Fragile.createAtExit(System.getProperty("file"));
    if (Boolean.getBoolean("managed")) {
      System.setSecurityManager(new SecurityManager());
    }
  }

  @Test
  void itVetoesExitHandlersAlthoughItCameLate() throws Exception {
    try (Folder folder = Folder.create()) {
      Path policy = folder.resolve("policy");
      Path file = folder.resolve("output/made");
      Files.write(policy, folder.expand("probe.write = @/output").getBytes(UTF_8));
      for (boolean managed : new boolean[] {true, false}) {
        Jvm.run(
            SecurityManagerTest.class,
            "createAtExit",
            "-Dcherijni.policy=" + policy,
            "-Dfile=" + file,
            "-Dmanaged=" + managed,
            Jvm.VERSION >= 12 ? "-Djava.security.manager=allow" : "-ea");
        assertEquals(!managed, Files.exists(file));
      }
    }
  }

  @Test
  @Policy
  void resettingAndRevokingNeedTheirPermissions() {
    Probe.count();
    without(
        new RuntimePermission("resetSandbox"),
        () -> assertThrows(SecurityException.class, () -> Sandboxes.resetGlobalSandbox("probe")));
    without(
        new RuntimePermission("revokeSandbox"),
        () -> assertThrows(SecurityException.class, () -> Sandboxes.revokeGlobalSandbox("probe")));
    assertEquals(2, Probe.count());
  }
}
