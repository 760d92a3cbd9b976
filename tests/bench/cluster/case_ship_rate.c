/* ship_rate: the most log that one zone ships in a second. */
#include "server.h"

#include "tests/bench/scene.h"

#include <stdlib.h>

/* The writer stays this near, so that no backlog is dropped in favour of a checkpoint. */
enum { MOVERS = 50000, TICKS = 400, TICKS_AHEAD = 16, NOISE_WORDS = 4 };

typedef struct Noise {
    uint32_t words[NOISE_WORDS];
} Noise;

typedef struct source {
    scene world;
    orr_query *noise; /* NULL if the movers move instead. */
    uint64_t random;
} source;

static void scramble(orr_batch *batch, void *random)
{
    uint64_t *words = orr_batch_write(batch, 0);
    for (size_t i = 0, count = orr_batch_count(batch) * sizeof(Noise) / 8; i < count; i++) {
        words[i] = bench_random(random);
    }
}

static void add_noise(source *from, size_t count)
{
    orr_db *db = from->world.db;
    orr_component noise;
    const orr_field_desc fields[] = {ORR_FIELD(Noise, words, ORR_U32, .count = NOISE_WORDS)};
    const orr_component_desc component =
        ORR_COMPONENT(Noise, fields, .storage = ORR_SINGLE_VERSION, .id = &noise);
    bench_spawn(db, bench_register_one(db, &component), count, NULL, 0, NULL);
    from->noise = bench_query(db, &(orr_term){noise, ORR_WRITE}, 1);
}

/* Gives the sequence of a commit that follows the tick's fence. */
static uint64_t tick(source *from)
{
    if (from->noise) {
        bench_iterate(from->noise, scramble, &from->random);
    } else {
        scene_move(&from->world);
    }
    bench_fence(from->world.db);
    orr_txn *txn;
    uint64_t sequence;
    MUST(orr_txn_begin(from->world.db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC), &txn));
    MUST(orr_txn_note(txn, "tick"));
    MUST(orr_txn_commit(txn, &sequence));
    return sequence;
}

static void run_ticks(source *from, orr_zone *zone, size_t ticks)
{
    for (size_t i = 0; i < ticks; i++) {
        MUST(orr_zone_poll(zone, 0, NULL));
        const uint64_t sequence = tick(from);
        MUST(i >= TICKS_AHEAD ? orr_zone_wait(zone, sequence - TICKS_AHEAD, SERVER_PATIENCE)
                              : ORR_OK);
    }
    MUST(orr_zone_wait(zone, ORR_EVERYTHING, SERVER_PATIENCE));
}

typedef enum change { STRAIGHT, WANDERING, NOISE } change;

static void measure(const char *variant, change kind)
{
    if (!bench_wants("ship_rate", variant)) {
        return;
    }
    orr_zone *zone = server_open_zone(&(zone_wish){.name = "zone", .process = "writer"});
    movers crowd = movers_make(&(movers_variant){.count = MOVERS, .dimensions = 2});
    crowd.arena.wanders = kind == WANDERING;
    source from = {.world = scene_open(orr_zone_db(zone), crowd.arena)};
    if (kind == NOISE) {
        add_noise(&from, crowd.count);
    } else {
        scene_add_movers(&from.world, &crowd);
    }
    run_ticks(&from, zone, bench_ticks(MOVERS_SETTLED));
    server_settle();
    const uint64_t logged = bench_stats(from.world.db).logged_bytes;
    const uint64_t stored = server_zone_state(zone).shipped_bytes;
    const double start = bench_now();
    run_ticks(&from, zone, bench_ticks(TICKS));
    const double scale = 1e-6 / (bench_now() - start);
    bench_report("ship_rate", variant, "MB/s",
                 scale * (double)(bench_stats(from.world.db).logged_bytes - logged), NULL, 0);
    bench_report_part("ship_rate", variant, "stored", "MB/s",
                      scale * (double)(server_zone_state(zone).shipped_bytes - stored));
    MUST(orr_zone_close(zone));
    free(from.world.movers);
    movers_free(&crowd);
    server_clear();
}

void bench_ship_rate(void)
{
    measure("movers", STRAIGHT);
    measure("wandering", WANDERING);
    measure("random", NOISE);
}
