#include "tests/support/allocator.h"
#include "tests/support/game_db.h"

#include <pthread.h>
#include <stdlib.h>

#ifdef ORR_SANITIZED
enum { CHAIN_DEPTH = 10000, BROOD_SIZE = 20000, SMALL_STACK = 512 << 10 };
#else
enum { CHAIN_DEPTH = 100000, BROOD_SIZE = 1000000, SMALL_STACK = 128 << 10 };
#endif

static orr_entity stage_at(orr_txn *txn, orr_archetype archetype, orr_entity parent, float x)
{
    orr_entity entity;
    const orr_values local = {ORR_LOCAL_TRANSFORM, sizeof(orr_transform),
                              &ORR_TRANSFORM_AT(x, 0, 0)};
    EXPECT_OK(orr_spawn_many(txn, archetype, 1, &local, 1, &entity));
    EXPECT_OK(orr_reparent(txn, entity, parent, 0));
    return entity;
}

static orr_entity spawn_at(orr_db *db, orr_entity parent, float x)
{
    orr_txn *txn = game_begin(db);
    const orr_entity entity = stage_at(txn, VEHICLE, parent, x);
    game_commit(txn);
    return entity;
}

static void move_to(orr_db *db, orr_entity entity, float x)
{
    game_write(db, WRITE_TRANSACTION, entity, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(x, 0, 0));
}

static float stored_x(orr_db *db, orr_entity entity)
{
    orr_matrix matrix;
    game_read(db, entity, ORR_LOCAL_TO_WORLD, &matrix);
    return matrix.m[12];
}

static orr_matrix fresh_pose(orr_db *db, orr_entity entity)
{
    orr_matrix matrix;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_world_pose(txn, entity, &matrix));
    orr_txn_rollback(txn);
    return matrix;
}

START_TEST(no_entity_becomes_its_own_ancestor)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity a = game_spawn(db, NODE), b = game_spawn(db, NODE);
    orr_txn *first = game_begin(db), *second = game_begin(db);
    EXPECT_REFUSED(orr_reparent(first, a, a, 0), ORR_CYCLE, "its own ancestor");
    EXPECT_OK(orr_reparent(first, a, b, 0));
    EXPECT_STATUS(orr_reparent(first, b, a, 0), ORR_CYCLE);
    EXPECT_OK(orr_reparent(second, b, a, 0));
    game_commit(first);
    EXPECT_STATUS(orr_txn_commit(second, NULL), ORR_CONFLICT);
    EXPECT_EQ(game_parent(db, a), b);
    EXPECT_EQ(game_parent(db, b), ORR_NONE);
    game_close(db);
}
END_TEST

START_TEST(detaching_keeps_the_local_pose_or_on_request_the_world_pose)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity child = spawn_at(db, spawn_at(db, ORR_NONE, 10), 1);
    game_reparent(db, child, ORR_NONE, _i ? ORR_KEEP_WORLD : 0);
    EXPECT(stored_x(db, child) == 11);
    EXPECT(fresh_pose(db, child).m[12] == (_i ? 11 : 1));
    game_fence(db);
    EXPECT(stored_x(db, child) == (_i ? 11 : 1));
    EXPECT(!game_has(db, child, ORR_PARENT));
    game_close(db);
}
END_TEST

START_TEST(moving_a_root_moves_its_chain_in_the_tree_at_the_same_fence)
{
    orr_db *db = game_open(test_path("db"), NULL);
    orr_entity chain[3];
    for (size_t at = 0; at < 3; at++) {
        chain[at] = spawn_at(db, at > 0 ? chain[at - 1] : ORR_NONE, 1);
    }
    game_fence(db);
    game_write(db, (write_path)_i, chain[0], ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(10, 0, 0));
    EXPECT_EQ(game_at(db, HULL, 3, 0, 0), chain[2]);
    game_fence(db);
    for (int opening = 0; opening < 2; opening++) {
        for (size_t at = 0; at < 3; at++) {
            EXPECT(stored_x(db, chain[at]) == (float)(10 + at));
            EXPECT_EQ(game_at(db, HULL, (double)(10 + at), 0, 0), chain[at]);
            EXPECT_EQ(game_at(db, HULL, (double)(1 + at), 0, 0), ORR_NONE);
        }
        game_close(db);
        db = opening == 0 ? game_open(test_path("db"), NULL) : NULL;
    }
}
END_TEST

