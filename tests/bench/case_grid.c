/* Cases over moving boxes beside a grid: its upkeep, searches, neighbours and pairs. */
#include "grid.h"
#include "swarm.h"

#include <stdio.h>
#include <stdlib.h>

enum { REACH = 16, SEARCHES = 20000, SEARCHES_PER_CALL = 1000 };

typedef struct grid_match {
    swarm_db stored;
    orr_query *steered;
    orr_query *bodies;
    orr_results results;
    swarm arrays;
    grid cells;
    uint32_t *hits;
    Velocity *sorted_velocities;
    Velocity *steerings;
    size_t ticks;  /* In a round of upkeep. */
    bool is_round; /* The searches are by radius. */
    bool is_fresh; /* Each round of searches follows a move, and includes its upkeep. */
    size_t search_count;
    double *centres;
    double *mins;
    double *maxs;
} grid_match;

/* The searches are centred where some of the movers start. */
static void pick_searches(grid_match *game)
{
    uint64_t random = 13;
    game->search_count = bench_size(SEARCHES);
    game->centres = bench_allocate(game->search_count, 2 * sizeof(double));
    game->mins = bench_allocate(game->search_count, 2 * sizeof(double));
    game->maxs = bench_allocate(game->search_count, 2 * sizeof(double));
    for (size_t at = 0; at < 2 * game->search_count; at += 2) {
        const float *box = game->arrays.shapes + 4 * (bench_random(&random) % game->arrays.count);
        for (size_t axis = 0; axis < 2; axis++) {
            game->centres[at + axis] = (box[axis] + box[2 + axis]) / 2;
            game->mins[at + axis] = game->centres[at + axis] - REACH;
            game->maxs[at + axis] = game->centres[at + axis] + REACH;
        }
    }
}

static orr_txn *begin_reading(const grid_match *game)
{
    orr_txn *txn;
    MUST(orr_txn_begin(game->stored.db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY),
                       &txn));
    return txn;
}

static inline uint64_t digest_ids(const grid_match *game, size_t search, const orr_entity *ids,
                                  size_t count)
{
    uint64_t sum = count * (1 - game->stored.first);
    for (size_t at = 0; at < count; at++) {
        sum += ids[at];
    }
    return bench_mix(sum + search);
}

static uint64_t our_searches(grid_match *game, size_t count)
{
    orr_txn *txn = begin_reading(game);
    const orr_component shape = game->stored.shape;
    orr_results *results = &game->results;
    uint64_t digest = 0;
    for (size_t at = 0; at < count; at++) {
        MUST(game->is_round
                 ? orr_search_radius(txn, shape, game->centres + 2 * at, REACH, NULL, results)
                 : orr_search_box(txn, shape, game->mins + 2 * at, game->maxs + 2 * at, NULL,
                                  results));
        digest += digest_ids(game, at, results->entities, results->count);
    }
    orr_txn_rollback(txn);
    return digest;
}

GRID_INLINE size_t find_round(const grid_match *game, float x, float y)
{
    const grid_question ask = {{x, y}, {x, y}, REACH, .has_boxes = true};
    return grid_search(&game->cells, ask, game->hits);
}

GRID_INLINE size_t find_touching(const grid_match *game, float x0, float y0, float x1, float y1,
                                 uint32_t skip)
{
    const grid_question ask = {{x0, y0}, {x1, y1}, 0, skip, .has_boxes = true};
    return grid_search(&game->cells, ask, game->hits);
}

static uint64_t their_searches(const grid_match *game, size_t count)
{
    uint64_t digest = 0;
    for (size_t at = 0; at < count; at++) {
        const float x = (float)game->centres[2 * at];
        const float y = (float)game->centres[2 * at + 1];
        const size_t found =
            game->is_round ? find_round(game, x, y)
                           : find_touching(game, x - REACH, y - REACH, x + REACH, y + REACH, 0);
        uint64_t sum = found;
        for (size_t hit = 0; hit < found; hit++) {
            sum += game->cells.keys[game->hits[hit]];
        }
        digest += bench_mix(sum + at);
    }
    return digest;
}

