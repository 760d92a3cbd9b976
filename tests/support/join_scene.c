#include "tests/support/join_scene.h"

#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Making shapes */

static double coordinate(scene *world, const double *clump, int axis)
{
    test_rng *rng = &world->rng;
    const double even = test_between(rng, -world->side / 2, world->side / 2);
    switch (world->layout) {
    case SCENE_CLUMPS:
    case SCENE_SPARSE:
        return clump[axis] + even * test_between(rng, 0, 0.6);
    case SCENE_SAME:
    case SCENE_FEW:
        return 1.5;
    case SCENE_LINE:
        return axis == (int)(world->count % (size_t)world->dimensions) ? even * 3 : 7;
    case SCENE_WHOLE:
    case SCENE_TENTHS:
    case SCENE_TINY:
        return round(even / 2) * world->unit;
    case SCENE_FAR:
        return world->clumps[0][axis] + even;
    case SCENE_VAST:
        return test_below(rng, 4) == 0 ? even : round(test_between(rng, -3, 3)) * world->unit;
    default:
        return even;
    }
}

static double half_size(scene *world, double growth)
{
    test_rng *rng = &world->rng;
    switch (world->layout) {
    case SCENE_WHOLE:
    case SCENE_TENTHS:
    case SCENE_TINY:
        return test_below(rng, 2) * world->unit;
    case SCENE_VAST:
        return test_below(rng, 40) == 0 ? 3 * world->unit : 1;
    default:
        return test_between(rng, 0.05, 0.8) * growth;
    }
}

static size_t scalars_of(const scene *world, scene_format format)
{
    return (size_t)world->dimensions * (format.kind == SCENE_BOX ? 2 : 1) +
           (format.kind == SCENE_SPHERE);
}

static void find_axes(const float rotation[4], double axes[3][3])
{
    const double x = rotation[0], y = rotation[1], z = rotation[2], w = rotation[3];
    const double s = 2 / (x * x + y * y + z * z + w * w);
    const double columns[3][3] = {
        {1 - s * (y * y + z * z), s * (x * y + z * w), s * (x * z - y * w)},
        {s * (x * y - z * w), 1 - s * (x * x + z * z), s * (y * z + x * w)},
        {s * (x * z + y * w), s * (y * z - x * w), 1 - s * (x * x + y * y)}};
    memcpy(axes, columns, sizeof columns);
}

static scene_shape shape_of(const scene *world, scene_format format, const double *value,
                            const orr_transform *pose)
{
    const int dimensions = world->dimensions;
    const double scale = format.is_local ? pose->scale : 1;
    scene_shape shape = {.is_valid = true, .is_local = format.is_local};
    for (int axis = 0; axis < dimensions; axis++) {
        shape.min[axis] = value[axis] * scale;
        shape.max[axis] = value[format.kind == SCENE_BOX ? dimensions + axis : axis] * scale;
        shape.origin[axis] = format.is_local ? pose->position[axis] : 0;
    }
    shape.radius = format.kind == SCENE_SPHERE ? value[dimensions] * scale : 0;
    find_axes(format.is_local ? pose->rotation : (float[4]){0, 0, 0, 1}, shape.axes);
    return shape;
}

static void spoil(scene *world, scene_entity *entity, size_t which)
{
    const size_t last = scalars_of(world, world->formats[which]) - 1;
    const double bad[] = {NAN, INFINITY, -INFINITY, -1e6};
    entity->values[which][last] =
        bad[test_below(&world->rng, world->formats[which].kind == SCENE_POINT ? 3 : 4)];
    entity->shapes[which].is_valid = false;
}

static void make_shape(scene *world, scene_entity *entity, size_t which, const double at[3])
{
    const scene_format format = world->formats[which];
    const double largest = format.is_double ? DBL_MAX : FLT_MAX;
    double *value = entity->values[which];
    double growth = 1;
    while (world->layout == SCENE_SIZES && growth < 100 && test_below(&world->rng, 10) == 0) {
        growth *= 7;
    }
    for (int axis = 0; axis < world->dimensions; axis++) {
        const double half = half_size(world, growth);
        const double middle = format.is_local ? test_between(&world->rng, -1, 1) : at[axis];
        value[axis] = format.kind == SCENE_BOX ? middle - half : middle;
        value[world->dimensions + axis] = format.kind == SCENE_BOX ? middle + half : half;
    }
    for (size_t scalar = 0; scalar < 6; scalar++) {
        value[scalar] = fmin(fmax(value[scalar], -largest), largest);
        value[scalar] = format.is_double ? value[scalar] : (float)value[scalar];
    }
    entity->shapes[which] = shape_of(world, format, value, &entity->pose);
    if (world->layout == SCENE_INVALID && test_below(&world->rng, 5) == 0) {
        spoil(world, entity, which);
    }
}

