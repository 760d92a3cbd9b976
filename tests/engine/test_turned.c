/* Every search and an observer, over turned, scaled and mirrored boxes, beside brute force. */
#include "tests/support/game_db.h"
#include "tests/support/polytope.h"
#include "tests/support/records.h"

#include <math.h>

enum { BOXES = 90, STAGED = 10, SIDE = 36, SOLID = FROZEN + 1 };

/* A hit is certain if the box would be one when this much smaller, and impossible unless it would
 * be when this much larger. */
#define BAND 2e-5

typedef struct scene {
    int dimensions;
    bool is_double;
    size_t path_count;
    orr_db *dbs[VECTOR_PATHS];
    orr_txn *txns[VECTOR_PATHS];
    orr_entity ids[BOXES]; /* The same in each database. */
    double boxes[BOXES][6];
    polytope smaller[BOXES], larger[BOXES];
    size_t count, hits;
    test_rng rng;
} scene;

static orr_transform random_pose(test_rng *rng, const scene *world, bool is_child)
{
    orr_transform pose = {.scale = (float)test_between(rng, 0.5, 1.5)};
    const uint32_t sort = test_below(rng, 8);
    pose.scale *= test_below(rng, 3) == 0 ? -1.0F : 1.0F;
    for (int axis = 0; axis < 4; axis++) {
        const bool is_about_z = sort < (world->dimensions == 2 ? 6 : 2);
        pose.rotation[axis] = axis < 2 && is_about_z ? 0
                              : sort == 0            ? 1
                                                     : (float)test_between(rng, -1, 1);
    }
    for (int axis = 0; axis < 3; axis++) {
        pose.position[axis] = (float)test_between(rng, 0,
                                                  is_child    ? 4
                                                  : axis == 2 ? SIDE / 3.0
                                                              : SIDE);
    }
    return pose;
}

/* Some are flat, some ride on another, and a few have no transform. */
static void spawn_boxes(scene *world, size_t end)
{
    const int dimensions = world->dimensions;
    for (size_t at = world->count; at < end; at++) {
        double *box = world->boxes[at];
        float narrow[6];
        for (int axis = 0; axis < dimensions; axis++) {
            const double size =
                test_below(&world->rng, 8) ? test_between(&world->rng, 0.1, axis ? 3 : 9) : 0;
            box[axis] = narrow[axis] = (float)test_between(&world->rng, -3, 1);
            box[dimensions + axis] = narrow[dimensions + axis] =
                (float)(box[axis] + (axis ? size : size + 1));
        }
        const orr_transform pose = random_pose(&world->rng, world, at % 4 == 3);
        for (size_t path = 0; path < world->path_count; path++) {
            orr_txn *txn = world->txns[path];
            EXPECT_OK(orr_spawn(txn, 0, &world->ids[at]));
            EXPECT_OK(orr_add(txn, world->ids[at], SOLID, world->is_double ? (void *)box : narrow,
                              (size_t)dimensions * (world->is_double ? 16 : 8)));
            EXPECT_OK(at % 40
                          ? orr_add(txn, world->ids[at], ORR_LOCAL_TRANSFORM, &pose, sizeof pose)
                          : ORR_OK);
            EXPECT_OK(
                orr_reparent(txn, world->ids[at], at % 4 == 3 ? world->ids[at - 1] : ORR_NONE, 0));
        }
    }
    world->count = end;
}

static void turn_some(scene *world)
{
    for (size_t at = 1; at < world->count; at += 2) {
        const orr_transform pose = random_pose(&world->rng, world, at % 4 == 3);
        for (size_t path = 0; path < world->path_count; path++) {
            EXPECT_OK(orr_set(world->txns[path], world->ids[at], ORR_LOCAL_TRANSFORM, &pose,
                              sizeof pose));
        }
    }
}

static void end_tick(scene *world)
{
    for (size_t path = 0; path < world->path_count; path++) {
        game_commit(world->txns[path]);
        game_fence(world->dbs[path]);
        world->txns[path] = game_begin(world->dbs[path]);
    }
}

static void find_corners(scene *world)
{
    for (size_t at = 0; at < world->count; at++) {
        orr_matrix matrix = {{1, [5] = 1, [10] = 1, [15] = 1}};
        const double *min = world->boxes[at], *max = min + world->dimensions;
        EXPECT_STATUS(orr_world_pose(world->txns[0], world->ids[at], &matrix),
                      at % 40 ? ORR_OK : ORR_NO_COMPONENT);
        world->smaller[at] = polytope_of(world->dimensions, min, max, -BAND, &matrix);
        world->larger[at] = polytope_of(world->dimensions, min, max, BAND, &matrix);
    }
}

