/* A contest between ledgers. */
#include "ledger.h"

#include <pthread.h>

enum { WALLETS = 100000 };

typedef struct side {
    const ledger_case *which;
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
    payer payers[LEDGER_MAX_THREADS];
    const double start = bench_now();
    for (size_t i = 0; i < threads; i++) {
        payers[i] = (payer){.side = one, .seed = bench_mix(round * LEDGER_MAX_THREADS + i)};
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

static void run_case(const ledger_case *which)
{
    bench_contest contest = {
        .name = which->name, .variant = which->variant, .unit = "us", .rounds = which->rounds};
    side sides[1 + LEDGER_MAX_PEERS] = {{which, which->ours, NULL}};
    size_t side_count = 1;
    for (size_t i = 0; i < LEDGER_MAX_PEERS && which->peers[i]; i++) {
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

void ledger_run(const ledger_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (bench_wants(cases[i].name, cases[i].variant)) {
            run_case(&cases[i]);
        }
    }
}
