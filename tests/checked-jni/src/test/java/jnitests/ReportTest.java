package jnitests;

import static cherijni.SandboxFault.Kind.ABORT;
import static cherijni.SandboxFault.Kind.BOUNDS;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxCounters;
import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What a fault tells the developer. */
class ReportTest {
  @Test
  void theMessageGivesTheAccessAndTheObject() {
    SandboxFault fault = assertFaults(Probe::overflow, BOUNDS);
    assertEquals("probe", fault.sandboxClass());
    assertSays(fault.getMessage(), "store", "4", "40", "heap");
  }

  @Test
  void variablesAreNamed() {
    assertSays(assertFaults(Probe::overflowGlobal, BOUNDS).getMessage(), "namedTable", "12");
    assertSays(assertFaults(Probe::overflowLocal, BOUNDS).getMessage(), "namedLocal", "20");
  }

  @Test
  void theCFramesComeBeforeTheJavaFrames() {
    StackTraceElement[] frames = assertFaults(() -> Probe.overflow(), BOUNDS).getStackTrace();
    assertEquals("storePastEnd", frames[0].getMethodName());
    assertTrue(frames[0].getFileName().endsWith("probe.c"), frames[0].toString());
    assertEquals(Probe.lineOfOverflow(), frames[0].getLineNumber());
    assertEquals("Java_jnitests_Probe_overflow", frames[1].getMethodName());
    assertEquals(
        "jnitests.Probe.overflow(Native Method)", frames[2].toString().replaceAll(".*/", ""));
    assertEquals(ReportTest.class.getName(), frames[3].getClassName());
  }

  @Test
  void thePendingExceptionIsKept() {
    SandboxFault fault = assertFaults(Probe::throwAndOverflow, BOUNDS);
    List<Throwable> attached = new ArrayList<>(Arrays.asList(fault.getSuppressed()));
    attached.add(fault.getCause());
    assertSays(attached.toString(), "java.io.IOException: pending");
  }

  @Test
  void textFromTheSandboxStaysText() {
    String message =
        assertFaults(() -> Probe.fatalError("%n%s\u001b[2J\nforged line"), ABORT).getMessage();
    assertSays(message, "%n%s", "forged line");
    assertFalse(message.contains("\u001b") || message.contains("\nforged"), message);
  }

  @Test
  @Policy
  void callsAndFaultsAreCounted() {
    Probe.count();
    assertFaults(Probe::overflow, BOUNDS);
    Probe.count();
    SandboxCounters counters = Sandboxes.counters("probe");
    assertEquals(3, counters.calls());
    assertEquals(1, counters.faults(BOUNDS));
    assertEquals(0, counters.faults(ABORT));
  }
}
