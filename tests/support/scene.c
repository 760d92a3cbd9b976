#include "tests/support/scene.h"

#include "base/cpu.h"
#include "engine/database.h"
#include "tests/support/records.h"

#include <math.h>
#include <stdlib.h>

enum { TYPES = ORR_SPHERE3D - ORR_VEC2F + 1, SLOTS_PER_BODY = 16, ARCHETYPE = 1 };

scene_plan scene_plan_of(int number, size_t count)
{
    test_rng rng = test_rng_start(0);
    return (scene_plan){.layout = (scene_layout)(number % SCENE_LAYOUTS),
                        .tree = (scene_tree)(number / SCENE_LAYOUTS),
                        .type =
                            ORR_VEC2F + (test_below(&rng, TYPES) + 5 * (uint32_t)number) % TYPES,
                        .count = count,
                        .workers = 1};
}

scene_plan scene_extreme_plan(int number, size_t count)
{
    static const int exponents[2][6] = {{-149, -126, -70, -60, 55, 118},
                                        {-1000, -150, -70, 55, 124, 900}};
    scene_plan plan = scene_plan_of(number, count);
    plan.layout = SCENE_LATTICE;
    plan.tree = number % 5 == 4 ? SCENE_STATIC_IN_PLACE : SCENE_IN_PLACE;
    plan.exponent = exponents[orr_shape_format_of(plan.type).is_double][number / 4];
    return plan;
}

scene_plan scene_plan_on(scene_plan plan, int machine)
{
    const uint32_t path = test_vector_path((size_t)machine);
    plan.workers = (const uint32_t[SCENE_MACHINES]){1, 2, 8}[machine];
    plan.vector_path = orr_cpu_has(path) ? path : ORR_VECTOR_BEST;
    return plan;
}

static orr_shape_format format_of(const scene *world)
{
    return orr_shape_format_of(world->plan.type);
}

static bool is_versioned(const scene *world)
{
    return world->plan.tree == SCENE_VERSIONED || world->plan.tree == SCENE_STATIC_VERSIONED;
}

static bool is_local(const scene *world)
{
    return world->plan.tree == SCENE_LOCAL;
}

/* Making things up */

static bool keeps_doubles(const scene *world)
{
    return format_of(world).is_double && !is_local(world);
}

/* In local space, to where a position and a size add up with no rounding. */
static double snap(const scene *world, double number)
{
    const scene_layout layout = world->plan.layout;
    if (layout == SCENE_LATTICE || layout == SCENE_HEAPED) {
        return round(number);
    }
    if (is_local(world)) {
        return round(number * 4) / 4;
    }
    return keeps_doubles(world) ? number : (float)number;
}

static double pick_coordinate(scene *world, size_t axis, test_rng *clump)
{
    const double any = test_between(&world->rng, -0.5, 0.5) * world->side;
    const double middle = test_between(clump, -0.5, 0.5) * world->side;
    switch (world->plan.layout) {
    case SCENE_CLUSTERED:
        return 4 * middle + any / 6;
    case SCENE_SPARSE:
        return 500 * middle + any / 4;
    case SCENE_HEAPED:
        return middle / 4;
    case SCENE_LINE:
        return axis == world->plan.type % 2 ? any * 8 : 3;
    case SCENE_FAR:
        return any + (keeps_doubles(world) ? 0x1p32 : 0x1p20) * (axis == 1 ? -1 : 1);
    default:
        return any;
    }
}

void scene_pick_point(scene *world, double point[3])
{
    test_rng clump = test_rng_start(test_below(&world->rng, 12));
    for (size_t axis = 0; axis < 3; axis++) {
        point[axis] =
            axis < world->dimensions ? snap(world, pick_coordinate(world, axis, &clump)) : 0;
    }
}

double scene_pick_length(scene *world, double units)
{
    const double length = snap(world, test_between(&world->rng, 0, 2 * units * world->unit));
    return test_below(&world->rng, 8) > 0 ? length : 0;
}

