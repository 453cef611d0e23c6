package cherijni;

import java.io.DataInputStream;
import java.io.EOFException;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.Charset;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.SortedSet;
import java.util.TreeSet;

/** Reads a library's file, and runs none of it. Callers hold the privileges. */
final class PlainLibrary {
  static final String CHECKSUM_PREFIX = "sha256:";

  private static final Charset ISO_8859_1 = Charset.forName("ISO-8859-1");
  private static final int ELF_MAGIC = 0x464c457f;
  private static final int X86_64 = 62;
  private static final int SECTION_BYTES = 64;
  private static final int SYMBOL_BYTES = 24;
  private static final int DYNAMIC = 6;
  private static final int NOTES = 7;
  private static final int DYNAMIC_SYMBOLS = 11;
  private static final int DYNAMIC_ENTRY_BYTES = 16;
  private static final long NEEDED = 1;
  private static final long SONAME = 14;
  private static final int MOST_NEEDED = 1024;
  private static final int LONGEST_FILE_NAME = 4096;
  private static final long MAX_TABLE_BYTES = 64 << 20;
  private static final int MOST_NOTES = 32;
  private static final long MAX_NOTE_BYTES = 1 << 16;

  /** What the file's sections say. */
  static final class Contents {
    boolean isSandboxClass;

    /** The names of its symbols and of the libraries that it needs, with a zero before each. */
    String dynamicNames = "";

    /** As {@link PlainLibrary#jniFunctions()} returns them. */
    SortedSet<String> jniFunctions;

    /** The name by which other libraries ask the loader for it, or null. */
    String soname;

    /** The names by which it asks for others. */
    final List<String> needed = new ArrayList<>();
  }

  /** Opens the bytes from their start. */
  interface Source {
    InputStream open() throws IOException;
  }

  private final String place;
  private final Source source;
  private String checksum;

  PlainLibrary(String place, Source source) {
    this.place = place;
    this.source = source;
  }

  PlainLibrary(final File file) {
    this(
        file.getPath(),
        new Source() {
          @Override
          public InputStream open() throws IOException {
            return new FileInputStream(file);
          }
        });
  }

  /** In the form that {@code cheri-cc --replaces} and the policy's {@code library} key take. */
  String checksum() {
    if (checksum == null) {
      try {
        BigInteger sum = new BigInteger(1, digest());
        checksum = CHECKSUM_PREFIX + String.format(Locale.ROOT, "%064x", sum);
      } catch (IOException e) {
        throw LibraryFiles.linkError(Text.printable("cannot read " + place + ": " + e), e);
      }
    }
    return checksum;
  }

  private byte[] digest() throws IOException {
    InputStream input = source.open();
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      byte[] block = new byte[65536];
      for (int n = input.read(block); n >= 0; n = input.read(block)) {
        digest.update(block, 0, n);
      }
      return digest.digest();
    } catch (NoSuchAlgorithmException e) {
      throw new IOException(e);
    } finally {
      input.close();
    }
  }

  /**
   * Returns the exported functions that a JVM would call. It is null if they cannot be told: for a
   * damaged file, another machine's library, or a sandbox class.
   */
  SortedSet<String> jniFunctions() {
    return contents().jniFunctions;
  }

  Contents contents() {
    Contents contents = new Contents();
    try {
      ByteBuffer header = read(0, 64);
      if (header.getInt(0) != ELF_MAGIC || header.getShort(18) != X86_64) {
        return contents;
      }
      ByteBuffer sections = read(header.getLong(40), (long) header.getChar(60) * SECTION_BYTES);
      int symbols = -1;
      int dynamic = -1;
      for (int at = 0, notes = 0; at < sections.limit(); at += SECTION_BYTES) {
        int type = sections.getInt(at + 4);
        if (type == NOTES && notes++ < MOST_NOTES && isOurNote(sections, at)) {
          contents.isSandboxClass = true;
          return contents;
        }
        symbols = type == DYNAMIC_SYMBOLS ? at : symbols;
        dynamic = type == DYNAMIC ? at : dynamic;
      }
      if (symbols >= 0) {
        contents.dynamicNames =
            textOf(section(sections, sections.getInt(symbols + 40) * SECTION_BYTES));
        contents.jniFunctions = jniFunctions(section(sections, symbols), contents.dynamicNames);
        if (dynamic >= 0) {
          readLinks(section(sections, dynamic), contents);
        }
      }
      return contents;
    } catch (IOException unreadable) {
      return new Contents();
    } catch (IndexOutOfBoundsException damaged) {
      return new Contents();
    }
  }

  private static void readLinks(ByteBuffer entries, Contents contents) throws IOException {
    for (int at = 0; at < entries.limit(); at += DYNAMIC_ENTRY_BYTES) {
      long tag = entries.getLong(at);
      if (tag != NEEDED && tag != SONAME) {
        continue;
      }
      int start = entries.getInt(at + 8);
      int end = contents.dynamicNames.indexOf('\0', start);
      if (end - start > LONGEST_FILE_NAME || contents.needed.size() == MOST_NEEDED) {
        throw new EOFException();
      }
      String name = contents.dynamicNames.substring(start, end);
      if (tag == NEEDED) {
        contents.needed.add(name);
      } else {
        contents.soname = name;
      }
    }
  }

  private boolean isOurNote(ByteBuffer sections, int at) throws IOException {
    return sections.getLong(at + 32) <= MAX_NOTE_BYTES
        && textOf(section(sections, at)).contains("CHERI-JNI\0");
  }

  private static SortedSet<String> jniFunctions(ByteBuffer symbols, String names)
      throws IOException {
    SortedSet<String> functions = new TreeSet<>();
    long characters = 0;
    for (int at = 0; at < symbols.limit(); at += SYMBOL_BYTES) {
      int start = symbols.getInt(at);
      boolean isDefined = symbols.getShort(at + 6) != 0;
      if (isDefined
          && (names.startsWith(JniNames.PREFIX, start)
              || names.startsWith("JNI_OnLoad\0", start))) {
        String function = names.substring(start, names.indexOf('\0', start));
        // Names may overlap, so the table's size does not limit their sum.
        characters += function.length();
        if (characters > MAX_TABLE_BYTES) {
          throw new EOFException();
        }
        functions.add(function);
      }
    }
    return functions;
  }

  private ByteBuffer section(ByteBuffer sections, int at) throws IOException {
    return read(sections.getLong(at + 24), sections.getLong(at + 32));
  }

  private static String textOf(ByteBuffer bytes) {
    return new String(bytes.array(), bytes.arrayOffset(), bytes.capacity(), ISO_8859_1);
  }

  private ByteBuffer read(long offset, long size) throws IOException {
    if (offset < 0 || size < 0 || size > MAX_TABLE_BYTES) {
      throw new EOFException();
    }
    DataInputStream input = new DataInputStream(source.open());
    try {
      if (input.skip(offset) != offset) {
        throw new EOFException();
      }
      byte[] bytes = new byte[(int) size];
      input.readFully(bytes);
      return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    } finally {
      input.close();
    }
  }

  @Override
  public String toString() {
    return place;
  }
}
