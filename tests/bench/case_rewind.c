/* The rewind cases: a ray into the past, and the fence that keeps it. */
#include "movers.h"
#include "swarm.h"
#include "watchers.h"

#include <stdlib.h>

enum {
    KEPT_TICKS = 16,
    TICKS_AGO = 6,
    WARM_UP_TICKS = 240,
    TICKS_PER_ROUND = 20,
    TICKS_PER_WALK = 40, /* A mover walks any way for so long, and rests for twice that. */
    CHURN_SHARE = 1000,  /* One in so many is replaced at each tick, and another teleports. */
    RAYS = 50000,
    TELEPORT_DISTANCE = 5
};

typedef struct rewind_variant {
    const char *name;
    size_t observers;
    bool churns;
    double fraction;
} rewind_variant;

typedef struct zone {
    const rewind_variant *variant;
    const swarm *arrays;
    swarm_db stored;
    orr_archetype mover;
    orr_entity *entities;
    orr_observer **observers;
    size_t observer_count;
    uint64_t random;
    const tree_ray *rays;
    orr_filter filter;
} zone;

static void walk(orr_batch *batch, void *context)
{
    const uint64_t tick = *(const uint64_t *)context;
    const orr_entity *entities = orr_batch_entities(batch);
    float *boxes = orr_batch_write(batch, 0);
    const Velocity *velocities = orr_batch_read(batch, 1);
    for (size_t row = 0, count = orr_batch_count(batch); row < count; row++) {
        const uint64_t key = bench_mix(entities[row]);
        const uint64_t stage = (tick + key % 4096) / TICKS_PER_WALK;
        const uint64_t heading = bench_mix(key + stage);
        for (size_t at = 0; stage % 3 == 0 && at < 4; at++) {
            const float step = velocities[row].along[(at + heading) % 2];
            boxes[4 * row + at] += heading >> (1 + at % 2) & 1 ? step : -step;
        }
    }
}

static void place_anywhere(zone *game, orr_txn *txn, orr_entity entity)
{
    float box[4];
    for (size_t axis = 0; axis < 2; axis++) {
        box[axis] = (float)floor(bench_uniform(&game->random) * game->arrays->side);
        box[2 + axis] = box[axis] + 1;
    }
    MUST(orr_set(txn, entity, game->stored.shape, box, sizeof box));
}

static void churn(zone *game)
{
    const size_t count = game->arrays->count;
    orr_txn *txn;
    MUST(orr_txn_begin(game->stored.db, NULL, &txn));
    for (size_t done = 0; done <= count / CHURN_SHARE; done++) {
        const size_t key = bench_random(&game->random) % count;
        MUST(orr_destroy(txn, game->entities[key], 0));
        MUST(orr_spawn(txn, game->mover, &game->entities[key]));
        MUST(orr_set(txn, game->entities[key], game->stored.velocity,
                     &game->arrays->velocities[key], sizeof(Velocity)));
        place_anywhere(game, txn, game->entities[key]);
        place_anywhere(game, txn, game->entities[bench_random(&game->random) % count]);
    }
    MUST(orr_txn_commit(txn, NULL));
}

/* Only the fences are timed. */
static bench_lap run_ticks(zone *game, size_t count)
{
    bench_lap lap = {0};
    for (size_t done = 0; done < count; done++) {
        uint64_t tick = orr_current_tick(game->stored.db);
        orr_fence_stats stats = ORR_INIT(orr_fence_stats);
        bench_iterate(game->stored.moving, walk, &tick);
        if (game->variant->churns) {
            churn(game);
        }
        const double start = bench_now();
        MUST(orr_fence(game->stored.db, &stats));
        lap.seconds += (bench_now() - start) / (double)count;
        lap.digest = watchers_poll(game->observers, game->observer_count, game->stored.first,
                                   bench_mix(lap.digest + stats.escaped));
    }
    return lap;
}

static zone open_zone(const rewind_variant *variant, const swarm *arrays, uint32_t kept)
{
    zone game = {variant, arrays, swarm_store(bench_open(NULL, 1, ORR_VECTOR_BEST), arrays),
                 .entities = bench_allocate(arrays->count, sizeof(orr_entity)),
                 .filter = ORR_INIT(orr_filter, .limit = 1)};
    MUST(orr_archetype_find(game.stored.db, "Mover", &game.mover));
    MUST(orr_keep_past(game.stored.db, game.stored.shape, kept, TELEPORT_DISTANCE));
    for (size_t key = 0; key < arrays->count; key++) {
        game.entities[key] = game.stored.first + key;
    }
    game.observer_count = variant->observers > 0 ? bench_size(variant->observers) : 0;
    game.observers = bench_allocate(game.observer_count + 1, sizeof(orr_observer *));
    for (size_t key = 0; key < game.observer_count; key++) {
        const orr_observer_desc desc =
            ORR_INIT(orr_observer_desc, .component = game.stored.shape,
                     .follow = game.entities[key], .enter_radius = 48, .leave_radius = 52);
        MUST(orr_observer_create(game.stored.db, &desc, &game.observers[key]));
    }
    run_ticks(&game, bench_ticks(WARM_UP_TICKS));
    return game;
}

