/* The observers cases: the index's upkeep, every observer's update, and reading the events. */
#include "grid.h"
#include "swarm.h"
#include "watchers.h"

#include <stdlib.h>

enum { WARM_UP_TICKS = 24 };

/* The first entities are the observers. */
typedef struct interest_variant {
    const char *case_name;
    const char *name;
    swarm_plan plan;
    size_t observers;
    float enter;
    float leave;
} interest_variant;

#define WALKERS(...)                                                                               \
    {                                                                                              \
        .speed = 0.15, .margin = 1.5, __VA_ARGS__                                                  \
    }

static const interest_variant variants[] = {
    {"observers", "100k-2k-r48", WALKERS(.count = 100000), 2000, 48, 52},
    {"observers", "100k-2k-r80", WALKERS(.count = 100000), 2000, 80, 88},
    {"observers", "100k-10k-r48", WALKERS(.count = 100000), 10000, 48, 52},
    {"observers", "100k-10k-r80", WALKERS(.count = 100000), 10000, 80, 88},
    {"observers_crowd", "100k-2k-square", WALKERS(.count = 100000, .layout = SWARM_CROWD), 2000, 48,
     52},
    {"observers_crowd",
     "6k-harbour",
     {SWARM_HARBOUR, 6000, .speed = 100, .margin = 100, .still = 0.7},
     6000,
     1852,
     2000},
    {"observers_large", "1m-2k", WALKERS(.count = 1000000), 2000, 48, 52},
    {"observers_large", "1m-10k", WALKERS(.count = 1000000), 10000, 48, 52},
    {"observers_still", "100k-10k", WALKERS(.count = 100000, .still = 0.99), 10000, 48, 52},
    {"observers_near", "100k-2k-r20", WALKERS(.count = 100000), 2000, 20, 22},
};

typedef struct interest {
    const interest_variant *variant;
    size_t observer_count;
    swarm_db stored;
    orr_observer **observers;
    swarm arrays;
    grid cells;
    watchers *sets;
} interest;

static bench_lap our_tick(void *state, size_t round)
{
    (void)round;
    interest *game = state;
    swarm_step_stored(&game->stored);
    const double start = bench_now();
    MUST(orr_fence(game->stored.db, NULL));
    const uint64_t digest =
        watchers_poll(game->observers, game->observer_count, game->stored.first, 0);
    return (bench_lap){bench_now() - start, digest, 0};
}

static bench_lap their_tick(void *state, size_t round)
{
    (void)round;
    interest *game = state;
    uint32_t *hits = watchers_hits(game->sets);
    uint64_t digest = 0;
    swarm_step(&game->arrays);
    const double start = bench_now();
    grid_rebuild(&game->cells, game->arrays.shapes);
    for (size_t key = 0; key < game->observer_count; key++) {
        const float *at = game->arrays.shapes + 2 * key;
        const grid_question around = {.low = {at[0], at[1]},
                                      .high = {at[0], at[1]},
                                      .radius = game->variant->leave,
                                      .marks = true,
                                      .inner_radius = game->variant->enter};
        digest = watchers_update(game->sets, key, grid_search(&game->cells, around, hits), digest);
    }
    return (bench_lap){bench_now() - start, digest, 0};
}

static void run_variant(const interest_variant *variant)
{
    interest game = {.variant = variant,
                     .observer_count = bench_size(variant->observers),
                     .arrays = swarm_make(variant->plan)};
    const swarm *arrays = &game.arrays;
    game.stored = swarm_store(bench_open(NULL, 1, ORR_VECTOR_BEST), arrays);
    game.observers = bench_allocate(game.observer_count, sizeof(orr_observer *));
    for (size_t key = 0; key < game.observer_count; key++) {
        const orr_observer_desc desc = ORR_INIT(
            orr_observer_desc, .component = game.stored.shape, .follow = game.stored.first + key,
            .enter_radius = variant->enter, .leave_radius = variant->leave);
        MUST(orr_observer_create(game.stored.db, &desc, &game.observers[key]));
    }
    game.cells = grid_make(arrays->shapes, arrays->count, false, arrays->side, variant->leave / 2);
    game.sets = watchers_make(game.observer_count, arrays->count);
    for (size_t tick = 0; tick < WARM_UP_TICKS; tick++) {
        if (our_tick(&game, 0).digest != their_tick(&game, 0).digest) {
            bench_fail("%s %s: the events differ", variant->case_name, variant->name);
        }
    }
    bench_contest contest = {.name = variant->case_name,
                             .variant = variant->name,
                             .unit = "ms",
                             .rounds = BENCH_MAX_ROUNDS};
    bench_enter(&contest, "Orrery", our_tick, &game);
    bench_enter(&contest, "Grid", their_tick, &game);
    bench_run(&contest);
    MUST(orr_close(game.stored.db));
    free((void *)game.observers);
    watchers_free(game.sets);
    grid_free(&game.cells);
    swarm_free(&game.arrays);
}

void bench_observers(void)
{
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (bench_wants(variants[i].case_name, variants[i].name)) {
            run_variant(&variants[i]);
        }
    }
}
