package cherijni.sum;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import cherijni.SandboxFault;
import org.junit.jupiter.api.Test;

class SumTest {
  private final int[] values = {1, 20, 300, -4000};

  @Test
  void addsTheFirstValues() {
    assertEquals(0, Sum.sumArray(values, 0));
    assertEquals(321, Sum.sumArray(values, 3));
    assertEquals(-3679, Sum.sumArray(values, 4));
  }

  @Test
  void oneValueTooManyFaultsAndTheNextCallWorks() {
    SandboxFault fault = assertThrows(SandboxFault.class, () -> Sum.sumArray(values, 5));
    assertEquals(SandboxFault.Kind.BOUNDS, fault.kind());
    assertEquals("sum.c", fault.getStackTrace()[0].getFileName().replaceAll(".*/", ""));
    assertEquals(21, Sum.sumArray(values, 2));
  }

  @Test
  void nullArrayFaults() {
    assertThrows(SandboxFault.class, () -> Sum.sumArray(null, 1));
  }
}
