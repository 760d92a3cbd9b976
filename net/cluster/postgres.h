/* One connection, with one request at a time, each under a deadline.
 *
 * A request is one statement, and so one transaction. After ORR_UNREACHABLE its outcome is unknown,
 * it may still be running, and the connection is closed. One thread at a time uses it.
 *
 * Statuses: ORR_UNREACHABLE, ORR_DENIED, ORR_FULL, ORR_NOT_FOUND for a missing table, ORR_BUSY for
 * a lock that did not come, and ORR_CONFLICT for a serialization_failure. */
#ifndef ORR_NET_CLUSTER_POSTGRES_H
#define ORR_NET_CLUSTER_POSTGRES_H

#include "base/bytes.h"
#include "net/cluster/address.h"

typedef struct orr_prepared {
    const char *text;
    int64_t shelf;
} orr_prepared;

/* Zeroed but for the first three, it is closed. */
typedef struct orr_pg {
    orr_heap *heap;
    const orr_address *address;
    double patience; /* Seconds with no progress after which a request is given up. */
    double deadline; /* If not 0, it is given up then too, on the clock of orr_now(). */
    int64_t zone;    /* What a statement's '#' stands for. */
    /* If not NULL, it is called between sending a request and waiting for the answer. */
    void (*meanwhile)(void *context);
    void *context;
    PGconn *connection;
    PGresult *result; /* Of the last request. */
    bool was_warned;
    ORR_VEC(orr_prepared) prepared;
} orr_pg;

/* It waits for up to `patience`, but at least 2 seconds, for each host. */
orr_status orr_pg_connect(orr_pg *pg);
void orr_pg_close(orr_pg *pg);

/* Parameters, by PostgreSQL's own numbers for their types. All travel as binary. */
enum { ORR_PG_BYTEA = 17, ORR_PG_BIGINT = 20, ORR_PG_TEXT = 25 };

typedef struct orr_pg_value {
    Oid type;
    const void *bytes; /* NULL for a number. */
    size_t size;
    uint64_t number;
} orr_pg_value;

static inline orr_pg_value orr_pg_number(uint64_t number)
{
    return (orr_pg_value){ORR_PG_BIGINT, .number = number};
}

static inline orr_pg_value orr_pg_bytes(const void *bytes, size_t size)
{
    return (orr_pg_value){ORR_PG_BYTEA, size > 0 ? bytes : "", size, 0};
}

static inline orr_pg_value orr_pg_text(const char *text)
{
    return (orr_pg_value){ORR_PG_TEXT, text, strlen(text), 0};
}

/* An array of one of those types, as it is built. Zeroed but for its type, it is empty. */
typedef struct orr_pg_array {
    Oid type;
    uint32_t count;
    orr_bytes bytes;
} orr_pg_array;

orr_status orr_pg_array_add(orr_heap *heap, orr_pg_array *array, orr_pg_value value);

/* It lasts until the array changes. */
orr_pg_value orr_pg_array_value(orr_pg_array *array);

/* Runs a statement, which is prepared at its first use, so `text` is static. Its '^' stands for
 * `shelf`. */
orr_status orr_pg_run(orr_pg *pg, const char *text, int64_t shelf, const orr_pg_value *values,
                      size_t count);

#define ORR_PG_RUN_ON(pg, text, shelf, ...)                                                        \
    orr_pg_run((pg), (text), (shelf), (const orr_pg_value[]){__VA_ARGS__},                         \
               sizeof((const orr_pg_value[]){__VA_ARGS__}) / sizeof(orr_pg_value))
#define ORR_PG_RUN(pg, text, ...) ORR_PG_RUN_ON(pg, text, 0, __VA_ARGS__)

/* Runs several statements as one transaction, which the server finishes without waiting for this
 * process. They can have no parameters, so they read their arguments by current_setting(). */
orr_status orr_pg_script(orr_pg *pg, const char *text, int64_t shelf);

/* Sets `orrery.<name>` for the scripts that follow on this connection. */
orr_status orr_pg_set(orr_pg *pg, const char *name, orr_pg_value value);

/* Reads a row of the last result, column by column. A NULL gives zero or nothing. */
typedef struct orr_pg_row {
    const PGresult *result;
    int row;
    int column;
} orr_pg_row;

static inline int orr_pg_rows(const orr_pg *pg)
{
    return PQntuples(pg->result);
}

static inline orr_pg_row orr_pg_row_at(const orr_pg *pg, int row)
{
    return (orr_pg_row){pg->result, row, 0};
}

/* A NUL follows them. */
orr_byte_reader orr_pg_next_bytes(orr_pg_row *row);

/* Any integer, or a boolean. */
uint64_t orr_pg_next_number(orr_pg_row *row);

orr_name orr_pg_next_name(orr_pg_row *row);

/* From a bigint of microseconds, as this makes of an interval. */
double orr_pg_next_seconds(orr_pg_row *row);
#define ORR_PG_MICROSECONDS(interval) "(extract(epoch FROM " interval ") * 1000000)::bigint"

#endif
