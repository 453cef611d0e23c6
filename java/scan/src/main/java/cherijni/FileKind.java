package cherijni;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Locale;

/** What a file's first bytes say that it is. Jars give their libraries all sorts of names. */
enum FileKind {
  ARCHIVE,
  X86_64_ELF,
  /** A library for another processor, or for a system that does not use ELF. */
  FOREIGN_LIBRARY,
  OTHER;

  private static final int HEAD_BYTES = 20;
  private static final int ZIP = 0x504b0304;
  private static final int ELF = 0x7f454c46;
  private static final int ELF_64_BIT = 2;
  private static final int ELF_BIG_ENDIAN = 2;
  private static final int ELF_SHARED = 3;
  private static final int ELF_X86_64 = 62;
  private static final int MACH_O_32 = 0xcefaedfe;
  private static final int MACH_O_64 = 0xcffaedfe;
  private static final int MZ = 0x4d5a;
  private static final int XCOFF_32 = 0x01df;
  private static final int XCOFF_64 = 0x01f7;

  /** A class file starts alike, but has a version of 45 or more where this has a count. */
  private static final int MACH_O_UNIVERSAL = 0xcafebabe;

  private static final int FIRST_CLASS_VERSION = 45;

  static FileKind of(String fileName, InputStream input) throws IOException {
    ByteBuffer head = ByteBuffer.allocate(HEAD_BYTES);
    for (int n = 0; n >= 0 && head.hasRemaining(); ) {
      n = input.read(head.array(), head.position(), head.remaining());
      head.position(head.position() + Math.max(n, 0));
    }
    String name = fileName.toLowerCase(Locale.ROOT);
    int magic = head.getInt(0);
    if (magic == ELF) {
      return ofElf(head);
    }
    // An executable jar may begin with a script.
    if (magic == ZIP || name.endsWith(".jar") || name.endsWith(".war") || name.endsWith(".ear")) {
      return ARCHIVE;
    }
    int start = head.getChar(0);
    boolean isForeign =
        magic == MACH_O_32
            || magic == MACH_O_64
            || (magic == MACH_O_UNIVERSAL
                && Integer.compareUnsigned(head.getInt(4), FIRST_CLASS_VERSION) < 0)
            || (start == MZ && name.endsWith(".dll"))
            || ((start == XCOFF_32 || start == XCOFF_64) && name.matches(".*\\.(a|so)"));
    return isForeign ? FOREIGN_LIBRARY : OTHER;
  }

  private static FileKind ofElf(ByteBuffer head) {
    head.order(head.get(5) == ELF_BIG_ENDIAN ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
    if (head.getShort(16) != ELF_SHARED) {
      return OTHER;
    }
    return head.get(4) == ELF_64_BIT && head.getShort(18) == ELF_X86_64
        ? X86_64_ELF
        : FOREIGN_LIBRARY;
  }
}