static void place(scene *world, scene_entity *entity)
{
    test_rng *rng = &world->rng;
    const double *clump = world->clumps[test_below(rng, LENGTH(world->clumps))];
    const bool is_turned = test_below(rng, 4) != 0;
    double at[3] = {0, 0, 0};
    entity->pose = (orr_transform){.scale = (float)test_between(rng, 0.5, 2), .rotation[3] = 1};
    for (int axis = 0; axis < 3; axis++) {
        at[axis] = axis < world->dimensions ? coordinate(world, clump, axis) : 0;
        entity->pose.position[axis] = world->layout < SCENE_SPARSE ? (float)at[axis] : 0;
        if (is_turned && (axis == 2 || world->dimensions == 3)) {
            entity->pose.rotation[axis] = (float)test_between(rng, -2, 2);
        }
    }
    make_shape(world, entity, 0, at);
    make_shape(world, entity, 1, at);
    if (world->layout == SCENE_SAME || (world->layout == SCENE_PILE && test_below(rng, 2))) {
        scene_entity copy = world->entities[0];
        copy.id = entity->id;
        copy.components = entity->components;
        *entity = copy;
    }
}

static scene_format format_of(const scene *world, uint32_t number)
{
    return (scene_format){(scene_kind)(number % 3), number / 3 % 2, number / 6 % 2,
                          number / 12 && world->layout < SCENE_SPARSE};
}

static double unit_of(scene *world)
{
    switch (world->layout) {
    case SCENE_TENTHS:
        return 0.1;
    case SCENE_TINY:
        return FLT_TRUE_MIN;
    case SCENE_VAST:
        return world->formats[0].is_double && test_below(&world->rng, 2) ? 1e300 : 1e38;
    default:
        return 1;
    }
}

scene scene_make(test_rng *rng, scene_layout layout, int dimensions, uint32_t format, size_t count)
{
    scene world = {layout, dimensions, .rng = {test_random(rng)}};
    const double far[] = {1e5, 1e7, 1e9, 1e15};
    const double apart = layout == SCENE_CLUMPS ? 40 : far[test_below(rng, LENGTH(far))];
    world.formats[0] = format_of(&world, format);
    world.formats[1] = format_of(&world, test_below(rng, SCENE_FORMATS));
    world.unit = unit_of(&world);
    world.count = layout == SCENE_FEW ? test_below(rng, 3) : count;
    world.side = 2 * pow((double)count, 1.0 / dimensions);
    for (size_t at = 0; at < LENGTH(world.clumps) * 3; at++) {
        world.clumps[at / 3][at % 3] =
            test_between(rng, -1, 1) * (layout == SCENE_SPARSE ? 1e4 : apart);
    }
    world.entities = calloc(world.count + 1, sizeof *world.entities);
    EXPECT(world.entities != NULL);
    for (scene_entity *entity = world.entities; entity < world.entities + world.count; entity++) {
        entity->components = (uint32_t)(test_below(rng, 8) != 0) << SCENE_FIRST |
                             test_below(rng, 2) << SCENE_SECOND | 1U << SCENE_NUMBER |
                             test_below(rng, 2) << SCENE_RED | test_below(rng, 2) << SCENE_ROUND;
        place(&world, entity);
    }
    return world;
}

void scene_free(scene *world)
{
    free(world->entities);
}

void scene_stir(scene *world)
{
    for (size_t at = 0; at < world->count; at += 3) {
        place(world, &world->entities[at]);
    }
}

/* Storing them */

static orr_field_desc field_of(const scene *world, scene_format format)
{
    const uint32_t type = ORR_VEC2F + 4 * (uint32_t)format.kind + (format.is_double ? 2U : 0U) +
                          (world->dimensions == 3);
    return (orr_field_desc)FIELD(
        "shape", type, .spatial = format.is_static ? ORR_SPATIAL_STATIC : ORR_SPATIAL_DYNAMIC,
        .space = format.is_local ? ORR_SPACE_LOCAL : ORR_SPACE_WORLD,
        .margin = format.is_static ? 0 : 0.5);
}

