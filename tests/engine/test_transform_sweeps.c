/* Long runs of ticks in which parents move and no row or link does, so that the transform pass
 * sweeps and caches. Its matrices, counts and change marks are compared with a model's. */
#include "tests/support/allocator.h"
#include "tests/support/game_db.h"

#include <stdlib.h>

enum { NO_PARENT = -1, MAX_DEPTH = 40 };

/* A parent comes before its children. */
typedef struct node {
    orr_entity entity;
    int parent;
    int depth;
    bool has_transform;
    bool is_seed;
    bool is_marked; /* Its chunk's matrices count as changed. */
    bool has_changed;
    orr_matrix before;
} node;

static orr_db *db;
static test_rng rng;
static node *nodes;
static int node_count;
static int *by_slot;
static orr_query *seeds, *marks, *writer;

static node *node_of(orr_entity entity)
{
    return &nodes[by_slot[(uint32_t)entity]];
}

static orr_transform invent(void)
{
    orr_transform local = {.scale = (float)test_between(&rng, 0.9, 1.1)};
    const double length = test_below(&rng, 50) == 0 ? 1e30 : 1;
    for (int at = 0; at < 4; at++) {
        local.rotation[at] = (float)test_between(&rng, -length, length);
        local.position[at % 3] = (float)test_between(&rng, -5, 5);
    }
    return local;
}

/* Most children follow their parents at once, as in a family, and some are far from them. */
static void choose_parent(int at)
{
    const uint32_t roll = at > 0 ? test_below(&rng, 10) : 0;
    const int parent = roll < 2 ? NO_PARENT : roll < 8 ? at - 1 : (int)test_below(&rng, (size_t)at);
    const bool has_parent = parent != NO_PARENT && nodes[parent].depth + 1 < MAX_DEPTH;
    nodes[at].parent = has_parent ? parent : NO_PARENT;
    nodes[at].depth = has_parent ? nodes[parent].depth + 1 : 0;
}

static void plant(const orr_options *options, int count, uint64_t stream)
{
    db = game_open(NULL, options);
    rng = test_rng_start(stream);
    node_count = count;
    nodes = calloc((size_t)count, sizeof *nodes);
    by_slot = calloc((size_t)count + 1, sizeof *by_slot);
    orr_txn *txn = game_begin(db);
    for (int at = 0; at < count; at++) {
        node *self = &nodes[at];
        const orr_transform local = invent();
        choose_parent(at);
        self->has_transform = test_below(&rng, 40) > 0;
        EXPECT_OK(orr_spawn(txn, 0, &self->entity));
        EXPECT((uint32_t)self->entity <= (uint32_t)count);
        by_slot[(uint32_t)self->entity] = at;
        if (self->has_transform) {
            EXPECT_OK(orr_add(txn, self->entity, ORR_LOCAL_TRANSFORM, &local, sizeof local));
        }
        if (self->parent != NO_PARENT) {
            EXPECT_OK(orr_reparent(txn, self->entity, nodes[self->parent].entity, 0));
        }
        for (orr_component extra = HIT; extra <= HEALTH; extra++) {
            EXPECT_OK(test_below(&rng, 6) ? ORR_OK : orr_add(txn, self->entity, extra, NULL, 0));
        }
    }
    game_commit(txn);
    seeds = QUERY(db, {ORR_LOCAL_TRANSFORM, ORR_CHANGED}, {ORR_PARENT, ORR_OPTIONAL | ORR_CHANGED});
    marks = QUERY(db, {ORR_LOCAL_TO_WORLD, ORR_CHANGED});
    writer = QUERY(db, {ORR_LOCAL_TRANSFORM, ORR_WRITE | ORR_BY_ID});
}

static void clear_up(void)
{
    game_close(db);
    free(nodes);
    free(by_slot);
}

/* Moves `percent` of the roots, and about `children` of the others. */
static void move(uint32_t percent, uint32_t children)
{
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(writer, NULL, &batch));
    for (const node *self = nodes; self < nodes + node_count; self++) {
        const bool moves = self->parent == NO_PARENT
                               ? test_below(&rng, 100) < percent
                               : test_below(&rng, (size_t)node_count) < children;
        if (moves && self->has_transform) {
            *(orr_transform *)orr_batch_write_id(batch, 0, self->entity) = invent();
        }
    }
    EXPECT_OK(orr_batch_close(batch));
}

