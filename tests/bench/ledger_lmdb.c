#include "ledger.h"

#include <lmdb.h>
#include <stdlib.h>
#include <string.h>

typedef struct ledger {
    MDB_env *env;
    MDB_dbi table;
    uint32_t count;
} ledger;

static void expect(int status)
{
    if (status != MDB_SUCCESS) {
        bench_fail("LMDB: %s", mdb_strerror(status));
    }
}

static int64_t get_gold(const ledger *book, MDB_txn *txn, uint32_t wallet)
{
    MDB_val value;
    int64_t gold;
    expect(mdb_get(txn, book->table, &(MDB_val){sizeof wallet, &wallet}, &value));
    memcpy(&gold, value.mv_data, sizeof gold);
    return gold;
}

static void put_gold(const ledger *book, MDB_txn *txn, uint32_t wallet, int64_t gold,
                     unsigned flags)
{
    expect(mdb_put(txn, book->table, &(MDB_val){sizeof wallet, &wallet},
                   &(MDB_val){sizeof gold, &gold}, flags));
}

static void *open_ledger(size_t wallets, bool durable)
{
    const bench_path path = bench_disk_path("wallets.mdb");
    ledger *book = bench_allocate(1, sizeof *book);
    MDB_txn *txn;
    book->count = (uint32_t)wallets;
    expect(mdb_env_create(&book->env));
    expect(mdb_env_set_mapsize(book->env, (size_t)1 << 30));
    expect(mdb_env_open(book->env, path.text, MDB_NOSUBDIR | (durable ? 0 : MDB_NOSYNC), 0600));
    expect(mdb_txn_begin(book->env, NULL, 0, &txn));
    expect(mdb_dbi_open(txn, NULL, MDB_INTEGERKEY, &book->table));
    for (uint32_t wallet = 0; wallet < book->count; wallet++) {
        put_gold(book, txn, wallet, LEDGER_OPENING_GOLD, MDB_APPEND);
    }
    expect(mdb_txn_commit(txn));
    return book;
}

static void close_ledger(void *context)
{
    ledger *book = context;
    mdb_env_close(book->env);
    free(book);
}

static void pay(void *context, transfer payment)
{
    const ledger *book = context;
    MDB_txn *txn;
    expect(mdb_txn_begin(book->env, NULL, 0, &txn));
    const int64_t funds = get_gold(book, txn, payment.from);
    if (funds >= payment.gold) {
        put_gold(book, txn, payment.from, funds - payment.gold, 0);
        put_gold(book, txn, payment.to, get_gold(book, txn, payment.to) + payment.gold, 0);
    }
    expect(mdb_txn_commit(txn));
}

static uint64_t digest(void *context)
{
    const ledger *book = context;
    MDB_txn *txn;
    uint64_t total = 0;
    expect(mdb_txn_begin(book->env, NULL, MDB_RDONLY, &txn));
    for (uint32_t wallet = 0; wallet < book->count; wallet++) {
        total += ledger_digest_wallet(wallet, get_gold(book, txn, wallet));
    }
    mdb_txn_abort(txn);
    return total;
}

const ledger_peer lmdb_ledger = {"LMDB", open_ledger, close_ledger, pay, NULL, digest};
