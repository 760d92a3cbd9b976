/* What a transaction remembers of the entries that it hides never covers one that it sees. */
#include "tests/txn/cell_model.h"

/* Each has its number as its key. */
static void open_with_cells(int count, bool are_children)
{
    open_database(0, 0);
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    EXPECT_OK(orr_spawn_many(the.world.txn, the.thing, (size_t)count, NULL, 0, the.ids));
    the.used = count;
    for (int at = 0; at < count; at++) {
        the.world.cells[at] = (cell){.is_alive = true, .parent = NO_CELL};
        set_key(&the.world, at, at);
        if (are_children && at > 0) {
            reparent(&the.world, at, 0);
        }
    }
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
}

/* Key 20 is in both layers, and on the way down `_i` hidden entries come before it. */
START_TEST(a_gap_does_not_cover_a_deferred_entry)
{
    open_with_cells(60, false);
    EXPECT_OK(orr_batch_open(the.stored, NULL, &the.deferring));
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    set_key(&the.world, 59, 58);
    set_key(&the.world, 20, 20);
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    begin_view();
    for (int at = 8; at <= 20 + _i; at++) {
        if (at != 20) {
            set_key(&the.view, at, 55);
        }
    }
    for (int again = 0; again < 2; again++) {
        check_range(0, 40, 0, false);
        check_range(0, 40, 0, true);
        stop_deferring();
        EXPECT_OK(orr_fence(the.db, NULL));
    }
    close_database();
}
END_TEST

static orr_status list_children(void *argument, orr_txn *txn)
{
    (void)argument;
    return orr_children_of(txn, the.ids[0], &the.results);
}

static orr_status detach_and_fail(void *argument, orr_txn *txn)
{
    for (int at = 1; at < 20; at++) {
        EXPECT_OK(orr_reparent(txn, the.ids[at], ORR_NONE, 0));
    }
    EXPECT_OK(list_children(argument, txn));
    return ORR_CANCELLED;
}

START_TEST(a_rollback_brings_children_back)
{
    const bool destroys = _i;
    orr_commands *commands;
    orr_stats stats = ORR_INIT(orr_stats);
    open_with_cells(21, true);
    EXPECT_OK(orr_commands_begin(the.db, &commands));
    EXPECT_OK(orr_commands_transact(commands, detach_and_fail, NULL, 0));
    EXPECT_OK(destroys ? orr_commands_destroy(commands, the.ids[0], 0)
                       : orr_commands_transact(commands, list_children, NULL, 0));
    EXPECT_OK(orr_commands_play(commands, NULL));
    EXPECT_OK(orr_get_stats(the.db, &stats));
    EXPECT_EQ(stats.entities, destroys ? 0 : 21);
    EXPECT_EQ(the.results.count, destroys ? 1 : 20);
    close_database();
}
END_TEST

void test_register(void)
{
    test_add_loop(a_gap_does_not_cover_a_deferred_entry, 12);
    test_add_loop(a_rollback_brings_children_back, 2);
}