START_TEST(a_new_child_is_never_seen_at_the_origin)
{
    orr_db *db = game_open(NULL, NULL);
    orr_observer *observer;
    orr_events events = ORR_INIT(orr_events);
    EXPECT_OK(orr_observer_create(
        db, &ORR_INIT(orr_observer_desc, .component = HULL, .enter_radius = 10), &observer));
    orr_txn *txn = game_begin(db);
    const orr_entity child = stage_at(txn, VEHICLE, stage_at(txn, VEHICLE, ORR_NONE, 100), 1);
    orr_matrix staged;
    EXPECT_OK(orr_get(txn, child, ORR_LOCAL_TO_WORLD, &staged, sizeof staged));
    EXPECT(staged.m[12] == 101);
    game_commit(txn);
    EXPECT(stored_x(db, child) == 101);
    EXPECT_EQ(game_at(db, HULL, 101, 0, 0), child);
    game_fence(db);
    EXPECT_OK(orr_observer_poll(observer, &events));
    EXPECT_EQ(events.count, 0);
    game_close(db);
}
END_TEST

START_TEST(a_new_child_follows_a_parent_that_has_moved_since_the_fence)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity root = spawn_at(db, ORR_NONE, 0), parent = spawn_at(db, root, 1);
    game_fence(db);
    game_write(db, (write_path)_i, root, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(50, 0, 0));
    const orr_entity child = spawn_at(db, parent, 1);
    EXPECT(stored_x(db, child) == 52);
    move_to(db, root, 0);
    game_fence(db);
    EXPECT(stored_x(db, child) == 2);
    game_close(db);
}
END_TEST

START_TEST(a_detached_rider_outlives_the_vehicle)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity vehicle = spawn_at(db, ORR_NONE, 10);
    const orr_entity rider = spawn_at(db, vehicle, 1), turret = spawn_at(db, vehicle, 2);
    orr_commands *commands;
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_OK(orr_commands_reparent(commands, rider, ORR_NONE, ORR_KEEP_WORLD));
    EXPECT_OK(orr_commands_destroy(commands, vehicle, 0));
    EXPECT_OK(orr_commands_play(commands, NULL));
    game_fence(db);
    EXPECT(stored_x(db, rider) == 11);
    EXPECT(!game_is_alive(db, vehicle) && !game_is_alive(db, turret));
    game_close(db);
}
END_TEST

START_TEST(no_world_pose_is_kept_under_a_scale_of_zero)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity flat = spawn_at(db, ORR_NONE, 0), child = spawn_at(db, ORR_NONE, 5);
    game_write(db, WRITE_TRANSACTION, flat, ORR_LOCAL_TRANSFORM,
               &(orr_transform){.rotation = {0, 0, 0, 1}});
    const uint64_t hash = test_hash(db);
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(orr_reparent(txn, child, flat, ORR_KEEP_WORLD), ORR_INVALID, "scale of 0");
    game_commit(txn);
    EXPECT_EQ(test_hash(db), hash);
    game_close(db);
}
END_TEST

START_TEST(a_local_field_is_scaled_and_turned_with_its_ancestors)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity tank = game_spawn(db, NODE), turret = spawn_at(db, tank, 5);
    const orr_transform quarter_turn = {{100, 0, 0}, 4, {0, 0, 1, 1}};
    game_write(db, WRITE_COLUMN, tank, ORR_LOCAL_TRANSFORM, &quarter_turn);
    game_fence(db);
    EXPECT_EQ(game_at(db, HULL, 101.9, 21.9, 1.9), turret);
    EXPECT_EQ(game_at(db, HULL, 100, 22.1, 0), ORR_NONE);

    game_remove(db, tank, ORR_LOCAL_TRANSFORM);
    game_fence(db);
    EXPECT_EQ(game_at(db, HULL, 5, 0, 0), turret);
    game_remove(db, turret, ORR_LOCAL_TRANSFORM);
    game_fence(db);
    EXPECT_EQ(game_at(db, HULL, 0, 0, 0), turret);
    game_close(db);
}
END_TEST

