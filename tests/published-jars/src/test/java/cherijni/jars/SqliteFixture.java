package cherijni.jars;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandboxes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.sqlite.SQLiteConnection;
import org.sqlite.SQLiteJDBCLoader;
import org.sqlite.core.NativeDB;

/** Sandboxed sqlite-jdbc with a grant of a test's folder. */
final class SqliteFixture {
  /** Whether the jar's own library runs in a helper process, in place of the sandbox class. */
  static final boolean IN_PROCESS = Boolean.getBoolean("tests.process");

  private SqliteFixture() {}

  /** Writes the policy into the folder that it grants. */
  static Path writePolicy(Path granted) throws IOException {
    String text = "sqlitejdbc.read = " + granted + "\nsqlitejdbc.write = " + granted;
    text += IN_PROCESS ? "\nsqlitejdbc.isolation = process" : "";
    return Files.write(granted.resolve("policy"), text.getBytes(UTF_8));
  }

  /** The sandbox class is loaded through the driver's own properties, with no agent. */
  static void load(Path policy) throws Exception {
    if (IN_PROCESS) {
      Helpers.confine("sqlitejdbc", policy.getParent());
      SQLiteJDBCLoader.initialize();
      open(":memory:").close();
      Helpers.assertRunsOutsideTheJvm(NativeDB.class, "libsqlitejdbc");
      return;
    }
    System.setProperty("cherijni.policy", policy.toString());
    System.setProperty("org.sqlite.lib.path", Checkout.SQLITE.toString());
    SQLiteJDBCLoader.initialize();
    assertTrue(isSandboxed());
  }

  static boolean isSandboxed() {
    return Sandboxes.isSandboxed(NativeDB.class);
  }

  static SQLiteConnection open(Object file) throws SQLException {
    String url = "jdbc:sqlite:" + file + "?busy_timeout=60000";
    return (SQLiteConnection) DriverManager.getConnection(url);
  }

  static void execute(Connection connection, String... statements) throws SQLException {
    for (String sql : statements) {
      try (Statement statement = connection.createStatement()) {
        statement.execute(sql);
      }
    }
  }

  /** The first column of the first row. */
  static String query(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement();
        ResultSet rows = statement.executeQuery(sql)) {
      assertTrue(rows.next(), sql);
      return rows.getString(1);
    }
  }

  /** Checks test.db from another process. Its exclusive transaction fails if a lock is left. */
  static final class Inspect {
    public static void main(String[] args) throws Exception {
      try (Connection connection = DriverManager.getConnection("jdbc:sqlite:test.db")) {
        execute(connection, "BEGIN EXCLUSIVE");
        System.out.println(isSandboxed() ? "sandboxed" : "plain");
        System.out.println(query(connection, "PRAGMA integrity_check"));
        System.out.println(query(connection, "SELECT count(*) FROM t"));
      }
    }

    private Inspect() {}
  }
}
