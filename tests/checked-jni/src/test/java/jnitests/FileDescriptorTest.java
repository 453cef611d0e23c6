package jnitests;

import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import org.junit.jupiter.api.Test;

/** C reads the field {@code fd} of a {@code FileDescriptor}, and gets a number of its own. */
class FileDescriptorTest {
  private static FileInputStream open(String name) throws IOException {
    return new FileInputStream(Folder.current().resolve(name).toFile());
  }

  @Test
  @Policy
  void itSharesJavasPositionUntilJavaClosesIt() throws IOException {
    Posix posix = new Posix();
    FileInputStream in = open("secret");
    int file = posix.numberOf(in.getFD());
    assertEquals(3, file);
    assertEquals('s', posix.readByte(file));
    assertEquals('e', in.read());
    assertEquals(file, posix.numberOf(in.getFD()));
    assertEquals('c', posix.readByte(file));
    assertEquals(Posix.BAD_DESCRIPTOR, posix.writeByte(file, (byte) 0));
    assertEquals(Posix.BAD_DESCRIPTOR, new Posix().readByte(file));

    in.close();
    try (FileInputStream underTheSameNumber = open("input/file")) {
      assertEquals(Posix.BAD_DESCRIPTOR, posix.readByte(file));
      assertEquals(-1, posix.numberOf(in.getFD()));
      assertEquals('i', posix.readByte(posix.numberOf(underTheSameNumber.getFD())));
    }
  }

  @Test
  @Policy("read = @/input")
  void eachSideClosesOnlyWhatIsItsOwn() throws IOException {
    Posix posix = new Posix();
    int own;
    try (FileInputStream in = open("secret")) {
      int passed = posix.numberOf(in.getFD());
      assertEquals(0, posix.close(passed));
      assertEquals('s', in.read());
      own = posix.openInFolder("input/file", Posix.READ_ONLY);
      assertEquals(passed, own);
    }
    assertEquals('i', posix.readByte(own));
  }

  @Test
  @Policy("descriptors = 4")
  void theLimitCountsOnlyWhatJavaHasOpen() throws IOException {
    Posix posix = new Posix();
    try (FileInputStream first = open("secret");
        FileInputStream second = open("secret")) {
      assertEquals(3, posix.numberOf(first.getFD()));
      FileDescriptor tooMany = second.getFD();
      assertSays(
          assertThrows(OutOfMemoryError.class, () -> posix.numberOf(tooMany)).getMessage(),
          "probe.descriptors");
    }
    for (int i = 0; i < 2000; i++) {
      try (FileInputStream in = open("secret")) {
        assertEquals('s', posix.readByte(posix.numberOf(in.getFD())));
      }
    }
  }

  @Test
  @Policy
  void aStreamThatIsCollectedTakesItsCopyAlong() throws Exception {
    Posix posix = new Posix();
    int file = passAndDrop(posix);
    Threads.awaitCollecting(
        "the copy is closed", () -> posix.readByte(file) == Posix.BAD_DESCRIPTOR);
  }

  private static int passAndDrop(Posix posix) throws IOException {
    FileInputStream in = open("secret");
    int file = posix.numberOf(in.getFD());
    assertEquals('s', posix.readByte(file));
    assertEquals('e', in.read());
    return file;
  }

  @Test
  @Policy
  void theStandardStreamsKeepTheirNumbers() {
    assertEquals(1, new Posix().numberOf(FileDescriptor.out));
    assertEquals(2, new Posix().numberOf(FileDescriptor.err));
    assertEquals(-1, new Posix().numberOf(new FileDescriptor()));
  }
}