static size_t pack(const scene *world, const scene_entity *entity, size_t which, void *out)
{
    const size_t count = scalars_of(world, world->formats[which]);
    const size_t size = count * (world->formats[which].is_double ? sizeof(double) : sizeof(float));
    float narrow[6];
    for (size_t at = 0; at < count && !world->formats[which].is_double; at++) {
        narrow[at] = (float)entity->values[which][at];
    }
    memcpy(out, world->formats[which].is_double ? (const void *)entity->values[which] : narrow,
           size);
    return size;
}

static void spawn(const scene *world, orr_txn *txn, uint32_t number)
{
    scene_entity *entity = &world->entities[number];
    EXPECT_OK(orr_spawn(txn, 0, &entity->id));
    EXPECT_OK(orr_add(txn, entity->id, SCENE_NUMBER, &number, sizeof number));
    EXPECT_OK(orr_add(txn, entity->id, ORR_LOCAL_TRANSFORM, &entity->pose, sizeof entity->pose));
    for (orr_component component = SCENE_FIRST; component <= SCENE_ROUND; component++) {
        const size_t which = (size_t)component - SCENE_FIRST;
        double value[6];
        const size_t size =
            which < 2 && entity->shapes[which].is_valid ? pack(world, entity, which, value) : 0;
        if (component != SCENE_NUMBER && scene_has(entity, component)) {
            EXPECT_OK(orr_add(txn, entity->id, component, size > 0 ? value : NULL, size));
        }
    }
}

orr_db *scene_load(scene *world, const char *path, uint32_t vector_path, uint32_t workers)
{
    orr_db *db;
    const orr_status status =
        orr_open(path,
                 &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE | ORR_OPEN_ASYNC,
                           .vector_path = vector_path, .workers = workers),
                 &db);
    if (status == ORR_UNSUPPORTED) {
        return NULL;
    }
    EXPECT_OK(status);
    const orr_field_desc fields[] = {field_of(world, world->formats[0]),
                                     field_of(world, world->formats[1])};
    EXPECT_OK(orr_register(
        db,
        SCHEMA(RECORDS(
            RECORD("First", .storage = ORR_SINGLE_VERSION, .fields = fields, .field_count = 1),
            RECORD("Second", .storage = ORR_SINGLE_VERSION, .fields = fields + 1, .field_count = 1),
            RECORD("Number", FIELDS(FIELD("n", ORR_U32))), RECORD("Red"), RECORD("Round")))));
    orr_txn *txn = game_begin(db);
    for (uint32_t number = 0; number < world->count; number++) {
        spawn(world, txn, number);
    }
    game_commit(txn);
    scene_write(world, db);
    return db;
}

static void write_batch(orr_batch *batch, void *context)
{
    const scene *world = context;
    const uint32_t *numbers = orr_batch_read(batch, 2);
    orr_transform *poses = orr_batch_write(batch, 3);
    uint8_t *values[2] = {orr_batch_write(batch, 0), orr_batch_write(batch, 1)};
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const scene_entity *entity = &world->entities[numbers[row]];
        poses[row] = entity->pose;
        for (size_t which = 0; which < 2; which++) {
            if (values[which] != NULL) {
                values[which] += pack(world, entity, which, values[which]);
            }
        }
    }
}

void scene_write(const scene *world, orr_db *db)
{
    orr_query *query =
        QUERY(db, {SCENE_FIRST, ORR_WRITE | ORR_OPTIONAL}, {SCENE_SECOND, ORR_WRITE | ORR_OPTIONAL},
              {SCENE_NUMBER, ORR_READ}, {ORR_LOCAL_TRANSFORM, ORR_WRITE});
    EXPECT_EQ(game_iterate(query, NULL, write_batch, (void *)world), world->count);
    orr_query_destroy(query);
    game_fence(db);
    EXPECT_OK(world->formats[0].is_static ? orr_reindex(db, SCENE_FIRST) : ORR_OK);
    EXPECT_OK(world->formats[1].is_static ? orr_reindex(db, SCENE_SECOND) : ORR_OK);
}