/* Each moves its side's movers off the clock, and gives the seconds of their upkeep. */

static double our_tick(grid_match *game)
{
    swarm_step_stored(&game->stored);
    return bench_fence(game->stored.db);
}

static double their_tick(grid_match *game)
{
    swarm_step(&game->arrays);
    const double start = bench_now();
    grid_rebuild(&game->cells, game->arrays.shapes);
    return bench_now() - start;
}

static bench_lap our_upkeep(void *state, size_t round)
{
    (void)round;
    grid_match *game = state;
    double seconds = 0;
    for (size_t tick = 0; tick < game->ticks; tick++) {
        seconds += our_tick(game);
    }
    return (bench_lap){seconds / (double)game->ticks, our_searches(game, game->search_count / 40),
                       0};
}

static bench_lap their_upkeep(void *state, size_t round)
{
    (void)round;
    grid_match *game = state;
    double seconds = 0;
    for (size_t tick = 0; tick < game->ticks; tick++) {
        seconds += their_tick(game);
    }
    return (bench_lap){seconds / (double)game->ticks, their_searches(game, game->search_count / 40),
                       0};
}

static bench_lap our_singles(void *state, size_t round)
{
    (void)round;
    grid_match *game = state;
    const double upkeep = game->is_fresh ? our_tick(game) : 0;
    const double start = bench_now();
    const uint64_t digest = our_searches(game, game->search_count);
    return (bench_lap){(upkeep + bench_now() - start) / (double)game->search_count, digest, 0};
}

static bench_lap their_singles(void *state, size_t round)
{
    (void)round;
    grid_match *game = state;
    const double upkeep = game->is_fresh ? their_tick(game) : 0;
    const double start = bench_now();
    const uint64_t digest = their_searches(game, game->search_count);
    return (bench_lap){(upkeep + bench_now() - start) / (double)game->search_count, digest, 0};
}

static bench_lap our_many(void *state, size_t round)
{
    (void)round;
    grid_match *game = state;
    const size_t each = bench_size(SEARCHES_PER_CALL);
    orr_results *results = &game->results;
    size_t starts[SEARCHES_PER_CALL + 1];
    double radii[SEARCHES_PER_CALL];
    for (size_t at = 0; at < each; at++) {
        radii[at] = REACH;
    }
    uint64_t digest = 0;
    const double start = bench_now();
    orr_txn *txn = begin_reading(game);
    for (size_t first = 0; first < game->search_count; first += each) {
        MUST(game->is_round
                 ? orr_search_radius_many(txn, game->stored.shape, each, game->centres + 2 * first,
                                          radii, NULL, results, starts)
                 : orr_search_box_many(txn, game->stored.shape, each, game->mins + 2 * first,
                                       game->maxs + 2 * first, NULL, results, starts));
        for (size_t at = 0; at < each; at++) {
            digest += digest_ids(game, first + at, results->entities + starts[at],
                                 starts[at + 1] - starts[at]);
        }
    }
    orr_txn_rollback(txn);
    return (bench_lap){(bench_now() - start) / (double)game->search_count, digest, 0};
}

static bool steer(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)context;
    const Velocity *velocities = matches->values;
    Velocity *steerings = orr_batch_write(batch, 0);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        Velocity sum = {{0, 0}};
        for (size_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            sum.along[0] += velocities[matches->indexes[at]].along[0];
            sum.along[1] += velocities[matches->indexes[at]].along[1];
        }
        steerings[row] = sum;
    }
    return true;
}

typedef struct pair_digest {
    orr_entity first;
    uint64_t digest;
} pair_digest;

static bool digest_pairs(orr_batch *batch, const orr_matches *matches, void *context)
{
    pair_digest *total = context;
    const orr_entity *ids = orr_batch_entities(batch);
    const uint64_t shift = 7 - total->first;
    uint64_t digest = 0;
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        for (size_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            digest += (ids[row] + shift) * (matches->entities[matches->indexes[at]] + shift);
        }
    }
    total->digest += digest;
    return true;
}

