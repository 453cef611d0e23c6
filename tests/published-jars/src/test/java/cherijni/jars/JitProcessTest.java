package cherijni.jars;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import cherijni.SandboxFault;
import java.io.IOException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The system's PCRE2, which compiles each pattern to machine code, behind regex.c. */
@Tag("process-only")
@Timeout(60)
class JitProcessTest {
  private static final String ADDRESS = "[a-z]+@[a-z]+\\.org";

  /** Returns 0 unless the pattern became machine code. */
  private static native long compile(String pattern);

  /** Returns where the first match starts, or -1. It trusts {@code length}. */
  private static native int find(long pattern, byte[] text, int length);

  @BeforeAll
  static void loadTheLibrary() throws IOException {
    Helpers.confine("regex");
    System.load(Checkout.BUILD.resolve("reference/libregex.so").toString());
    compile(ADDRESS);
    Helpers.assertRunsOutsideTheJvm(JitProcessTest.class, "libregex");
  }

  private static void assertFindsAfter(long pattern, int blanks) {
    byte[] text = String.format("%" + (blanks + 7) + "s", "a@b.org").getBytes(UTF_8);
    assertEquals(blanks, find(pattern, text, text.length));
    assertEquals(-1, find(pattern, text, text.length - 1));
  }

  @Test
  void generatedCodeRunsOnSeveralThreads() {
    long pattern = compile(ADDRESS);
    IntStream.range(0, 200).parallel().forEach(index -> assertFindsAfter(pattern, index * 1000));
  }

  @Test
  void anOverflowInGeneratedCodeCostsOneCall() {
    long pattern = compile(ADDRESS);
    SandboxFault fault =
        assertThrows(SandboxFault.class, () -> find(pattern, new byte[64], 1 << 20));
    assertEquals(SandboxFault.Kind.CRASH, fault.kind());
    assertFindsAfter(compile(ADDRESS), 3);
  }
}
