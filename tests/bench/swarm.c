#include "swarm.h"

#include <math.h>
#include <stdlib.h>

enum { CLUMPS = 64, CROWD = 2000, CROWD_RADIUS = 30, QUAYS = 40, HARBOUR_SIDE = 64000 };

static float on_lattice(double value)
{
    return (float)(round(value * 32) / 32);
}

static void scatter_round(uint64_t *random, double distance, double point[2])
{
    const double angle = 2 * M_PI * bench_uniform(random);
    point[0] += distance * cos(angle);
    point[1] += distance * sin(angle);
}

/* One of `count` fixed points, away from the walls. */
static void pick_landmark(uint64_t *random, uint64_t count, double side, double point[2])
{
    uint64_t landmark = bench_mix(bench_random(random) % count);
    for (size_t axis = 0; axis < 2; axis++) {
        point[axis] = side * (0.1 + 0.8 * bench_uniform(&landmark));
    }
}

static void pick_place(const swarm *arrays, size_t key, uint64_t *random, double point[2])
{
    const swarm_layout layout = arrays->plan.layout;
    const double spread = sqrt(-2 * log(1 - bench_uniform(random)));
    if (layout == SWARM_CLUSTERED) {
        pick_landmark(random, CLUMPS, arrays->side, point);
        scatter_round(random, 0.015 * arrays->side * spread, point);
    } else if (layout == SWARM_HARBOUR) {
        pick_landmark(random, QUAYS, arrays->side / 2, point);
        scatter_round(random, 150 * spread, point);
    } else if (layout == SWARM_CROWD && key < bench_size(CROWD)) {
        point[0] = point[1] = arrays->side / 2;
        scatter_round(random, CROWD_RADIUS * sqrt(bench_uniform(random)), point);
    } else {
        point[0] = arrays->side * bench_uniform(random);
        point[1] = arrays->side * bench_uniform(random);
    }
}

/* Heads a vessel for another quay, and puts it some way along. */
static void set_sail(const swarm *arrays, uint64_t *random, double speed, double point[2],
                     double velocity[2], Patrol *patrol)
{
    double goal[2];
    pick_landmark(random, QUAYS, arrays->side / 2, goal);
    patrol->period = 1 + (uint32_t)(hypot(goal[0] - point[0], goal[1] - point[1]) / speed);
    patrol->remaining = 1 + (uint32_t)(bench_random(random) % patrol->period);
    for (size_t axis = 0; axis < 2; axis++) {
        velocity[axis] = round((goal[axis] - point[axis]) / patrol->period);
        point[axis] += velocity[axis] * (patrol->period - patrol->remaining);
    }
}

static void invent(const swarm *arrays, size_t key, uint64_t *random)
{
    const swarm_plan *plan = &arrays->plan;
    const bool is_harbour = plan->layout == SWARM_HARBOUR;
    double point[2];
    double velocity[2] = {0, 0};
    Patrol *patrol = &arrays->patrols[key];
    pick_place(arrays, key, random, point);
    patrol->period = 100 + (uint32_t)(bench_random(random) % 400);
    patrol->remaining = 1 + (uint32_t)(bench_random(random) % patrol->period);
    const double speed = plan->speed * (0.5 + bench_uniform(random));
    const bool moves = bench_uniform(random) >= plan->still;
    if (moves && is_harbour) {
        set_sail(arrays, random, speed, point, velocity, patrol);
    } else if (moves) {
        scatter_round(random, speed, velocity);
    }
    double size = 1;
    if (plan->layout == SWARM_MIXED) {
        const double part = bench_uniform(random);
        size = bench_random(random) % 100 == 0 ? exp2(2 + 6 * part) : 1 + 3 * part;
    }
    float *shape = arrays->shapes + key * (plan->has_boxes ? 4 : 2);
    for (size_t axis = 0; axis < 2; axis++) {
        shape[axis] = on_lattice(is_harbour ? round(point[axis]) : point[axis]);
        arrays->velocities[key].along[axis] = on_lattice(velocity[axis]);
        if (plan->has_boxes) {
            shape[2 + axis] = shape[axis] + on_lattice(size);
        }
    }
}

swarm swarm_make(swarm_plan plan)
{
    const size_t count = bench_size(plan.count);
    const double side = plan.layout == SWARM_HARBOUR ? HARBOUR_SIDE : 33 * sqrt((double)count / 20);
    const swarm arrays = {plan,
                          count,
                          (float)side,
                          bench_allocate_huge(count, (plan.has_boxes ? 4 : 2) * sizeof(float)),
                          bench_allocate_huge(count, sizeof(Velocity)),
                          bench_allocate_huge(count, sizeof(Patrol))};
    uint64_t random = 12;
    for (size_t key = 0; key < count; key++) {
        invent(&arrays, key, &random);
    }
    return arrays;
}

