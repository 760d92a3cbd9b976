/* The transform pass against plain recursion in doubles, under random changes. */
#include "tests/support/game_db.h"

#include <math.h>
#include <stdlib.h>

enum { NO_PARENT = -1 };

typedef struct node {
    orr_entity entity;
    int parent;
    bool has_transform;
    orr_transform local;
} node;

typedef struct forest {
    orr_db *db;
    test_rng rng;
    int count;
    node *nodes;
} forest;

/* The origin, then the tips of the three axes: four points fix a pose. */
typedef struct frame {
    double points[4][3];
} frame;

static void carry(const orr_transform *by, double point[3])
{
    const double x = by->rotation[0], y = by->rotation[1], z = by->rotation[2], w = by->rotation[3];
    const double twice = 2 / (x * x + y * y + z * z + w * w);
    const double t[3] = {twice * (y * point[2] - z * point[1]),
                         twice * (z * point[0] - x * point[2]),
                         twice * (x * point[1] - y * point[0])};
    const double turn[3] = {y * t[2] - z * t[1], z * t[0] - x * t[2], x * t[1] - y * t[0]};
    for (int axis = 0; axis < 3; axis++) {
        point[axis] = (point[axis] + w * t[axis] + turn[axis]) * by->scale + by->position[axis];
    }
}

static frame carry_up(const forest *trees, int at, frame points)
{
    if (at == NO_PARENT || !trees->nodes[at].has_transform) {
        return points;
    }
    for (int point = 0; point < 4; point++) {
        carry(&trees->nodes[at].local, points.points[point]);
    }
    return carry_up(trees, trees->nodes[at].parent, points);
}

static frame model_pose(const forest *trees, int at)
{
    return carry_up(trees, at, (frame){{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}}});
}

static void expect_near(const orr_matrix *matrix, const frame *wanted)
{
    const double *origin = wanted->points[0];
    const double tolerance = 1e-4 * (10 + fabs(origin[0]) + fabs(origin[1]) + fabs(origin[2]));
    for (int column = 0; column < 4; column++) {
        for (int axis = 0; axis < 3; axis++) {
            const double value =
                column == 3 ? origin[axis] : wanted->points[column + 1][axis] - origin[axis];
            EXPECT_MSG(fabs(matrix->m[column * 4 + axis] - value) <= tolerance, "%g is not %g",
                       matrix->m[column * 4 + axis], value);
        }
        EXPECT(matrix->m[column * 4 + 3] == (column == 3 ? 1.0F : 0.0F));
    }
}

/* The stored matrix is the model's, and has the very bits of a fresh one. */
static void expect_settled(const forest *trees, orr_txn *txn, int at)
{
    const node *self = &trees->nodes[at];
    orr_matrix stored;
    orr_matrix fresh;
    uint32_t bits[2][16];
    EXPECT_STATUS(orr_get(txn, self->entity, ORR_LOCAL_TO_WORLD, &stored, sizeof stored),
                  self->has_transform ? ORR_OK : ORR_NO_COMPONENT);
    if (self->has_transform) {
        const frame wanted = model_pose(trees, at);
        expect_near(&stored, &wanted);
        EXPECT_OK(orr_world_pose(txn, self->entity, &fresh));
        memcpy(bits[0], &stored, sizeof stored);
        memcpy(bits[1], &fresh, sizeof fresh);
        EXPECT(memcmp(bits[0], bits[1], sizeof bits[0]) == 0);
    }
}

static void expect_range_settled(const forest *trees, int first, int end)
{
    orr_txn *txn = game_begin(trees->db);
    for (int at = first; at < end; at++) {
        expect_settled(trees, txn, at);
    }
    orr_txn_rollback(txn);
}

/* Half of the rotations are of unit length. */
static orr_transform invent(test_rng *rng)
{
    orr_transform local = {.scale = (float)test_between(rng, 0.9, 1.1)};
    double rotation[4];
    double squared = 0;
    for (int at = 0; at < 4; at++) {
        rotation[at] = test_between(rng, -1, 1);
        squared += rotation[at] * rotation[at];
        local.position[at % 3] = (float)test_between(rng, -5, 5);
    }
    const double length = test_below(rng, 2) ? sqrt(squared) : 1;
    for (int at = 0; at < 4; at++) {
        local.rotation[at] = (float)(rotation[at] / length);
    }
    return local;
}