static void move_a_row(void)
{
    const orr_entity entity = nodes[test_below(&rng, (size_t)node_count)].entity;
    if (game_has(db, entity, FROZEN)) {
        game_remove(db, entity, FROZEN);
    } else {
        game_add(db, entity, FROZEN, NULL);
    }
}

/* The last node has no children, so no other depth changes. */
static void move_a_link(void)
{
    const node *last = &nodes[node_count - 1];
    choose_parent(node_count - 1);
    game_reparent(db, last->entity,
                  last->parent != NO_PARENT ? nodes[last->parent].entity : ORR_NONE, 0);
}

static void note_seeds(orr_batch *batch, void *context)
{
    (void)context;
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        node_of(orr_batch_entities(batch)[row])->is_seed = true;
    }
}

static void note_marks(orr_batch *batch, void *context)
{
    (void)context;
    bool has_change = false;
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        node *self = node_of(orr_batch_entities(batch)[row]);
        self->is_marked = true;
        has_change |= self->has_changed;
    }
    EXPECT_MSG(has_change, "a chunk is marked as changed, but none of its matrices is");
}

static bool have_same_bits(const orr_matrix *a, const orr_matrix *b)
{
    uint32_t bits[2][16];
    memcpy(bits[0], a, sizeof *a);
    memcpy(bits[1], b, sizeof *b);
    return memcmp(bits[0], bits[1], sizeof bits[0]) == 0;
}

static void look_before_fence(void)
{
    orr_txn *txn = game_begin(db);
    for (node *self = nodes; self < nodes + node_count; self++) {
        self->is_seed = self->is_marked = self->has_changed = false;
        if (self->has_transform) {
            EXPECT_OK(
                orr_get(txn, self->entity, ORR_LOCAL_TO_WORLD, &self->before, sizeof self->before));
        }
    }
    orr_txn_rollback(txn);
    game_iterate(seeds, NULL, note_seeds, NULL);
    game_iterate(marks, NULL, NULL, NULL);
}

static void expect_fresh_matrices(void)
{
    orr_txn *txn = game_begin(db);
    for (node *self = nodes; self < nodes + node_count; self++) {
        if (self->has_transform) {
            orr_matrix stored;
            orr_matrix fresh;
            EXPECT_OK(orr_get(txn, self->entity, ORR_LOCAL_TO_WORLD, &stored, sizeof stored));
            EXPECT_OK(orr_world_pose(txn, self->entity, &fresh));
            EXPECT(have_same_bits(&stored, &fresh));
            self->has_changed = !have_same_bits(&stored, &self->before);
        }
    }
    orr_txn_rollback(txn);
}

static void fence_and_compare(void)
{
    look_before_fence();
    const orr_fence_stats stats = game_fence(db);
    expect_fresh_matrices();
    game_iterate(marks, NULL, note_marks, NULL);
    size_t computed = 0;
    uint64_t depths = 0;
    for (const node *self = nodes; self < nodes + node_count; self++) {
        const bool is_moved = self->parent != NO_PARENT && nodes[self->parent].has_changed;
        if (self->has_transform && (self->is_seed || is_moved)) {
            computed++;
            depths |= (uint64_t)1 << self->depth;
        }
        EXPECT(self->is_marked || !self->has_changed);
    }
    EXPECT_EQ(stats.transforms_recomputed, computed);
    EXPECT_EQ(stats.transform_levels, __builtin_popcountll(depths));
}

static void run_ticks(size_t ticks)
{
    static const uint32_t percents[] = {100, 100, 100, 100, 60, 60, 30, 30, 2, 0};
    for (size_t tick = 0; tick < ticks; tick++) {
        const uint32_t roll = test_below(&rng, 40);
        move(percents[test_below(&rng, LENGTH(percents))],
             roll == 0 ? (uint32_t)node_count : roll < 12);
        if (roll == 38) {
            move_a_row();
        } else if (roll == 39) {
            move_a_link();
        }
        fence_and_compare();
    }
}