static double pick_size(scene *world)
{
    const bool is_large = world->plan.layout == SCENE_MIXED_SIZES && !test_below(&world->rng, 6);
    return scene_pick_length(world, is_large ? exp2(test_between(&world->rng, -2, 3)) : 0.15);
}

static void pick_angle(scene *world, scene_shape *shape)
{
    const bool turns = is_local(world) && format_of(world).kind == ORR_SHAPE_BOX;
    shape->angle = turns && test_below(&world->rng, 4) > 0 ? test_between(&world->rng, 0, 3) : 0;
}

static scene_shape pick_shape(scene *world)
{
    const uint8_t kind = format_of(world).kind;
    scene_shape shape = {.category = test_below(&world->rng, 8)};
    double middle[3];
    scene_pick_point(world, middle);
    for (size_t axis = 0; axis < 3; axis++) {
        const double half =
            kind == ORR_SHAPE_BOX && axis < world->dimensions ? pick_size(world) : 0;
        shape.min[axis] = snap(world, middle[axis] - half);
        shape.max[axis] = snap(world, middle[axis] + half);
    }
    shape.radius = kind == ORR_SHAPE_SPHERE ? pick_size(world) : 0;
    pick_angle(world, &shape);
    return shape;
}

static void nudge(scene *world, scene_shape *shape)
{
    const size_t axis = test_below(&world->rng, world->dimensions);
    const double step = snap(world, test_between(&world->rng, -0.6, 0.6) * world->unit);
    shape->min[axis] = snap(world, shape->min[axis] + step);
    shape->max[axis] = snap(world, shape->max[axis] + step);
}

orr_filter scene_pick_filter(scene *world)
{
    static const orr_component red = SCENE_RED, blue = SCENE_BLUE;
    const uint32_t parts = test_below(&world->rng, 16);
    const uint32_t categories = test_below(&world->rng, 8);
    const orr_entity other = world->bodies[test_below(&world->rng, world->plan.count)].entity;
    return ORR_INIT(orr_filter, .categories = parts & 1 ? categories : 0, .required = &red,
                    .required_count = parts >> 1 & 1, .excluded = &blue,
                    .excluded_count = parts >> 2 & 1, .ignore = parts & 8 ? other : ORR_NONE);
}

/* Writing to the database */

typedef struct encoded {
    uint8_t bytes[ORR_MAX_SHAPE_SIZE + 8];
    size_t size;
    orr_transform transform;
} encoded;

static void append_number(const scene *world, encoded *out, double number)
{
    number = ldexp(number, world->plan.exponent);
    const float single = (float)number;
    const bool is_double = format_of(world).is_double;
    const size_t size = is_double ? sizeof number : sizeof single;
    memcpy(out->bytes + out->size, is_double ? (const void *)&number : &single, size);
    out->size += size;
}

static encoded encode(const scene *world, const scene_shape *shape)
{
    const orr_shape_format format = format_of(world);
    encoded out = {.transform = ORR_TRANSFORM_AT(0, 0, 0)};
    float *origin = out.transform.position;
    out.transform.rotation[2] = (float)sin(shape->angle / 2);
    out.transform.rotation[3] = (float)cos(shape->angle / 2);
    for (size_t axis = 0; axis < world->dimensions; axis++) {
        origin[axis] = is_local(world) ? (float)((shape->min[axis] + shape->max[axis]) / 2) : 0;
        const bool is_nan = shape->is_nan && axis == shape->category % world->dimensions;
        append_number(world, &out, is_nan ? NAN : shape->min[axis] - origin[axis]);
    }
    for (size_t axis = 0; format.kind == ORR_SHAPE_BOX && axis < world->dimensions; axis++) {
        append_number(world, &out, shape->max[axis] - origin[axis]);
    }
    if (format.kind == ORR_SHAPE_SPHERE) {
        append_number(world, &out, shape->radius);
    }
    memcpy(out.bytes + out.size, &shape->category, sizeof shape->category);
    out.size += format.is_double ? 8 : 4;
    return out;
}