/* Neighbours and pairs are whole ticks: the move, the upkeep and the join. */

static bench_lap our_neighbours(void *state, size_t round)
{
    (void)round;
    grid_match *game = state;
    const double start = bench_now();
    our_tick(game);
    MUST(orr_join(game->steered,
                  &ORR_INIT(orr_join_desc, .component = game->stored.shape, .radius = REACH,
                            .carried = game->stored.velocity),
                  steer, NULL));
    const double seconds = bench_now() - start;
    return (bench_lap){
        seconds, bench_digest_component(game->stored.db, game->stored.steering, sizeof(Velocity)),
        0};
}

static bench_lap their_neighbours(void *state, size_t round)
{
    (void)round;
    grid_match *game = state;
    const grid *cells = &game->cells;
    Velocity *velocities = game->sorted_velocities;
    const double start = bench_now();
    their_tick(game);
    for (size_t at = 0; at < cells->count; at++) {
        velocities[at] = game->arrays.velocities[cells->keys[at]];
    }
    for (size_t at = 0; at < cells->count; at++) {
        const size_t found = find_round(game, (cells->low[0][at] + cells->high[0][at]) / 2,
                                        (cells->low[1][at] + cells->high[1][at]) / 2);
        Velocity sum = {{0 - velocities[at].along[0], 0 - velocities[at].along[1]}};
        for (size_t hit = 0; hit < found; hit++) {
            sum.along[0] += velocities[game->hits[hit]].along[0];
            sum.along[1] += velocities[game->hits[hit]].along[1];
        }
        game->steerings[cells->keys[at]] = sum;
    }
    const double seconds = bench_now() - start;
    return (bench_lap){seconds, bench_digest(game->steerings, cells->count, sizeof(Velocity)), 0};
}

static bench_lap our_pairs(void *state, size_t round)
{
    (void)round;
    grid_match *game = state;
    const double start = bench_now();
    our_tick(game);
    pair_digest total = {game->stored.first, 0};
    MUST(orr_join(game->bodies,
                  &ORR_INIT(orr_join_desc, .kind = ORR_JOIN_PAIRS, .component = game->stored.shape),
                  digest_pairs, &total));
    return (bench_lap){bench_now() - start, total.digest, 0};
}

static bench_lap their_pairs(void *state, size_t round)
{
    (void)round;
    grid_match *game = state;
    const grid *cells = &game->cells;
    uint64_t digest = 0;
    const double start = bench_now();
    their_tick(game);
    for (uint32_t at = 0; at < cells->count; at++) {
        const size_t found = find_touching(game, cells->low[0][at], cells->low[1][at],
                                           cells->high[0][at], cells->high[1][at], at + 1);
        for (size_t hit = 0; hit < found; hit++) {
            digest += (cells->keys[at] + UINT64_C(7)) * (cells->keys[game->hits[hit]] + 7);
        }
    }
    return (bench_lap){bench_now() - start, digest, 0};
}

typedef struct grid_case {
    const char *name;
    const char *suffix; /* Of its variants. */
    const char *unit;
    bench_round_fn *ours;
    bench_round_fn *theirs;
    uint32_t scenes; /* A bit for each. */
    bool is_round;
    bool is_fresh;
} grid_case;

enum { UNIFORM = 1, SMALL = 7, FAST = 8, LARGE = 16, OUTRUN = 32 };

#define BOXES(...)                                                                                 \
    {                                                                                              \
        .has_boxes = true, __VA_ARGS__                                                             \
    }

static const struct {
    const char *name;
    swarm_plan plan;
} scenes[] = {
    {"100k-uniform", BOXES(.count = 100000, .speed = 0.1, .margin = 1)},
    {"100k-clustered",
     BOXES(.layout = SWARM_CLUSTERED, .count = 100000, .speed = 0.1, .margin = 1)},
    {"100k-mixed", BOXES(.layout = SWARM_MIXED, .count = 100000, .speed = 0.1, .margin = 1)},
    {"100k-fast", BOXES(.count = 100000, .speed = 1, .margin = 10)},
    {"1m-uniform", BOXES(.count = 1000000, .speed = 0.1, .margin = 1)},
    {"100k-fast-margin-1", BOXES(.count = 100000, .speed = 1, .margin = 1)},
};

