package jnitests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Looks at and signals the processes that a test has started. */
final class Processes {
  private Processes() {}

  static void signal(String name, int pid) throws IOException, InterruptedException {
    assertEquals(0, new ProcessBuilder("sh", "-c", "kill -" + name + " " + pid).start().waitFor());
  }

  /** The fields of its {@code stat} from the state on, or none if it has gone. */
  static String[] status(int pid) {
    try {
      String line = new String(Files.readAllBytes(Paths.get("/proc/" + pid + "/stat")), UTF_8);
      return line.substring(line.lastIndexOf(')') + 2).split(" ", -1);
    } catch (IOException gone) {
      return new String[0];
    }
  }

  static boolean hasEnded(int pid) {
    String[] status = status(pid);
    return status.length == 0 || status[0].equals("Z");
  }

  static boolean hasThreadInRead(int pid, int file) {
    for (File thread : new File("/proc/" + pid + "/task").listFiles()) {
      try {
        String call = new String(Files.readAllBytes(thread.toPath().resolve("syscall")), UTF_8);
        if (call.startsWith("0 0x" + Integer.toHexString(file) + " ")) {
          return true;
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return false;
  }

  /** The file that a helper shares with the JVM. Its offsets are the helper's addresses. */
  static RandomAccessFile openMemoryOf(int pid) throws IOException {
    for (File file : new File("/proc/" + pid + "/fd").listFiles()) {
      if (Files.readSymbolicLink(file.toPath()).toString().contains("cheri-jni-memory")) {
        return new RandomAccessFile(file, "r");
      }
    }
    throw new AssertionError("the helper has no memory file");
  }

  static int byteAt(RandomAccessFile file, long offset) {
    try {
      file.seek(offset);
      return file.read();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static int threads(int pid) {
    return new File("/proc/" + pid + "/task").list().length;
  }
}
