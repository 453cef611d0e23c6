package jnitests;

import static cherijni.SandboxFault.Kind.ABORT;
import static cherijni.SandboxFault.Kind.CRASH;
import static cherijni.SandboxFault.Kind.PERMISSION;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Mapped files, signals and {@code epoll} in a helper process. */
class HelperKernelTest {
  private static final String FILES = "read = @/output; write = @/output";
  private static final int SIZE = 8192;
  private static final int INTERRUPTED = 4;

  private static String store(String name, int offset, int value) throws IOException {
    String path = Folder.current().expand("@/output/" + name);
    try (RandomAccessFile file = new RandomAccessFile(path, "rw")) {
      file.setLength(SIZE);
      file.seek(offset);
      file.write(value);
    }
    return path;
  }

  private static boolean isInJvm(String procFile, String text) {
    try {
      return Files.readAllLines(Paths.get(procFile)).stream().anyMatch(line -> line.contains(text));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  @Policy(FILES)
  void aBufferOverAMappedFileShowsLaterChanges(boolean isClosed) throws Exception {
    Prebuilt.mapFile(store("file", 5000, 1), SIZE, isClosed);
    ByteBuffer whole = Prebuilt.lendMapped(0, SIZE);
    ByteBuffer part = Prebuilt.lendMapped(5000, 1);
    assertTrue(whole.isReadOnly());
    assertEquals(1, part.get(0));
    assertEquals(5000, Prebuilt.offsetInMapping(part));
    store("file", 5000, 2);
    assertEquals(2, whole.get(5000));
    assertFaults(() -> Prebuilt.crash(Prebuilt.Crash.STORE), CRASH);
    store("file", 5000, 3);
    assertEquals(3, part.get(0));
  }

  @Test
  @Policy(FILES)
  void theJvmLetsGoOfAFileThatAnotherHasReplaced() throws Exception {
    String first = store("first", 1, 1);
    Prebuilt.mapFile(first, SIZE, true);
    assertEquals(1, Prebuilt.lendMapped(1, 1).get(0));
    assertTrue(isInJvm("/proc/self/maps", first));
    Prebuilt.mapFile(store("second", 1, 2), SIZE, true);
    assertEquals(2, Prebuilt.lendMapped(1, 1).get(0));
    Threads.awaitCollecting("it is unmapped", () -> !isInJvm("/proc/self/maps", first));
  }

  @Test
  @Policy(FILES)
  void lendingAFileKeepsJavasLockOnIt() throws Exception {
    String path = store("file", 1, 1);
    try (RandomAccessFile file = new RandomAccessFile(path, "rw");
        FileLock lock = file.getChannel().lock(4321, 1, false)) {
      Prebuilt.mapFile(path, SIZE, false);
      assertEquals(1, Prebuilt.lendMapped(1, 1).get(0));
      assertTrue(isInJvm("/proc/locks", " " + lock.position() + " " + lock.position()));
    }
  }

  @Test
  @Policy(FILES)
  void theJvmSurvivesTheShorteningOfALentFile() throws Exception {
    String path = store("file", 1, 1);
    Prebuilt.mapFile(path, SIZE, true);
    ByteBuffer lent = Prebuilt.lendMapped(0, SIZE);
    assertEquals(0, Prebuilt.truncate(Prebuilt.openFile(path, true)));
    // HotSpot cannot throw from this, and under plain JNI dies.
    CRC32 actual = new CRC32();
    actual.update(lent);
    CRC32 ofZeroes = new CRC32();
    ofZeroes.update(new byte[SIZE]);
    assertEquals(ofZeroes.getValue(), actual.getValue());
  }

  @Test
  @Policy(FILES)
  void scatteredReadsPastTheEndOfALentFileTakeFewMappings() throws Exception {
    int reads = 2000;
    Prebuilt.mapFile(store("file", 0, 1), reads * SIZE, true);
    ByteBuffer lent = Prebuilt.lendMapped(0, reads * SIZE);
    CRC32 actual = new CRC32();
    for (int read = 1; read < reads; read++) {
      ((Buffer) lent).limit(read * SIZE + 1).position(read * SIZE);
      actual.update(lent);
    }
    CRC32 ofZeroes = new CRC32();
    ofZeroes.update(new byte[reads - 1]);
    assertEquals(ofZeroes.getValue(), actual.getValue());
    assertEquals(1, lent.get(0));
    String path = Folder.current().expand("@/output/file");
    long pieces =
        Files.readAllLines(Paths.get("/proc/self/maps")).stream()
            .filter(line -> line.endsWith(path))
            .count();
    assertTrue(pieces >= 1 && pieces < 300, pieces + " pieces");
  }

  @Test
  @Policy(FILES)
  void aMappingThatOnlyABufferKeepsCountsUntilThatIsCollected() throws Exception {
    String[] paths = {store("first", 1, 1), store("second", 1, 2)};
    List<ByteBuffer> kept = new ArrayList<>();
    for (int count = 0; count < 1024; count++) {
      Prebuilt.mapFile(paths[count % 2], SIZE, true);
      kept.add(Prebuilt.lendMapped(1, 1));
    }
    Prebuilt.mapFile(paths[0], SIZE, true);
    assertFaults(() -> Prebuilt.lendMapped(1, 1), PERMISSION);
    assertEquals(2, kept.get(1).get(0));
    kept.clear();
    assertEquals(1, Prebuilt.lendMapped(1, 1).get(0));
  }

  @Test
  @Policy(FILES)
  void aMappedFileThatIsClosedAndDeletedCanStillBeLent() throws Exception {
    String path = store("file", 1, 1);
    Prebuilt.mapFile(path, SIZE, true);
    Files.delete(Paths.get(path));
    assertEquals(1, Prebuilt.lendMapped(1, 1).get(0));
  }

  @Test
  @Policy(FILES)
  void aMappedFileThatHasLeftItsGrantIsRefused() throws Exception {
    String path = store("file", 1, 1);
    Prebuilt.mapFile(path, SIZE, true);
    Files.move(Paths.get(path), Folder.current().resolve("moved"));
    assertSays(
        assertFaults(() -> Prebuilt.lendMapped(1, 1), PERMISSION).getMessage(),
        "keep the file open");
    assertFalse(isInJvm("/proc/self/maps", Folder.current().expand("@/moved")));
  }

  @Test
  @Policy(FILES + "; timeout = 60s")
  void aSignalInterruptsOnlyWhatItWouldOnLinux() throws Exception {
    assertEquals(0, Prebuilt.accessUnderSignals(store("file", 0, 0)));
    assertEquals(INTERRUPTED, Prebuilt.readUnderSignals());
  }

  @Test
  @Policy("descriptors = 300; timeout = 60s")
  void aHelperWithTooManyEpollWatchesIsEnded() {
    Runnable watchAndSpin =
        () -> {
          Prebuilt.watch(140, 140);
          Prebuilt.spin(() -> {});
        };
    assertSays(assertFaults(watchAndSpin::run, ABORT).getMessage(), "epoll watches");
    Prebuilt.watch(2, 100);
    assertEquals(1, Prebuilt.count());
  }
}
