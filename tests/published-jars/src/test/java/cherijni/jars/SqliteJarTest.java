package cherijni.jars;

import static cherijni.jars.SqliteFixture.execute;
import static cherijni.jars.SqliteFixture.query;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What only the ready-made jar has: its default policy, and the options of the plain library. */
@EnabledIfSystemProperty(named = "tests.sqliteJar", matches = "true")
class SqliteJarTest {
  @TempDir static Path granted;

  private static Path policy;

  private Path folder;
  private Connection connection;

  /** Prints how SQLite was compiled, less the options that describe the compiler. */
  static final class CompileOptions {
    public static void main(String[] args) throws Exception {
      try (Connection connection = DriverManager.getConnection("jdbc:sqlite::memory:")) {
        System.out.println(
            query(
                connection,
                "SELECT group_concat(compile_options, ' ') FROM pragma_compile_options"
                    + " WHERE compile_options NOT LIKE 'COMPILER=%'"
                    + " AND compile_options NOT LIKE 'ATOMIC_INTRINSICS=%'"));
      }
    }

    private CompileOptions() {}
  }

  @BeforeAll
  static void loadTheSandboxClass() throws Exception {
    policy = SqliteFixture.writePolicy(granted);
    SqliteFixture.load(policy);
  }

  @BeforeEach
  void createDatabase() throws Exception {
    folder = Files.createTempDirectory(granted, "test");
    connection = SqliteFixture.open(folder.resolve("test.db"));
    execute(connection, "CREATE TABLE t(v)");
  }

  @AfterEach
  void close() throws SQLException {
    connection.close();
  }

  @Test
  void aPolicyAddsItsGrantToTheDefault() throws Exception {
    new ChildJvm(folder, SqliteFixture.Inspect.class, Checkout.AGENT, "-Dcherijni.policy=" + policy)
        .assertPrinted("sandboxed\nok\n0");
  }

  @Test
  void theDefaultPolicyGrantsNoFile() throws Exception {
    ChildJvm jvm = new ChildJvm(folder, SqliteFixture.Inspect.class, Checkout.AGENT);
    assertTrue(jvm.errors.contains("SQLITE_CANTOPEN"), jvm.errors);
  }

  @Test
  void isCompiledAsTheJarsOwnLibraryIsButForItsExtraFunctions() throws Exception {
    String plain = new ChildJvm(folder, CompileOptions.class).output.trim();
    assertTrue(plain.startsWith("JDBC_EXTENSIONS "), plain);
    ChildJvm sandboxed = new ChildJvm(folder, CompileOptions.class, Checkout.AGENT);
    sandboxed.assertPrinted(plain.substring("JDBC_EXTENSIONS ".length()));
  }

  @ParameterizedTest
  @ValueSource(strings = {"fts3", "fts4", "fts5"})
  void searchesFullText(String module) throws SQLException {
    execute(
        connection,
        "CREATE VIRTUAL TABLE notes USING " + module + "(body)",
        "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 3000)"
            + " INSERT INTO notes SELECT 'word' || (i % 100) || ' and more' || (i % 7) FROM n",
        "DELETE FROM notes WHERE rowid <= 700",
        "INSERT INTO notes(notes) VALUES ('optimize')",
        "INSERT INTO notes(notes) VALUES ('integrity-check')");
    String match = "SELECT count(*) FROM notes WHERE notes MATCH '(word5 OR word6) AND more*'";
    assertEquals("46", query(connection, match));
  }

  @Test
  void hasRtreeDbstatAndStat4() throws SQLException {
    execute(
        connection,
        "CREATE VIRTUAL TABLE boxes USING rtree(id, low, high)",
        "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2000)"
            + " INSERT INTO boxes SELECT i, i, i + 10 FROM n",
        "INSERT INTO t SELECT id FROM boxes",
        "CREATE INDEX by_v ON t(v)",
        "ANALYZE");
    assertEquals(
        "11", query(connection, "SELECT count(*) FROM boxes WHERE 99 BETWEEN low AND high"));
    assertEquals("ok", query(connection, "SELECT rtreecheck('boxes')"));
    String cells = "SELECT sum(ncell) FROM dbstat WHERE name = 't' AND pagetype = 'leaf'";
    assertEquals("2000", query(connection, cells));
    assertEquals("1", query(connection, "SELECT count(*) > 0 FROM sqlite_stat4"));
  }
}
