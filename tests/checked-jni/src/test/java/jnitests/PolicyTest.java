package jnitests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.SandboxPolicy;
import cherijni.Sandboxes;
import java.io.FileInputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.logging.Logger;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/**
 * Each grant allows what it says and nothing next to it. {@link SecurityManagerTest} repeats these.
 */
class PolicyTest {
  static final String CASES = "(files|network|gate)\\.c";

  private static final String OUTPUT = "read = @/output; write = @/output";

  @TestFactory
  @Tag("misuse")
  List<DynamicTest> cases() {
    return new ProbeCases().tests(CASES + ".*");
  }

  @Test
  @Policy(OUTPUT)
  void aLockHoldsBetweenTwoSandboxes() {
    Posix first = new Posix();
    Posix second = new Posix();
    int firstFile = first.openInFolder("output/file", Posix.READ_WRITE);
    int secondFile = second.openInFolder("output/file", Posix.READ_WRITE);
    assertEquals(0, first.lock(firstFile));
    assertEquals(0, first.lock(first.openInFolder("output/file", Posix.READ_WRITE)));
    assertEquals(Posix.TRY_AGAIN, second.lock(secondFile));

    assertEquals(0, second.close(second.openInFolder("output/file", Posix.READ_WRITE)));
    assertEquals(Posix.TRY_AGAIN, second.lock(secondFile));

    assertEquals(0, first.close(firstFile));
    assertEquals(0, second.lock(secondFile));
  }

  @Test
  @Policy(OUTPUT)
  void aResetClosesDescriptorsAndDropsLocks() {
    Posix faulty = new Posix();
    Posix other = new Posix();
    int file = faulty.openInFolder("output/file", Posix.READ_WRITE);
    assertEquals(0, faulty.lock(file));
    assertThrows(SandboxFault.class, faulty::fault);
    assertEquals(0, other.lock(other.openInFolder("output/file", Posix.READ_WRITE)));
    assertEquals(Posix.BAD_DESCRIPTOR, faulty.readByte(file));
  }

  @Test
  @Policy("read = @/input")
  void eachSandboxHasItsOwnDescriptors() {
    Posix owner = new Posix();
    int file = owner.openInFolder("input/file", Posix.READ_ONLY);
    assertEquals(Posix.BAD_DESCRIPTOR, new Posix().readByte(file));
    assertEquals('i', owner.readByte(file));
  }

  @Test
  @Policy
  void javaHandsOverADescriptor() throws IOException {
    assertEquals(Posix.BAD_DESCRIPTOR, Posix.readDelegated(3));
    try (FileInputStream in = new FileInputStream(Folder.current().resolve("secret").toFile())) {
      int file = Sandboxes.delegate("probe", in.getFD());
      assertEquals('s', Posix.readDelegated(file));
      Sandboxes.resetGlobalSandbox("probe");
      assertEquals(Posix.BAD_DESCRIPTOR, Posix.readDelegated(file));
      assertEquals('e', in.read());
    }
  }

  @Test
  @Policy("connect = 127.0.0.1:PORT; on-fault = reset")
  void aConnectionReachesItsServer() throws IOException {
    Posix posix = new Posix();
    int client = posix.connectToLoopback(Folder.current().server().getLocalPort());
    assertEquals(1, posix.writeByte(client, (byte) 42));
    try (Socket accepted = Folder.current().server().accept()) {
      assertEquals(42, accepted.getInputStream().read());
      assertThrows(SandboxFault.class, posix::fault);
      assertEquals(-1, accepted.getInputStream().read());
    }
  }

