#include "forest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef float column __attribute__((vector_size(16), may_alias));

struct forest {
    size_t count;
    size_t roots;
    bool only_roots_move;

    orr_db *db; /* NULL for the arrays. */
    orr_query *locals_query;
    orr_query *worlds_query;

    /* Sorted by depth and then by parent, so the roots come first. */
    orr_transform *locals;
    uint32_t *parents;
    orr_matrix *worlds;
    float (*cached)[4][3]; /* The local matrices, or NULL. */
};

static size_t family_size(forest_shape shape)
{
    return shape == FOREST_WIDE ? 10 : 12;
}

/* Where a member of a family is in the arrays. The root is member 0. */
static size_t place_of(const forest *trees, forest_shape shape, size_t family, size_t member)
{
    if (shape == FOREST_DEEP || member == 0) {
        return member * trees->roots + family;
    }
    return trees->roots + family * (family_size(shape) - 1) + member - 1;
}

static orr_transform invent(uint64_t *random)
{
    orr_transform local = {.scale = (float)(0.9 + 0.2 * bench_uniform(random))};
    double rotation[4] = {0, 0, 0, 1};
    double squared = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        local.position[axis] = (float)bench_uniform(random);
        rotation[axis] = 0.2 * bench_uniform(random) - 0.1;
        squared += rotation[axis] * rotation[axis];
    }
    for (size_t i = 0; i < 4; i++) {
        local.rotation[i] = (float)(rotation[i] / sqrt(squared));
    }
    return local;
}

forest *forest_in_arrays(forest_shape shape, size_t count)
{
    forest *trees = bench_allocate(1, sizeof *trees);
    trees->roots = count / family_size(shape);
    trees->count = trees->roots * family_size(shape);
    trees->locals = bench_allocate(trees->count, sizeof(orr_transform));
    trees->parents = bench_allocate(trees->count, sizeof(uint32_t));
    trees->worlds = bench_allocate(trees->count, sizeof(orr_matrix));
    uint64_t random = 8;
    for (size_t family = 0; family < trees->roots; family++) {
        for (size_t member = 0; member < family_size(shape); member++) {
            const size_t place = place_of(trees, shape, family, member);
            const size_t parent = shape == FOREST_DEEP && member > 0 ? member - 1 : 0;
            trees->locals[place] = invent(&random);
            trees->parents[place] = (uint32_t)place_of(trees, shape, family, parent);
        }
    }
    return trees;
}

/* Spawns family by family, as a game does, and so in no order of depth. */
forest *forest_in_orrery(orr_db *db, forest_shape shape, size_t count)
{
    forest *trees = forest_in_arrays(shape, count);
    orr_archetype node;
    const orr_archetype_desc archetype = ORR_ARCHETYPE("Node", &node, "LocalTransform");
    MUST(orr_register(db,
                      &ORR_INIT(orr_schema_desc, .archetypes = &archetype, .archetype_count = 1)));
    orr_entity *entities = bench_allocate(trees->count, sizeof *entities);
    orr_txn *txn;
    MUST(orr_txn_begin(db, NULL, &txn));
    for (size_t i = 0; i < trees->count; i++) {
        const size_t place = place_of(trees, shape, i / family_size(shape), i % family_size(shape));
        MUST(orr_spawn(txn, node, &entities[place]));
        MUST(orr_set(txn, entities[place], ORR_LOCAL_TRANSFORM, &trees->locals[place],
                     sizeof(orr_transform)));
        if (place >= trees->roots) {
            MUST(orr_reparent(txn, entities[place], entities[trees->parents[place]], 0));
        }
    }
    MUST(orr_txn_commit(txn, NULL));
    MUST(orr_fence(db, NULL));
    free(entities);
    trees->db = db;
    trees->locals_query = bench_query(db, &(orr_term){ORR_LOCAL_TRANSFORM, ORR_WRITE}, 1);
    trees->worlds_query = bench_query(db, &(orr_term){ORR_LOCAL_TO_WORLD, ORR_READ}, 1);
    return trees;
}

void forest_free(forest *trees)
{
    MUST(orr_close(trees->db));
    free(trees->locals);
    free(trees->parents);
    free(trees->worlds);
    free(trees->cached);
    free(trees);
}