static void stage_value(scene *world, orr_txn *txn, scene_body *body, bool is_new)
{
    const encoded value = encode(world, &body->value);
    EXPECT_OK(orr_set(txn, body->entity, SCENE_SHAPE, value.bytes, value.size));
    if (is_local(world)) {
        EXPECT_OK(orr_set(txn, body->entity, ORR_LOCAL_TRANSFORM, &value.transform,
                          sizeof value.transform));
    }
    if (is_new || world->plan.tree == SCENE_VERSIONED) {
        body->placed = body->value;
    }
}

static void flip_tag(orr_txn *txn, scene_body *body, uint32_t tag)
{
    body->has_tags[tag] = !body->has_tags[tag];
    EXPECT_OK(body->has_tags[tag] ? orr_add(txn, body->entity, SCENE_RED + tag, NULL, 0)
                                  : orr_remove(txn, body->entity, SCENE_RED + tag));
}

static void spawn(scene *world, orr_txn *txn, scene_body *body)
{
    *body = (scene_body){.value = pick_shape(world), .has_shape = true, .round = world->round};
    EXPECT_OK(orr_spawn(txn, ARCHETYPE, &body->entity));
    EXPECT(orr_id_slot(body->entity) < SLOTS_PER_BODY * world->plan.count);
    world->by_slot[orr_id_slot(body->entity)] = (uint32_t)(body - world->bodies);
    stage_value(world, txn, body, true);
    for (uint32_t tag = 0; tag < 2; tag++) {
        if (test_below(&world->rng, 3) > tag) {
            flip_tag(txn, body, tag);
        }
    }
}

static void flip_shape(scene *world, orr_txn *txn, scene_body *body)
{
    body->has_shape = !body->has_shape;
    if (body->has_shape) {
        body->value.is_nan = false;
        EXPECT_OK(orr_add(txn, body->entity, SCENE_SHAPE, NULL, 0));
        stage_value(world, txn, body, true);
    } else {
        EXPECT_OK(orr_remove(txn, body->entity, SCENE_SHAPE));
    }
}

static void churn_body(scene *world, orr_txn *txn, scene_body *body)
{
    const uint32_t choice = test_below(&world->rng, 6);
    if (choice < 2) {
        flip_tag(txn, body, choice);
    } else if (choice == 2) {
        EXPECT_OK(orr_destroy(txn, body->entity, 0));
        spawn(world, txn, body);
    } else if (choice == 3 || !body->has_shape) {
        flip_shape(world, txn, body);
    } else if (choice == 4 && !body->value.is_nan) {
        body->value.category = test_below(&world->rng, 8);
        stage_value(world, txn, body, false);
    } else {
        body->value = pick_shape(world);
        stage_value(world, txn, body, false);
    }
}

void scene_churn(scene *world, orr_txn *txn, size_t count)
{
    orr_txn *own = txn == NULL ? game_begin(world->db) : NULL;
    world->round += txn == NULL;
    for (size_t done = 0; done < count; done++) {
        scene_body *body = &world->bodies[test_below(&world->rng, world->plan.count)];
        if (body->round != world->round) {
            body->round = world->round;
            churn_body(world, own != NULL ? own : txn, body);
        }
    }
    if (own != NULL) {
        game_commit(own);
        world->round++;
    }
}

static void write_chunk(orr_batch *batch, void *context)
{
    scene *world = context;
    const orr_entity *entities = orr_batch_entities(batch);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        scene_body *body = &world->bodies[world->by_slot[orr_id_slot(entities[row])]];
        if (body->is_unwritten) {
            const encoded value = encode(world, &body->value);
            memcpy((char *)orr_batch_write(batch, 0) + row * value.size, value.bytes, value.size);
            if (is_local(world)) {
                ((orr_transform *)orr_batch_write(batch, 1))[row] = value.transform;
            }
            body->is_unwritten = false;
        }
    }
}

