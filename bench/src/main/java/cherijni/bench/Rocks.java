package cherijni.bench;

import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Random;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;

/** The published rocksdbjni, with its default options. The size is the number of keys. */
final class Rocks extends Benchmark {
  private final Random random = new Random(1);
  private byte[] value;
  private int keys;
  private Options options;
  private RocksDB database;

  @Override
  void prepare(int size) throws Exception {
    RocksDB.loadLibrary();
    keys = size;
    value = corpus(100);
    options = new Options().setCreateIfMissing(true);
    String folder =
        Files.createTempDirectory(Paths.get(System.getenv("BENCH_SCRATCH")), "rocks").toString();
    database = RocksDB.open(options, folder);
    for (int i = 0; i < keys; i++) {
      database.put(key(i), value);
    }
  }

  private static byte[] key(int number) {
    return ByteBuffer.allocate(16).putInt(number).array();
  }

  void get(int count) throws RocksDBException {
    for (int i = 0; i < count; i++) {
      check(Arrays.equals(database.get(key(random.nextInt(keys))), value));
    }
  }

  void put(int count) throws RocksDBException {
    for (int i = 0; i < count; i++) {
      database.put(key(random.nextInt(keys)), value);
    }
  }

  @Override
  void finish() throws RocksDBException {
    get(100);
    database.closeE();
    options.close();
  }
}
