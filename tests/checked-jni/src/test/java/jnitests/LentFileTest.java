package jnitests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32;
import org.junit.jupiter.api.Test;

/**
 * Java reads a file through a sandbox's mapping, and never gets bytes that the file did not have.
 */
class LentFileTest {
  private static final String OUTPUT = "read = @/output; write = @/output";
  private static final int SIZE = 100_000;

  private final Posix posix = new Posix();

  private static Path path() {
    return Folder.current().resolve("output/file");
  }

  private static ByteBuffer fill() throws IOException {
    byte[] bytes = new byte[SIZE];
    new Random(1).nextBytes(bytes);
    Files.write(path(), bytes);
    return ByteBuffer.wrap(bytes);
  }

  /** HotSpot cannot throw from this, and under plain JNI dies if the file has shrunk. */
  private static long checksum(ByteBuffer buffer) {
    CRC32 checksum = new CRC32();
    checksum.update(buffer);
    return checksum.getValue();
  }

  private int open(int flags) {
    return posix.open(path().toString(), Posix.READ_WRITE | flags);
  }

  private void assertDataSurvives(IntUnaryOperator emptying) throws IOException {
    ByteBuffer expected = fill();
    int file = open(0);
    ByteBuffer lent = posix.map(file, SIZE);
    assertEquals(0, emptying.applyAsInt(file));
    assertEquals(0, Files.size(path()));
    assertEquals(checksum(expected), checksum(lent));
  }

  @Test
  @Policy(OUTPUT)
  void afterTheSandboxEmptiesTheFile() throws IOException {
    assertDataSurvives(posix::empty);
    assertDataSurvives(file -> posix.emptyByName(path().toString()));
    assertDataSurvives(file -> posix.close(open(Posix.TRUNCATE)));
  }

  @Test
  @Policy(OUTPUT)
  void afterAnotherSandboxEmptiesTheFile() throws IOException {
    assertDataSurvives(file -> new Posix().emptyByName(path().toString()));
  }

  @Test
  @Policy(OUTPUT)
  void afterTheSandboxUnmapsTheFile() throws IOException {
    ByteBuffer expected = fill();
    ByteBuffer lent = posix.mapAndUnmap(open(0), SIZE);
    assertEquals(expected, lent);
  }

  @Test
  @Policy(OUTPUT)
  void javaThrowsWhereItWouldUnderPlainJni() throws IOException {
    fill();
    ByteBuffer lent = posix.map(open(0), SIZE);
    Files.write(path(), new byte[0]);
    assertThrows(
        InternalError.class,
        () -> {
          lent.get(0);
          // Before JDK 21, the error can wait for the next call into the JVM.
          Thread.sleep(1);
        });
  }
}
