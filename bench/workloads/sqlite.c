// Inserts into, and queries of, an indexed table in memory.
#include "workload.h"

#include <sqlite3.h>

enum { kRecords = 100000, kLookUps = 30000, kPerSlice = 2500 };

static sqlite3 *database;
static unsigned long long digest;

static void execute(const char *sql) {
  REQUIRE(sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK);
}

static sqlite3_stmt *compile(const char *sql) {
  sqlite3_stmt *statement;
  REQUIRE(sqlite3_prepare_v2(database, sql, -1, &statement, NULL) == SQLITE_OK);
  return statement;
}

/// Runs a statement, and folds its first column into the digest.
static void drain(sqlite3_stmt *statement) {
  while (sqlite3_step(statement) == SQLITE_ROW)
    digest = digest * 31 + sqlite3_column_int64(statement, 0);
  REQUIRE(sqlite3_reset(statement) == SQLITE_OK);
}

static void runQuery(const char *sql) {
  sqlite3_stmt *statement = compile(sql);
  drain(statement);
  sqlite3_finalize(statement);
  endSlice();
}

static void insert(void) {
  sqlite3_close(database);
  REQUIRE(sqlite3_open(":memory:", &database) == SQLITE_OK);
  execute("PRAGMA temp_store = MEMORY;"
          "CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, price INTEGER, name TEXT);"
          "CREATE INDEX by_price ON item(price); BEGIN");
  sqlite3_stmt *statement = compile("INSERT INTO item VALUES (?, ?, ?, ?)");
  uint64_t random = 1;
  for (int id = 0; id < kRecords; id++) {
    char name[64];
    sqlite3_snprintf(sizeof name, name, "item %u of the benchmark", nextRandom(&random));
    sqlite3_bind_int(statement, 1, id);
    sqlite3_bind_int64(statement, 2, nextRandom(&random) % 100);
    sqlite3_bind_int64(statement, 3, nextRandom(&random) % kRecords);
    sqlite3_bind_text(statement, 4, name, -1, SQLITE_TRANSIENT);
    drain(statement);
    if (id % kPerSlice == 0)
      endSlice();
  }
  sqlite3_finalize(statement);
  execute("COMMIT");
}

static void query(void) {
  digest = 0;
  sqlite3_stmt *lookUp = compile("SELECT length(name) + id FROM item WHERE price = ?");
  uint64_t random = 2;
  for (int i = 0; i < kLookUps; i++) {
    sqlite3_bind_int64(lookUp, 1, nextRandom(&random) % kRecords);
    drain(lookUp);
    if (i % kPerSlice == 0)
      endSlice();
  }
  sqlite3_finalize(lookUp);
  runQuery("SELECT sum(price) FROM item GROUP BY kind");
  runQuery("SELECT count(*) FROM item WHERE name LIKE '%77%'");
  runQuery("SELECT sum(b.kind) FROM item a JOIN item b ON b.id = a.price WHERE a.kind < 30");
  runQuery("SELECT id FROM item WHERE kind < 20 ORDER BY name, id");
}

static void initialise(void) { REQUIRE(sqlite3_initialize() == SQLITE_OK); }

static unsigned long long digestTable(void) {
  runQuery("SELECT sum(id * kind + price + length(name)) FROM item");
  return digest;
}

const Row kRows[] = {
    {"insert", initialise, insert, digestTable}, {"query", insert, query, digestTable}, {0}};
