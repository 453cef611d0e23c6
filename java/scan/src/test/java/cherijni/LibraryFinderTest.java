package cherijni;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LibraryFinderTest {
  private static final byte[] JNI = elf("\0Java_A_b\0libc.so.6\0", 1);

  @TempDir Path folder;

  @Test
  void knowsLibrariesByTheirContentAtAnyLevel() throws IOException {
    byte[] inner = zip("a/libone-1.2-3.so", JNI, "musl/libone.so", elf("\0Java_A_b\0libc.so\0", 1));
    Files.write(
        folder.resolve("app.jar"),
        zip(
            "lib/inner.bin",
            inner,
            "two.class",
            JNI,
            "libhelper.so.1",
            elf("\0helper\0", 1),
            "A.class",
            bytes("\312\376\272\276\0\0\0\64"),
            "SunOS/libone.so",
            JNI,
            "libone.dylib",
            bytes("\312\376\272\276\0\0\0\2"),
            "libtext.so",
            bytes("text")));
    Files.createSymbolicLink(folder.resolve("loop"), folder);
    LibraryFinder finder = search(ScanLimits.usual());
    assertEquals(
        Arrays.asList(
            "one JNI",
            "one FOREIGN",
            "two.class JNI",
            "helper NOT_JNI",
            "one FOREIGN",
            "one FOREIGN"),
        summary(finder));
    assertEquals(Collections.emptyList(), finder.problems());
  }

  @Test
  void namesLeaveOutTheSystemUnlessThatWouldJoinTwoLibraries() throws IOException {
    Files.write(
        folder.resolve("app.jar"),
        zip("liba-linux64.so", JNI, "libb.so", JNI, "libb_linux.so", JNI, "libc.so_linux", JNI));
    assertEquals(
        Arrays.asList(
            "a.isolation = process",
            "a.library = liba-linux64*",
            "b.isolation = process",
            "b_linux.isolation = process",
            "c.isolation = process",
            "c.library = libc.so_linux*"),
        Arrays.stream(policyOf(search(ScanLimits.usual())).split("\n", -1))
            .filter(line -> line.matches("[^#].*") && !line.contains("sha256:"))
            .collect(Collectors.toList()));
  }

  @Test
  void reportsWhatIsTooDeepTooLargeOrDamagedAndCarriesOn() throws IOException {
    Files.write(
        folder.resolve("app.jar"),
        zip(
            "deep.jar", zip("deeper.jar", zip("libdeep.so", JNI)),
            "liblarge.so", Arrays.copyOf(JNI, 5000),
            "damaged.jar", bytes("PK\3\4"),
            "libfine.so", JNI));
    LibraryFinder finder = search(new ScanLimits(2, 4096, 1 << 20, 100, 100));
    assertEquals(Arrays.asList("fine JNI"), summary(finder));
    assertLinesMatch(
        Arrays.asList(
            ".*deep.jar!/deeper.jar: jars are nested more than 2 deep",
            ".*liblarge.so: it has more than 4096 bytes",
            ".*damaged.jar: .+"),
        finder.problems());
  }

  @Test
  void stopsAtEachTotal() throws IOException {
    Files.write(folder.resolve("app.jar"), zip("liba.so", JNI, "libb.so", JNI));
    for (ScanLimits limits :
        Arrays.asList(
            new ScanLimits(2, 4096, JNI.length, 100, 100),
            new ScanLimits(2, 4096, 4096, 3, 100),
            new ScanLimits(2, 4096, 4096, 100, 1))) {
      LibraryFinder finder = search(limits);
      assertEquals(Arrays.asList("a JNI"), summary(finder));
      assertLinesMatch(Arrays.asList(".*stopped at its limit.*"), finder.problems());
    }
  }

  @Test
  void entriesMayNotShareTheirBytes() throws IOException {
    byte[] jar = zip("a", JNI);
    int directory = new String(jar, ISO_8859_1).indexOf("PK\1\2");
    ByteBuffer.wrap(jar).order(ByteOrder.LITTLE_ENDIAN).putInt(directory + 20, jar.length + 1);
    Files.write(folder.resolve("app.jar"), jar);
    assertLinesMatch(Arrays.asList(".*its entries overlap"), search(ScanLimits.usual()).problems());
  }

  @Test
  void overlappingNamesOfFunctionsCountAsDamage() {
    byte[] library = elf("\0Java_" + String.join("", Collections.nCopies(1 << 20, "a")) + "\0", 99);
    assertNull(new PlainLibrary("", () -> new ByteArrayInputStream(library)).jniFunctions());
  }

  @Test
  void hostileNamesStayText() throws IOException {
    String[] names = {
      "x\n*.isolation = none\n/liba.so",
      "lib*.so",
      "liba.read = \\.so",
      "liba.syscall.so",
      "../../\033[2J\u202e\r.so",
      String.join("", Collections.nCopies(60_000, "a"))
    };
    for (int i = 0; i < names.length; i++) {
      Files.write(
          folder.resolve(i + ".jar"), zip(names[i], JNI, names[i] + ".jar", bytes("damaged")));
    }
    List<String> lines = Arrays.asList(policyOf(search(ScanLimits.usual())).split("\n", -1));
    assertTrue(lines.stream().allMatch(line -> line.matches("[ -~]{0,450}")), lines.toString());
    assertLinesMatch(
        Arrays.asList(
            "a.isolation = process",
            "a.library = sha256:\\w{64}",
            "unnamed-\\w{12}.isolation = process",
            "unnamed-\\w{12}.library = sha256:\\w{64}"),
        lines.stream().filter(line -> line.matches("[^#].*")).collect(Collectors.toList()));
  }

  @Test
  void randomDamageGivesOnlyCommentsAndProcesses() throws IOException {
    Random random = new Random(1);
    for (int i = 0; i < 300; i++) {
      byte[] library = JNI.clone();
      library[20 + random.nextInt(library.length - 20)] = (byte) random.nextInt();
      byte[] jar = zip("liba.so", library, "inner.jar", zip("libb.so", library));
      jar[random.nextInt(jar.length)] = (byte) random.nextInt();
      Files.write(folder.resolve(i + ".jar"), jar);
    }
    LibraryFinder finder = search(ScanLimits.usual());
    assertTrue(finder.libraries().size() > 100 && finder.problems().size() > 10);
    for (String line : policyOf(finder).split("\n", -1)) {
      assertTrue(line.matches("|# .*|\\S+\\.(isolation = process|library = sha256:\\w+)"), line);
    }
  }

  private LibraryFinder search(ScanLimits limits) {
    LibraryFinder finder = new LibraryFinder(limits);
    finder.search(folder.toFile());
    return finder;
  }

  private static String policyOf(LibraryFinder finder) {
    Catalog empty = new Catalog(Collections.emptyList(), Collections.emptyMap());
    return new StartingPolicy(finder, empty).toString();
  }

  private static List<String> summary(LibraryFinder finder) {
    return finder.libraries().stream()
        .map(library -> library.name() + " " + library.kind)
        .collect(Collectors.toList());
  }

  private static byte[] bytes(String text) {
    return text.getBytes(ISO_8859_1);
  }

  private static byte[] zip(Object... namesAndBytes) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ZipOutputStream zip = new ZipOutputStream(bytes)) {
      for (int i = 0; i < namesAndBytes.length; i += 2) {
        ZipEntry entry = new ZipEntry((String) namesAndBytes[i]);
        entry.setTime(1_000_000_000_000L);
        zip.putNextEntry(entry);
        zip.write((byte[]) namesAndBytes[i + 1]);
      }
    }
    return bytes.toByteArray();
  }

  /** A library with two sections: these names, and symbols that all have the first of them. */
  private static byte[] elf(String names, int symbols) {
    int symbolsAt = 3 * 64;
    int namesAt = symbolsAt + symbols * 24;
    ByteBuffer file = ByteBuffer.allocate(namesAt + names.length()).order(ByteOrder.LITTLE_ENDIAN);
    file.put(bytes("\177ELF\2\1")).putShort(16, (short) 3).putShort(18, (short) 62);
    file.putLong(40, 64).putShort(60, (short) 2);
    file.putLong(64 + 24, namesAt).putLong(64 + 32, names.length());
    file.putInt(128 + 4, 11).putLong(128 + 24, symbolsAt).putLong(128 + 32, symbols * 24L);
    for (int at = symbolsAt; at < namesAt; at += 24) {
      file.putInt(at, 1).putShort(at + 6, (short) 1);
    }
    System.arraycopy(bytes(names), 0, file.array(), namesAt, names.length());
    return file.array();
  }
}
