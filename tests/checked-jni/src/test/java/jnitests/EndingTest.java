package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static java.nio.charset.StandardCharsets.UTF_8;
import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandboxes;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the C library finishes when a thread, a sandbox or the JVM ends. */
class EndingTest {
  private static final String FILES = "write = @/output";

  private static String log() {
    return Folder.current().resolve("output/log").toString();
  }

  private static String read(String path) {
    try {
      return new String(Files.readAllBytes(new File(path).toPath()), UTF_8);
    } catch (IOException e) {
      throw new AssertionError(e);
    }
  }

  @Test
  @Policy(FILES)
  void aResetAndARestartFlush() {
    Fragile.log(log(), "one");
    assertEquals("", read(log()));
    Sandboxes.resetGlobalSandbox("probe");
    assertEquals("one", read(log()));
    Fragile.log(log(), " two");
    assertTrue(assertFaults(Probe::overflow, BOUNDS).restarted());
    assertEquals("one two", read(log()));
  }

  @Test
  @Policy(FILES)
  void aFaultInsideStdioLosesNoEarlierOutput() {
    Fragile.log(log(), "kept");
    assertFaults(Fragile::logRubbish, BOUNDS);
    assertEquals("kept", read(log()));
  }

  @Test
  @Policy(FILES)
  void aStreamThatBlocksHoldsUpNeitherTheResetNorOtherStreams() {
    Fragile.log(log(), "kept");
    Fragile.fillPipe();
    Sandboxes.resetGlobalSandbox("probe");
    assertEquals("kept", read(log()));
  }

  @Test
  @Policy(FILES)
  void aMethodSandboxFlushesWhenItsCallReturns() {
    Fragile.logOnce(log(), "one");
    Fragile.logOnce(log(), " two");
    assertEquals("one two", read(log()));
  }

  @Test
  @Policy(FILES)
  void anObjectSandboxFlushesWhenItsObjectIsCollected() throws InterruptedException {
    new Fragile().logForObject(log(), "one");
    Threads.awaitCollecting("it is flushed", () -> read(log()).equals("one"));
  }

  static void logAndReturn() {
    Fragile.log(System.getProperty("log"), "buffered");
    Fragile.logAtExit();
  }

  static void logAndExit() {
    logAndReturn();
    System.exit(0);
  }

  static void logInAShutdownHook() {
    Runtime.getRuntime().addShutdownHook(new Thread(EndingTest::logAndReturn));
  }

  @ParameterizedTest
  @ValueSource(strings = {"logAndReturn", "logAndExit", "logInAShutdownHook"})
  void theJvmsExitRunsHandlersAndFlushes(String how) throws Exception {
    try (Folder folder = Folder.create()) {
      Path policy = folder.resolve("policy");
      Files.write(policy, folder.expand("probe." + FILES).getBytes(UTF_8));
      Jvm.run(EndingTest.class, how, "-Dcherijni.policy=" + policy, "-Dlog=" + log());
      assertEquals("buffered exit", read(log()));
    }
  }

  @Test
  @Policy("memory = 16m")
  void aJavaThreadsEndRunsItsKeysDestructors() throws InterruptedException {
    for (int i = 1; i <= 50; i++) {
      new Thread(Fragile::useKey).start();
      int ended = i;
      Threads.await("the destructor has run", () -> Fragile.keysDestroyed() == ended);
    }
    assertTrue(Sandboxes.counters("probe").memory() < 4 << 20);
  }
}
