/* Wallets on disk, and transfers between them that are each one transaction. */
#ifndef BENCH_LEDGER_H
#define BENCH_LEDGER_H

#include "sql.h"

/* So much that no transfer is refused, and so their order does not change the outcome. */
#define LEDGER_OPENING_GOLD INT64_C(1000000000)

typedef struct transfer {
    uint32_t from;
    uint32_t to;
    int64_t gold;
} transfer;

static inline transfer ledger_pick(uint64_t *random, size_t wallets)
{
    const uint64_t bits = bench_random(random);
    const uint64_t from = (bits & UINT32_MAX) * wallets >> 32;
    const uint64_t to = from + 1 + ((bits >> 32) * (wallets - 1) >> 32);
    return (transfer){(uint32_t)from, (uint32_t)(to < wallets ? to : to - wallets),
                      (int64_t)(bits % 64) + 1};
}

/* The digest of a ledger is the sum of these. */
static inline uint64_t ledger_digest_wallet(size_t wallet, int64_t gold)
{
    return bench_mix((uint64_t)gold << 24 | wallet);
}

typedef struct ledger_peer {
    const char *name;
    /* A `durable` ledger flushes each transfer before it returns. */
    void *(*open)(size_t wallets, bool durable);
    void (*close)(void *ledger);
    void (*pay)(void *ledger, transfer payment); /* From any thread. */
    void (*flush)(void *ledger);                 /* May be NULL. */
    uint64_t (*digest)(void *ledger);
} ledger_peer;

extern const ledger_peer orrery_ledger, sqlite_ledger, lmdb_ledger;

/* SQLite, with one transaction for all the transfers that are waiting. It is made by a thread of
 * its own, or by whichever of the waiting threads finds none under way. */
extern const ledger_peer sqlite_committer_ledger, sqlite_leader_ledger;

enum { LEDGER_MAX_THREADS = 16, LEDGER_MAX_PEERS = 2 };

typedef struct ledger_case {
    const char *name;
    const char *variant;
    const ledger_peer *ours;
    const ledger_peer *peers[LEDGER_MAX_PEERS];
    bool durable;
    size_t threads;
    size_t transfers; /* By each thread in a round. */
    size_t rounds;
} ledger_case;

/* Runs those of the cases that are wanted. */
void ledger_run(const ledger_case *cases, size_t count);

/* The wallets alone, for a database that holds more. */

typedef struct orrery_wallets {
    orr_db *db;
    orr_component wallet;
    orr_entity *entities;
    size_t count;
    orr_txn_options options;
} orrery_wallets;

orrery_wallets orrery_wallets_make(orr_db *db, size_t count, bool durable);

/* Those that were made in `db` before. Their commits are asynchronous. */
orrery_wallets orrery_wallets_find(orr_db *db, size_t count);

/* Gives the commit's sequence. */
uint64_t orrery_wallets_pay(const orrery_wallets *wallets, transfer payment);

typedef struct sqlite_wallets {
    sqlite3 *db;
    sqlite3_stmt *debit;
    sqlite3_stmt *credit;
} sqlite_wallets;

sqlite_wallets sqlite_wallets_make(sqlite3 *db, size_t count);

/* Within the caller's transaction. */
void sqlite_wallets_pay(const sqlite_wallets *wallets, transfer payment);
uint64_t sqlite_wallets_digest(const sqlite_wallets *wallets);

#endif
