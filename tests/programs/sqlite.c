// Runs the SQL on standard input against the file test.db, and prints each row and each error.
#include "support.h"

#include <sqlite3.h>

static int printRow(void *context, int count, char **values, char **names) {
  (void)context;
  for (int i = 0; i < count; i++)
    printf("%s=%s%c", names[i], values[i] ? values[i] : "NULL", i + 1 < count ? ' ' : '\n');
  return 0;
}

int main(void) {
  sqlite3 *database;
  REQUIRE(sqlite3_open("test.db", &database) == SQLITE_OK);
  char statement[4096];
  size_t length = 0;
  for (int next; (next = getchar()) != EOF;) {
    REQUIRE(length + 1 < sizeof statement);
    statement[length++] = (char)next;
    statement[length] = 0;
    if (next != ';' || !sqlite3_complete(statement))
      continue;
    if (sqlite3_exec(database, statement, printRow, NULL, NULL) != SQLITE_OK)
      printf("error: %s\n", sqlite3_errmsg(database));
    length = 0;
  }
  REQUIRE(sqlite3_close(database) == SQLITE_OK);
}
