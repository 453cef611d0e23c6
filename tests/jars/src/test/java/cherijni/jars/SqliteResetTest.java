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
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.sqlite.SQLiteConnection;

/** A fault that resets the sandbox is, to SQLite, the death of its process. */
class SqliteResetTest {
  @TempDir static Path granted;

  @BeforeAll
  static void loadTheSandboxClass() throws Exception {
    Path policy = SqliteFixture.writePolicy(granted);
    List<String> lines = Files.readAllLines(policy);
    assertTrue(lines.remove("sqlitejdbc.on-fault = continue"));
    SqliteFixture.load(Files.write(policy, lines));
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
}