static orr_entity entity_of(const forest *trees, int at)
{
    return at != NO_PARENT ? trees->nodes[at].entity : ORR_NONE;
}

static int choose_parent(forest *trees, int limit)
{
    return limit > 0 && test_below(&trees->rng, 3) ? (int)test_below(&trees->rng, (size_t)limit)
                                                   : NO_PARENT;
}

/* Tags and archetypes spread the nodes over many chunks, so that most of them stay unchanged. */
static void stage_node(forest *trees, orr_txn *txn, int at, int parent)
{
    static const orr_component extras[] = {HIT, SCRATCH, FROZEN, VELOCITY};
    node *self = &trees->nodes[at];
    *self = (node){.parent = parent, .has_transform = true, .local = invent(&trees->rng)};
    EXPECT_OK(orr_spawn(txn, at % 2 ? NODE : VEHICLE, &self->entity));
    EXPECT_OK(orr_set(txn, self->entity, ORR_LOCAL_TRANSFORM, &self->local, sizeof self->local));
    EXPECT_OK(orr_reparent(txn, self->entity, entity_of(trees, parent), 0));
    for (size_t extra = 0; extra < LENGTH(extras); extra++) {
        if (test_below(&trees->rng, 3) == 0) {
            EXPECT_OK(orr_add(txn, self->entity, extras[extra], NULL, 0));
        }
    }
}

static bool descends_from(const forest *trees, int at, int ancestor)
{
    return at != NO_PARENT &&
           (at == ancestor || descends_from(trees, trees->nodes[at].parent, ancestor));
}

/* The library has chosen a new local transform, which must leave the node where it was. */
static void adopt_kept_pose(forest *trees, int at, int parent)
{
    node *self = &trees->nodes[at];
    const frame before = model_pose(trees, at);
    self->parent = parent;
    if (self->has_transform) {
        orr_matrix after;
        game_read(trees->db, self->entity, ORR_LOCAL_TRANSFORM, &self->local);
        orr_txn *txn = game_begin(trees->db);
        EXPECT_OK(orr_world_pose(txn, self->entity, &after));
        orr_txn_rollback(txn);
        expect_near(&after, &before);
    }
}

static void reparent(forest *trees, int at)
{
    const int parent = choose_parent(trees, trees->count);
    const uint32_t flags = test_below(&trees->rng, 2) ? ORR_KEEP_WORLD : 0;
    const bool is_cycle = descends_from(trees, parent, at);
    if (test_below(&trees->rng, 2)) {
        orr_txn *txn = game_begin(trees->db);
        EXPECT_STATUS(orr_reparent(txn, entity_of(trees, at), entity_of(trees, parent), flags),
                      is_cycle ? ORR_CYCLE : ORR_OK);
        game_commit(txn);
    } else {
        orr_commands *commands;
        orr_playback playback = ORR_INIT(orr_playback);
        EXPECT_OK(orr_commands_begin(trees->db, &commands));
        EXPECT_OK(
            orr_commands_reparent(commands, entity_of(trees, at), entity_of(trees, parent), flags));
        EXPECT_OK(orr_commands_play(commands, &playback));
        EXPECT_EQ(playback.skipped, is_cycle);
    }
    if (!is_cycle && flags != 0) {
        adopt_kept_pose(trees, at, parent);
    } else if (!is_cycle) {
        trees->nodes[at].parent = parent;
    }
}

static void toggle_transform(forest *trees, int at)
{
    node *self = &trees->nodes[at];
    self->has_transform = !self->has_transform;
    if (self->has_transform) {
        game_add(trees->db, self->entity, ORR_LOCAL_TRANSFORM, &self->local);
        expect_range_settled(trees, at, at + 1);
    } else {
        game_remove(trees->db, self->entity, ORR_LOCAL_TRANSFORM);
    }
}

static void replace(forest *trees, int at)
{
    orr_txn *txn = game_begin(trees->db);
    EXPECT_OK(orr_destroy(txn, entity_of(trees, at), ORR_KEEP_CHILDREN));
    game_commit(txn);
    for (int child = 0; child < trees->count; child++) {
        if (trees->nodes[child].parent == at) {
            adopt_kept_pose(trees, child, NO_PARENT);
        }
    }
    txn = game_begin(trees->db);
    stage_node(trees, txn, at, choose_parent(trees, at));
    game_commit(txn);
    expect_range_settled(trees, at, at + 1);
}