typedef enum { BOX, RADIUS, NEAREST, RAY, SWEEP, FRUSTUM, OBSERVER, KINDS } probe_kind;

typedef struct probe {
    probe_kind kind;
    double min[3], max[3], direction[3], reach;
    size_t k;
    orr_plane planes[5];
} probe;

static void random_direction(scene *world, double direction[3])
{
    const bool is_level = test_below(&world->rng, 4) == 0;
    for (int axis = 0; axis < 3; axis++) {
        direction[axis] = axis >= world->dimensions || (is_level && axis == 1)
                              ? 0
                              : test_between(&world->rng, -1, 1);
    }
    const double length = hypot(hypot(direction[0], direction[1]), direction[2]);
    for (int axis = 0; axis < 3; axis++) {
        direction[axis] /= length;
    }
}

static probe random_probe(scene *world, probe_kind kind)
{
    test_rng *rng = &world->rng;
    probe made = {kind, .k = test_below(rng, 2) ? 3 : 20};
    made.reach = kind == BOX || kind == FRUSTUM
                     ? 0
                     : test_between(rng, 0.1, kind == RAY || kind == SWEEP ? SIDE : 4);
    for (int axis = 0; axis < world->dimensions; axis++) {
        const bool has_size =
            (kind == BOX || kind == SWEEP || kind == OBSERVER) && test_below(rng, 6);
        made.min[axis] = test_between(rng, 0, axis == 2 ? SIDE / 3.0 : SIDE);
        made.max[axis] = made.min[axis] + (has_size ? test_between(rng, 0, 5) : 0);
    }
    random_direction(world, made.direction);
    for (orr_plane *plane = made.planes; plane < made.planes + LENGTH(made.planes); plane++) {
        random_direction(world, plane->normal);
        plane->offset = test_between(rng, 0, 3) - plane->normal[0] * made.min[0] -
                        plane->normal[1] * made.min[1] - plane->normal[2] * made.min[2];
    }
    return made;
}

/* INFINITY for a miss, and 0 for a hit of a search that does not measure. */
static double brute_force(const probe *ask, const polytope *shape)
{
    if (ask->kind == FRUSTUM) {
        return polytope_meets(shape, ask->planes, LENGTH(ask->planes), ask->min) ? 0 : INFINITY;
    }
    if (ask->kind == BOX || ask->kind == RAY || ask->kind == SWEEP) {
        return polytope_sweep(shape, ask->min, ask->max, ask->direction, ask->reach);
    }
    return polytope_distance(shape, ask->min, ask->max, ask->reach);
}

static orr_status observe(orr_db *db, const probe *ask, orr_results *found)
{
    orr_observer *observer;
    orr_events events = ORR_INIT(orr_events);
    orr_observer_desc desc = ORR_INIT(orr_observer_desc, .component = SOLID,
                                      .enter_radius = ask->reach, .leave_radius = ask->reach + 1);
    for (int axis = 0; axis < 3; axis++) {
        desc.half_size[axis] = (ask->max[axis] - ask->min[axis]) / 2;
        desc.centre[axis] = ask->min[axis] + desc.half_size[axis];
    }
    EXPECT_OK(orr_observer_create(db, &desc, &observer));
    game_fence(db);
    const orr_status status = orr_observer_poll(observer, &events);
    for (found->count = 0; found->count < events.count; found->count++) {
        found->entities[found->count] = events.events[found->count].entity;
    }
    orr_observer_destroy(observer);
    return status;
}

static orr_status search(const scene *world, size_t path, const probe *ask, orr_results *found)
{
    const orr_filter *by_id = &ORR_INIT(orr_filter, .flags = ORR_ID_ORDER);
    orr_txn *txn = world->txns[path];
    switch (ask->kind) {
    case BOX:
        return orr_search_box(txn, SOLID, ask->min, ask->max, by_id, found);
    case RADIUS:
        return orr_search_radius(txn, SOLID, ask->min, ask->reach, by_id, found);
    case NEAREST:
        return orr_search_nearest(txn, SOLID, ask->min, ask->k, ask->reach, NULL, found);
    case RAY:
        return orr_search_ray(txn, SOLID, ask->min, ask->direction, ask->reach, NULL, found);
    case SWEEP:
        return orr_search_sweep(txn, SOLID, ask->min, ask->max, ask->direction, ask->reach, NULL,
                                found);
    case FRUSTUM:
        return orr_search_frustum(txn, SOLID, ask->planes, LENGTH(ask->planes), by_id, found);
    default:
        return observe(world->dbs[path], ask, found);
    }
}

