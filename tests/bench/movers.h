/* The spatial workload, as plain arrays: boxes of side 1 in random order, so dense that a query
 * box has 20 hits. Each moves straight at 0.1 a tick and bounces off the walls. */
#ifndef BENCH_MOVERS_H
#define BENCH_MOVERS_H

#include "bench.h"
#include "peers.h"

/* By this tick every mover has set off and left its first fat box, each at its own phase. */
enum { MOVERS_SETTLED = 36 };

typedef struct movers_variant {
    const char *name;
    size_t count;
    size_t dimensions;
    bool clustered; /* In 64 Gaussian clumps. */
    bool teleports; /* One in a hundred jumps anywhere each tick. */
} movers_variant;

/* The first four are 100k and 1M in 2D and 3D, and the others the two special ones. */
enum { PLAIN_VARIANTS = 4, MOVERS_VARIANTS = 6 };
extern const movers_variant movers_variants[MOVERS_VARIANTS];

typedef struct arena {
    size_t dimensions;
    float side;
    bool teleports;
    uint32_t tick;
    bool wanders; /* In every tick each mover turns, and changes its speed, at random. */
} arena;

typedef struct movers {
    arena arena;
    size_t count;
    float *boxes;
    Motion *motions;
} movers;

movers movers_make(const movers_variant *variant);

/* `count` movers, uniform in an arena that is given. */
movers movers_scatter(arena space, size_t count, uint64_t seed);
movers movers_copy(const movers *from);
void movers_free(movers *crowd);

/* Moves some of the movers through the arena's current tick. Every side moves by this one call. */
void movers_move(const arena *space, float *boxes, Motion *motions, size_t count);

/* Moves them all, and ends the tick. */
void movers_step(movers *crowd);

/* The side of the query box that has 20 hits. */
static inline float movers_query_side(size_t dimensions)
{
    return dimensions == 2 ? 32 : 24;
}

static inline size_t movers_box_bytes(size_t dimensions)
{
    return 2 * dimensions * sizeof(float);
}

/* Each of these makes an array to free(). Points and rays have 3 coordinates in any arena. */

/* The boxes grown by the margin. */
float *movers_fat_boxes(const movers *crowd);

/* Query boxes, uniform in the arena or, with `on_movers`, each centred on a mover. */
float *movers_queries(const movers *crowd, size_t count, bool on_movers, uint64_t seed);
float *movers_points(const arena *space, size_t count, uint64_t seed);

/* Rays of length 256, in any direction. */
tree_ray *movers_rays(const arena *space, size_t count, uint64_t seed);

#endif
