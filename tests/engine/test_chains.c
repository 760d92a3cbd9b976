/* Commits that add to long chains: the new matrices, and cycles that two of them make together. */
#include "tests/support/test.h"

enum { MOST_ENTITIES = 40 };

typedef struct forest {
    orr_db *db;
    orr_query *mover;
    test_rng rng;
    orr_entity entities[MOST_ENTITIES];
    size_t count;
} forest;

static orr_transform any_step(forest *self)
{
    return ORR_TRANSFORM_AT((float)test_below(&self->rng, 1000), 0, 0);
}

/* It may be dead, so a change to it may be refused. */
static orr_entity any_entity(forest *self)
{
    return self->entities[test_below(&self->rng, self->count)];
}

static void stage_disturbance(forest *self, orr_txn *txn)
{
    const orr_transform step = any_step(self);
    const orr_entity entity = any_entity(self);
    switch (test_below(&self->rng, 6)) {
    case 0:
        (void)orr_set(txn, entity, ORR_LOCAL_TRANSFORM, &step, sizeof step);
        break;
    case 1:
        (void)orr_add(txn, entity, ORR_LOCAL_TRANSFORM, &step, sizeof step);
        break;
    case 2:
        (void)orr_remove(txn, entity, ORR_LOCAL_TRANSFORM);
        break;
    case 3:
        (void)orr_reparent(txn, entity, any_entity(self), 0);
        break;
    case 4:
        (void)orr_reparent(txn, entity, ORR_NONE, 0);
        break;
    default:
        (void)orr_destroy(txn, entity, ORR_KEEP_CHILDREN);
    }
}

static void move_all_in_place(const forest *self)
{
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(self->mover, NULL, &batch));
    while (orr_batch_next(batch)) {
        orr_transform *transforms = orr_batch_write(batch, 0);
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            transforms[row].position[0]++;
        }
    }
    EXPECT_OK(orr_batch_close(batch));
}

static void expect_fresh_matrix(const forest *self, orr_entity entity)
{
    orr_txn *txn;
    orr_matrix stored;
    orr_matrix fresh;
    EXPECT_OK(orr_txn_begin(self->db, NULL, &txn));
    EXPECT_OK(orr_get(txn, entity, ORR_LOCAL_TO_WORLD, &stored, sizeof stored));
    EXPECT_OK(orr_world_pose(txn, entity, &fresh));
    EXPECT_EQ(stored.m[12], fresh.m[12]);
    orr_txn_rollback(txn);
}

static void add_link(forest *self)
{
    const orr_transform step = any_step(self);
    const bool has_pose = test_below(&self->rng, 8) != 0;
    orr_entity *entity = &self->entities[self->count];
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(self->db, NULL, &txn));
    if (self->count > 0 && test_below(&self->rng, 2)) {
        stage_disturbance(self, txn);
    }
    EXPECT_OK(orr_spawn(txn, 0, entity));
    if (has_pose) {
        EXPECT_OK(orr_add(txn, *entity, ORR_LOCAL_TRANSFORM, &step, sizeof step));
    }
    if (self->count > 0) {
        (void)orr_reparent(txn, *entity, test_below(&self->rng, 4) ? entity[-1] : any_entity(self),
                           0);
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
    if (has_pose) {
        expect_fresh_matrix(self, *entity);
    }
    self->count++;
}

START_TEST(a_new_matrix_rests_on_its_ancestors_as_they_stand)
{
    forest self = {.rng = test_rng_start(0)};
    const orr_term term = {ORR_LOCAL_TRANSFORM, ORR_WRITE};
    EXPECT_OK(orr_open(NULL, &ORR_INIT(orr_options, .workers = 1), &self.db));
    EXPECT_OK(orr_query_create(self.db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1),
                               &self.mover));
    for (size_t round = 0; round < test_scale(150); round++) {
        for (self.count = 0; self.count < MOST_ENTITIES;) {
            add_link(&self);
            const uint32_t choice = test_below(&self.rng, 20);
            if (choice == 0) {
                move_all_in_place(&self);
            } else if (choice == 1) {
                EXPECT_OK(orr_fence(self.db, NULL));
            }
        }
    }
    EXPECT_OK(orr_close(self.db));
}
END_TEST

enum { CHAIN_LENGTH = 300 };

static void link_in(orr_txn *txn, const orr_entity *chain, size_t first, size_t end)
{
    for (size_t at = first; at < end; at++) {
        EXPECT_OK(orr_reparent(txn, chain[at], chain[at - 1], 0));
    }
}

/* Two transactions each join two long chains. The first time round they make one chain, and then a
 * ring, which the last time passes through a spawn. */
START_TEST(a_long_cycle_of_two_commits_is_a_conflict)
{
    orr_entity chain[CHAIN_LENGTH];
    orr_db *db;
    orr_txn *first;
    orr_txn *second;
    EXPECT_OK(orr_open(NULL, &ORR_INIT(orr_options, .workers = 1), &db));
    EXPECT_OK(orr_txn_begin(db, NULL, &first));
    EXPECT_OK(orr_spawn_many(first, 0, CHAIN_LENGTH, NULL, 0, chain));
    link_in(first, chain, 1, 100);
    link_in(first, chain, 101, 200);
    link_in(first, chain, 201, CHAIN_LENGTH);
    EXPECT_OK(orr_txn_commit(first, NULL));

    EXPECT_OK(orr_txn_begin(db, NULL, &first));
    EXPECT_OK(orr_txn_begin(db, NULL, &second));
    link_in(first, chain, 100, 101);
    link_in(second, chain, 200, 201);
    orr_entity last = chain[CHAIN_LENGTH - 1];
    if (_i == 2) {
        EXPECT_OK(orr_spawn(second, 0, &last));
        EXPECT_OK(orr_reparent(second, last, chain[CHAIN_LENGTH - 1], 0));
    }
    EXPECT_OK(orr_reparent(second, chain[0], _i > 0 ? last : ORR_NONE, 0));
    EXPECT_OK(orr_txn_commit(first, NULL));
    EXPECT_STATUS(orr_txn_commit(second, NULL), _i > 0 ? ORR_CONFLICT : ORR_OK);
    EXPECT_OK(orr_close(db));
}
END_TEST

void test_register(void)
{
    test_add_loop(a_long_cycle_of_two_commits_is_a_conflict, 3);
    test_add(a_new_matrix_rests_on_its_ancestors_as_they_stand);
}
