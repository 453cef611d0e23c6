package cherijni.released;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.REVOKED;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Each thing that a released sandbox class asks of the runtime still works. */
class ReleasedClassTest {
  private static final int EACCES = 13;

  private static SandboxFault assertFaults(SandboxFault.Kind kind, Executable call) {
    SandboxFault fault = assertThrows(SandboxFault.class, call);
    assertEquals(kind, fault.kind(), fault.getMessage());
    return fault;
  }

  @Test
  void callsCrossBothWays() {
    assertEquals(-3 + (1L << 40) + 0.5 + 4 - 6, Db.mix((byte) -3, 1L << 40, 0.5f, "four"));
  }

  @Test
  void arraysAreWrittenBackAndKeepTheirBounds() {
    int[] values = {1, 2, 3};
    Db.square(values, 3);
    assertArrayEquals(new int[] {1, 4, 9}, values);
    assertFaults(BOUNDS, () -> Db.square(values, 4));
  }

  @Test
  void cxxExceptionsUnwind() {
    assertEquals(11, Db.elementOr(1, -1));
    assertEquals(-1, Db.elementOr(3, -1));
  }

  @Test
  void theEnvironmentIsThePolicys() {
    assertEquals("fast", Db.variable("MODE"));
    assertNull(Db.variable("PATH"));
  }

  @Test
  void filesOpenOnlyWhereThePolicyGrantsThem() throws IOException {
    Path granted = Files.createTempFile(Paths.get("/tmp"), "released", ".txt");
    try {
      Files.write(granted, "21".getBytes(UTF_8));
      assertEquals(0, Db.appendDouble(granted.toString()));
      assertEquals("21 42", new String(Files.readAllBytes(granted), UTF_8));
    } finally {
      Files.delete(granted);
    }
    assertEquals(EACCES, Db.appendDouble("/not-granted/number.txt"));
  }

  @Test
  void aMutexExcludesJavasThreads() {
    int before = Db.add(0);
    IntStream.range(0, 100_000).parallel().forEach(round -> Db.add(1));
    assertEquals(before + 100_000, Db.add(0));
  }

  @Test
  void threadsThatCStartsShareAMutexAndHaveTheirOwnVariables() {
    int before = Db.add(0);
    assertEquals(4000, Db.countOnThreads(4, 1000));
    assertEquals(before + 4000, Db.add(0));
  }

  @Test
  void aFaultNamesItsLineAndCostsOnlyItsCall() {
    long bystander = Db.open(7);
    assertEquals(7, Db.readLocked(bystander, 0));

    SandboxFault fault = assertFaults(BOUNDS, () -> Db.read(Db.open(1), 4));

    StackTraceElement top = fault.getStackTrace()[0];
    assertTrue(top.getFileName().endsWith("db.c") && top.getLineNumber() > 0, top.toString());
    assertFalse(fault.restarted());
    assertEquals(7, Db.read(bystander, 0));
  }

  @Test
  void aFaultUnderALockRestartsTheSandboxWithWhatItsInitialiserStored() {
    long old = Db.open(7);
    Db.add(5);

    assertTrue(assertFaults(BOUNDS, () -> Db.readLocked(old, 4)).restarted());

    assertEquals(0, Db.add(0));
    assertEquals(3, Db.mix((byte) 1, 0, 0, ""));
    assertFalse(assertFaults(REVOKED, () -> Db.read(old, 0)).restarted());
    assertEquals(8, Db.readLocked(Db.open(8), 0));
  }
}
