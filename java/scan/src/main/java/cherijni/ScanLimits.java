package cherijni;

import java.io.IOException;

/** What one scan may spend on jars that it does not trust, and what it has left. */
final class ScanLimits {
  /** Ends the search of one path, and not only of one entry. */
  static final class Exhausted extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Exhausted(String what) {
      super("the scan stopped at its limit on " + what + "; scan fewer jars at a time");
    }
  }

  private final int nesting;
  private final long fileBytes;
  private long bytes;
  private int entries;
  private int findings;

  ScanLimits(int nesting, long fileBytes, long bytes, int entries, int findings) {
    this.nesting = nesting;
    this.fileBytes = fileBytes;
    this.bytes = bytes;
    this.entries = entries;
    this.findings = findings;
  }

  /** The last keeps the policy within the size that the parser accepts. */
  static ScanLimits usual() {
    return new ScanLimits(4, 1L << 30, 8L << 30, 2_000_000, 1000);
  }

  /** A jar on the disk has depth 1. */
  void checkDepth(int depth) throws IOException {
    if (depth > nesting) {
      throw new IOException("jars are nested more than " + nesting + " deep");
    }
  }

  void checkFileSize(long size) throws IOException {
    if (size > fileBytes) {
      throw new IOException("it has more than " + fileBytes + " bytes");
    }
  }

  void spendBytes(long count) {
    bytes -= count;
    if (bytes < 0) {
      throw new Exhausted("unpacked bytes");
    }
  }

  void spendEntry() {
    if (--entries < 0) {
      throw new Exhausted("files");
    }
  }

  void spendFinding() {
    if (--findings < 0) {
      throw new Exhausted("libraries and problems");
    }
  }
}