  @Test
  @Policy("read = @/input")
  void aLinkThatChangesIsNoWayOut() throws Throwable {
    Path link = Folder.current().resolve("input/changing");
    Path next = Folder.current().resolve("input/next");
    AtomicBoolean done = new AtomicBoolean();
    Future<?> swapper =
        Threads.start(
            () -> {
              for (int i = 0; !done.get(); i++) {
                Files.createSymbolicLink(next, Paths.get(i % 2 == 0 ? "file" : "../secret"));
                Files.move(next, link, StandardCopyOption.ATOMIC_MOVE);
              }
              return null;
            });
    Posix posix = new Posix();
    try {
      for (int opened = 0, denied = 0; opened < 1000 || denied < 1000; ) {
        int file = posix.open(link.toString(), Posix.READ_ONLY);
        if (file >= 0) {
          opened++;
          assertTrue(posix.readByte(file) != 's', "read the secret");
          posix.close(file);
        } else if (file == Posix.DENIED) {
          denied++;
        }
      }
    } finally {
      done.set(true);
      Threads.finish(swapper);
    }
  }

  @Test
  @Policy
  void aDenialIsLoggedOnceWithTheLineThatWouldAllowIt() {
    List<String> messages = new ArrayList<>();
    Logger logger = Logger.getLogger("cherijni");
    logger.setFilter(record -> !messages.add(record.getMessage()));
    try {
      for (int i = 0; i < 3; i++) {
        assertEquals(Posix.DENIED, new Posix().openInFolder("secret", Posix.READ_ONLY));
      }
      assertEquals(Posix.DENIED, new Posix().openInFolder("line\nbreak", Posix.READ_ONLY));
    } finally {
      logger.setFilter(null);
    }
    assertEquals(2, messages.size(), messages.toString());
    assertSays(messages.get(0), Folder.current().expand("probe.read = @/secret"));
    assertFalse(messages.get(1).contains("\n"), messages.get(1));
    assertEquals(4, Sandboxes.counters("probe").denials());
  }

  @Test
  void aPolicyBuiltInJavaIsChecked() {
    SandboxPolicy unknown = SandboxPolicy.builder("unloaded").set("raed", "/tmp").build();
    SandboxPolicy bad = SandboxPolicy.builder("unloaded").set("memory", "lots").build();
    assertSays(
        assertThrows(IllegalArgumentException.class, () -> Sandboxes.setPolicy(unknown))
            .getMessage(),
        "raed");
    assertSays(
        assertThrows(IllegalArgumentException.class, () -> Sandboxes.setPolicy(bad)).getMessage(),
        "lots");
  }

  @Test
  @Policy
  void aPathBuiltInJavaStaysOnePath() throws IOException {
    Path odd = Files.createFile(Folder.current().resolve(" odd, \\ #name\nprobe.read = x"));
    Sandboxes.setPolicy(SandboxPolicy.builder("probe").read(odd.toString()).build());
    assertTrue(new Posix().open(odd.toString(), Posix.READ_ONLY) >= 0);
    assertEquals(Posix.DENIED, new Posix().openInFolder("secret", Posix.READ_ONLY));
  }

  static void printWhatOpens() {
    try {
      Posix posix = new Posix();
      for (String name : new String[] {"input/file", "secret"}) {
        System.out.println(
            name + " " + posix.open(System.getProperty("folder") + name, Posix.READ_ONLY));
      }
    } catch (UnsatisfiedLinkError e) {
      System.out.println("refused: " + e.getMessage());
    }
  }

  /** Runs a JVM with a policy file of this text, or with a missing file if it is null. */
  private static String runUnderFile(String text) throws Exception {
    try (Folder folder = Folder.create()) {
      Path file = folder.resolve("app.policy");
      if (text != null) {
        Files.write(file, folder.expand(text).getBytes(UTF_8));
      }
      return Jvm.run(
          PolicyTest.class,
          "printWhatOpens",
          "-Dcherijni.policy=" + file,
          folder.expand("-Dfolder=@/"));
    }
  }

  @Test
  void aPolicyFileAsPeopleSaveIt() throws Exception {
    String text =
        "\ufeffprobe.read = @/input  \r\n# A comment\r\nprobe.memory = 64M\r\nother.read = @/secret";
    assertSays(runUnderFile(text), "input/file 3", "secret -13");
  }

  @Test
  void aMistakeInAPolicyFileIsNamed() throws Exception {
    assertSays(
        runUnderFile("probe.read = @/input\nprobe.raed = @"), "refused", "app.policy:2", "raed");
    assertSays(runUnderFile(null), "refused", "app.policy");
  }
}
