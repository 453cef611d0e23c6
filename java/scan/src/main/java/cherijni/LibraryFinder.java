package cherijni;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Finds the native libraries in jars and folders. It loads none, and uses no name from a jar as a
 * path. It reads jars as the JVM does, so both see the same entries.
 */
final class LibraryFinder {
  private final ScanLimits limits;
  private final Set<Path> visited = new HashSet<>();
  private final List<FoundLibrary> libraries = new ArrayList<>();
  private final List<String> problems = new ArrayList<>();

  LibraryFinder(ScanLimits limits) {
    this.limits = limits;
  }

  List<FoundLibrary> libraries() {
    return libraries;
  }

  /** What could not be searched, each on one line that is safe to show. */
  List<String> problems() {
    return problems;
  }

  /** Searches a jar, a library or a folder, and carries on past whatever it cannot read. */
  void search(File root) {
    Queue<File> files = new ArrayDeque<>(Collections.singleton(root));
    try {
      while (!files.isEmpty()) {
        File file = files.remove();
        Place place = new Place(null, file.getPath());
        try {
          limits.spendEntry();
          searchOnDisk(file, place, file.equals(root), files);
        } catch (IOException | IllegalArgumentException e) {
          report(place, e);
        }
      }
    } catch (ScanLimits.Exhausted e) {
      problems.add(new Place(null, root.getPath()) + ": " + e.getMessage());
    }
  }

  private void searchOnDisk(File file, Place place, boolean isNamed, Queue<File> more)
      throws IOException {
    if (!file.exists()) {
      throw new IOException("there is no such file");
    }
    if (!visited.add(file.toPath().toRealPath())) {
      return;
    }
    if (file.isDirectory()) {
      File[] files = file.listFiles();
      if (files == null) {
        throw new IOException("the folder cannot be listed");
      }
      Arrays.sort(files);
      Collections.addAll(more, files);
      return;
    }
    FileKind kind = FileKind.OTHER;
    // Opening a pipe or a device could block.
    if (file.isFile()) {
      try (InputStream input = new FileInputStream(file)) {
        kind = FileKind.of(file.getName(), input);
      }
    }
    if (kind == FileKind.OTHER && isNamed) {
      throw new IOException("it is not a jar, a library or a folder");
    }
    examine(kind, file, place);
  }

  private void examine(FileKind kind, File file, Place place) throws IOException {
    if (kind == FileKind.ARCHIVE) {
      searchJar(file, place);
    } else if (kind == FileKind.X86_64_ELF) {
      limits.checkFileSize(file.length());
      add(FoundLibrary.read(file, place));
    } else if (kind == FileKind.FOREIGN_LIBRARY) {
      add(FoundLibrary.foreign(place));
    }
  }

  private void searchJar(File file, Place place) throws IOException {
    limits.checkDepth(place.depth() + 1);
    try (ZipFile jar = open(file)) {
      long unclaimed = file.length();
      for (Enumeration<? extends ZipEntry> all = jar.entries(); all.hasMoreElements(); ) {
        ZipEntry entry = all.nextElement();
        limits.spendEntry();
        // Entries that share their bytes would let a small jar take any time to read.
        unclaimed -= Math.max(0, jar.getEntry(entry.getName()).getCompressedSize());
        if (unclaimed < 0) {
          throw new IOException("its entries overlap");
        }
        Place inner = new Place(place, entry.getName());
        try {
          searchEntry(jar, entry, inner);
        } catch (IOException | IllegalArgumentException e) {
          report(inner, e);
        }
      }
    }
  }

  private static ZipFile open(File file) throws IOException {
    try {
      return new ZipFile(file);
    } catch (OutOfMemoryError e) {
      throw new IOException("its list of entries does not fit in memory", e);
    }
  }

  private void searchEntry(ZipFile jar, ZipEntry entry, Place place) throws IOException {
    FileKind kind;
    try (InputStream input = jar.getInputStream(entry)) {
      kind = entry.isDirectory() ? FileKind.OTHER : FileKind.of(place.fileName(), input);
    }
    if (kind == FileKind.FOREIGN_LIBRARY) {
      add(FoundLibrary.foreign(place));
    } else if (kind != FileKind.OTHER) {
      Path copy = Files.createTempFile("cheri-jni-scan", null);
      try {
        unpack(jar, entry, copy);
        examine(kind, copy.toFile(), place);
      } finally {
        Files.delete(copy);
      }
    }
  }

  /** It counts what comes out, because the size that a jar states may be false. */
  private void unpack(ZipFile jar, ZipEntry entry, Path copy) throws IOException {
    try (InputStream input = jar.getInputStream(entry);
        OutputStream output = Files.newOutputStream(copy)) {
      byte[] block = new byte[65536];
      long size = 0;
      for (int n = input.read(block); n >= 0; n = input.read(block)) {
        size += n;
        limits.spendBytes(n);
        limits.checkFileSize(size);
        output.write(block, 0, n);
      }
    }
  }

  private void add(FoundLibrary library) {
    limits.spendFinding();
    libraries.add(library);
  }

  private void report(Place place, Exception problem) {
    limits.spendFinding();
    String reason = problem.getMessage() == null ? problem.toString() : problem.getMessage();
    problems.add(place + ": " + Place.show(reason));
  }
}