static void write_in_place(scene *world)
{
    const orr_term terms[] = {{SCENE_SHAPE, ORR_WRITE}, {ORR_LOCAL_TRANSFORM, ORR_WRITE}};
    const orr_query_desc desc =
        ORR_INIT(orr_query_desc, .terms = terms, .term_count = is_local(world) ? 2 : 1,
                 .flags = ORR_WITH_DISABLED);
    orr_query *query;
    EXPECT_OK(orr_query_create(world->db, &desc, &query));
    game_iterate(query, NULL, write_chunk, world);
    orr_query_destroy(query);
}

/* Only a write in place can make a shape NaN. */
static void move_body(scene *world, scene_body *body)
{
    const uint32_t choice = test_below(&world->rng, 32);
    body->value.is_nan = choice == 0 && !is_versioned(world);
    if (choice == 1) {
        body->value = pick_shape(world);
    } else if (choice < 6 && body->value.angle != 0) {
        /* Its mirror image has the same bounds. */
        body->value.angle = -body->value.angle;
    } else {
        nudge(world, &body->value);
    }
}

void scene_move(scene *world, size_t count)
{
    const size_t all = world->plan.count;
    orr_txn *txn = is_versioned(world) ? game_begin(world->db) : NULL;
    for (size_t done = 0; done < count; done++) {
        scene_body *body = &world->bodies[count == all ? done : test_below(&world->rng, all)];
        if (body->has_shape) {
            move_body(world, body);
            body->is_unwritten = txn == NULL;
        }
        if (body->has_shape && txn != NULL) {
            stage_value(world, txn, body, false);
        }
    }
    txn != NULL ? game_commit(txn) : write_in_place(world);
}

static void place_all(scene *world)
{
    for (size_t at = 0; at < world->plan.count; at++) {
        world->bodies[at].placed = world->bodies[at].value;
    }
}

void scene_note_fence(scene *world)
{
    if (world->plan.tree < SCENE_STATIC_IN_PLACE) {
        place_all(world);
    }
}

orr_fence_stats scene_fence(scene *world)
{
    scene_note_fence(world);
    return game_fence(world->db);
}

void scene_reindex(scene *world)
{
    EXPECT_OK(orr_reindex(world->db, SCENE_SHAPE));
    place_all(world);
}

/* A scene's life */

static void register_schema(const scene *world)
{
    const bool is_static = world->plan.tree >= SCENE_STATIC_IN_PLACE;
    orr_component last;
    const orr_schema_desc *schema = SCHEMA(
        RECORDS(RECORD("Shape", .storage = is_versioned(world) ? ORR_VERSIONED : ORR_SINGLE_VERSION,
                       FIELDS(FIELD("shape", world->plan.type, .category = "category",
                                    .spatial = is_static ? ORR_SPATIAL_STATIC : ORR_SPATIAL_DYNAMIC,
                                    .space = is_local(world) ? ORR_SPACE_LOCAL : ORR_SPACE_WORLD,
                                    .margin = is_static ? 0 : 1),
                              FIELD("category", ORR_U32))),
                RECORD("Red"), RECORD("Blue", .id = &last)),
        ARCHETYPES(ORR_ARCHETYPE("Body", NULL, "Shape", "LocalTransform")));
    EXPECT_OK(orr_register(world->db, schema));
    EXPECT_EQ(last, SCENE_BLUE);
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    EXPECT(memory != NULL);
    return memory;
}

