package cherijni.usage;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.net.InetAddress;
import java.net.ServerSocket;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Each {@code open} prints two values of errno: the caller's, then that of a sandbox's thread. */
class SecurityManagerTest extends ProbeTestBase {
  private static final String OPTIONS =
      SANDBOXED + POLICY + "-Djava.security.manager -Djava.security.policy==java.policy";
  private static final String ALLOWED = "0 0";
  private static final String DENIED = "13 13";

  @BeforeEach
  void provideFiles() throws Exception {
    assumeTrue(Shell.javaVersion() < 24);
    shell.run("mkdir data; touch data/granted data/other outside; echo probe.read = data > policy");
  }

  @Test
  void managerVetoesThePolicyButDoesNotWidenIt() throws Exception {
    grant("loadLibrary.probe", "syscall");
    assertSteps(
        OPTIONS,
        "loadLibrary=probe open=data/granted open=data/other open=outside",
        "done",
        ALLOWED,
        DENIED,
        DENIED);
  }

  @Test
  void managerThatDecidesAlsoGrants() throws Exception {
    grant("loadLibrary.probe", "syscall");
    shell.write("policy", "probe.security-manager = decides");
    assertSteps(OPTIONS, "loadLibrary=probe open=outside open=data/other", "done", ALLOWED, DENIED);
  }

  @Test
  void connectionNeedsItsSocketPermission() throws Exception {
    InetAddress loopback = InetAddress.getByAddress(new byte[] {127, 0, 0, 1});
    try (ServerSocket granted = new ServerSocket(0, 1, loopback);
        ServerSocket other = new ServerSocket(0, 1, loopback)) {
      shell.write("policy", "probe.connect = 127.0.0.1:*");
      grant("loadLibrary.probe", "syscall");
      shell.write(
          "more",
          "grant { permission java.net.SocketPermission",
          "\"127.0.0.1:" + granted.getLocalPort() + "\", \"connect\"; };");
      shell.run("cat more >> java.policy");
      String steps = " connect=" + granted.getLocalPort() + " connect=" + other.getLocalPort();
      assertSteps(OPTIONS, "loadLibrary=probe" + steps, "done", "0", "13");
    }
  }

  @Test
  void controlsNeedTheirPermissions() throws Exception {
    grant();
    assertSteps(
        OPTIONS,
        "bind=Annotated setPolicy=threads",
        denied("loadLibrary.probe"),
        denied("setSandboxPolicy"));
    grant("loadLibrary.probe", "resetSandbox");
    assertSteps(
        OPTIONS,
        "bind=Annotated annotated reset revoke annotated",
        "done",
        "1 2 1",
        "done",
        denied("revokeSandbox"),
        "1 2 1");
    grant("loadLibrary.probe", "revokeSandbox");
    assertSteps(OPTIONS, "bind=Annotated reset revoke", "done", denied("resetSandbox"), "done");
  }

  @Test
  void runtimeAndAgentNeedNothingMoreFromTheirCallers() throws Exception {
    grant("loadLibrary.probe");
    assertSteps(
        OPTIONS + " -javaagent:\"$JAR\"=strict",
        "annotated loadLibrary=probe divide=0 property=user.dir",
        "1 2 1",
        "done",
        "ARITHMETIC .*",
        "JNI_MISUSE .*may not use java.lang.System#getProperty.*");
  }

  private static String denied(String permission) {
    return ".*AccessControlException.*\"" + permission + "\".*";
  }

  /** Lets the application read data/granted and outside, and gives it these runtime permissions. */
  private void grant(String... permissions) throws Exception {
    StringBuilder lines = new StringBuilder();
    for (String permission : permissions) {
      lines.append("permission java.lang.RuntimePermission \"" + permission + "\";\n");
    }
    shell.write(
        "java.policy",
        "grant codeBase \"" + Shell.STAGE.toUri() + "share/java/cheri-jni.jar\" {",
        "permission java.security.AllPermission; };",
        "grant {" + lines,
        "permission java.util.PropertyPermission \"user.dir\", \"read\";",
        "permission java.io.FilePermission \"${user.dir}/data/granted\", \"read\";",
        "permission java.io.FilePermission \"${user.dir}/outside\", \"read\"; };");
  }
}