/* The plane through the contact, square to its normal, has the shape on one side and the probe on
 * the other. */
static void expect_contact(const probe *ask, const polytope *shape, double distance,
                           const orr_contact *contact)
{
    const double *normal = contact->normal;
    double lowest = 0, highest = -INFINITY, along = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double centre =
            (ask->min[axis] + ask->max[axis]) / 2 + distance * ask->direction[axis];
        EXPECT(fabs(contact->point[axis] - centre) < 1e-9);
        lowest +=
            normal[axis] * centre - fabs(normal[axis]) * (ask->max[axis] - ask->min[axis]) / 2;
        along += normal[axis] * ask->direction[axis];
    }
    for (const double(*corner)[3] = shape->corners; corner < shape->corners + 8; corner++) {
        highest = fmax(highest, normal[0] * (*corner)[0] + normal[1] * (*corner)[1] +
                                    normal[2] * (*corner)[2]);
    }
    const double length = hypot(hypot(normal[0], normal[1]), normal[2]);
    EXPECT(distance == 0
               ? length == 0
               : fabs(length - 1) < 1e-12 && along < 0 && fabs(highest - lowest) < 10 * BAND);
}

typedef struct answer {
    orr_entity entities[BOXES];
    double distances[BOXES];
    orr_contact contacts[BOXES];
    size_t count;
} answer;

static void expect_right(scene *world, const probe *ask, const answer *given)
{
    const bool measures = ask->kind >= NEAREST && ask->kind <= SWEEP;
    const bool is_full = ask->kind == NEAREST && given->count == ask->k;
    const double horizon = is_full ? given->distances[given->count - 1] - BAND : ask->reach;
    for (size_t box = 0; box < world->count; box++) {
        size_t at = 0;
        while (at < given->count && given->entities[at] != world->ids[box]) {
            at++;
        }
        const double least = brute_force(ask, &world->larger[box]);
        const double most = least <= ask->reach ? brute_force(ask, &world->smaller[box]) : INFINITY;
        if (at == given->count) {
            EXPECT_MSG(most > horizon, "search %d misses box %zu, at %g", ask->kind, box, most);
            continue;
        }
        EXPECT_MSG(least <= ask->reach, "search %d hits box %zu, at %g", ask->kind, box, least);
        EXPECT_MSG(!measures || (given->distances[at] >= least - BAND &&
                                 given->distances[at] <= most + BAND),
                   "search %d has box %zu at %.9g, not %.9g to %.9g", ask->kind, box,
                   given->distances[at], least, most);
        if (ask->kind == RAY || ask->kind == SWEEP) {
            expect_contact(ask, &world->smaller[box], given->distances[at], &given->contacts[at]);
        }
        world->hits++;
    }
}

static void try_probes(scene *world, size_t rounds, probe_kind end)
{
    static answer answers[VECTOR_PATHS];
    find_corners(world);
    for (size_t round = 0; round < rounds * end; round++) {
        const probe ask = random_probe(world, (probe_kind)(round % end));
        memset(answers, 0, sizeof answers);
        for (size_t path = 0; path < world->path_count; path++) {
            answer *own = &answers[path];
            orr_results found =
                ORR_INIT(orr_results, .entities = own->entities, .distances = own->distances,
                         .contacts = own->contacts, .capacity = BOXES);
            EXPECT_OK(search(world, path, &ask, &found));
            own->count = found.count;
            /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the very bits are promised. */
            EXPECT(memcmp(own, answers, sizeof *own) == 0);
        }
        expect_right(world, &ask, answers);
    }
}

