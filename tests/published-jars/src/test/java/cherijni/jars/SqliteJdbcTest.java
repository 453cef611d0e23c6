package cherijni.jars;

import static cherijni.jars.SqliteFixture.execute;
import static cherijni.jars.SqliteFixture.open;
import static cherijni.jars.SqliteFixture.query;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.sqlite.Collation;
import org.sqlite.Function;
import org.sqlite.ProgressHandler;
import org.sqlite.SQLiteCommitListener;
import org.sqlite.SQLiteConnection;
import org.sqlite.SQLiteErrorCode;
import org.sqlite.core.CoreStatement;
import org.sqlite.core.DB;

@Timeout(120)
@Tag("process")
class SqliteJdbcTest {
  @TempDir static Path granted;

  private static Path policy;

  private final ExecutorService threads = Executors.newCachedThreadPool();
  private Path folder;
  private SQLiteConnection connection;

  @BeforeAll
  static void loadTheSandboxClass() throws Exception {
    policy = SqliteFixture.writePolicy(granted);
    SqliteFixture.load(policy);
  }

  @BeforeEach
  void createDatabase() throws Exception {
    folder = Files.createTempDirectory(granted, "test");
    connection = open(folder.resolve("test.db"));
    assertEquals("wal", query(connection, "PRAGMA journal_mode = WAL"));
    execute(connection, "CREATE TABLE t(v)");
  }

  @AfterEach
  void close() throws SQLException {
    threads.shutdown();
    connection.close();
  }

  @Test
  void fourThreadsWriteAFileThatThePlainDriverOpens() throws Exception {
    Callable<Void> writer =
        () -> {
          try (Connection own = open(folder.resolve("test.db"))) {
            execute(own, "PRAGMA synchronous = NORMAL");
            for (int i = 0; i < 250; i++) {
              execute(own, "INSERT INTO t VALUES (randomblob(500))");
            }
          }
          return null;
        };
    for (Future<Void> writing : threads.invokeAll(Collections.nCopies(4, writer))) {
      writing.get();
    }
    assertEquals("ok", query(connection, "PRAGMA integrity_check"));
    new ChildJvm(folder, SqliteFixture.Inspect.class).assertPrinted("plain\nok\n1000");
  }

  @Test
  void theAgentRedirectsTheJarsOwnLibrary() throws Exception {
    execute(connection, "INSERT INTO t VALUES (1)");
    String[] options = {
      Checkout.AGENT, "-Djava.library.path=" + Checkout.SQLITE, "-Dcherijni.policy=" + policy
    };
    new ChildJvm(folder, SqliteFixture.Inspect.class, options).assertPrinted("sandboxed\nok\n1");
  }

  @Test
  void callsJavaFunctionsAggregatesAndCollations() throws SQLException {
    Function.create(
        connection,
        "shout",
        new Function() {
          @Override
          protected void xFunc() throws SQLException {
            result(value_text(0) + "!");
          }
        });
    Function.create(
        connection,
        "letters",
        new Function.Aggregate() {
          private int count;

          @Override
          protected void xStep() throws SQLException {
            count += value_text(0).length();
          }

          @Override
          protected void xFinal() throws SQLException {
            result(count);
          }
        });
    Collation.create(
        connection,
        "by_length",
        new Collation() {
          @Override
          protected int xCompare(String left, String right) {
            return left.length() - right.length();
          }
        });
    execute(connection, "INSERT INTO t VALUES ('aaa'), ('λ'), ('bb')");
    assertEquals("λ!", query(connection, "SELECT shout(v) FROM t ORDER BY v COLLATE by_length"));
    assertEquals("6", query(connection, "SELECT letters(v) FROM t"));
  }

  @Test
  void aJavaFunctionThatThrowsFailsOnlyItsStatement() throws SQLException {
    Function.create(
        connection,
        "broken",
        new Function() {
          @Override
          protected void xFunc() {
            throw new IllegalStateException("no luck");
          }
        });
    SQLException error =
        assertThrows(SQLException.class, () -> query(connection, "SELECT broken()"));
    assertTrue(error.getMessage().contains("no luck"), error.getMessage());
    assertEquals("0", query(connection, "SELECT count(*) FROM t"));
  }

