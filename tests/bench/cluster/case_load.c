/* cluster_load: what one zone with one standby costs PostgreSQL, among many at their real pace. */
#include "server.h"

#include "tests/bench/ledger.h"
#include "tests/bench/scene.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOVERS = 5000, COMMITS_A_SECOND = 100, WARM_UP_TICKS = 60, TICKS = 300 };

typedef struct load {
    const char *variant;
    size_t zones;
    uint64_t store_interval; /* 0 for a zone that neither ticks nor commits. */
    bool wanders;
} load;

static const load loads[] = {{"idle", 32, 0, false},
                             {"interval-30", 16, 30, true},
                             {"interval-1", 8, 1, true},
                             {"interval-1-straight", 8, 1, false}};

typedef struct pair {
    orr_zone *writer, *standby;
    scene world;
    orrery_wallets wallets;
    uint64_t random;
} pair;

typedef struct fleet {
    const load *load;
    pair *pairs;
    size_t count;
} fleet;

static void open_pair(pair *one, const load *which, size_t number, const movers *crowd)
{
    char name[32];
    snprintf(name, sizeof name, "zone%zu", number);
    zone_wish wish = {
        .name = name, .process = "writer", .workers = 1, .store_interval = which->store_interval};
    one->writer = server_open_zone(&wish);
    one->world = scene_open(orr_zone_db(one->writer), crowd->arena);
    scene_add_movers(&one->world, crowd);
    one->wallets = orrery_wallets_make(one->world.db, crowd->count, false);
    one->random = bench_mix(number);
    /* So that the zones do not all store the same tick. */
    for (size_t tick = 0; tick < number; tick++) {
        bench_fence(one->world.db);
    }
    wish.process = "standby";
    one->standby = server_open_zone(&wish);
}

static void close_pair(pair *one)
{
    MUST(orr_zone_wait(one->writer, ORR_EVERYTHING, SERVER_PATIENCE));
    const uint64_t sequence = bench_stats(one->world.db).sequence;
    for (const double until = bench_now() + SERVER_PATIENCE;
         bench_stats(orr_zone_db(one->standby)).sequence < sequence;) {
        MUST(orr_zone_poll(one->standby, 0.1, NULL));
        if (bench_now() > until) {
            bench_fail("cluster_load: a standby has not caught up");
        }
    }
    if (orrery_ledger.digest(&one->wallets) !=
        orrery_ledger.digest(&(orrery_wallets){orr_zone_db(one->standby), one->wallets.wallet,
                                               one->wallets.entities,
                                               .count = one->wallets.count})) {
        bench_fail("cluster_load: a standby has other wallets than its writer");
    }
    MUST(orr_zone_close(one->standby));
    MUST(orr_zone_close(one->writer));
    free(one->world.movers);
    free(one->wallets.entities);
}

static void tick_pair(pair *one, size_t tick, bool is_idle)
{
    MUST(orr_zone_poll(one->writer, 0, NULL));
    MUST(orr_zone_poll(one->standby, 0, NULL));
    if (is_idle) {
        return;
    }
    for (size_t commit = tick * COMMITS_A_SECOND / TICKS_A_SECOND;
         commit < (tick + 1) * COMMITS_A_SECOND / TICKS_A_SECOND; commit++) {
        orrery_wallets_pay(&one->wallets, ledger_pick(&one->random, one->wallets.count));
    }
    scene_move(&one->world);
    bench_fence(one->world.db);
}

/* The zones' ticks are spread evenly, as those of separate processes would be. */
static void run_ticks(const fleet *all, size_t ticks)
{
    const double start = bench_now(), turn = 1.0 / TICKS_A_SECOND / (double)all->count;
    for (size_t i = 0; i < ticks * all->count; i++) {
        bench_sleep_until(start + (double)i * turn);
        tick_pair(&all->pairs[i % all->count], i / all->count, all->load->store_interval == 0);
    }
    bench_sleep_until(start + (double)ticks / TICKS_A_SECOND);
}

static double shipped_bytes(const fleet *all)
{
    double bytes = 0;
    for (size_t i = 0; i < all->count; i++) {
        bytes += (double)server_zone_state(all->pairs[i].writer).shipped_bytes;
    }
    return bytes;
}

static void report(const fleet *all, const char *figure, const char *unit, double value)
{
    bench_report_part("cluster_load", all->load->variant, figure, unit, value);
}

static void measure(const fleet *all)
{
    const size_t ticks = bench_ticks(TICKS);
    const server_usage before = server_get_usage();
    const double stored = shipped_bytes(all), start = bench_now();
    run_ticks(all, ticks);
    const double seconds = bench_now() - start, each = 1 / (seconds * (double)all->count);
    const server_usage after = server_get_usage();
    if (!bench_is_tiny() && seconds > 1.05 * (double)ticks / TICKS_A_SECOND) {
        bench_fail("cluster_load: this machine cannot tick %zu zones at their pace", all->count);
    }
    report(all, "statements", "/s", (after.transactions - before.transactions) * each);
    report(all, "cpu", "ms/s", 1e3 * (after.cpu_seconds - before.cpu_seconds) * each);
    report(all, "wal", "kB/s", 1e-3 * (after.wal_bytes - before.wal_bytes) * each);
    report(all, "stored", "kB/s", 1e-3 * (shipped_bytes(all) - stored) * each);
    report(all, "connection", "MB", 1e-6 * server_connection_bytes());
}

static void run_load(const load *which)
{
    fleet all = {.load = which, .count = bench_is_tiny() ? 2 : which->zones};
    all.pairs = bench_allocate(all.count, sizeof(pair));
    movers crowd = movers_make(&(movers_variant){.count = MOVERS, .dimensions = 2});
    crowd.arena.wanders = which->wanders;
    for (size_t i = 0; i < all.count; i++) {
        open_pair(&all.pairs[i], which, i, &crowd);
    }
    server_execute("CHECKPOINT");
    run_ticks(&all, bench_ticks(WARM_UP_TICKS));
    measure(&all);
    for (size_t i = 0; i < all.count; i++) {
        close_pair(&all.pairs[i]);
    }
    movers_free(&crowd);
    free(all.pairs);
    server_clear();
}

void bench_cluster_load(void)
{
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        if (bench_wants("cluster_load", loads[i].variant)) {
            run_load(&loads[i]);
        }
    }
}
