package cherijni.jars;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.rocksdb.AbstractComparator;
import org.rocksdb.ComparatorOptions;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksIterator;
import org.rocksdb.WriteOptions;

@Tag("process-only")
@Timeout(120)
class RocksDbProcessTest {
  @TempDir static Path granted;

  @BeforeAll
  static void loadTheLibrary() throws IOException {
    Helpers.confine("rocksdbjni", granted);
    RocksDB.loadLibrary();
    Helpers.assertRunsOutsideTheJvm(RocksDB.class, "librocksdbjni");
  }

  private static Options options() {
    return new Options().setCreateIfMissing(true).setWriteBufferSize(64 << 10);
  }

  private static RocksDB open(Options options, String name) throws RocksDBException {
    return RocksDB.open(options, granted.resolve(name).toString());
  }

  private static byte[] key(int number) {
    return String.format(Locale.ROOT, "%08d", number).getBytes(UTF_8);
  }

  private static List<Integer> keysOf(RocksDB database) {
    List<Integer> keys = new ArrayList<>();
    try (RocksIterator iterator = database.newIterator()) {
      for (iterator.seekToFirst(); iterator.isValid(); iterator.next()) {
        assertArrayEquals(iterator.key(), iterator.value());
        keys.add(Integer.valueOf(new String(iterator.key(), UTF_8)));
      }
    }
    return keys;
  }

  @Test
  void fourThreadsWriteAndACompactionKeepsWhatWasNotDeleted() throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(4);
    try (Options options = options();
        RocksDB database = open(options, "compacted")) {
      List<Future<?>> writers = new ArrayList<>();
      for (int start = 0; start < 8000; start += 2000) {
        int first = start;
        writers.add(
            threads.submit(
                () -> {
                  for (int number = first; number < first + 2000; number++) {
                    database.put(key(number), key(number));
                  }
                  return null;
                }));
      }
      for (Future<?> writer : writers) {
        writer.get();
      }
      database.deleteRange(key(0), key(3000));
      database.compactRange();

      assertEquals(1, database.getLiveFilesMetaData().size());
      List<Integer> keys = keysOf(database);
      assertEquals(5000, keys.size());
      assertEquals(3000, keys.get(0));
    } finally {
      threads.shutdown();
    }
  }

  @Test
  void itsOwnThreadsCallAJavaComparator() throws RocksDBException {
    try (ComparatorOptions defaults = new ComparatorOptions();
        AbstractComparator descending =
            new AbstractComparator(defaults) {
              @Override
              public String name() {
                return "descending";
              }

              @Override
              public int compare(ByteBuffer left, ByteBuffer right) {
                return right.compareTo(left);
              }
            };
        Options options = options().setComparator(descending);
        RocksDB database = open(options, "descending")) {
      for (int number = 0; number < 300; number++) {
        database.put(key(number * 7 % 300), key(number * 7 % 300));
      }
      database.compactRange();

      List<Integer> keys = keysOf(database);
      assertEquals(300, keys.size());
      for (int index = 0; index < 300; index++) {
        assertEquals(299 - index, keys.get(index));
      }
    }
  }

  @Test
  void opensNothingOutsideItsGrant(@TempDir Path elsewhere) {
    Path outside = elsewhere.resolve("outside");
    try (Options options = options()) {
      assertThrows(RocksDBException.class, () -> RocksDB.open(options, outside.toString()));
    }
    assertFalse(Files.exists(outside));
  }

  static final class UseAfterClose {
    public static void main(String[] args) throws RocksDBException {
      run("closed");
    }

    static void run(String path) throws RocksDBException {
      RocksDB database = RocksDB.open(options(), path);
      database.put(key(1), key(1));
      database.close();
      database.getLatestSequenceNumber();
    }

    private UseAfterClose() {}
  }

  @Test
  void aUseAfterCloseKillsAPlainJvmButIsAFaultHere(@TempDir Path folder) throws Exception {
    ChildJvm plain = new ChildJvm(folder, UseAfterClose.class);
    assertNotEquals(0, plain.status);
    assertTrue(plain.output.contains("SIGSEGV"), plain.output + plain.errors);

    SandboxFault fault =
        assertThrows(SandboxFault.class, () -> UseAfterClose.run(granted + "/closed"));
    assertEquals(SandboxFault.Kind.CRASH, fault.kind());
    try (Options options = options();
        RocksDB database = open(options, "closed")) {
      assertArrayEquals(key(1), database.get(key(1)));
    }
  }

  @Test
  void noSyncedWriteIsLostWhenTheHelperIsKilled() throws Exception {
    int written = 0;
    for (int round = 0; round < 3; round++) {
      CountDownLatch busy = new CountDownLatch(50);
      int first = written;
      CompletableFuture<Integer> writer =
          CompletableFuture.supplyAsync(() -> writeUntilTheFault(first, busy));
      busy.await();
      Helpers.kill();
      written = writer.get();
    }

    try (Options options = options();
        RocksDB database = open(options, "killed")) {
      for (int number = 0; number < written; number++) {
        assertArrayEquals(key(number), database.get(key(number)));
      }
    }
  }

  /** Returns the first number whose write was not acknowledged. */
  private static int writeUntilTheFault(int first, CountDownLatch progress) {
    int number = first;
    try {
      WriteOptions synced = new WriteOptions().setSync(true);
      RocksDB database = open(options(), "killed");
      for (; ; number++) {
        database.put(synced, key(number), key(number));
        progress.countDown();
      }
    } catch (SandboxFault killed) {
      return number;
    } catch (RocksDBException e) {
      throw new AssertionError(e);
    }
  }
}
