package jnitests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import cherijni.SandboxFault;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.DynamicTest;

/** Runs the cases that a library defines with the macros of cases.h. */
public abstract class Cases {
  private static final int NOTE_SIZE = 1024;

  /** Returns each case's title and policy, on two lines. */
  protected abstract String[] list();

  protected abstract void run(int index, Subject subject, ByteBuffer notes);

  /** Returns a test for each case whose title, which starts with its file's name, matches. */
  public final List<DynamicTest> tests(String titles) {
    List<DynamicTest> tests = new ArrayList<>();
    String[] cases = list();
    for (int i = 0; i < cases.length; i++) {
      int index = i;
      String[] lines = cases[i].split("\n", -1);
      if (lines[0].matches(titles)) {
        tests.add(DynamicTest.dynamicTest(lines[0], () -> checkUnder(lines[1], index, lines[0])));
      }
    }
    assertFalse(tests.isEmpty(), "No case matches " + titles);
    return tests;
  }

  private void checkUnder(String policy, int index, String title) throws Throwable {
    assumeFalse(
        Jvm.SANITIZED && title.contains("aShrunkFileInALargeCopy"),
        "the sanitizer's memcpy cannot be unwound, so the fault comes after the copy");
    assumeFalse(ProcessCases.LEFT_OUT.equals(ProcessCases.endingOf(title)), "not in a process");
    if (policy.isEmpty()) {
      check(index, title);
    } else {
      Isolation.callUnder(
          policy,
          getClass(),
          Cases.class.getDeclaredMethod("check", int.class, String.class),
          index,
          title);
    }
  }

  private void check(int index, String title) throws IllegalAccessException {
    Subject subject = new Subject();
    String before = subject.snapshot();
    ByteBuffer notes = ByteBuffer.allocateDirect(NOTE_SIZE);
    Throwable thrown = null;
    try {
      run(index, subject, notes);
    } catch (Throwable e) {
      thrown = e;
    }

    // A crash loses the notes.
    String ending = ProcessCases.endingOf(title);
    String[] note = ending == null ? read(notes) : new String[] {"faults", ending, ""};
    if (!endedAsNoted(note, thrown)) {
      throw new AssertionError(title + ": " + String.join(" ", note) + "; threw " + thrown, thrown);
    }
    assertFalse(Thread.holdsLock(subject), title + " left a monitor entered");
    if (note[0].equals("faults")) {
      assertEquals(before, subject.snapshot(), title + " changed Java's data");
      assertNotNull(list(), "the next call");
    }
  }

  private static boolean endedAsNoted(String[] note, Throwable thrown) {
    switch (note[0]) {
      case "passed":
        return thrown == null;
      case "throws":
        return thrown != null
            && thrown.getClass().getName().equals(note[1])
            && thrown.getMessage().contains(note[2]);
      case "faults":
        return thrown instanceof SandboxFault
            && Arrays.asList(note[1].split(" *\\| *"))
                .contains(((SandboxFault) thrown).kind().name())
            && thrown.getMessage().contains(note[2]);
      default:
        return false;
    }
  }

  private static String[] read(ByteBuffer notes) {
    byte[] bytes = new byte[NOTE_SIZE];
    notes.get(bytes);
    String text = new String(bytes, UTF_8);
    return text.substring(0, text.indexOf('\0')).split("\n", -1);
  }
}
