/* Calls that give way answer exactly, whatever commits and fences they let by. A hook makes those
 * at every chance. */
#include "tests/txn/cell_model.h"

START_TEST(answers_match_the_model_across_every_chance_to_give_way)
{
    static const uint32_t odds[] = {0, 1, 4, 40, 400};
    const bool shrinks = _i == 4;
    for (size_t round = 0; round < test_scale(shrinks ? 1 : 4); round++) {
        open_database(round * ORR_COUNT_OF(odds) + (size_t)_i, 0);
        populate();
        the.commit_odds = odds[_i];
        the.shrinks_left = shrinks ? 2 : 0;
        for (size_t step = 1; step <= 240; step++) {
            orr_yield_hook = meddle;
            take_step();
            if (step % 80 == 0) {
                stop_deferring();
                begin_view();
            }
        }
        EXPECT(the.hook_calls > 1000 && the.shrinks_left == 0);
        close_database();
    }
}
END_TEST

/* New children join the head of a list, so a walk of it is among these. */
static void move_newest_children(void)
{
    the.allocator.fail_at = 0;
    if (the.hook_calls++ == 0) {
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        reparent(&the.world, 1, NO_CELL);
        for (int at = 2; at < FIRST_CELLS / 2; at++) {
            reparent(&the.world, FIRST_CELLS + 1 - at, 1);
        }
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    }
}

START_TEST(a_walk_does_not_follow_a_child_to_another_parent)
{
    open_database(0, 0);
    populate();
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    for (int at = 1; at < FIRST_CELLS; at++) {
        reparent(&the.world, at, NO_CELL);
    }
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    for (int at = 1; at < FIRST_CELLS; at++) {
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        reparent(&the.world, at, 0);
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    }
    begin_view();
    orr_yield_hook = move_newest_children;
    check_family(0);
    EXPECT(the.hook_calls > 0);
    close_database();
}
END_TEST

static void move(int at, int times)
{
    while (times-- > 0) {
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        toggle(&the.world, at, 1);
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    }
}

/* The first two cells are the last rows of their table. They change places, and later the second
 * leaves, which puts the first back with no entry in the history. */
static void swap_and_restore(void)
{
    the.allocator.fail_at = 0;
    if (the.hook_calls == the.swap_call) {
        move(0, 8);
    } else if (the.hook_calls == the.restore_call) {
        move(1, 1);
    }
    the.hook_calls++;
}

START_TEST(a_query_sees_a_change_to_a_row_that_left_and_came_back)
{
    open_database(0, 0);
    populate();
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    reparent(&the.world, 1, NO_CELL);
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    move(0, 2);
    move(1, 2);
    begin_view();
    toggle(&the.view, 0, 0);
    check_query(false);
    for (int key = 0; key < 4; key++) {
        set_key(&the.view, 2, key);
    }
    toggle(&the.view, 0, 0);
    the.swap_call = (size_t)_i % 2;
    the.restore_call = 2 + (size_t)_i / 2;
    orr_yield_hook = swap_and_restore;
    check_query(false);
    close_database();
}
END_TEST

static void reheat(void)
{
    if (below(the.commit_odds) == 0) {
        const uint32_t at = below(FIRST_CELLS);
        the.heats[at] = below(KEYS);
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        EXPECT_OK(orr_set(the.world.txn, the.ids[at], the.heat, &the.heats[at], sizeof(int64_t)));
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
        EXPECT_OK(orr_fence(the.db, NULL));
        the.hook_calls++;
    }
}