/* The upper three rows of a transform's matrix, column by column. */
static inline void compose(const orr_transform *local, float m[4][3])
{
    const float x = local->rotation[0], y = local->rotation[1], z = local->rotation[2];
    const float w = local->rotation[3], s = local->scale, d = 2 * s;
    m[0][0] = s - d * (y * y + z * z);
    m[0][1] = d * (x * y + w * z);
    m[0][2] = d * (x * z - w * y);
    m[1][0] = d * (x * y - w * z);
    m[1][1] = s - d * (x * x + z * z);
    m[1][2] = d * (y * z + w * x);
    m[2][0] = d * (x * z + w * y);
    m[2][1] = d * (y * z - w * x);
    m[2][2] = s - d * (x * x + y * y);
    memcpy(m[3], local->position, sizeof m[3]);
}

void forest_move_only_roots(forest *trees, bool caches)
{
    trees->only_roots_move = true;
    if (trees->db) {
        const orr_term roots[] = {{ORR_LOCAL_TRANSFORM, ORR_WRITE}, {ORR_PARENT, ORR_WITHOUT}};
        orr_query_destroy(trees->locals_query);
        trees->locals_query = bench_query(trees->db, roots, COUNT_OF(roots));
    } else if (caches) {
        trees->cached = bench_allocate(trees->count, sizeof *trees->cached);
        for (size_t i = trees->roots; i < trees->count; i++) {
            compose(&trees->locals[i], trees->cached[i]);
        }
    }
}

static inline void multiply(const orr_matrix *above, float m[4][3], orr_matrix *product)
{
    const column *parent = (const column *)above->m;
    const column x = parent[0], y = parent[1], z = parent[2], origin = parent[3];
    column *world = (column *)product->m;
    for (size_t c = 0; c < 3; c++) {
        world[c] = x * m[c][0] + y * m[c][1] + z * m[c][2];
    }
    world[3] = x * m[3][0] + y * m[3][1] + z * m[3][2] + origin;
}

static double update_arrays(const forest *trees)
{
    const orr_transform *locals = trees->locals;
    const uint32_t *parents = trees->parents;
    orr_matrix *worlds = trees->worlds;
    float(*cached)[4][3] = trees->cached;
    const size_t roots = trees->roots, count = trees->count;
    const double start = bench_now();
    float m[4][3];
    for (size_t i = 0; i < roots; i++) {
        column *world = (column *)worlds[i].m;
        compose(&locals[i], m);
        for (size_t c = 0; c < 4; c++) {
            world[c] = (column){m[c][0], m[c][1], m[c][2], c == 3 ? 1.0F : 0.0F};
        }
    }
    if (cached) {
        for (size_t i = roots; i < count; i++) {
            multiply(&worlds[parents[i]], cached[i], &worlds[i]);
        }
    } else {
        for (size_t i = roots; i < count; i++) {
            compose(&locals[i], m);
            multiply(&worlds[parents[i]], m, &worlds[i]);
        }
    }
    return bench_now() - start;
}

static void nudge(orr_transform *locals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        locals[i].position[0] += 0.125F;
    }
}

static void nudge_batch(orr_batch *batch, void *context)
{
    (void)context;
    nudge(orr_batch_write(batch, 0), orr_batch_count(batch));
}

static double add_up(const orr_matrix *worlds, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t element = 0; element < 16; element++) {
            sum += (double)(element + 1) * worlds[i].m[element];
        }
    }
    return sum;
}

static void add_up_batch(orr_batch *batch, void *context)
{
    *(double *)context += add_up(orr_batch_read(batch, 0), orr_batch_count(batch));
}

bench_lap forest_round(void *state, size_t round)
{
    (void)round;
    const forest *trees = state;
    const size_t passes = bench_size(4000000) / trees->count;
    bench_lap lap = {0};
    for (size_t pass = 0; pass < passes; pass++) {
        if (trees->db) {
            bench_iterate(trees->locals_query, nudge_batch, NULL);
            lap.seconds += bench_fence(trees->db);
        } else {
            nudge(trees->locals, trees->only_roots_move ? trees->roots : trees->count);
            lap.seconds += update_arrays(trees);
        }
    }
    if (trees->db) {
        bench_iterate(trees->worlds_query, add_up_batch, &lap.sum);
    } else {
        lap.sum = add_up(trees->worlds, trees->count);
    }
    lap.seconds /= (double)(passes * trees->count);
    return lap;
}
