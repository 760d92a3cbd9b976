/* The zone as it is built without Orrery: movers in an entity store, a grid over them for the
 * observers, a packed tree of walls, and SQLite with a blob for each page of movers and a row for
 * each wallet. A tick is one SQLite transaction, so one flush. */
#include "grid.h"
#include "watchers.h"
#include "zone.h"

#include <stdlib.h>
#include <string.h>

/* Of a mover's box and its velocity. */
enum { SAVED_FLOATS = 6 };

struct hand_zone {
    const zone_plan *plan;
    arena arena;
    const herd_peer *herd_calls;
    void *herd;
    float *boxes; /* By key, for the grid. */
    grid cells;
    const tree_peer *tree_calls;
    void *walls_tree;
    watchers *sets;
    sqlite_wallets wallets;
    sqlite3_stmt *save;
    float *blob;
    uint64_t trade_random;
};

static void save_page(void *context, float *boxes, Motion *motions, size_t count)
{
    const hand_zone *zone = context;
    for (size_t i = 0; i < count; i++) {
        memcpy(zone->boxes + (size_t)4 * motions[i].key, boxes + 4 * i, 4 * sizeof(float));
        memcpy(zone->blob + SAVED_FLOATS * i, boxes + 4 * i, 4 * sizeof(float));
        memcpy(zone->blob + SAVED_FLOATS * i + 4, motions[i].velocity, 2 * sizeof(float));
    }
    sqlite3_bind_int64(zone->save, 1, motions[0].key);
    sqlite3_bind_blob64(zone->save, 2, zone->blob, count * SAVED_FLOATS * sizeof(float),
                        SQLITE_STATIC);
    sql_run(zone->save);
}

hand_zone *hand_zone_open(const zone_plan *plan, const herd_peer *herd, const tree_peer *tree,
                          const char *file)
{
    const movers *crowd = &plan->crowd;
    hand_zone *zone = bench_allocate(1, sizeof *zone);
    zone->plan = plan;
    zone->arena = crowd->arena;
    zone->herd_calls = herd;
    zone->herd = herd->create(crowd->count, crowd->boxes, crowd->motions);
    zone->boxes = bench_copy(crowd->boxes, crowd->count, movers_box_bytes(2));
    zone->cells = grid_make(zone->boxes, crowd->count, true, crowd->arena.side, (float)ZONE_SIGHT);
    zone->tree_calls = tree;
    zone->walls_tree = tree->create(
        &(tree_input){.dimensions = 2, .count = plan->walls.count, .boxes = plan->walls.boxes});
    zone->sets = watchers_make(plan->observers, crowd->count);
    zone->blob = bench_allocate(crowd->count, SAVED_FLOATS * sizeof(float));

    sqlite3 *db = sql_open(file, true);
    zone->wallets = sqlite_wallets_make(db, crowd->count);
    sql_execute(db, "BEGIN; CREATE TABLE page (first INTEGER PRIMARY KEY, movers BLOB NOT NULL)");
    zone->save = sql_prepare(db, "INSERT INTO page VALUES (?1, ?2)");
    herd->each(zone->herd, save_page, zone);
    sql_execute(db, "COMMIT");
    zone->save = sql_prepare(db, "UPDATE page SET movers = ?2 WHERE first = ?1");
    return zone;
}

void hand_zone_close(hand_zone *zone)
{
    sql_close(zone->wallets.db);
    watchers_free(zone->sets);
    zone->tree_calls->destroy(zone->walls_tree);
    grid_free(&zone->cells);
    free(zone->blob);
    free(zone->boxes);
    zone->herd_calls->destroy(zone->herd);
    free(zone);
}

static void move_and_save(void *context, float *boxes, Motion *motions, size_t count)
{
    const hand_zone *zone = context;
    movers_move(&zone->arena, boxes, motions, count);
    save_page(context, boxes, motions, count);
}

/* A float compares with these as it does with the double, which Orrery's region is in. */

static float float_above(double value)
{
    return (float)value < value ? nextafterf((float)value, INFINITY) : (float)value;
}

static float float_below(double value)
{
    return -float_above(-value);
}

static uint64_t observe(const hand_zone *zone, size_t key, uint64_t digest)
{
    const float *self = zone->boxes + 4 * key;
    const double x = ((double)self[0] + self[2]) / 2;
    const double y = ((double)self[1] + self[3]) / 2;
    const grid_question sight = {{float_above(x - ZONE_SIGHT), float_above(y - ZONE_SIGHT)},
                                 {float_below(x + ZONE_SIGHT), float_below(y + ZONE_SIGHT)},
                                 .has_boxes = true,
                                 .marks = true};
    const size_t found = grid_search(&zone->cells, sight, watchers_hits(zone->sets));
    return watchers_update(zone->sets, key, found, digest);
}

static void run_tick(hand_zone *zone, bench_lap *lap)
{
    const zone_plan *plan = zone->plan;
    const tree_ray *rays = zone_rays(plan, zone->arena.tick);
    sql_execute(zone->wallets.db, "BEGIN");
    zone->herd_calls->each(zone->herd, move_and_save, zone);
    for (size_t i = 0; i < plan->rays_per_tick; i++) {
        const double entry = zone->tree_calls->ray(zone->walls_tree, &rays[i]);
        lap->sum += entry <= 1 ? entry : 2;
    }
    for (size_t i = 0; i < plan->trades_per_tick; i++) {
        sqlite_wallets_pay(&zone->wallets, ledger_pick(&zone->trade_random, plan->crowd.count));
    }
    grid_rebuild(&zone->cells, zone->boxes);
    for (size_t i = 0; i < plan->observers; i++) {
        lap->digest = observe(zone, i, lap->digest);
    }
    sql_execute(zone->wallets.db, "COMMIT");
    zone->arena.tick++;
}

bench_lap hand_zone_round(void *state, size_t round)
{
    (void)round;
    hand_zone *zone = state;
    bench_lap lap = {0};
    const double start = bench_now();
    for (size_t tick = 0; tick < zone->plan->ticks_per_round; tick++) {
        run_tick(zone, &lap);
    }
    lap.seconds = (bench_now() - start) / (double)zone->plan->ticks_per_round;
    lap.digest += sqlite_wallets_digest(&zone->wallets) +
                  bench_digest(zone->boxes, zone->plan->crowd.count, movers_box_bytes(2));
    return lap;
}