/* A fence also moves entries into the runs that the transaction's destroys have hidden. */
START_TEST(a_range_of_in_place_keys_is_as_of_one_fence)
{
    open_database(0, 0);
    populate();
    for (int at = FIRST_CELLS / 4; at < FIRST_CELLS * 3 / 4; at++) {
        EXPECT_OK(orr_destroy(the.view.txn, the.ids[at], ORR_KEEP_CHILDREN));
        the.view.cells[at].is_alive = false;
    }
    orr_yield_hook = reheat;
    for (size_t round = 0; round < test_scale(300); round++) {
        id_list wanted = {0};
        the.commit_odds = round % 2 == 0 ? 2 : 100;
        EXPECT_OK(orr_find_range(the.view.txn, the.heat, "key", NULL, &the.results));
        for (int64_t heat = 0; heat < KEYS; heat++) {
            const size_t first = wanted.count;
            for (int at = 0; at < FIRST_CELLS; at++) {
                add_if(&wanted, at, the.heats[at] == heat);
            }
            sort_from(&wanted, first);
        }
        expect_results(&wanted);
    }
    EXPECT(the.hook_calls > 100);
    close_database();
}
END_TEST

static orr_status ask_one_kind(int kind)
{
    orr_batch *batch;
    switch (kind) {
    case 0:
        return orr_find_range(the.view.txn, the.key, "key", NULL, &the.results);
    case 1:
        return orr_search_radius(the.view.txn, the.spot, (double[2]){0}, KEYS, NULL, &the.results);
    case 2:
        return orr_children_of(the.view.txn, the.ids[0], &the.results);
    case 3:
        return orr_destroy(the.view.txn, the.ids[0], 0);
    default: {
        const orr_status status = orr_batch_open(the.untagged, the.view.txn, &batch);
        return status == ORR_OK ? orr_batch_close(batch) : status;
    }
    }
}

enum { KINDS = 5 };

/* It adds more for every call to catch up with than a slice takes away. */
static void flood(void)
{
    orr_entity spawned[6];
    EXPECT(++the.hook_calls < 20000);
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    EXPECT_OK(orr_spawn_many(the.world.txn, the.thing, ORR_COUNT_OF(spawned), NULL, 0, spawned));
    for (size_t at = 0; at < ORR_COUNT_OF(spawned); at++) {
        const int64_t key = KEYS + (int64_t)the.hook_calls;
        EXPECT_OK(orr_set(the.world.txn, spawned[at], the.key, &key, sizeof key));
        EXPECT_OK(orr_reparent(the.world.txn, spawned[at], the.ids[0], 0));
    }
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
}

START_TEST(a_call_ends_though_a_writer_outruns_it)
{
    open_database(0, 0);
    populate();
    flood();
    orr_yield_hook = flood;
    EXPECT_OK(ask_one_kind(_i));
    EXPECT(the.hook_calls > 1);
    close_database();
}
END_TEST

static void outdate(void)
{
    orr_entity entity;
    for (int round = 0; round < 2000 && the.hook_calls == 0; round++) {
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        EXPECT_OK(orr_spawn(the.world.txn, the.thing, &entity));
        EXPECT_OK(orr_spawn_many(the.world.txn, 0, 20, NULL, 0, NULL));
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    }
    the.hook_calls++;
}

START_TEST(a_snapshot_that_grows_too_old_in_mid_call_says_so)
{
    open_database(0, 1 << 20);
    populate();
    flood();
    the.hook_calls = 0;
    orr_yield_hook = outdate;
    EXPECT_STATUS(ask_one_kind(_i), ORR_TOO_OLD);
    EXPECT_EQ(orr_latches_here, 0);
    EXPECT_STATUS(ask_one_kind(_i), ORR_TOO_OLD);
    close_database();
}
END_TEST

void test_register(void)
{
    test_add_loop(answers_match_the_model_across_every_chance_to_give_way, 5);
    test_add(a_walk_does_not_follow_a_child_to_another_parent);
    test_add_loop(a_query_sees_a_change_to_a_row_that_left_and_came_back, 8);
    test_add(a_range_of_in_place_keys_is_as_of_one_fence);
    test_add_loop(a_call_ends_though_a_writer_outruns_it, KINDS);
    test_add_loop(a_snapshot_that_grows_too_old_in_mid_call_says_so, KINDS);
}