scene scene_open(scene_plan plan)
{
    scene world = {.plan = plan,
                   .rng = test_rng_start(plan.layout + 100 * plan.tree + 10000 * plan.type),
                   .dimensions = orr_shape_format_of(plan.type).dimensions,
                   .unit = 4,
                   .bodies = allocate(plan.count, sizeof(scene_body)),
                   .by_slot = allocate(SLOTS_PER_BODY * plan.count, sizeof(uint32_t))};
    world.side = world.unit * pow((double)plan.count, 1 / (double)world.dimensions);
    world.slack = is_local(&world) && format_of(&world).kind == ORR_SHAPE_BOX ? 1e-4 : 0;
    const orr_options options =
        ORR_INIT(orr_options, .workers = plan.workers, .vector_path = plan.vector_path,
                 .history_bytes = plan.history_bytes,
                 .allocate = plan.allocator != NULL ? test_allocate : NULL,
                 .release = plan.allocator != NULL ? test_release : NULL,
                 .allocator_context = plan.allocator);
    EXPECT_OK(orr_open(NULL, &options, &world.db));
    register_schema(&world);
    orr_txn *txn = game_begin(world.db);
    for (size_t at = 0; at < plan.count; at++) {
        spawn(&world, txn, &world.bodies[at]);
    }
    game_commit(txn);
    world.round++;
    return world;
}

void scene_close(scene *world)
{
    EXPECT_OK(orr_close(world->db));
    EXPECT(world->plan.allocator == NULL || world->plan.allocator->live_bytes == 0);
    scene_free_copy(world);
}

scene scene_copy(const scene *world)
{
    const size_t count = world->plan.count;
    scene copy = *world;
    copy.bodies = allocate(count, sizeof(scene_body));
    copy.by_slot = allocate(SLOTS_PER_BODY * count, sizeof(uint32_t));
    memcpy(copy.bodies, world->bodies, count * sizeof(scene_body));
    memcpy(copy.by_slot, world->by_slot, SLOTS_PER_BODY * count * sizeof(uint32_t));
    return copy;
}

void scene_free_copy(scene *copy)
{
    free(copy->bodies);
    free(copy->by_slot);
}

const scene_body *scene_find(const scene *world, orr_entity entity)
{
    EXPECT(orr_id_slot(entity) < SLOTS_PER_BODY * world->plan.count);
    const scene_body *body = &world->bodies[world->by_slot[orr_id_slot(entity)]];
    return body->entity == entity ? body : NULL;
}

static const orr_spatial_index *index_of(const scene *world)
{
    return world->db->versions.state->trees[SCENE_SHAPE];
}

size_t scene_grids(const scene *world)
{
    size_t count = 0;
    for (const orr_cached_grid *at = index_of(world)->grids->first; at != NULL; at = at->next) {
        count++;
    }
    return count;
}

bool scene_has_journal(const scene *world)
{
    size_t count;
    return orr_rtree_journal(index_of(world)->tree, &count) != NULL;
}

/* Brute force */

orr_verdict scene_skip_some(void *context, orr_entity entity)
{
    (void)context;
    return entity % 3 == 0 ? ORR_SKIP : ORR_KEEP;
}

bool scene_passes(const scene_body *body, const orr_filter *filter)
{
    return filter == NULL ||
           ((filter->categories == 0 || (filter->categories & body->placed.category)) &&
            (filter->required_count == 0 || body->has_tags[0]) &&
            (filter->excluded_count == 0 || !body->has_tags[1]) && filter->ignore != body->entity &&
            (filter->callback == NULL || filter->callback(filter->context, body->entity)));
}

static double gap_between(double low, double high, double other_low, double other_high)
{
    const double gap = low > other_high ? low - other_high : other_low - high;
    return gap > 0 ? gap : 0;
}

typedef struct rectangle {
    double middle[2];
    double half[2];
    double cosine;
    double sine;
} rectangle;

static rectangle rectangle_of(const double *min, const double *max, double angle, double growth)
{
    return (rectangle){
        {(min[0] + max[0]) / 2, (min[1] + max[1]) / 2},
        {fmax((max[0] - min[0]) / 2 + growth, 0), fmax((max[1] - min[1]) / 2 + growth, 0)},
        cos(angle),
        sin(angle)};
}

