#include "movers.h"

#include <stdlib.h>

enum { QUERY_HITS = 20, CLUSTERS = 64, RAY_LENGTH = 256 };
static const double speed = 0.1;

const movers_variant movers_variants[MOVERS_VARIANTS] = {
    {"100k-2d", 100000, 2, false, false},          {"100k-3d", 100000, 3, false, false},
    {"1m-2d", 1000000, 2, false, false},           {"1m-3d", 1000000, 3, false, false},
    {"100k-2d-clustered", 100000, 2, true, false}, {"100k-2d-teleport", 100000, 2, false, true},
};

static double gaussian(uint64_t *random)
{
    const double radius = sqrt(-2 * log(1 - bench_uniform(random)));
    return radius * cos(2 * M_PI * bench_uniform(random));
}

static void pick_direction(uint64_t *random, size_t dimensions, double direction[3])
{
    const double z = dimensions == 3 ? 2 * bench_uniform(random) - 1 : 0;
    const double angle = 2 * M_PI * bench_uniform(random);
    direction[0] = sqrt(1 - z * z) * cos(angle);
    direction[1] = sqrt(1 - z * z) * sin(angle);
    direction[2] = z;
}

static void place_anywhere(const arena *space, float *box, uint64_t *random)
{
    for (size_t axis = 0; axis < space->dimensions; axis++) {
        box[axis] = (float)(bench_uniform(random) * (space->side - 1));
        box[space->dimensions + axis] = box[axis] + 1;
    }
}

static void place_in_cluster(const arena *space, float *box, uint64_t *random)
{
    uint64_t cluster = bench_mix(bench_random(random) % CLUSTERS);
    for (size_t axis = 0; axis < space->dimensions; axis++) {
        const double centre = 0.1 + 0.8 * bench_uniform(&cluster);
        box[axis] = (float)((centre + 0.015 * gaussian(random)) * space->side);
        box[space->dimensions + axis] = box[axis] + 1;
    }
}

static Motion pick_motion(uint64_t *random, size_t dimensions, uint32_t key)
{
    Motion motion = {.key = key};
    double direction[3];
    double fastest = 0;
    pick_direction(random, dimensions, direction);
    for (size_t axis = 0; axis < 3; axis++) {
        motion.velocity[axis] = (float)(speed * direction[axis]);
        fastest = fmax(fastest, fabs(speed * direction[axis]));
    }
    const uint64_t ticks_between_escapes = (uint64_t)(TREE_MARGIN / fastest) + 1;
    motion.first_tick = (uint32_t)(bench_random(random) % ticks_between_escapes);
    return motion;
}

movers movers_scatter(arena space, size_t count, uint64_t seed)
{
    const movers crowd = {space, count, bench_allocate(count, movers_box_bytes(space.dimensions)),
                          bench_allocate(count, sizeof(Motion))};
    for (uint32_t key = 0; key < count; key++) {
        place_anywhere(&space, crowd.boxes + 2 * space.dimensions * key, &seed);
        crowd.motions[key] = pick_motion(&seed, space.dimensions, key);
    }
    return crowd;
}

movers movers_make(const movers_variant *variant)
{
    const size_t count = bench_size(variant->count);
    const size_t dimensions = variant->dimensions;
    const double reach = movers_query_side(dimensions) + 1;
    const double side = reach * pow((double)count / QUERY_HITS, 1 / (double)dimensions);
    const movers crowd =
        movers_scatter((arena){dimensions, (float)side, .teleports = variant->teleports}, count, 1);
    uint64_t random = 2;
    for (size_t key = 0; variant->clustered && key < count; key++) {
        place_in_cluster(&crowd.arena, crowd.boxes + 2 * dimensions * key, &random);
    }
    return crowd;
}

movers movers_copy(const movers *from)
{
    return (movers){from->arena, from->count,
                    bench_copy(from->boxes, from->count, movers_box_bytes(from->arena.dimensions)),
                    bench_copy(from->motions, from->count, sizeof(Motion))};
}

void movers_free(movers *crowd)
{
    free(crowd->boxes);
    free(crowd->motions);
}

