package cherijni.jars;

import static cherijni.jars.SqliteFixture.execute;
import static cherijni.jars.SqliteFixture.open;
import static cherijni.jars.SqliteFixture.query;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.sqlite.SQLiteConnection;

/** A fault that restarts the sandbox is, to SQLite, the death of its process. */
@Tag("process")
class SqliteResetTest {
  @TempDir static Path granted;

  @BeforeAll
  static void loadTheSandboxClass() throws Exception {
    SqliteFixture.load(SqliteFixture.writePolicy(granted));
  }

  @ParameterizedTest
  @ValueSource(strings = {"WAL", "DELETE"})
  void aFaultInATransactionKeepsEveryCommittedRowAndLeavesNoLock(String journal) throws Exception {
    Path folder = Files.createDirectory(granted.resolve(journal));
    String insert =
        "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)"
            + " INSERT INTO t SELECT randomblob(1000) FROM n";
    SQLiteConnection doomed = open(folder.resolve("test.db"));
    // With so small a cache, uncommitted pages reach the disk.
    execute(doomed, "PRAGMA journal_mode = " + journal, "PRAGMA cache_size = 5");
    execute(doomed, "CREATE TABLE t(v)", insert, "BEGIN", "DELETE FROM t WHERE rowid % 2", insert);

    assertThrows(SandboxFault.class, () -> doomed.getDatabase().step(0xdead0));

    new ChildJvm(folder, SqliteFixture.Inspect.class).assertPrinted("plain\nok\n500");
    assertThrows(SandboxFault.class, () -> query(doomed, "SELECT 1"));
    try (SQLiteConnection fresh = open(folder.resolve("test.db"))) {
      execute(fresh, insert);
      assertEquals("1000", query(fresh, "SELECT count(*) FROM t"));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"WAL", "DELETE"})
  void randomFaultsUnderConcurrentWritesLoseNoRowAndThePoolHeals(String journal) throws Exception {
    Path file = granted.resolve(journal + ".db");
    try (SQLiteConnection first = open(file)) {
      execute(first, "PRAGMA journal_mode = " + journal, "CREATE TABLE t(id PRIMARY KEY, v)");
    }
    AtomicInteger restarts = new AtomicInteger();
    List<Writer> writers = new ArrayList<>();
    for (int number = 0; number < 4; number++) {
      writers.add(new Writer(file, number, restarts));
    }
    ExecutorService threads = Executors.newFixedThreadPool(writers.size());
    List<Integer> committed = new ArrayList<>();
    try {
      for (Future<List<Integer>> result : threads.invokeAll(writers)) {
        committed.addAll(result.get());
      }
    } finally {
      threads.shutdown();
    }

    assertTrue(restarts.get() >= 10, restarts + " restarts");
    for (Writer writer : writers) {
      assertTrue(writer.failures <= restarts.get(), writer.failures + " failures");
    }
    try (SQLiteConnection last = open(file)) {
      assertEquals("ok", query(last, "PRAGMA integrity_check"));
      String ids = committed.stream().map(String::valueOf).collect(Collectors.joining(","));
      assertEquals(
          String.valueOf(committed.size()),
          query(last, "SELECT count(*) FROM t WHERE id IN (" + ids + ")"));
    }
  }

  /**
   * One connection of a pool, which is replaced when it fails. It returns the rows it committed.
   */
  private static final class Writer implements Callable<List<Integer>> {
    private static final int ROWS = 300;

    private final Path file;
    private final int number;
    private final AtomicInteger restarts;
    private final Random random;

    /** Those that it did not cause. */
    int failures;

    private boolean isPoisoned;

    Writer(Path file, int number, AtomicInteger restarts) {
      this.file = file;
      this.number = number;
      this.restarts = restarts;
      random = new Random(number);
    }

    @Override
    public List<Integer> call() throws SQLException {
      List<Integer> committed = new ArrayList<>();
      SQLiteConnection connection = null;
      for (int id = number * ROWS; id < (number + 1) * ROWS; id++) {
        try {
          if (connection == null) {
            connection = open(file);
            execute(connection, "PRAGMA synchronous = OFF");
          }
          insert(connection, id);
          committed.add(id);
        } catch (SandboxFault fault) {
          failures += isPoisoned ? 0 : 1;
          restarts.addAndGet(fault.restarted() ? 1 : 0);
          // A crash ends every call in the process, and the first of them to return says so.
          assertTrue(
              fault.kind()
                      == (SqliteFixture.IN_PROCESS
                          ? SandboxFault.Kind.CRASH
                          : SandboxFault.Kind.TAG)
                  || !fault.restarted(),
              fault.toString());
          isPoisoned = false;
          connection = null;
        }
      }
      return committed;
    }

    private void poison(SQLiteConnection connection) throws SQLException {
      isPoisoned = true;
      connection.getDatabase().step(0xdead0);
    }

    private void insert(SQLiteConnection connection, int id) throws SQLException {
      int poisonedStep = random.nextInt(60);
      execute(connection, "BEGIN IMMEDIATE");
      if (poisonedStep == 0) {
        poison(connection);
      }
      try (PreparedStatement insert =
          connection.prepareStatement("INSERT INTO t VALUES (?, randomblob(3000))")) {
        insert.setInt(1, id);
        insert.executeUpdate();
      }
      if (poisonedStep == 1) {
        poison(connection);
      }
      execute(connection, "COMMIT");
    }
  }
}