static void change_one(forest *trees)
{
    const int at = (int)test_below(&trees->rng, (size_t)trees->count);
    node *self = &trees->nodes[at];
    const uint32_t choice = test_below(&trees->rng, 10);
    if (choice < 4 && self->has_transform) {
        self->local = invent(&trees->rng);
        game_write(trees->db, (write_path)test_below(&trees->rng, WRITE_PATHS), self->entity,
                   ORR_LOCAL_TRANSFORM, &self->local);
    } else if (choice < 5) {
        toggle_transform(trees, at);
    } else if (choice < 9) {
        reparent(trees, at);
    } else {
        replace(trees, at);
    }
}

static void move_many(forest *trees, bool only_roots)
{
    orr_query *query = QUERY(trees->db, {ORR_LOCAL_TRANSFORM, ORR_WRITE | ORR_BY_ID});
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    for (node *self = trees->nodes; self < trees->nodes + trees->count; self++) {
        if (self->has_transform && (!only_roots || self->parent == NO_PARENT)) {
            self->local = invent(&trees->rng);
            *(orr_transform *)orr_batch_write_id(batch, 0, self->entity) = self->local;
        }
    }
    orr_query_destroy(query);
}

static forest plant(orr_db *db, int count, uint64_t stream)
{
    forest trees = {db, test_rng_start(stream), count, calloc((size_t)count, sizeof(node))};
    orr_txn *txn = game_begin(db);
    for (int at = 0; at < count; at++) {
        stage_node(&trees, txn, at, choose_parent(&trees, at));
    }
    game_commit(txn);
    expect_range_settled(&trees, 0, count);
    return trees;
}

/* Some ticks change no link and no row, since the pass then keeps its order from the last. */
static void run_ticks(forest *trees, size_t ticks)
{
    for (size_t tick = 0; tick < ticks; tick++) {
        for (uint32_t left = tick % 8 < 4 ? test_below(&trees->rng, 6) : 0; left > 0; left--) {
            change_one(trees);
        }
        if (tick % 8 >= 3) {
            move_many(trees, tick / 8 % 2 == (tick % 8 < 7));
        }
        game_fence(trees->db);
        expect_range_settled(trees, 0, trees->count);
    }
}

START_TEST(world_matrices_match_plain_recursion_on_each_vector_path)
{
    const orr_options options = ORR_INIT(orr_options, .vector_path = test_vector_path((size_t)_i));
    orr_db *db;
    if (orr_open(NULL, &options, &db) == ORR_UNSUPPORTED) {
        return;
    }
    EXPECT_OK(orr_close(db));
    forest trees = plant(game_open(NULL, &options), 120, (uint64_t)_i);
    run_ticks(&trees, test_scale(600));
    game_close(trees.db);
    free(trees.nodes);
}
END_TEST

START_TEST(large_levels_match_too_on_one_worker_and_several_and_after_reopening)
{
    const orr_options options = ORR_INIT(orr_options, .workers = _i ? 4 : 1, .max_lag = 100);
    forest trees = plant(game_open(test_path("db"), &options), 16000, 10);
    run_ticks(&trees, test_scale(16));
    game_close(trees.db);
    trees.db = game_open(test_path("db"), &options);
    expect_range_settled(&trees, 0, trees.count);
    game_close(trees.db);
    free(trees.nodes);
}
END_TEST

START_TEST(a_zero_rotation_counts_as_none)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity entity = game_spawn(db, NODE);
    orr_matrix matrix;
    game_write(db, WRITE_COLUMN, entity, ORR_LOCAL_TRANSFORM, &(orr_transform){.scale = 2});
    game_fence(db);
    game_read(db, entity, ORR_LOCAL_TO_WORLD, &matrix);
    expect_near(&matrix, &(frame){{{0, 0, 0}, {2, 0, 0}, {0, 2, 0}, {0, 0, 2}}});
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(world_matrices_match_plain_recursion_on_each_vector_path, 3);
    test_add_loop(large_levels_match_too_on_one_worker_and_several_and_after_reopening, 2);
    test_add(a_zero_rotation_counts_as_none);
}