/* From `own` to the nearest corner of `other`. Notes if a side of `own` has all four beyond it. */
static double corner_distance(const rectangle *own, const rectangle *other, bool *are_apart)
{
    double least = INFINITY;
    unsigned beyond = 15;
    for (int corner = 0; corner < 4; corner++) {
        const double a = corner & 1 ? other->half[0] : -other->half[0];
        const double b = corner & 2 ? other->half[1] : -other->half[1];
        const double x = other->middle[0] - own->middle[0] + a * other->cosine - b * other->sine;
        const double y = other->middle[1] - own->middle[1] + a * other->sine + b * other->cosine;
        const double u = x * own->cosine + y * own->sine;
        const double v = y * own->cosine - x * own->sine;
        const double across = gap_between(u, u, -own->half[0], own->half[0]);
        const double along = gap_between(v, v, -own->half[1], own->half[1]);
        beyond &= (across > 0 ? 1U << (u > 0) : 0) | (along > 0 ? 4U << (v > 0) : 0);
        least = fmin(sqrt(across * across + along * along), least);
    }
    *are_apart |= beyond != 0;
    return least;
}

static double turned_distance(const scene_shape *shape, const scene_region *region, double growth)
{
    const rectangle a = rectangle_of(shape->min, shape->max, shape->angle, growth);
    const rectangle b = rectangle_of(region->min, region->max, 0, 0);
    bool are_apart = false;
    const double one_way = corner_distance(&a, &b, &are_apart);
    const double least = fmin(corner_distance(&b, &a, &are_apart), one_way);
    const double height = gap_between(shape->min[2], shape->max[2], region->min[2], region->max[2]);
    /* A flat box cannot shrink, so it is taken to be further off. */
    const double doubt = a.half[0] == 0 || a.half[1] == 0 ? -growth : 0;
    return (are_apart ? sqrt(least * least + height * height) : height) + doubt;
}

/* From the region's box to the body, if turned grown by `growth`. */
static double distance_to(const scene *world, const scene_body *body, const scene_region *region,
                          double growth)
{
    const scene_shape *shape = &body->placed;
    if (!body->has_shape || shape->is_nan) {
        return INFINITY;
    }
    if (shape->angle != 0) {
        scene_shape grown = *shape;
        if (world->is_between && shape->max[2] - shape->min[2] > 2 * world->slack) {
            grown.min[2] -= growth;
            grown.max[2] += growth;
        }
        return turned_distance(&grown, region, growth);
    }
    double squared = 0;
    for (size_t axis = 0; axis < world->dimensions; axis++) {
        const double gap =
            gap_between(shape->min[axis], shape->max[axis], region->min[axis], region->max[axis]);
        squared += gap * gap;
    }
    return gap_between(sqrt(squared), INFINITY, 0, shape->radius);
}

static bool is_plainly_beyond(const scene_shape *shape, const scene_region *region)
{
    const double size = shape->radius + (shape->angle != 0 ? shape->max[1] - shape->min[1] : 0) +
                        (shape->angle != 0 ? shape->max[0] - shape->min[0] : 0);
    return gap_between(shape->min[0], shape->max[0], region->min[0], region->max[0]) >
           region->reach + size + 1;
}

scene_answer scene_judge(const scene *world, const scene_body *body, const scene_region *region,
                         const orr_filter *filter)
{
    if (is_plainly_beyond(&body->placed, region) || !scene_passes(body, filter) ||
        distance_to(world, body, region, world->slack) > region->reach) {
        return SCENE_OUT;
    }
    return body->placed.angle == 0 ||
                   distance_to(world, body, region, -world->slack) <= region->reach
               ? SCENE_IN
               : SCENE_UNSURE;
}