START_TEST(children_are_listed_in_id_order)
{
    orr_db *db = game_open(NULL, NULL);
    orr_entity children[7];
    orr_results listed = ORR_INIT(orr_results);
    size_t depth;
    const orr_entity parent = spawn_at(db, spawn_at(db, ORR_NONE, 0), 0);
    game_spawn_many(db, 0, 7, children);
    for (size_t at = 0; at < 7; at++) {
        game_reparent(db, children[at * 3 % 7], parent, 0);
    }
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_children_of(txn, parent, &listed));
    EXPECT(listed.count == 7 && memcmp(listed.entities, children, sizeof children) == 0);
    EXPECT_OK(orr_depth_of(txn, children[0], &depth));
    EXPECT_EQ(depth, 2);
    EXPECT_STATUS(orr_world_pose(txn, children[0], &(orr_matrix){{0}}), ORR_NO_COMPONENT);
    orr_results_free(&listed);
    game_close(db);
}
END_TEST

static void shift_all(orr_batch *batch, void *context)
{
    orr_transform *locals = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        locals[row].position[0] += *(const float *)context;
    }
}

START_TEST(the_pass_skips_what_has_not_moved_and_counts_the_rest)
{
    enum { FAMILIES = 10000 };
    orr_db *db = game_open(NULL, &ORR_INIT(orr_options, .workers = 1 + (uint32_t)_i));
    orr_txn *txn = game_begin(db);
    for (size_t family = 0; family < FAMILIES; family++) {
        stage_at(txn, NODE, stage_at(txn, NODE, ORR_NONE, 1), 1);
    }
    /* A root alone in its chunk, over a chain that shares a chunk with others. */
    const orr_entity lone = stage_at(txn, VEHICLE, ORR_NONE, 0);
    const orr_entity tip = stage_at(txn, NODE, stage_at(txn, NODE, lone, 1), 1);
    game_commit(txn);
    game_fence(db);

    orr_fence_stats stats = game_fence(db);
    EXPECT_EQ(stats.transforms_recomputed + stats.transform_levels + stats.checked, 0);

    move_to(db, lone, 7);
    stats = game_fence(db);
    EXPECT(stats.transforms_recomputed == 3 && stats.transform_levels == 3);
    EXPECT_EQ(stats.transform_barriers, 0);
    EXPECT(stored_x(db, tip) == 9);

    move_to(db, lone, 7);
    EXPECT_EQ(game_fence(db).transforms_recomputed, 1);

    orr_query *all = QUERY(db, {ORR_LOCAL_TRANSFORM, ORR_WRITE});
    for (int round = 1; round <= 3; round++) {
        game_iterate(all, NULL, shift_all, &(float){1});
        stats = game_fence(db);
        EXPECT(stats.transforms_recomputed == 2 * FAMILIES + 3 && stats.transform_levels == 3);
        EXPECT_EQ(stats.transform_barriers, _i ? 2 : 0);
        EXPECT(stored_x(db, tip) == (float)(9 + 3 * round));
    }
    game_close(db);
}
END_TEST

START_TEST(a_matrix_that_comes_out_the_same_does_not_count_as_changed)
{
    orr_db *db = game_open(NULL, NULL);
    spawn_at(db, spawn_at(db, ORR_NONE, 1), 1);
    orr_query *all = QUERY(db, {ORR_LOCAL_TRANSFORM, ORR_WRITE});
    orr_query *changed = QUERY(db, {ORR_LOCAL_TO_WORLD, ORR_CHANGED});
    game_fence(db);
    EXPECT_EQ(game_iterate(changed, NULL, NULL, NULL), 2);
    for (int round = 0; round < 4; round++) {
        game_iterate(all, NULL, shift_all, &(float){(float)(round % 2)});
        EXPECT_EQ(game_fence(db).checked, round % 2 * 2);
        EXPECT_EQ(game_iterate(changed, NULL, NULL, NULL), round % 2 * 2);
    }
    game_close(db);
}
END_TEST

typedef enum big_shape { CHAIN_DOWNWARDS, CHAIN_UPWARDS, BROOD, BIG_SHAPES } big_shape;

