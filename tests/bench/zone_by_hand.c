/* The zone as it is built without Orrery: movers in an entity store, a fat-box tree kept in step
 * with them, a packed tree of walls, and SQLite with a row for each mover and each wallet. A tick
 * is one SQLite transaction, so one flush. */
#include "zone.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SEEN = 512 };

typedef struct watcher {
    size_t count;
    uint32_t *keys; /* Sorted. */
} watcher;

struct hand_zone {
    const zone_plan *plan;
    arena arena;
    const herd_peer *herd_calls;
    void *herd;
    float *boxes; /* By key, for the tree. */
    const tree_peer *tree_calls;
    void *movers_tree;
    void *walls_tree;
    watcher *watchers;
    sqlite_wallets wallets;
    sqlite3_stmt *save;
    uint64_t trade_random;
};

static void save_movers(sqlite3_stmt *statement, const float *boxes, const Motion *motions,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float state[6];
        memcpy(state, boxes + 4 * i, 4 * sizeof(float));
        memcpy(state + 4, motions[i].velocity, 2 * sizeof(float));
        sqlite3_bind_int64(statement, 1, motions[i].key);
        sqlite3_bind_blob(statement, 2, state, sizeof state, SQLITE_STATIC);
        sql_run(statement);
    }
}

hand_zone *hand_zone_open(const zone_plan *plan, const herd_peer *herd, const tree_peer *tree)
{
    const movers *crowd = &plan->crowd;
    hand_zone *zone = bench_allocate(1, sizeof *zone);
    zone->plan = plan;
    zone->arena = crowd->arena;
    zone->herd_calls = herd;
    zone->herd = herd->create(crowd->count, crowd->boxes, crowd->motions);
    zone->boxes = bench_copy(crowd->boxes, crowd->count, movers_box_bytes(2));

    float *fat = movers_fat_boxes(crowd);
    zone->tree_calls = tree;
    zone->movers_tree = tree->create(&(tree_input){2, crowd->count, zone->boxes, fat});
    zone->walls_tree = tree->create(&(tree_input){2, plan->walls.count, plan->walls.boxes, NULL});
    free(fat);
    zone->watchers = bench_allocate(plan->observers, sizeof(watcher));
    for (size_t i = 0; i < plan->observers; i++) {
        zone->watchers[i].keys = bench_allocate(MAX_SEEN, sizeof(uint32_t));
    }

    sqlite3 *db = sql_open("zone.sqlite", true);
    zone->wallets = sqlite_wallets_make(db, crowd->count);
    sql_execute(db, "BEGIN; CREATE TABLE mover (id INTEGER PRIMARY KEY, state BLOB NOT NULL)");
    save_movers(sql_prepare(db, "INSERT INTO mover VALUES (?1, ?2)"), crowd->boxes, crowd->motions,
                crowd->count);
    sql_execute(db, "COMMIT");
    zone->save = sql_prepare(db, "UPDATE mover SET state = ?2 WHERE id = ?1");
    return zone;
}

void hand_zone_close(hand_zone *zone)
{
    sql_close(zone->wallets.db);
    for (size_t i = 0; i < zone->plan->observers; i++) {
        free(zone->watchers[i].keys);
    }
    free(zone->watchers);
    zone->tree_calls->destroy(zone->walls_tree);
    zone->tree_calls->destroy(zone->movers_tree);
    free(zone->boxes);
    zone->herd_calls->destroy(zone->herd);
    free(zone);
}

static void move_and_save(void *context, float *boxes, Motion *motions, size_t count)
{
    const hand_zone *zone = context;
    movers_move(&zone->arena, boxes, motions, count);
    for (size_t i = 0; i < count; i++) {
        memcpy(zone->boxes + (size_t)4 * motions[i].key, boxes + 4 * i, 4 * sizeof(float));
    }
    save_movers(zone->save, boxes, motions, count);
}

/* Lists, in order, the movers in sight of one. The region is in doubles, as Orrery's is, so the
 * tree is asked for a little more. */
static size_t look_around(const hand_zone *zone, size_t key, uint32_t *keys)
{
    const float *self = zone->boxes + 4 * key;
    const double x = ((double)self[0] + self[2]) / 2;
    const double y = ((double)self[1] + self[3]) / 2;
    const double sight[4] = {x - ZONE_SIGHT, y - ZONE_SIGHT, x + ZONE_SIGHT, y + ZONE_SIGHT};
    const float wider[4] = {(float)sight[0] - 0.01F, (float)sight[1] - 0.01F,
                            (float)sight[2] + 0.01F, (float)sight[3] + 0.01F};
    const size_t found = zone->tree_calls->box(zone->movers_tree, wider, keys);
    size_t count = 0;
    for (size_t i = 0; i < found; i++) {
        const uint32_t other = keys[i];
        const float *box = zone->boxes + (size_t)4 * other;
        if (box[0] <= sight[2] && box[1] <= sight[3] && box[2] >= sight[0] && box[3] >= sight[1]) {
            size_t at = count++;
            for (; at > 0 && keys[at - 1] > other; at--) {
                keys[at] = keys[at - 1];
            }
            keys[at] = other;
        }
    }
    return count;
}

static uint64_t observe(const hand_zone *zone, size_t observer)
{
    watcher *before = &zone->watchers[observer];
    const orr_entity *ids = zone->plan->ids;
    uint32_t keys[MAX_SEEN];
    const size_t count = look_around(zone, observer, keys);
    uint64_t digest = 0;
    for (size_t old = 0, now = 0; old < before->count || now < count;) {
        if (now == count || (old < before->count && before->keys[old] < keys[now])) {
            digest += zone_digest_event(observer, ids[before->keys[old++]], ORR_LEFT);
        } else if (old == before->count || keys[now] < before->keys[old]) {
            digest += zone_digest_event(observer, ids[keys[now++]], ORR_ENTERED);
        } else {
            old++;
            now++;
        }
    }
    memcpy(before->keys, keys, count * sizeof *keys);
    before->count = count;
    return digest;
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
    zone->tree_calls->maintain(zone->movers_tree);
    for (size_t i = 0; i < plan->observers; i++) {
        lap->digest += observe(zone, i);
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