START_TEST(sweeps_compute_what_the_model_does_on_each_vector_path)
{
    const orr_options options = ORR_INIT(orr_options, .vector_path = test_vector_path((size_t)_i));
    if (orr_open(NULL, &options, &db) == ORR_UNSUPPORTED) {
        return;
    }
    EXPECT_OK(orr_close(db));
    plant(&options, 700, (uint64_t)_i);
    run_ticks(test_scale(300));
    clear_up();
}
END_TEST

START_TEST(large_levels_are_swept_on_several_workers)
{
    plant(&ORR_INIT(orr_options, .workers = 4), 24000, 10);
    for (int tick = 0; tick < 5; tick++) {
        move(100, 0);
        fence_and_compare();
    }
    EXPECT(game_fence(db).transforms_recomputed == 0);
    run_ticks(test_scale(8));
    clear_up();
}
END_TEST

static void move_and_fence(int ticks, uint32_t percent, uint32_t children)
{
    for (int tick = 0; tick < ticks; tick++) {
        move(percent, children);
        game_fence(db);
    }
}

START_TEST(the_cache_takes_memory_only_while_it_is_of_use)
{
    enum { COUNT = 5000, CACHE_BYTES = COUNT / 2 * 48 };
    test_allocator allocator = {0};
    plant(&ORR_INIT(orr_options, .allocate = test_allocate, .release = test_release,
                    .allocator_context = &allocator),
          COUNT, 20);
    move_and_fence(1, 100, COUNT);
    move_and_fence(1, 100, 0);
    const size_t without = allocator.live_bytes;
    move_and_fence(10, 100, COUNT);
    for (int tick = 0; tick < 10; tick++) {
        move_a_link();
        move_a_row();
        move_and_fence(1, 100, 0);
    }
    const size_t before = allocator.live_bytes;
    EXPECT(before < without + CACHE_BYTES);

    move_and_fence(10, 100, 0);
    const size_t with = allocator.live_bytes;
    EXPECT(with > before + CACHE_BYTES);
    move_and_fence(70, 0, 0);
    EXPECT(allocator.live_bytes < with - CACHE_BYTES);
    move(100, 0);
    game_fence(db);
    expect_fresh_matrices();
    clear_up();
}
END_TEST

START_TEST(a_fence_that_runs_out_of_memory_on_the_way_to_a_sweep_is_finished_by_the_next)
{
    for (size_t nth = 1, failures = 1; failures > 0; nth++) {
        test_allocator allocator = {0};
        plant(&ORR_INIT(orr_options, .allocate = test_allocate, .release = test_release,
                        .allocator_context = &allocator),
              300, 30);
        move_and_fence(2, 100, 0);
        allocator.fail_at = allocator.calls + nth;
        for (int tick = 0; tick < 12; tick++) {
            move(100, 0);
            const size_t failed_before = allocator.failures;
            const orr_status status = orr_fence(db, NULL);
            EXPECT_STATUS(status, allocator.failures > failed_before ? ORR_NO_MEMORY : ORR_OK);
            EXPECT_OK(status == ORR_OK ? ORR_OK : orr_fence(db, NULL));
            /* Looking allocates too, and is not to fail. */
            const size_t fail_at = atomic_exchange(&allocator.fail_at, 0);
            const size_t calls = allocator.calls;
            expect_fresh_matrices();
            allocator.fail_at = fail_at + (allocator.calls - calls);
        }
        allocator.fail_at = 0;
        failures = allocator.failures;
        EXPECT(failures > 0 || nth > 1);
        clear_up();
    }
}
END_TEST

void test_register(void)
{
    test_add_loop(sweeps_compute_what_the_model_does_on_each_vector_path, 3);
    test_add(large_levels_are_swept_on_several_workers);
    test_add(the_cache_takes_memory_only_while_it_is_of_use);
    test_add(a_fence_that_runs_out_of_memory_on_the_way_to_a_sweep_is_finished_by_the_next);
}