static void open_scene(scene *world, uint32_t type, uint32_t spatial)
{
    for (size_t path = 0; path < VECTOR_PATHS; path++) {
        const orr_options options = ORR_INIT(orr_options, .vector_path = test_vector_path(path));
        orr_db *db;
        if (orr_open(NULL, &options, &db) == ORR_UNSUPPORTED) {
            continue;
        }
        EXPECT_OK(orr_close(db));
        db = world->dbs[world->path_count] = game_open(NULL, &options);
        EXPECT_OK(orr_register(
            db, SCHEMA(RECORDS(
                    RECORD("Solid", .storage = ORR_SINGLE_VERSION,
                           FIELDS(FIELD("box", type, .spatial = spatial, .space = ORR_SPACE_LOCAL,
                                        .margin = spatial == ORR_SPATIAL_DYNAMIC)))))));
        world->txns[world->path_count++] = game_begin(db);
    }
}

START_TEST(every_search_agrees_with_brute_force_on_every_vector_path)
{
    static scene world;
    const bool is_static = _i / 4;
    world = (scene){2 + _i % 2, _i / 2 % 2, .rng = test_rng_start((uint64_t)_i)};
    open_scene(&world, ORR_AABB2F + (uint32_t)_i % 4,
               is_static ? ORR_SPATIAL_STATIC : ORR_SPATIAL_DYNAMIC);
    spawn_boxes(&world, BOXES - STAGED);
    end_tick(&world);
    try_probes(&world, test_scale(10), KINDS);
    if (!is_static) {
        turn_some(&world);
        end_tick(&world);
        try_probes(&world, test_scale(10), KINDS);
    }
    /* These are only in the transaction's own tree. */
    spawn_boxes(&world, BOXES);
    try_probes(&world, test_scale(10), OBSERVER);
    EXPECT(world.hits > 100);
    for (size_t path = 0; path < world.path_count; path++) {
        game_close(world.dbs[path]);
    }
}
END_TEST

static orr_entity build_wall(orr_db *db, orr_component component, float sine)
{
    const orr_entity wall = game_spawn(db, NODE);
    game_write(db, WRITE_TRANSACTION, wall, ORR_LOCAL_TRANSFORM,
               &(orr_transform){{0}, 1, {0, 0, sine, 0.9238795F}});
    game_fence(db);
    game_add(db, wall, component, &(Box){{-10, -0.1F, 0}, {10, 0.1F, 3}});
    return wall;
}

START_TEST(a_wall_that_is_turned_is_not_where_only_its_bounds_are)
{
    orr_results found = ORR_INIT(orr_results);
    orr_db *db = game_open(NULL, NULL);
    build_wall(db, HULL, 0.3826834F);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_search_radius(txn, HULL, (double[]){6, -6, 1}, 0.5, NULL, &found));
    EXPECT_EQ(found.count, 0);
    EXPECT_OK(orr_search_radius(txn, HULL, (double[]){6, 6, 1}, 0.5, NULL, &found));
    EXPECT_EQ(found.count, 1);
    EXPECT_OK(orr_search_box(txn, HULL, (double[]){1, -1e308, -1e308}, (double[]){1e308, -1, 1e308},
                             NULL, &found));
    EXPECT_EQ(found.count, 0);
    orr_results_free(&found);
    game_close(db);
}
END_TEST

START_TEST(a_static_wall_that_turns_within_its_bounds_has_moved)
{
    orr_db *db = game_open(NULL, NULL);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Solid", .storage = ORR_SINGLE_VERSION,
                                  FIELDS(FIELD("box", ORR_AABB3F, .spatial = ORR_SPATIAL_STATIC,
                                               .space = ORR_SPACE_LOCAL)))))));
    const orr_entity wall = build_wall(db, SOLID, 0.3826834F);
    game_write(db, WRITE_TRANSACTION, wall, ORR_LOCAL_TRANSFORM,
               &(orr_transform){{0}, 1, {0, 0, -0.3826834F, 0.9238795F}});
    game_fence(db);
    EXPECT_REFUSED(orr_check(db, NULL, NULL), ORR_CORRUPT, "reindex Solid");
    EXPECT_EQ(game_at(db, SOLID, 6, 6, 1), wall);
    EXPECT_OK(orr_reindex(db, SOLID));
    EXPECT(game_at(db, SOLID, 6, 6, 1) == ORR_NONE && game_at(db, SOLID, 6, -6, 1) == wall);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_wall_that_is_turned_is_not_where_only_its_bounds_are);
    test_add(a_static_wall_that_turns_within_its_bounds_has_moved);
    test_add_loop(every_search_agrees_with_brute_force_on_every_vector_path, 8);
}