static void close_zone(zone *game)
{
    MUST(orr_close(game->stored.db));
    free(game->entities);
    free((void *)game->observers);
}

static bench_lap fence_round(void *state, size_t round)
{
    (void)round;
    return run_ticks(state, bench_ticks(TICKS_PER_ROUND));
}

static bench_lap ray_round(void *state, size_t round)
{
    (void)round;
    const zone *game = state;
    const size_t count = bench_size(RAYS);
    orr_results hits = ORR_INIT(orr_results);
    bench_lap lap = {0};
    orr_txn *txn;
    MUST(orr_txn_begin(game->stored.db, NULL, &txn));
    const double start = bench_now();
    for (const tree_ray *ray = game->rays; ray < game->rays + count; ray++) {
        const double origin[2] = {ray->from[0], ray->from[1]};
        const double way[2] = {ray->to[0] - origin[0], ray->to[1] - origin[1]};
        MUST(orr_search_ray(txn, game->stored.shape, origin, way, 256, &game->filter, &hits));
        lap.digest += hits.count > 0 ? bench_mix(hits.entities[0]) : 0;
        lap.sum += hits.count > 0 ? hits.distances[0] : 0;
    }
    lap.seconds = (bench_now() - start) / (double)count;
    /* Between two ticks, some rays have other hits than at either. */
    lap.digest = game->variant->fraction > 0 ? 0 : lap.digest;
    orr_txn_rollback(txn);
    orr_results_free(&hits);
    return lap;
}

/* The baseline's world stops at the tick that is asked for, so both sides have the same answers. */
static void contest_rays(zone *ours, zone *theirs)
{
    const rewind_variant *variant = ours->variant;
    tree_ray *rays = movers_rays(&(arena){2, .side = ours->arrays->side}, bench_size(RAYS), 3);
    bench_contest contest = {"rewind", variant->name, "ns", BENCH_MAX_ROUNDS,
                             .tolerance =
                                 variant->fraction > 0 ? (bench_is_tiny() ? 0.2 : 0.01) : 0};
    ours->rays = theirs->rays = rays;
    ours->filter.as_of = orr_current_tick(theirs->stored.db);
    ours->filter.fraction = variant->fraction;
    run_ticks(ours, TICKS_AGO);
    bench_enter(&contest, "Orrery", ray_round, ours);
    bench_enter(&contest, "The present", ray_round, theirs);
    bench_run(&contest);
    free(rays);
}

static void contest_fences(zone *ours, zone *theirs)
{
    bench_contest contest = {"rewind_upkeep", ours->variant->name, "us",
                             .rounds = BENCH_MAX_ROUNDS};
    bench_enter(&contest, "Orrery", fence_round, ours);
    bench_enter(&contest, "No past", fence_round, theirs);
    bench_run(&contest);
}

static void run_variant(const char *case_name, const rewind_variant *variant,
                        void (*contest)(zone *ours, zone *theirs))
{
    if (!bench_wants(case_name, variant->name)) {
        return;
    }
    swarm arrays =
        swarm_make((swarm_plan){.count = 100000, .has_boxes = true, .speed = 0.15, .margin = 1.5});
    zone ours = open_zone(variant, &arrays, KEPT_TICKS);
    zone theirs = open_zone(variant, &arrays, 0);
    contest(&ours, &theirs);
    close_zone(&ours);
    close_zone(&theirs);
    swarm_free(&arrays);
}

void bench_rewind(void)
{
    static const rewind_variant rays[] = {
        {.name = "100k"}, {"100k-between", .fraction = 0.5}, {"100k-churn", .churns = true}};
    static const rewind_variant fences[] = {
        {"100k-2k-clients", .observers = 2000},
        {"100k-2k-clients-churn", .observers = 2000, .churns = true},
        {.name = "100k"},
        {"100k-churn", .churns = true}};
    for (size_t at = 0; at < COUNT_OF(rays); at++) {
        run_variant("rewind", &rays[at], contest_rays);
    }
    for (size_t at = 0; at < COUNT_OF(fences); at++) {
        run_variant("rewind_upkeep", &fences[at], contest_fences);
    }
}