/* Measuring them */

/* A pose is applied in floats. */
#define POSE_ERROR 3e-4

/* Turned boxes are measured when so much smaller, since an overlap then shows as a small gap. */
#define INSET 1e-3

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

scene_shape scene_centre(const scene_shape *shape)
{
    scene_shape centre = *shape;
    for (int axis = 0; axis < 3; axis++) {
        centre.min[axis] = centre.max[axis] = shape->min[axis] / 2 + shape->max[axis] / 2;
    }
    centre.radius = 0;
    return centre;
}

static scene_span upright_distance(const scene *world, const scene_shape *a, const scene_shape *b)
{
    const double shrink = world->unit > 1e100 ? 0x1p-510 : 1;
    double gaps[3];
    for (int axis = 0; axis < 3; axis++) {
        const double above = a->min[axis] - b->max[axis], below = b->min[axis] - a->max[axis];
        gaps[axis] = (above > 0 ? above : below > 0 ? below : 0) * shrink;
    }
    const double length = sqrt(dot(gaps, gaps)) / shrink;
    const double error = world->layout == SCENE_WHOLE ? 0 : length * 0x1p-48;
    const double distance = length - (a->radius + b->radius);
    return (scene_span){distance - error, distance + error};
}

/* Moves a point to the nearest one of the shape's box. */
static void project(const scene_shape *shape, double point[3])
{
    const double from[3] = {point[0] - shape->origin[0], point[1] - shape->origin[1],
                            point[2] - shape->origin[2]};
    memcpy(point, shape->origin, sizeof shape->origin);
    for (int own = 0; own < 3; own++) {
        double along = dot(from, shape->axes[own]);
        along = along < shape->min[own] ? shape->min[own] : along;
        along = along > shape->max[own] ? shape->max[own] : along;
        for (int axis = 0; axis < 3; axis++) {
            point[axis] += along * shape->axes[own][axis];
        }
    }
}

static double furthest_along(const scene_shape *shape, const double direction[3])
{
    double furthest = dot(shape->origin, direction);
    for (int own = 0; own < 3; own++) {
        const double part = dot(shape->axes[own], direction);
        furthest += part * (part > 0 ? shape->max[own] : shape->min[own]);
    }
    return furthest;
}

/* Each box's point goes in turn to the one nearest the other's. The two points bound the distance
 * from above, and the planes across the line between them bound it from below. */
static scene_span alternate(const scene_shape *a, const scene_shape *b)
{
    scene_span span = {0, INFINITY};
    double on_a[3], on_b[3] = {b->origin[0], b->origin[1], b->origin[2]};
    for (int round = 0;
         round < 50 && span.most - span.least > INSET * (1 + span.least * span.least); round++) {
        memcpy(on_a, on_b, sizeof on_a);
        project(a, on_a);
        memcpy(on_b, on_a, sizeof on_a);
        project(b, on_b);
        const double to_b[3] = {on_b[0] - on_a[0], on_b[1] - on_a[1], on_b[2] - on_a[2]};
        const double to_a[3] = {-to_b[0], -to_b[1], -to_b[2]};
        span.most = sqrt(dot(to_b, to_b));
        if (span.most > INSET) {
            span.least = fmax(-(furthest_along(a, to_b) + furthest_along(b, to_a)) / span.most, 0);
        }
    }
    return span;
}

/* Gives by how much. */
static double shrink_box(const scene *world, scene_shape *shape)
{
    const double inset = shape->min[0] < shape->max[0] ? INSET : 0;
    for (int axis = 0; axis < world->dimensions; axis++) {
        shape->min[axis] += inset;
        shape->max[axis] -= inset;
    }
    return inset;
}

scene_span scene_distance(const scene *world, const scene_shape *a, const scene_shape *b)
{
    if (!a->is_local && !b->is_local) {
        return upright_distance(world, a, b);
    }
    scene_shape cores[2] = {*a, *b};
    const double inset = shrink_box(world, &cores[0]) + shrink_box(world, &cores[1]);
    const double radii = a->radius + b->radius;
    const scene_span span = alternate(&cores[0], &cores[1]);
    return (scene_span){span.least - radii - 2 * inset - POSE_ERROR,
                        span.most - radii - inset + POSE_ERROR};
}
