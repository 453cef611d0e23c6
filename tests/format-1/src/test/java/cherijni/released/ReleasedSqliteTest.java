package cherijni.released;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Collections;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.sqlite.SQLiteConnection;
import org.sqlite.SQLiteJDBCLoader;
import org.sqlite.core.NativeDB;

/** sqlite-jdbc as the release built it, under its released policy with the grant moved. */
class ReleasedSqliteTest {
  @TempDir static Path granted;

  @BeforeAll
  static void loadTheSandboxClass() throws Exception {
    Path released = Release.SOURCES.resolve("sandbox-classes/sqlite-jdbc/sqlitejdbc.policy");
    String policy = new String(Files.readAllBytes(released), UTF_8);
    policy = policy.replace("/var/db", granted.toString());
    Path moved = Files.write(granted.resolve("policy"), policy.getBytes(UTF_8));
    System.setProperty("cherijni.policy", moved.toString());
    System.setProperty("org.sqlite.lib.path", Release.CLASSES.resolve("small").toString());
    SQLiteJDBCLoader.initialize();
    assertTrue(Sandboxes.isSandboxed(NativeDB.class));
  }

  private static SQLiteConnection open(Path file) throws SQLException {
    return (SQLiteConnection)
        DriverManager.getConnection("jdbc:sqlite:" + file + "?busy_timeout=60000&synchronous=OFF");
  }

  /** Returns the first column of the first row, if there is one. */
  private static String run(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      return statement.execute(sql) ? statement.getResultSet().getString(1) : null;
    }
  }

  @Test
  void aBlobComesBackFromTheFile() throws SQLException {
    byte[] blob = new byte[1 << 20];
    new Random(1).nextBytes(blob);
    try (Connection writer = open(granted.resolve("blob.db"))) {
      run(writer, "CREATE TABLE t(v)");
      try (PreparedStatement insert = writer.prepareStatement("INSERT INTO t VALUES (?)")) {
        insert.setBytes(1, blob);
        insert.executeUpdate();
      }
    }
    try (Connection reader = open(granted.resolve("blob.db"));
        Statement statement = reader.createStatement();
        ResultSet rows = statement.executeQuery("SELECT v FROM t")) {
      assertArrayEquals(blob, rows.getBytes(1));
    }
  }

  @Test
  void aFolderOutsideTheGrantIsRefused(@TempDir Path other) {
    assertThrows(SQLException.class, () -> open(other.resolve("refused.db")));
  }

  @ParameterizedTest
  @ValueSource(strings = {"WAL", "DELETE"})
  void concurrentWritersLoseNoRow(String journal) throws Exception {
    Path file = granted.resolve(journal + ".db");
    Callable<Void> writer =
        () -> {
          try (Connection own = open(file)) {
            for (int row = 0; row < 100; row++) {
              run(own, "INSERT INTO t VALUES (randomblob(1000))");
            }
          }
          return null;
        };
    ExecutorService threads = Executors.newCachedThreadPool();
    try (Connection connection = open(file)) {
      run(connection, "PRAGMA journal_mode = " + journal);
      run(connection, "CREATE TABLE t(v)");
      for (Future<Void> result : threads.invokeAll(Collections.nCopies(4, writer))) {
        result.get();
      }
      assertEquals("400", run(connection, "SELECT count(*) FROM t"));
      assertEquals("ok", run(connection, "PRAGMA integrity_check"));
    } finally {
      threads.shutdown();
    }
  }

  @Test
  void aBadHandleLeavesAnOpenTransactionAlone() throws SQLException {
    try (SQLiteConnection connection = open(granted.resolve("fault.db"))) {
      run(connection, "CREATE TABLE t(v)");
      run(connection, "BEGIN");
      run(connection, "INSERT INTO t VALUES (1)");

      assertFalse(
          assertThrows(SandboxFault.class, () -> connection.getDatabase().step(0xdead0))
              .restarted());

      run(connection, "COMMIT");
      assertEquals("1", run(connection, "SELECT count(*) FROM t"));
    }
  }

  @Test
  void aResetKeepsCommittedRowsAndLeavesNoLock() throws SQLException {
    Connection doomed = open(granted.resolve("reset.db"));
    run(doomed, "CREATE TABLE t(v)");
    run(doomed, "INSERT INTO t VALUES (1)");
    run(doomed, "BEGIN EXCLUSIVE");
    run(doomed, "INSERT INTO t VALUES (2)");

    Sandboxes.resetGlobalSandbox("sqlitejdbc");

    assertThrows(SandboxFault.class, () -> run(doomed, "COMMIT"));
    try (Connection fresh = open(granted.resolve("reset.db"))) {
      run(fresh, "INSERT INTO t VALUES (4)");
      assertEquals("5", run(fresh, "SELECT sum(v) FROM t"));
    }
  }
}
