#include "ledger.h"

#include <pthread.h>
#include <stdlib.h>

/* Threads share one connection. SQLite has one writer at a time anyway, and a mutex hands over
 * faster than its busy handler, which sleeps. */
typedef struct ledger {
    sqlite_wallets wallets;
    sqlite3_stmt *begin;
    sqlite3_stmt *commit;
    pthread_mutex_t turn;
} ledger;

static void run_with(sqlite3_stmt *statement, size_t wallet, int64_t gold)
{
    sqlite3_bind_int64(statement, 1, (int64_t)wallet);
    sqlite3_bind_int64(statement, 2, gold);
    sql_run(statement);
}

sqlite_wallets sqlite_wallets_make(sqlite3 *db, size_t count)
{
    sql_execute(db, "BEGIN; CREATE TABLE wallet (id INTEGER PRIMARY KEY, gold INTEGER NOT NULL)");
    sqlite3_stmt *insert = sql_prepare(db, "INSERT INTO wallet VALUES (?1, ?2)");
    for (size_t wallet = 0; wallet < count; wallet++) {
        run_with(insert, wallet, LEDGER_OPENING_GOLD);
    }
    sql_execute(db, "COMMIT");
    return (sqlite_wallets){
        db, sql_prepare(db, "UPDATE wallet SET gold = gold - ?2 WHERE id = ?1 AND gold >= ?2"),
        sql_prepare(db, "UPDATE wallet SET gold = gold + ?2 WHERE id = ?1")};
}

void sqlite_wallets_pay(const sqlite_wallets *wallets, transfer payment)
{
    run_with(wallets->debit, payment.from, payment.gold);
    if (sqlite3_changes(wallets->db) == 1) {
        run_with(wallets->credit, payment.to, payment.gold);
    }
}

uint64_t sqlite_wallets_digest(const sqlite_wallets *wallets)
{
    sqlite3_stmt *all = sql_prepare(wallets->db, "SELECT id, gold FROM wallet");
    uint64_t digest = 0;
    while (sqlite3_step(all) == SQLITE_ROW) {
        digest += ledger_digest_wallet((size_t)sqlite3_column_int64(all, 0),
                                       sqlite3_column_int64(all, 1));
    }
    sqlite3_finalize(all);
    return digest;
}

static void *open_ledger(size_t wallets, bool durable)
{
    sqlite3 *db = sql_open("wallets.sqlite", durable);
    ledger *book = bench_allocate(1, sizeof *book);
    book->wallets = sqlite_wallets_make(db, wallets);
    book->begin = sql_prepare(db, "BEGIN");
    book->commit = sql_prepare(db, "COMMIT");
    pthread_mutex_init(&book->turn, NULL);
    return book;
}

static void close_ledger(void *context)
{
    ledger *book = context;
    sql_close(book->wallets.db);
    pthread_mutex_destroy(&book->turn);
    free(book);
}

static void pay(void *context, transfer payment)
{
    ledger *book = context;
    pthread_mutex_lock(&book->turn);
    sql_run(book->begin);
    sqlite_wallets_pay(&book->wallets, payment);
    sql_run(book->commit);
    pthread_mutex_unlock(&book->turn);
}

static uint64_t digest(void *context)
{
    const ledger *book = context;
    return sqlite_wallets_digest(&book->wallets);
}

const ledger_peer sqlite_ledger = {"SQLite", open_ledger, close_ledger, pay, NULL, digest};
