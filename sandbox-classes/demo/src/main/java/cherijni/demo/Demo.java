package cherijni.demo;

import static java.nio.charset.StandardCharsets.UTF_8;

import cherijni.SandboxFault;
import cherijni.sum.Sum;
import cherijni.zlib.Zlib;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.zip.CRC32;
import java.util.zip.DataFormatException;

/**
 * Runs a file through sandboxed zlib, shows one overflow without a sandbox and with one, and shows
 * a bystander's handle outliving a fault.
 */
public final class Demo {
  private Demo() {}

  /** Takes the file, and the folder that holds the plain build of libsum.so. */
  public static void main(String[] args) throws Exception {
    roundTrip(Paths.get(args[0]));
    overflowUnderPlainJni(args[1]);
    overflowInASandbox();
    overflowBesideABystander();
  }

  private static void roundTrip(Path file) throws IOException, DataFormatException {
    System.out.println("\n1. Unmodified zlib, in a sandbox\n");
    byte[] data = Files.readAllBytes(file);
    byte[] packed = Zlib.compress(data);
    System.out.printf(
        "Compressed %s from %,d to %,d bytes in the Global sandbox.%n",
        file.getFileName(), data.length, packed.length);
    if (!Arrays.equals(data, Zlib.decompress(packed, data.length))) {
      throw new IllegalStateException("zlib did not restore the file");
    }
    System.out.println("Decompressed it in a fresh Method sandbox: every byte is the same.");
  }

  private static void overflowUnderPlainJni(String libraries)
      throws IOException, InterruptedException {
    System.out.println("\n2. sumArray({1, 2, 3, 4}, Integer.MAX_VALUE), under plain JNI\n");
    Process jvm =
        new ProcessBuilder(
                Paths.get(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:+IgnoreUnrecognizedVMOptions",
                "-XX:-CreateCoredumpOnCrash",
                "-XX:ErrorFile=" + Paths.get(libraries, "crash.log"),
                "-Djava.library.path=" + libraries,
                "-cp",
                System.getProperty("java.class.path"),
                PlainSum.class.getName())
            .redirectErrorStream(true)
            .start();
    String report;
    try (BufferedReader output =
        new BufferedReader(new InputStreamReader(jvm.getInputStream(), UTF_8))) {
      report =
          output
              .lines()
              .filter(line -> line.matches("#.*(fatal error|SIG|libsum).*"))
              .collect(Collectors.joining("\n"));
    }
    if (jvm.waitFor() == 0 || report.isEmpty()) {
      throw new IllegalStateException("the plain JVM did not crash");
    }
    System.out.println(report + "\nThat JVM is dead.");
  }

  private static void overflowInASandbox() {
    System.out.println("\n3. The same call and the same C, in a sandbox\n");
    int[] values = {1, 2, 3, 4};
    try {
      int sum = Sum.sumArray(values, Integer.MAX_VALUE);
      throw new IllegalStateException("the overflow went unnoticed, and gave " + sum);
    } catch (SandboxFault fault) {
      fault.printStackTrace(System.out);
    }
    System.out.println("This JVM carries on: sumArray(values, 4) = " + Sum.sumArray(values, 4));
  }

  private static void overflowBesideABystander() {
    System.out.println("\n4. Two requests share a sandbox, and one of them is bad\n");
    byte[] half = "half of a message".getBytes(UTF_8);
    long bystander = Checksum.open();
    Checksum.update(bystander, half, half.length);
    System.out.println("The good request has a handle, and is halfway through its CRC-32.");
    try {
      Checksum.update(Checksum.open(), half, 1 << 30);
      throw new IllegalStateException("the overflow went unnoticed");
    } catch (SandboxFault fault) {
      System.out.println("The bad one faults: " + fault.getMessage());
    }
    long sum = Checksum.update(bystander, half, half.length);
    CRC32 expected = new CRC32();
    expected.update(half);
    expected.update(half);
    if (sum != expected.getValue()) {
      throw new IllegalStateException("the bystander's handle lost its state");
    }
    System.out.printf("The good one's handle still works: %08x, as java.util.zip says.%n", sum);
  }
}
