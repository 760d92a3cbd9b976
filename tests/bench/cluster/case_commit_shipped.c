/* commit_shipped: a transfer that waits until it is shipped, against a plain durable insert. */
#include "server.h"

#include "tests/bench/ledger.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RECORD = 1024 };

/* Of a transfer's record in the log. Orrery's side is opened first, and measures it. */
static size_t record_bytes;

typedef struct shipped_ledger {
    orr_zone *zone;
    orrery_wallets wallets;
} shipped_ledger;

/* With a transfer there and back. */
static void measure_record(const orrery_wallets *wallets)
{
    orr_feed *feed;
    orr_log_record record = ORR_INIT(orr_log_record);
    MUST(orr_wait_durable(wallets->db, ORR_EVERYTHING));
    MUST(orr_feed_open(wallets->db, NULL, &feed));
    orrery_wallets_pay(wallets, (transfer){0, 1, 1});
    orrery_wallets_pay(wallets, (transfer){1, 0, 1});
    MUST(orr_feed_next(feed, SERVER_PATIENCE, &record));
    record_bytes = record.size;
    orr_feed_close(feed);
    if (record.kind != ORR_RECORD_COMMIT || record.size < sizeof(transfer) ||
        record.size > MOST_RECORD) {
        bench_fail("commit_shipped: a transfer has left a record of %zu bytes", record.size);
    }
}

static void *open_shipped(size_t wallets, bool durable)
{
    (void)durable;
    shipped_ledger *ledger = bench_allocate(1, sizeof *ledger);
    ledger->zone = server_open_zone(&(zone_wish){.name = "wallets", .process = "writer"});
    ledger->wallets = orrery_wallets_make(orr_zone_db(ledger->zone), wallets, false);
    measure_record(&ledger->wallets);
    MUST(orr_zone_wait(ledger->zone, ORR_EVERYTHING, SERVER_PATIENCE));
    return ledger;
}

static void close_shipped(void *context)
{
    shipped_ledger *ledger = context;
    MUST(orr_zone_close(ledger->zone));
    free(ledger->wallets.entities);
    free(ledger);
}

static void pay_shipped(void *context, transfer payment)
{
    const shipped_ledger *ledger = context;
    const uint64_t sequence = orrery_wallets_pay(&ledger->wallets, payment);
    MUST(orr_zone_wait(ledger->zone, sequence, SERVER_PATIENCE));
}

static uint64_t digest_shipped(void *context)
{
    shipped_ledger *ledger = context;
    return orrery_ledger.digest(&ledger->wallets);
}

/* A table with one column and no index. Each thread finds a connection free. */
typedef struct insert_ledger {
    size_t wallets;
    pthread_mutex_t mutex;
    PGconn *free_links[LEDGER_MAX_THREADS];
    size_t free_count;
} insert_ledger;

static void *open_inserts(size_t wallets, bool durable)
{
    (void)durable;
    insert_ledger *ledger = bench_allocate(1, sizeof *ledger);
    ledger->wallets = wallets;
    pthread_mutex_init(&ledger->mutex, NULL);
    server_execute("CREATE TABLE transfers (bytes bytea)");
    while (ledger->free_count < LEDGER_MAX_THREADS) {
        PGconn *link = ledger->free_links[ledger->free_count++] = server_connect();
        PQclear(server_must(link,
                            PQprepare(link, "pay", "INSERT INTO transfers VALUES ($1)", 0, NULL)));
    }
    server_settle();
    return ledger;
}

static void close_inserts(void *context)
{
    insert_ledger *ledger = context;
    while (ledger->free_count > 0) {
        PQfinish(ledger->free_links[--ledger->free_count]);
    }
    pthread_mutex_destroy(&ledger->mutex);
    free(ledger);
}

static void pay_insert(void *context, transfer payment)
{
    insert_ledger *ledger = context;
    pthread_mutex_lock(&ledger->mutex);
    PGconn *link = ledger->free_links[--ledger->free_count];
    pthread_mutex_unlock(&ledger->mutex);

    char row[MOST_RECORD] = {0};
    memcpy(row, &payment, sizeof payment);
    const int size = (int)record_bytes, is_binary = 1;
    PQclear(server_must(
        link, PQexecPrepared(link, "pay", 1, (const char *[]){row}, &size, &is_binary, 0)));

    pthread_mutex_lock(&ledger->mutex);
    ledger->free_links[ledger->free_count++] = link;
    pthread_mutex_unlock(&ledger->mutex);
}

static uint64_t digest_inserts(void *context)
{
    const insert_ledger *ledger = context;
    PGconn *link = ledger->free_links[0];
    PGresult *rows = server_must(
        link, PQexecParams(link, "SELECT bytes FROM transfers", 0, NULL, NULL, NULL, NULL, 1));
    int64_t *gains = bench_allocate(ledger->wallets, sizeof *gains);
    for (int row = 0; row < PQntuples(rows); row++) {
        transfer payment;
        memcpy(&payment, PQgetvalue(rows, row, 0), sizeof payment);
        gains[payment.from] -= payment.gold;
        gains[payment.to] += payment.gold;
    }
    uint64_t total = 0;
    for (size_t i = 0; i < ledger->wallets; i++) {
        total += ledger_digest_wallet(i, LEDGER_OPENING_GOLD + gains[i]);
    }
    free(gains);
    PQclear(rows);
    return total;
}

static const ledger_peer shipped = {"Orrery",    open_shipped, close_shipped,
                                    pay_shipped, NULL,         digest_shipped};
static const ledger_peer inserts = {"A plain insert", open_inserts, close_inserts,
                                    pay_insert,       NULL,         digest_inserts};

static const ledger_case cases[] = {
    {"commit_shipped", "1-thread", &shipped, {&inserts}, true, 1, 300, BENCH_MAX_ROUNDS},
    {"commit_shipped", "16-threads", &shipped, {&inserts}, true, LEDGER_MAX_THREADS, 150, 9}};

void bench_commit_shipped(void)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (bench_wants(cases[i].name, cases[i].variant)) {
            ledger_run(&cases[i], 1);
            server_clear();
        }
    }
}