  @Test
  void tellsListeners() throws SQLException {
    List<String> events = new ArrayList<>();
    connection.addUpdateListener((type, database, table, row) -> events.add(type + " " + table));
    connection.addCommitListener(
        new SQLiteCommitListener() {
          @Override
          public void onCommit() {
            events.add("commit");
          }

          @Override
          public void onRollback() {
            events.add("rollback");
          }
        });
    execute(connection, "INSERT INTO t VALUES (1)", "BEGIN", "UPDATE t SET v = 2", "ROLLBACK");
    assertEquals(Arrays.asList("INSERT t", "commit", "UPDATE t", "rollback"), events);
  }

  @Test
  void storesBlobs() throws SQLException {
    byte[] blob = new byte[1 << 20];
    new Random(1).nextBytes(blob);
    try (PreparedStatement insert =
        connection.prepareStatement("INSERT INTO t VALUES (?) RETURNING v")) {
      insert.setBytes(1, blob);
      try (ResultSet rows = insert.executeQuery()) {
        rows.next();
        assertArrayEquals(blob, rows.getBytes(1));
      }
    }
  }

  @Test
  void backsUpAndSerializes() throws SQLException {
    execute(connection, "INSERT INTO t VALUES ('kept')", "PRAGMA journal_mode = DELETE");
    Path backup = folder.resolve("backup.db");
    assertEquals(0, connection.getDatabase().backup("main", backup.toString(), (left, all) -> {}));
    try (SQLiteConnection copy = open(backup);
        SQLiteConnection memory = open(":memory:")) {
      memory.deserialize("main", copy.serialize("main"));
      assertEquals("kept", query(memory, "SELECT v FROM t"));
    }
  }

  @Test
  void anotherThreadCancelsAQuery() throws Exception {
    CompletableFuture<Void> running = new CompletableFuture<>();
    ProgressHandler.setHandler(
        connection,
        10_000,
        new ProgressHandler() {
          @Override
          protected int progress() {
            running.complete(null);
            return 0;
          }
        });
    String endless = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
    Future<SQLException> cancelled =
        threads.submit(() -> assertThrows(SQLException.class, () -> query(connection, endless)));
    running.get();
    connection.getDatabase().interrupt();
    assertEquals(SQLiteErrorCode.SQLITE_INTERRUPT.code, cancelled.get().getErrorCode());
    assertEquals("0", query(connection, "SELECT count(*) FROM t"));
  }

  @Test
  void attachWorksOnlyInsideTheGrant(@TempDir Path elsewhere) throws SQLException {
    execute(connection, "ATTACH '" + folder.resolve("inside.db") + "' AS inside");
    Path outside = elsewhere.resolve("outside.db");
    SQLException refusal =
        assertThrows(
            SQLException.class, () -> execute(connection, "ATTACH '" + outside + "' AS o"));
    assertEquals(SQLiteErrorCode.SQLITE_CANTOPEN.code, refusal.getErrorCode());
    assertFalse(Files.exists(outside));
  }

  @Test
  @Tag("capability-only")
  void aUseAfterFreeLeavesDatabasesInMemoryAlone() throws SQLException {
    connection.close();
    connection = open(":memory:");
    execute(connection, "CREATE TABLE t(v)", "BEGIN", "INSERT INTO t VALUES (1)");

    assertFalse(useAStatementAfterItsDatabaseIsFreed().restarted());

    execute(connection, "INSERT INTO t VALUES (2)", "COMMIT");
    assertEquals("2", query(connection, "SELECT count(*) FROM t"));
  }

  @Test
  @Tag("capability-only")
  void aUseAfterFreeBesideAnOpenFileRollsBackItsTransaction() throws SQLException {
    execute(connection, "INSERT INTO t VALUES (1)", "BEGIN", "INSERT INTO t VALUES (2)");

    assertTrue(useAStatementAfterItsDatabaseIsFreed().restarted());

    SQLiteConnection stale = connection;
    connection = open(folder.resolve("test.db"));
    assertFalse(assertThrows(SandboxFault.class, () -> execute(stale, "COMMIT")).restarted());
    execute(connection, "INSERT INTO t VALUES (4)");
    assertEquals("5", query(connection, "SELECT sum(v) FROM t"));
  }

  private static SandboxFault useAStatementAfterItsDatabaseIsFreed() throws SQLException {
    SQLiteConnection closed = open(":memory:");
    CoreStatement statement = (CoreStatement) closed.prepareStatement("SELECT 1");
    long handle = statement.pointer.safeRunLong((database, pointer) -> pointer);
    DB database = closed.getDatabase();
    closed.close();

    SandboxFault fault = assertThrows(SandboxFault.class, () -> database.step(handle));
    assertEquals(SandboxFault.Kind.REVOKED, fault.kind());
    return fault;
  }
}
