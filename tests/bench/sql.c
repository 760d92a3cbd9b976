#include "sql.h"

static void expect(sqlite3 *db, int status, int expected)
{
    if (status != expected) {
        bench_fail("SQLite: %s", sqlite3_errmsg(db));
    }
}

void sql_configure(void)
{
    if (sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0) != SQLITE_OK) {
        bench_fail("SQLite: cannot turn off its memory statistics");
    }
}

sqlite3 *sql_open(const char *name, bool durable)
{
    const bench_path path = bench_disk_path(name);
    sqlite3 *db;
    const int status = sqlite3_open_v2(
        path.text, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
    expect(db, status, SQLITE_OK);
    sql_execute(db, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                    "PRAGMA cache_size = -262144");
    sql_execute(db, durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = OFF");
    return db;
}

void sql_close(sqlite3 *db)
{
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(db, NULL));) {
        sqlite3_finalize(statement);
    }
    expect(db, sqlite3_close(db), SQLITE_OK);
}

void sql_execute(sqlite3 *db, const char *text)
{
    expect(db, sqlite3_exec(db, text, NULL, NULL, NULL), SQLITE_OK);
}

sqlite3_stmt *sql_prepare(sqlite3 *db, const char *text)
{
    sqlite3_stmt *statement;
    expect(db, sqlite3_prepare_v3(db, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL),
           SQLITE_OK);
    return statement;
}

void sql_run(sqlite3_stmt *statement)
{
    expect(sqlite3_db_handle(statement), sqlite3_step(statement), SQLITE_DONE);
    sqlite3_reset(statement);
}
