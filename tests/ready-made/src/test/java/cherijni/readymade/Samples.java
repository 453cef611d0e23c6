package cherijni.readymade;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Random;

/** Seeded data. */
final class Samples {
  private Samples() {}

  static byte[] noise(int seed, int size) {
    byte[] bytes = new byte[size];
    new Random(seed).nextBytes(bytes);
    return bytes;
  }

  /** Log lines, which compress well. */
  static byte[] text(int seed, int size) {
    Random random = new Random(seed);
    StringBuilder text = new StringBuilder();
    while (text.length() < size) {
      text.append("{\"user\":").append(random.nextInt(500));
      text.append(",\"page\":\"/items/").append(random.nextInt(90)).append("\"}\n");
    }
    return text.substring(0, size).getBytes(UTF_8);
  }
}
