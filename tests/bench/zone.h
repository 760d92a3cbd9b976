/* The zone workload. In each tick the movers move, rays are cast at the walls, wallets trade,
 * observers learn who came and went, and all that changed reaches the disk. */
#ifndef BENCH_ZONE_H
#define BENCH_ZONE_H

#include "ledger.h"
#include "movers.h"

/* An observer follows the mover whose key is its own number, and sees about 20 others. */
#define ZONE_SIGHT 52.0

/* Ticks go round this many sets of rays. */
enum { ZONE_RAY_SETS = 16 };

typedef struct zone_plan {
    movers walls;
    movers crowd; /* There are as many wallets. */
    size_t observers;
    size_t rays_per_tick;
    size_t trades_per_tick;
    size_t ticks_per_round;
    tree_ray *rays;
} zone_plan;

static inline const tree_ray *zone_rays(const zone_plan *plan, uint32_t tick)
{
    return plan->rays + tick % ZONE_RAY_SETS * plan->rays_per_tick;
}

/* The same zone from an entity store, a grid, a tree for the rays, and SQLite. */
typedef struct hand_zone hand_zone;

hand_zone *hand_zone_open(const zone_plan *plan, const herd_peer *herd, const tree_peer *tree,
                          const char *file);
void hand_zone_close(hand_zone *zone);
bench_lap hand_zone_round(void *state, size_t round);

#endif