void swarm_free(swarm *arrays)
{
    free(arrays->shapes);
    free(arrays->velocities);
    free(arrays->patrols);
}

static inline void patrol_rows(size_t floats, float *restrict shapes, Velocity *restrict velocities,
                               Patrol *restrict patrols, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        for (size_t at = 0; at < floats; at++) {
            shapes[floats * row + at] += velocities[row].along[at % 2];
        }
        if (--patrols[row].remaining == 0) {
            patrols[row].remaining = patrols[row].period;
            velocities[row] = (Velocity){{-velocities[row].along[0], -velocities[row].along[1]}};
        }
    }
}

/* Both sides move by this one call. */
static void move_rows(bool has_boxes, float *shapes, Velocity *velocities, Patrol *patrols,
                      size_t count)
{
    if (has_boxes) {
        patrol_rows(4, shapes, velocities, patrols, count);
    } else {
        patrol_rows(2, shapes, velocities, patrols, count);
    }
}

void swarm_step(const swarm *arrays)
{
    move_rows(arrays->plan.has_boxes, arrays->shapes, arrays->velocities, arrays->patrols,
              arrays->count);
}

static void move_batch(orr_batch *batch, void *context)
{
    const swarm_db *stored = context;
    move_rows(stored->has_boxes, orr_batch_write(batch, 0), orr_batch_write(batch, 1),
              orr_batch_write(batch, 2), orr_batch_count(batch));
}

void swarm_step_stored(swarm_db *stored)
{
    bench_iterate(stored->moving, move_batch, stored);
}

static orr_archetype register_swarm(swarm_db *stored, double margin)
{
    orr_archetype mover;
    const orr_field_desc shape =
        ORR_INIT(orr_field_desc, .name = "at", .type = stored->has_boxes ? ORR_AABB2F : ORR_VEC2F,
                 .spatial = ORR_SPATIAL_DYNAMIC, .margin = margin);
    const orr_field_desc velocity[] = {ORR_FIELD(Velocity, along, ORR_VEC2F)};
    const orr_field_desc patrol[] = {ORR_FIELD(Patrol, remaining, ORR_U32),
                                     ORR_FIELD(Patrol, period, ORR_U32)};
    const orr_component_desc components[] = {
        ORR_INIT(orr_component_desc, .name = "Shape", .storage = ORR_SINGLE_VERSION,
                 .fields = &shape, .field_count = 1, .id = &stored->shape),
        ORR_INIT(orr_component_desc, .name = "Steering", .storage = ORR_SINGLE_VERSION,
                 .fields = velocity, .field_count = 1, .id = &stored->steering),
        ORR_COMPONENT(Velocity, velocity, .storage = ORR_SINGLE_VERSION, .id = &stored->velocity),
        ORR_COMPONENT(Patrol, patrol, .storage = ORR_SINGLE_VERSION, .id = &stored->patrol)};
    const orr_archetype_desc archetype =
        ORR_ARCHETYPE("Mover", &mover, "Shape", "Steering", "Velocity", "Patrol");
    MUST(orr_register(stored->db, &ORR_INIT(orr_schema_desc, .components = components,
                                            .component_count = COUNT_OF(components),
                                            .archetypes = &archetype, .archetype_count = 1)));
    return mover;
}

swarm_db swarm_store(orr_db *db, const swarm *arrays)
{
    swarm_db stored = {.db = db, .has_boxes = arrays->plan.has_boxes};
    const orr_archetype mover = register_swarm(&stored, arrays->plan.margin);
    const orr_values columns[] = {
        {stored.shape, (stored.has_boxes ? 4 : 2) * (uint32_t)sizeof(float), arrays->shapes},
        {stored.velocity, sizeof(Velocity), arrays->velocities},
        {stored.patrol, sizeof(Patrol), arrays->patrols}};
    orr_entity *ids = bench_allocate(arrays->count, sizeof *ids);
    bench_spawn(db, mover, arrays->count, columns, COUNT_OF(columns), ids);
    stored.first = ids[0];
    free(ids);
    const orr_term terms[] = {
        {stored.shape, ORR_WRITE}, {stored.velocity, ORR_WRITE}, {stored.patrol, ORR_WRITE}};
    stored.moving = bench_query(db, terms, COUNT_OF(terms));
    return stored;
}