static const grid_case cases[] = {
    {"grid_upkeep", "", "ms", our_upkeep, their_upkeep, .scenes = SMALL | LARGE},
    {"grid_upkeep_fast", "", "ms", our_upkeep, their_upkeep, .scenes = FAST | OUTRUN},
    {"grid_search", "-box", "us", our_singles, their_singles, .scenes = SMALL | FAST | LARGE},
    {"grid_search", "-radius", "us", our_singles, their_singles, SMALL | FAST | LARGE,
     .is_round = true},
    {"grid_search_many", "-box", "us", our_many, their_singles, .scenes = SMALL | FAST | LARGE},
    {"grid_search_many", "-radius", "us", our_many, their_singles, SMALL | FAST | LARGE,
     .is_round = true},
    {"grid_search_tick", "-box", "us", our_singles, their_singles, UNIFORM | LARGE,
     .is_fresh = true},
    {"neighbours", "", "ms", our_neighbours, their_neighbours, .scenes = SMALL | FAST | LARGE},
    {"pairs", "", "ms", our_pairs, their_pairs, .scenes = SMALL | FAST | LARGE},
};

static void open_match(grid_match *game, swarm_plan plan)
{
    const bool is_large = plan.count > 100000;
    *game = (grid_match){.arrays = swarm_make(plan),
                         .results = ORR_INIT(orr_results),
                         .ticks = bench_ticks(is_large ? 3 : 10)};
    const swarm *arrays = &game->arrays;
    game->stored = swarm_store(bench_open(NULL, 1, ORR_VECTOR_BEST), arrays);
    game->steered = bench_query(game->stored.db, &(orr_term){game->stored.steering, ORR_WRITE}, 1);
    game->bodies = bench_query(game->stored.db, NULL, 0);
    game->hits = bench_allocate(arrays->count + GRID_LANES, sizeof(uint32_t));
    game->sorted_velocities = bench_allocate_huge(arrays->count, sizeof(Velocity));
    game->steerings = bench_allocate_huge(arrays->count, sizeof(Velocity));
    for (size_t tick = 0; tick < bench_ticks(is_large ? 40 : 100); tick++) {
        our_tick(game);
        swarm_step(arrays);
    }
    game->cells = grid_make(arrays->shapes, arrays->count, true, arrays->side, REACH);
    pick_searches(game);
}

static void close_match(grid_match *game)
{
    orr_results_free(&game->results);
    MUST(orr_close(game->stored.db));
    grid_free(&game->cells);
    swarm_free(&game->arrays);
    free(game->hits);
    free(game->sorted_velocities);
    free(game->steerings);
    free(game->centres);
    free(game->mins);
    free(game->maxs);
}

void bench_grid(void)
{
    for (size_t scene = 0; scene < COUNT_OF(scenes); scene++) {
        grid_match game = {0};
        for (const grid_case *which = cases; which < cases + COUNT_OF(cases); which++) {
            char variant[64];
            snprintf(variant, sizeof variant, "%s%s", scenes[scene].name, which->suffix);
            if (!(which->scenes >> scene & 1) || !bench_wants(which->name, variant)) {
                continue;
            }
            if (game.stored.db == NULL) {
                open_match(&game, scenes[scene].plan);
            }
            game.is_round = which->is_round;
            game.is_fresh = which->is_fresh;
            bench_contest contest = {
                .name = which->name, .variant = variant, .unit = which->unit, .rounds = 9};
            bench_enter(&contest, "Orrery", which->ours, &game);
            bench_enter(&contest, "Grid", which->theirs, &game);
            bench_run(&contest);
        }
        if (game.stored.db != NULL) {
            close_match(&game);
        }
    }
}