static inline void glide(arena space, size_t dimensions, float *boxes, Motion *motions,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float *box = boxes + 2 * dimensions * i;
        if (space.tick < motions[i].first_tick) {
            continue;
        }
        for (size_t axis = 0; axis < dimensions; axis++) {
            const float low = box[axis] + motions[i].velocity[axis];
            if (low < 0 || low + 1 > space.side) {
                motions[i].velocity[axis] = -motions[i].velocity[axis];
            } else {
                box[axis] = low;
                box[dimensions + axis] = low + 1;
            }
        }
    }
}

/* From -1 to 1, by the low 16 of `bits`. */
static float sway(uint64_t bits)
{
    return (float)(bits & 0xffff) / 0x8000 - 1;
}

/* Turns by up to about 0.2 radians in the plane, and draws a speed within a tenth of the usual. */
static void wander(uint32_t tick, Motion *motions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float *velocity = motions[i].velocity;
        const uint64_t random = bench_mix((uint64_t)tick << 32 | motions[i].key);
        const float turn = 0.2f * sway(random);
        const float x = velocity[0] - turn * velocity[1], y = velocity[1] + turn * velocity[0];
        const float scale = (float)speed * (1 + 0.1f * sway(random >> 16)) / sqrtf(x * x + y * y);
        velocity[0] = scale * x;
        velocity[1] = scale * y;
    }
}

void movers_move(const arena *space, float *boxes, Motion *motions, size_t count)
{
    if (space->wanders) {
        wander(space->tick, motions, count);
    }
    if (space->dimensions == 2) {
        glide(*space, 2, boxes, motions, count);
    } else {
        glide(*space, 3, boxes, motions, count);
    }
    for (size_t i = 0; space->teleports && i < count; i++) {
        uint64_t random = bench_mix((uint64_t)space->tick << 32 | motions[i].key);
        if (bench_random(&random) % 100 == 0) {
            place_anywhere(space, boxes + 2 * space->dimensions * i, &random);
        }
    }
}

void movers_step(movers *crowd)
{
    movers_move(&crowd->arena, crowd->boxes, crowd->motions, crowd->count);
    crowd->arena.tick++;
}

float *movers_fat_boxes(const movers *crowd)
{
    const size_t dimensions = crowd->arena.dimensions;
    float *fat = bench_copy(crowd->boxes, crowd->count, movers_box_bytes(dimensions));
    for (size_t i = 0; i < crowd->count * 2 * dimensions; i++) {
        fat[i] += i / dimensions % 2 ? TREE_MARGIN : -TREE_MARGIN;
    }
    return fat;
}

float *movers_queries(const movers *crowd, size_t count, bool on_movers, uint64_t seed)
{
    const size_t dimensions = crowd->arena.dimensions;
    const float side = movers_query_side(dimensions);
    float *queries = bench_allocate(count, movers_box_bytes(dimensions));
    for (size_t i = 0; i < count; i++) {
        float *query = queries + 2 * dimensions * i;
        const float *mover = crowd->boxes + 2 * dimensions * (bench_random(&seed) % crowd->count);
        for (size_t axis = 0; axis < dimensions; axis++) {
            query[axis] = on_movers ? mover[axis] - side / 2
                                    : (float)(bench_uniform(&seed) * (crowd->arena.side - side));
            query[dimensions + axis] = query[axis] + side;
        }
    }
    return queries;
}

float *movers_points(const arena *space, size_t count, uint64_t seed)
{
    float *points = bench_allocate(count, 3 * sizeof(float));
    for (size_t i = 0; i < 3 * count; i++) {
        points[i] = (float)(bench_uniform(&seed) * space->side);
    }
    return points;
}

tree_ray *movers_rays(const arena *space, size_t count, uint64_t seed)
{
    tree_ray *rays = bench_allocate(count, sizeof *rays);
    for (size_t i = 0; i < count; i++) {
        double direction[3];
        pick_direction(&seed, space->dimensions, direction);
        for (size_t axis = 0; axis < 3; axis++) {
            rays[i].from[axis] = (float)(bench_uniform(&seed) * space->side);
            rays[i].to[axis] = (float)(rays[i].from[axis] + RAY_LENGTH * direction[axis]);
        }
    }
    return rays;
}
