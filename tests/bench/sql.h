/* SQLite at its fastest for one process: a WAL, an exclusive lock, a cache that holds everything,
 * no mutexes of its own, and statements prepared once. */
#ifndef BENCH_SQL_H
#define BENCH_SQL_H

#include "bench.h"

#include <sqlite3.h>

/* Before any other use of SQLite: stops it counting its memory, under a mutex. */
void sql_configure(void);

/* `durable` chooses between synchronous=FULL and OFF. */
sqlite3 *sql_open(const char *name, bool durable);

/* Finalizes the statements too. */
void sql_close(sqlite3 *db);

void sql_execute(sqlite3 *db, const char *text);
sqlite3_stmt *sql_prepare(sqlite3 *db, const char *text);

/* Runs a statement that returns no rows, and resets it. */
void sql_run(sqlite3_stmt *statement);

#endif
