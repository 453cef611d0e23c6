package jnitests;

import static jnitests.Posix.BAD_DESCRIPTOR;
import static jnitests.Posix.READ_ONLY;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The number of a file descriptor from before a restart names no file after it. */
@Tag("misuse")
class StaleNumberTest {
  private static final String POLICY = "read = @/input; on-fault = reset";
  private static final int TOO_MANY = -24;

  private final Posix posix = new Posix();

  private int open() {
    return posix.openInFolder("input/file", READ_ONLY);
  }

  private void restart() {
    assertTrue(assertThrows(SandboxFault.class, posix::fault).restarted());
  }

  private List<Integer> openAll() {
    List<Integer> files = new ArrayList<>();
    for (int file = open(); file != TOO_MANY; file = open()) {
      assertTrue(file > 0);
      files.add(file);
    }
    return files;
  }

  @Test
  @Policy(POLICY)
  void everyUseFailsAfterSeveralRestarts() {
    for (int latest = 3; latest < 7; latest++) {
      assertEquals(latest, open());
      for (int stale = 3; stale < latest; stale++) {
        assertEquals(BAD_DESCRIPTOR, posix.close(stale));
        assertEquals(BAD_DESCRIPTOR, posix.duplicateTo(latest, stale));
        assertEquals(BAD_DESCRIPTOR, posix.duplicateTo(stale, latest));
        assertEquals(BAD_DESCRIPTOR, posix.readByte(stale));
        assertEquals(BAD_DESCRIPTOR, posix.writeByte(stale, (byte) 0));
        assertEquals(BAD_DESCRIPTOR, posix.sizeOf(stale));
        assertEquals(BAD_DESCRIPTOR, posix.lock(stale));
      }
      assertEquals('i', posix.readByte(latest));
      restart();
    }
  }

  @Test
  @Policy(POLICY)
  void theQuotaStaysTheSameAndEveryNumberFitsInAnFdSet() {
    List<Integer> earlier = new ArrayList<>();
    for (int round = 0; round < 6; round++) {
      List<Integer> files = openAll();
      assertEquals(253, files.size());
      int last = files.get(files.size() - 1);
      assertTrue(last < 1024);
      assertEquals(1, posix.isReadable(last));
      for (int stale : earlier.subList(Math.max(0, earlier.size() - 3 * 253), earlier.size())) {
        assertEquals(BAD_DESCRIPTOR, posix.readByte(stale));
      }
      earlier.addAll(files);
      restart();
    }
  }

  @Test
  @Policy(POLICY)
  void onlyWhatAnInitialiserOpenedSurvivesAReset() {
    int early = Posix.Early.FILE;
    for (int round = 0; round < 2; round++) {
      String path = Folder.current().expand("@/input/file");
      int later = Posix.Early.open(path);
      Sandboxes.resetGlobalSandbox("probe");
      assertTrue(Posix.Early.open(path) > later);
      assertEquals(BAD_DESCRIPTOR, Posix.readDelegated(later));
      assertEquals('i', Posix.readDelegated(early));
    }
  }

  /** Its initialiser uses two numbers for a while, one of them over several calls. */
  private static final class Late {
    static final int FILE;

    static {
      String path = Folder.current().expand("@/input/file");
      int scratch = Posix.Early.open(path);
      FILE = Posix.Early.openSecond(path);
      Posix.Early.close(scratch);
    }
  }

  @Test
  @Policy(POLICY)
  void anInitialisersFileKeepsItsNumberWhateverLayBelowIt() {
    String path = Folder.current().expand("@/input/file");
    int lower = Posix.Early.open(path);
    int late = Late.FILE;
    assertEquals(lower + 3, late);
    // These rounds use more numbers than can stay stale.
    for (int round = 0; round < 6; round++) {
      int first = Posix.Early.open(path);
      for (int more = 0; more < 200; more++) {
        assertTrue(Posix.Early.open(path) > 0);
      }
      Sandboxes.resetGlobalSandbox("probe");
      assertEquals('i', Posix.readDelegated(late), "round " + round);
      assertTrue(Posix.Early.open(path) > 0);
      assertEquals(BAD_DESCRIPTOR, Posix.readDelegated(first));
      assertEquals(BAD_DESCRIPTOR, Posix.readDelegated(lower));
    }
  }
}
