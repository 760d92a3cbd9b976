#include "ledger.h"

#include <stdlib.h>

typedef struct Wallet {
    int64_t gold;
} Wallet;

typedef struct order {
    const orrery_wallets *wallets;
    transfer payment;
} order;

orrery_wallets orrery_wallets_make(orr_db *db, size_t count, bool durable)
{
    orrery_wallets wallets = {
        .db = db,
        .entities = bench_allocate(count, sizeof(orr_entity)),
        .count = count,
        .options = ORR_INIT(orr_txn_options, .flags = durable ? ORR_TXN_DURABLE : ORR_TXN_ASYNC)};
    const int64_t opening = LEDGER_OPENING_GOLD;
    const orr_field_desc fields[] = {ORR_FIELD(Wallet, gold, ORR_I64, .default_value = &opening)};
    const orr_component_desc component =
        ORR_COMPONENT(Wallet, fields, .storage = ORR_VERSIONED, .id = &wallets.wallet);
    bench_spawn(db, bench_register_one(db, &component), count, NULL, 0, wallets.entities);
    return wallets;
}

orrery_wallets orrery_wallets_find(orr_db *db, size_t count)
{
    orrery_wallets wallets = {
        .db = db, .count = count, .options = ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC)};
    MUST(orr_component_find(db, "Wallet", &wallets.wallet));
    wallets.entities = bench_entities_with(db, wallets.wallet, count);
    return wallets;
}

static void *open_ledger(size_t count, bool durable)
{
    const bench_path path = bench_disk_path("wallets");
    orr_db *db = bench_open(path.text, 0, ORR_VECTOR_BEST);
    const orrery_wallets wallets = orrery_wallets_make(db, count, durable);
    return bench_copy(&wallets, 1, sizeof wallets);
}

static void close_ledger(void *context)
{
    orrery_wallets *wallets = context;
    MUST(orr_close(wallets->db));
    free(wallets->entities);
    free(wallets);
}

static orr_status move_gold(void *context, orr_txn *txn)
{
    const order *job = context;
    const orr_component wallet = job->wallets->wallet;
    const orr_entity payer = job->wallets->entities[job->payment.from];
    const orr_entity payee = job->wallets->entities[job->payment.to];
    Wallet from, to;
    MUST(orr_get(txn, payer, wallet, &from, sizeof from));
    MUST(orr_get(txn, payee, wallet, &to, sizeof to));
    if (from.gold >= job->payment.gold) {
        from.gold -= job->payment.gold;
        to.gold += job->payment.gold;
        MUST(orr_set(txn, payer, wallet, &from, sizeof from));
        MUST(orr_set(txn, payee, wallet, &to, sizeof to));
    }
    return ORR_OK;
}

uint64_t orrery_wallets_pay(const orrery_wallets *wallets, transfer payment)
{
    order job = {wallets, payment};
    uint64_t sequence;
    MUST(orr_transact(wallets->db, &wallets->options, move_gold, &job, &sequence));
    return sequence;
}

static void pay(void *context, transfer payment)
{
    orrery_wallets_pay(context, payment);
}

static void flush(void *context)
{
    const orrery_wallets *wallets = context;
    MUST(orr_wait_durable(wallets->db, ORR_EVERYTHING));
}

static uint64_t digest(void *context)
{
    const orrery_wallets *wallets = context;
    orr_txn *txn;
    uint64_t total = 0;
    MUST(orr_txn_begin(wallets->db, NULL, &txn));
    for (size_t i = 0; i < wallets->count; i++) {
        Wallet value;
        MUST(orr_get(txn, wallets->entities[i], wallets->wallet, &value, sizeof value));
        total += ledger_digest_wallet(i, value.gold);
    }
    orr_txn_rollback(txn);
    return total;
}

const ledger_peer orrery_ledger = {"Orrery", open_ledger, close_ledger, pay, flush, digest};
