/* SQL for the suites. Every call here fails the test unless it succeeds. */
#ifndef ORR_TESTS_CLUSTER_SQL_H
#define ORR_TESTS_CLUSTER_SQL_H

#include "tests/cluster/postgres.h"

#include <libpq-fe.h>

typedef struct test_schema {
    char name[48];
} test_schema;

/* A name that no other test has, for a schema or a role. It needs no quotes. */
test_schema sql_fresh_schema(void);

/* A session in which the tables of `schema`, which need not exist yet, have no prefix. It ends with
 * PQfinish(), and does not outlast a restart of the server. */
PGconn *sql_connect(const test_address *address, const char *schema);

#define SQL_FORMAT __attribute__((format(printf, 2, 3)))

/* One or more statements. */
void sql_run(PGconn *session, const char *format, ...) SQL_FORMAT;

/* The first value of the only row. NULL is 0, and a boolean is 0 or 1. */
int64_t sql_number(PGconn *session, const char *format, ...) SQL_FORMAT;

/* The rows as text, for PQgetvalue() and then PQclear(). */
PGresult *sql_rows(PGconn *session, const char *format, ...) SQL_FORMAT;

#endif