static void *live_and_die(void *argument)
{
    const big_shape shape = *(const big_shape *)argument;
    const size_t links = test_scale(shape == BROOD ? BROOD_SIZE : CHAIN_DEPTH);
    orr_entity *entities = malloc((links + 1) * sizeof *entities);
    orr_db *db = game_open(NULL, NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn_many(txn, NODE, links + 1, NULL, 0, entities));
    for (size_t at = 0; at < links; at++) {
        const size_t child = shape == CHAIN_UPWARDS ? links - at : at + 1;
        EXPECT_OK(orr_reparent(txn, entities[child], entities[shape == BROOD ? 0 : child - 1], 0));
    }
    EXPECT_STATUS(orr_reparent(txn, entities[0], entities[links], 0), ORR_CYCLE);
    game_commit(txn);
    game_fence(db);

    move_to(db, entities[0], 5);
    EXPECT(fresh_pose(db, entities[links]).m[12] == 5);
    const orr_fence_stats stats = game_fence(db);
    EXPECT_EQ(stats.transforms_recomputed, links + 1);
    EXPECT_EQ(stats.transform_levels, shape == BROOD ? 2 : links + 1);
    EXPECT_EQ(test_stats(db).hierarchy_depth, stats.transform_levels - 1);
    EXPECT(stored_x(db, entities[links]) == 5);

    game_destroy(db, entities[0]);
    EXPECT_EQ(test_stats(db).entities, 0);
    game_close(db);
    free(entities);
    return NULL;
}

START_TEST(huge_hierarchies_are_built_moved_and_destroyed_on_a_small_stack)
{
    big_shape shape = (big_shape)_i;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    EXPECT_EQ(pthread_attr_setstacksize(&attributes, SMALL_STACK), 0);
    EXPECT_EQ(pthread_create(&thread, &attributes, live_and_die, &shape), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}
END_TEST

static orr_entity hull_at(orr_txn *txn, double x)
{
    orr_entity hit = ORR_NONE;
    EXPECT_OK(orr_search_radius(txn, HULL, (const double[]){x, 0, 0}, 0, NULL,
                                &ORR_INIT(orr_results, .entities = &hit, .capacity = 1)));
    return hit;
}

/* Placing an entity allocates, so the count shows whether each search places all of them again. */
START_TEST(searches_between_staged_moves_place_again_only_what_was_carried)
{
    enum { TANKS = 500 };
    test_allocator allocator = {0};
    orr_db *db =
        game_open(NULL, &ORR_INIT(orr_options, .allocate = test_allocate, .release = test_release,
                                  .allocator_context = &allocator));
    orr_txn *txn = game_begin(db);
    const orr_entity convoy = stage_at(txn, NODE, ORR_NONE, 0);
    orr_entity gun = ORR_NONE;
    for (int at = 1; at <= TANKS; at++) {
        const orr_entity tank = stage_at(txn, NODE, convoy, 0);
        gun = stage_at(txn, VEHICLE, stage_at(txn, VEHICLE, tank, 2), 2);
        EXPECT_EQ(hull_at(txn, 4), gun);
        EXPECT_OK(orr_set(txn, tank, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(10 * (float)at, 0, 0),
                          sizeof(orr_transform)));
        EXPECT_EQ(hull_at(txn, 10 * at + 4), gun);
    }
    EXPECT(allocator.calls < (size_t)50 * TANKS);
    EXPECT_OK(orr_set(txn, convoy, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(100, 0, 0),
                      sizeof(orr_transform)));
    EXPECT_EQ(hull_at(txn, 10 * TANKS + 104), gun);
    EXPECT_EQ(hull_at(txn, 14), ORR_NONE);
    game_commit(txn);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(no_entity_becomes_its_own_ancestor);
    test_add_loop(detaching_keeps_the_local_pose_or_on_request_the_world_pose, 2);
    test_add_loop(moving_a_root_moves_its_chain_in_the_tree_at_the_same_fence, WRITE_PATHS);
    test_add(a_new_child_is_never_seen_at_the_origin);
    test_add_loop(a_new_child_follows_a_parent_that_has_moved_since_the_fence, WRITE_PATHS);
    test_add(a_detached_rider_outlives_the_vehicle);
    test_add(no_world_pose_is_kept_under_a_scale_of_zero);
    test_add(a_local_field_is_scaled_and_turned_with_its_ancestors);
    test_add(children_are_listed_in_id_order);
    test_add_loop(the_pass_skips_what_has_not_moved_and_counts_the_rest, 2);
    test_add(a_matrix_that_comes_out_the_same_does_not_count_as_changed);
    test_add_loop(huge_hierarchies_are_built_moved_and_destroyed_on_a_small_stack, BIG_SHAPES);
    test_add(searches_between_staged_moves_place_again_only_what_was_carried);
}
