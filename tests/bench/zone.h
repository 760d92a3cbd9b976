/* The zone workload. In each tick the movers move, rays are cast at the walls, wallets trade,
 * observers learn who came and went, and all that changed reaches the disk. */
#ifndef BENCH_ZONE_H
#define BENCH_ZONE_H

#include "ledger.h"
#include "scene.h"

/* An observer follows the mover whose key is its own number, and sees about 20 others. */
#define ZONE_SIGHT 52.0

/* Ticks go round this many sets of rays. */
enum { ZONE_RAY_SETS = 16 };

/* Rounds in which all the movers set off. */
enum { ZONE_WARM_UP_ROUNDS = 4 };

typedef struct zone_plan {
    movers walls;
    movers crowd; /* There are as many wallets. */
    size_t observers;
    size_t rays_per_tick;
    size_t trades_per_tick;
    size_t ticks_per_round;
    tree_ray *rays;
} zone_plan;

zone_plan zone_plan_make(void);
void zone_plan_free(zone_plan *plan);

static inline const tree_ray *zone_rays(const zone_plan *plan, uint32_t tick)
{
    return plan->rays + tick % ZONE_RAY_SETS * plan->rays_per_tick;
}

typedef struct our_zone {
    const zone_plan *plan;
    scene world;
    orrery_wallets wallets;
    orr_observer **observers;
    orr_results results;
    uint64_t trade_random;
    bench_lap lap;
} our_zone;

/* The first builds the world in `db`, and the second finds it there. The caller closes `db`. */
void our_zone_open(our_zone *zone, const zone_plan *plan, orr_db *db);
void our_zone_resume(our_zone *zone, const zone_plan *plan, orr_db *db);
void our_zone_free(our_zone *zone);

void our_zone_tick(our_zone *zone);

/* Gives the answers of the ticks since the last call. */
bench_lap our_zone_end_lap(our_zone *zone, double seconds);

/* The same zone from an entity store, a grid, a tree for the rays, and SQLite. */
typedef struct hand_zone hand_zone;

hand_zone *hand_zone_open(const zone_plan *plan, const herd_peer *herd, const tree_peer *tree,
                          const char *file);
void hand_zone_close(hand_zone *zone);
bench_lap hand_zone_round(void *state, size_t round);

#endif
