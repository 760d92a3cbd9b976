/* The PostgreSQL server of the cluster's cases, and zones on it. All that they store is in a schema
 * of this run's own. */
#ifndef BENCH_CLUSTER_SERVER_H
#define BENCH_CLUSTER_SERVER_H

#include "tests/bench/bench.h"

#include <libpq-fe.h>
#include <orrery/cluster.h>

/* Seconds after which a wait has gone wrong. */
#define SERVER_PATIENCE 120.0

/* The real pace of a server's ticks. */
enum { TICKS_A_SECOND = 30 };

/* The server is first reached when a case needs it. */
void server_name(const char *connection);

/* Drops all that the cases have stored, there and on the local disk. */
void server_clear(void);
void server_leave(void);

/* A connection whose search path is the run's schema, for PQfinish() to end. */
PGconn *server_connect(void);

/* Passes on a result, for PQclear(), unless it is a failure. */
PGresult *server_must(PGconn *link, PGresult *result);

/* These use the benchmark's own connection. A number is the first cell of the answer. */
void server_execute(const char *text);
PGresult *server_query(const char *text);
double server_number(const char *text);

/* Waits until this process and the server have no work left, and the server no unwritten page. */
void server_settle(void);

/* Totals, of which only differences mean anything. */
typedef struct server_usage {
    double transactions;
    double wal_bytes;
    double cpu_seconds; /* Of the processes that it has now, if they are on this machine. */
} server_usage;

server_usage server_get_usage(void);

/* The mean private memory of the other connections' processes, if they are on this machine. */
double server_connection_bytes(void);

typedef struct zone_wish {
    const char *name;
    const char *process; /* It names the folder too. */
    uint32_t workers;
    uint64_t store_interval;
    double lease_seconds;
    orr_zone_arrived_fn *arrived;
    void *context;
} zone_wish;

/* The first process to open a name is the zone's writer, and the others are its standbys. */
orr_zone *server_open_zone(const zone_wish *wish);

orr_zone_state server_zone_state(orr_zone *zone);

/* Each runs those of its cases and variants that are wanted. */
void bench_zone_shipped(void);
void bench_commit_shipped(void);
void bench_take_over(void);
void bench_hand_over(void);
void bench_ship_rate(void);
void bench_cluster_load(void);

#endif
