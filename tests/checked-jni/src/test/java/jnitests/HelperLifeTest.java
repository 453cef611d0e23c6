package jnitests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cherijni.Sandboxes;
import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Helper processes start and end with their scopes, their threads and their JVM. */
class HelperLifeTest {
  private static final String PLAIN =
      "-Djava.library.path=" + Jvm.SANDBOXED.resolveSibling("plain");
  private static final int ACCESS_DENIED = -13;

  @Test
  @Policy
  void theLibraryIsNotInTheJvm() throws Exception {
    assertEquals(Prebuilt.SECRET, Prebuilt.secret());
    assertTrue(Sandboxes.isSandboxed(Prebuilt.class));
    assertFalse(Jvm.maps("libprebuilt"));
  }

  @Test
  @Policy
  void eachScopeHasItsOwnHelper() throws Exception {
    Prebuilt first = new Prebuilt();
    assertEquals(1, Prebuilt.count());
    assertEquals(1, first.countInObject());
    assertEquals(1, new Prebuilt().countInObject());
    assertEquals(1, Prebuilt.countInMethod());
    assertEquals(1, Prebuilt.countInMethod());
    Threads.awaitCollecting("two are left", () -> Sandboxes.counters("prebuilt").sandboxes() == 2);
    assertEquals(2, first.countInObject());
    assertEquals(2, Prebuilt.count());
  }

  @Test
  @Policy
  void theHelpersOfDeadObjectsDoNotPileUp() {
    for (int i = 0; i < 250; i++) {
      assertEquals(1, new Prebuilt().countInObject());
      assertTrue(Sandboxes.counters("prebuilt").sandboxes() < 200);
    }
  }

  @Test
  @Policy("read = @/output; write = @/output; env = TMPDIR=@/output")
  void aTemporaryFileFollowsTmpdir() {
    assertTrue(Prebuilt.hasTemporaryFile());
  }

  @Test
  @Policy
  void manyThreadsCallAtOnceAndTheirHelperThreadsEndWithThem() throws Exception {
    int pid = Prebuilt.pid();
    int before = Processes.threads(pid);
    Threads.inParallel(
        100,
        () -> {
          for (int i = 0; i < 50; i++) {
            Prebuilt.callBack(Prebuilt::count);
          }
          return null;
        });
    assertEquals(100 * 50 * 2 + 1, Prebuilt.count());
    Threads.await("they end", () -> Processes.threads(pid) == before);
  }

  @Test
  @Policy
  void threadLocalDestructorsRunWhenAJavaThreadEnds() throws Exception {
    new Thread(Prebuilt::countAtThreadEnd).start();
    int[] last = {0};
    Threads.await("it has run", () -> Prebuilt.count() - last[0]++ > 100);
  }

  @Test
  @Policy
  void virtualThreadsCallIt() throws Exception {
    assumeTrue(Jvm.VERSION >= 21);
    List<Thread> threads = new ArrayList<>();
    for (int i = 0; i < 1000; i++) {
      threads.add(Threads.virtual(() -> Prebuilt.callBack(Thread::yield)));
    }
    threads.forEach(Thread::start);
    for (Thread thread : threads) {
      thread.join();
    }
    assertEquals(1001, Prebuilt.count());
  }

  @Test
  @Policy("memory = 64m; threads = 5; env = SUITES_GRANTED")
  void theLimitsAndTheEnvironmentAreThePolicys() {
    int mebibytes = Prebuilt.mebibytesThatFit();
    assertTrue(mebibytes >= 56 && mebibytes < 64, mebibytes + " MiB");
    assertEquals(5, Prebuilt.threadsThatFit());
    assertEquals("granted", Prebuilt.variable("SUITES_GRANTED"));
    assertNull(Prebuilt.variable("SUITES_SECRET"));
  }

  @Test
  @Policy
  void aDenialIsCountedAndAFileThatJavaPassesInCanBeRead() throws Exception {
    String path = Folder.current().expand("@/secret");
    assertEquals(ACCESS_DENIED, Prebuilt.openFile(path, false));
    assertEquals(1, Sandboxes.counters("prebuilt").denials());
    try (FileInputStream input = new FileInputStream(path)) {
      assertEquals('s', Prebuilt.readDescriptor(input.getFD()));
    }
  }

  @Test
  @Policy
  void theLibraryHandlesItsOwnSignals() {
    int userSignal = 10;
    int segmentationFault = 11;
    assertEquals(userSignal, Prebuilt.handleOwnSignal(userSignal));
    assertEquals(segmentationFault, Prebuilt.handleOwnSignal(segmentationFault));
  }

  @Test
  @Policy
  void theHeapServesSeveralThreads() {
    assertNull(Prebuilt.churnHeap());
  }

  static void printAndExit() {
    Isolation.applyPolicy("");
    Prebuilt.printUnflushed();
  }

  @Test
  void streamsAreFlushedAndExitHandlersRunWhenTheJvmExits() throws Exception {
    Faults.assertSays(
        Jvm.run(HelperLifeTest.class, "printAndExit", PLAIN), "buffered\nexit handler\n");
  }

  static void learnAFile() {
    assertTrue(Prebuilt.openFile(System.getProperty("file"), false) >= 0);
  }

  @Test
  void learningModeRecordsWhatItOpens(@TempDir Path folder) throws Exception {
    Path policy =
        Files.write(folder.resolve("policy"), "prebuilt.isolation=process".getBytes(UTF_8));
    Path learned = folder.resolve("learned");
    String file = "-Dfile=" + policy;
    Jvm.run(
        HelperLifeTest.class,
        "learnAFile",
        PLAIN,
        file,
        "-Dcherijni.policy=" + policy,
        "-Dcherijni.learn=" + learned);
    Jvm.run(HelperLifeTest.class, "learnAFile", PLAIN, file, "-Dcherijni.policy=" + learned);
  }

  static void stopTheHelperAndWait() throws Exception {
    Isolation.applyPolicy("");
    int helper = Prebuilt.pid();
    Processes.signal("STOP", helper);
    System.out.println(helper);
    Thread.sleep(Long.MAX_VALUE);
  }

  @Test
  void evenAStoppedHelperDiesWithAJvmThatIsKilled() throws Exception {
    Process jvm =
        new ProcessBuilder(
                Paths.get(System.getProperty("java.home"), "bin", "java").toString(),
                "-Dsuites.natives=" + System.getProperty("suites.natives"),
                PLAIN,
                "-cp",
                Jvm.classPath(),
                Jvm.class.getName(),
                HelperLifeTest.class.getName(),
                "stopTheHelperAndWait")
            .start();
    try (BufferedReader output =
        new BufferedReader(new InputStreamReader(jvm.getInputStream(), UTF_8))) {
      int helper = Integer.parseInt(output.readLine());
      assertFalse(Processes.hasEnded(helper));
      jvm.destroyForcibly();
      Threads.await("the helper ends", () -> Processes.hasEnded(helper));
    } finally {
      jvm.destroyForcibly();
    }
  }
}
