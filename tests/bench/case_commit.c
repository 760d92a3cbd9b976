/* Transfers between wallets: commit_async, commit_durable and commit_group. */
#include "ledger.h"

#include <pthread.h>

enum { WALLETS = 100000, MAX_THREADS = 16, MAX_PEERS = 2 };

typedef struct commit_case {
    const char *name;
    const ledger_peer *peers[MAX_PEERS];
    bool durable;
    size_t threads;
    size_t transfers; /* By each thread in a round. */
    size_t rounds;
} commit_case;

static const commit_case cases[] = {
    {"commit_async", {&sqlite_ledger}, false, 1, 300000, BENCH_ROUNDS},
    {"commit_durable", {&sqlite_ledger, &lmdb_ledger}, true, 1, 300, BENCH_MAX_ROUNDS},
    {"commit_group", {&sqlite_committer_ledger, &sqlite_leader_ledger}, true, MAX_THREADS, 150, 9},
};

typedef struct side {
    const commit_case *which;
    const ledger_peer *peer;
    void *ledger;
} side;

typedef struct payer {
    const side *side;
    uint64_t seed;
    pthread_t thread;
} payer;

static void *pay_all(void *context)
{
    const payer *self = context;
    const side *one = self->side;
    const size_t wallets = bench_size(WALLETS);
    uint64_t random = self->seed;
    for (size_t left = bench_size(one->which->transfers); left > 0; left--) {
        one->peer->pay(one->ledger, ledger_pick(&random, wallets));
    }
    return NULL;
}

static bench_lap transfer_round(void *state, size_t round)
{
    const side *one = state;
    const size_t threads = one->which->threads;
    payer payers[MAX_THREADS];
    const double start = bench_now();
    for (size_t i = 0; i < threads; i++) {
        payers[i] = (payer){.side = one, .seed = bench_mix(round * MAX_THREADS + i)};
        if (pthread_create(&payers[i].thread, NULL, pay_all, &payers[i]) != 0) {
            bench_fail("cannot start a thread");
        }
    }
    for (size_t i = 0; i < threads; i++) {
        pthread_join(payers[i].thread, NULL);
    }
    if (one->peer->flush) {
        one->peer->flush(one->ledger);
    }
    const double seconds = bench_now() - start;
    return (bench_lap){seconds / (double)(threads * bench_size(one->which->transfers)),
                       one->peer->digest(one->ledger), 0};
}

static void run_case(const commit_case *which)
{
    bench_contest contest = {
        .name = which->name, .variant = "100k", .unit = "us", .rounds = which->rounds};
    side sides[1 + MAX_PEERS] = {{which, &orrery_ledger, NULL}};
    size_t side_count = 1;
    for (size_t i = 0; i < MAX_PEERS && which->peers[i]; i++) {
        if (bench_wants_peer(which->peers[i]->name)) {
            sides[side_count++] = (side){which, which->peers[i], NULL};
        }
    }
    for (size_t i = 0; i < side_count; i++) {
        sides[i].ledger = sides[i].peer->open(bench_size(WALLETS), which->durable);
        bench_enter(&contest, sides[i].peer->name, transfer_round, &sides[i]);
    }
    bench_run(&contest);
    for (size_t i = 0; i < side_count; i++) {
        sides[i].peer->close(sides[i].ledger);
    }
    bench_clear_disk();
}

void bench_commit(void)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (bench_wants(cases[i].name, "100k")) {
            run_case(&cases[i]);
        }
    }
}
