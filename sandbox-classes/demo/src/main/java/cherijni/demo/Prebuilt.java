package cherijni.demo;

import cherijni.SandboxFault;
import com.github.luben.zstd.Zstd;
import java.util.Arrays;

/** Uses zstd-jni's jar as it was published. The agent and demo.policy put it in a process. */
final class Prebuilt {
  private Prebuilt() {}

  public static void main(String[] args) {
    System.out.println("\n5. zstd-jni's own binary, with `zstd-jni.isolation = process`\n");
    roundTrip();
    try {
      Zstd.compressUnsafe(16, 1000, 16, 100, 3);
      throw new IllegalStateException("the wild address went unnoticed");
    } catch (SandboxFault fault) {
      System.out.println("A wild address would have killed a plain JVM:");
      fault.printStackTrace(System.out);
    }
    roundTrip();
  }

  private static void roundTrip() {
    byte[] data = new byte[100_000];
    byte[] packed = Zstd.compress(data);
    if (!Arrays.equals(data, Zstd.decompress(packed, data.length))) {
      throw new IllegalStateException("zstd did not restore the data");
    }
    System.out.printf(
        "Compressed %,d bytes to %d, and restored them.%n", data.length, packed.length);
  }
}
