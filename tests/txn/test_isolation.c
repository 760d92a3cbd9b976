/* The anomalies that snapshot isolation rules out, as Adya names them, and what it costs. */
#include "tests/support/sample_db.h"

static orr_db *db;
static orr_entity x;
static orr_entity y;

/* While an iteration reads Purse, commits of it take another path, through the overlay. Each test
 * that commits only values runs both ways. */
static orr_query *reading;

static void start_with(const orr_options *options, int beside_iteration)
{
    db = sample_open(NULL, options);
    x = sample_spawn_now(db, TRADER, 10);
    y = sample_spawn_now(db, TRADER, 20);
    reading = sample_query(db, PURSE, ORR_READ);
    if (beside_iteration) {
        orr_batch *batch;
        EXPECT_OK(orr_batch_open(reading, NULL, &batch));
    }
}

static void start(int beside_iteration)
{
    start_with(NULL, beside_iteration);
}

static void expect_purses(int32_t in_x, int32_t in_y)
{
    EXPECT_EQ(sample_get_now(db, x, PURSE), in_x);
    EXPECT_EQ(sample_get_now(db, y, PURSE), in_y);
}

static void finish_with(int32_t in_x, int32_t in_y)
{
    expect_purses(in_x, in_y);
    orr_query_destroy(reading);
    EXPECT_OK(orr_check(db, NULL, NULL));
    expect_purses(in_x, in_y);
    EXPECT_EQ(test_stats(db).snapshots, 0);
    EXPECT_EQ(test_stats(db).history_bytes, 0);
    EXPECT_OK(orr_close(db));
}

START_TEST(g0_writes_do_not_interleave)
{
    start(_i);
    orr_txn *first = sample_begin(db, 0);
    orr_txn *second = sample_begin(db, 0);
    sample_set(first, x, PURSE, 11);
    sample_set(second, x, PURSE, 12);
    sample_set(second, y, PURSE, 22);
    sample_set(first, y, PURSE, 21);
    sample_commit(first);
    EXPECT_REFUSED(orr_txn_commit(second, NULL), ORR_CONFLICT, "Purse");
    EXPECT_EQ(test_stats(db).conflicts, 1);
    finish_with(11, 21);
}
END_TEST

START_TEST(g1a_a_rolled_back_write_is_never_read)
{
    start(_i);
    orr_txn *writer = sample_begin(db, 0);
    orr_txn *reader = sample_begin(db, 0);
    sample_set(writer, x, PURSE, 101);
    EXPECT_EQ(sample_get(reader, x, PURSE), 10);
    orr_txn_rollback(writer);
    EXPECT_EQ(sample_get(reader, x, PURSE), 10);
    sample_commit(reader);
    finish_with(10, 20);
}
END_TEST

START_TEST(g1b_an_intermediate_write_is_never_read)
{
    start(_i);
    orr_txn *writer = sample_begin(db, 0);
    sample_set(writer, x, PURSE, 101);
    orr_txn *reader = sample_begin(db, 0);
    EXPECT_EQ(sample_get(reader, x, PURSE), 10);
    sample_set(writer, x, PURSE, 11);
    sample_commit(writer);
    EXPECT_EQ(sample_get(reader, x, PURSE), 10);
    EXPECT_EQ(sample_holder_of(reader, PURSE, 101), ORR_NONE);
    sample_commit(reader);
    finish_with(11, 20);
}
END_TEST

START_TEST(g1c_two_transactions_do_not_read_each_other)
{
    start(_i);
    orr_txn *first = sample_begin(db, 0);
    orr_txn *second = sample_begin(db, 0);
    sample_set(first, x, PURSE, 11);
    sample_set(second, y, PURSE, 22);
    EXPECT_EQ(sample_get(first, y, PURSE), 20);
    sample_commit(first);
    EXPECT_EQ(sample_get(second, x, PURSE), 10);
    sample_commit(second);
    finish_with(11, 22);
}
END_TEST

START_TEST(otv_an_observed_transaction_does_not_vanish)
{
    start(_i);
    orr_txn *writer = sample_begin(db, 0);
    sample_set(writer, x, PURSE, 11);
    sample_set(writer, y, PURSE, 19);
    sample_commit(writer);
    orr_txn *reader = sample_begin(db, ORR_TXN_READ_ONLY);
    EXPECT_EQ(sample_get(reader, x, PURSE), 11);
    writer = sample_begin(db, 0);
    sample_set(writer, x, PURSE, 12);
    sample_set(writer, y, PURSE, 18);
    sample_commit(writer);
    EXPECT_EQ(sample_get(reader, y, PURSE), 19);
    EXPECT_EQ(sample_get(reader, x, PURSE), 11);
    sample_commit(reader);
    finish_with(12, 18);
}
END_TEST

START_TEST(pmp_a_predicate_keeps_its_answer)
{
    start(0);
    orr_txn *reader = sample_begin(db, ORR_TXN_READ_ONLY);
    for (int round = 0; round < 3; round++) {
        EXPECT_EQ(sample_holder_of(reader, PURSE, 30), ORR_NONE);
        EXPECT_EQ(sample_holder_of(reader, PURSE, 10), x);
        EXPECT_EQ(sample_count_between(reader, SPOT, 25, 35), 0);
        EXPECT_EQ(sample_count_between(reader, SPOT, 5, 25), 2);
        EXPECT_EQ(sample_total(reading, reader), 30);
        sample_spawn_now(db, TRADER, 30);
        sample_set_now(db, x, PURSE, 30);
        sample_set_now(db, y, SPOT, 30);
    }
    sample_commit(reader);
    finish_with(30, 20);
}
END_TEST

START_TEST(pmp_a_write_by_predicate_conflicts)
{
    start(0);
    orr_txn *destroyer = sample_begin(db, 0);
    sample_set_now(db, y, PURSE, 30);
    EXPECT_OK(orr_destroy(destroyer, sample_holder_of(destroyer, PURSE, 20), 0));
    EXPECT_STATUS(orr_txn_commit(destroyer, NULL), ORR_CONFLICT);
    finish_with(10, 30);
}
END_TEST

START_TEST(p4_an_update_is_not_lost)
{
    start(_i);
    orr_txn *first = sample_begin(db, 0);
    orr_txn *second = sample_begin(db, 0);
    sample_set(first, x, PURSE, sample_get(first, x, PURSE) + 1);
    sample_set(second, x, PURSE, sample_get(second, x, PURSE) + 1);
    sample_commit(second);
    EXPECT_STATUS(orr_txn_commit(first, NULL), ORR_CONFLICT);
    finish_with(11, 20);
}
END_TEST

START_TEST(g_single_reads_are_not_skewed)
{
    start(_i);
    orr_txn *reader = sample_begin(db, 0);
    EXPECT_EQ(sample_get(reader, x, PURSE), 10);
    orr_txn *writer = sample_begin(db, 0);
    sample_set(writer, x, PURSE, 12);
    sample_set(writer, y, PURSE, 18);
    sample_commit(writer);
    EXPECT_EQ(sample_get(reader, y, PURSE), 20);
    sample_commit(reader);
    finish_with(12, 18);
}
END_TEST

/* Each takes 25 from its own purse, if the two together can stand it. */
static orr_status overdraw_from_both(uint32_t flags)
{
    orr_txn *txns[] = {sample_begin(db, flags), sample_begin(db, flags)};
    const orr_entity owners[] = {x, y};
    for (size_t at = 0; at < 2; at++) {
        EXPECT(sample_get(txns[at], x, PURSE) + sample_get(txns[at], y, PURSE) >= 25);
        sample_set(txns[at], owners[at], PURSE, sample_get(txns[at], owners[at], PURSE) - 25);
    }
    sample_commit(txns[0]);
    return orr_txn_commit(txns[1], NULL);
}

START_TEST(write_skew_is_allowed_by_default)
{
    start(_i);
    EXPECT_OK(overdraw_from_both(0));
    finish_with(-15, -5);
}
END_TEST

START_TEST(write_skew_is_prevented_by_validated_reads)
{
    start(_i);
    EXPECT_STATUS(overdraw_from_both(ORR_TXN_VALIDATE_READS), ORR_CONFLICT);
    finish_with(-15, 20);
}
END_TEST

/* Each rival changes the children of x, but for the last two, which leave them as they are. */
enum { ADOPTS, SPAWNS, TAKES_AWAY, DETACHES, DESTROYS, FLAGS_A_CHILD, ADOPTS_ELSEWHERE, RIVALS };

static void change_children(int rival, orr_entity child, orr_entity orphan)
{
    orr_txn *txn = sample_begin(db, 0);
    const orr_entity moved = rival == SPAWNS ? sample_spawn(txn, TRADER, 0) : orphan;
    if (rival <= SPAWNS || rival == ADOPTS_ELSEWHERE) {
        EXPECT_OK(orr_reparent(txn, moved, rival == ADOPTS_ELSEWHERE ? y : x, 0));
    } else if (rival <= DETACHES) {
        EXPECT_OK(orr_reparent(txn, child, rival == DETACHES ? ORR_NONE : y, 0));
    } else {
        EXPECT_OK(rival == DESTROYS ? orr_destroy(txn, child, 0)
                                    : orr_add(txn, child, FLAG, NULL, 0));
    }
    sample_commit(txn);
}

START_TEST(a_validated_child_list_conflicts_when_it_changes)
{
    start(0);
    orr_results children = ORR_INIT(orr_results);
    orr_txn *txn = sample_begin(db, 0);
    const orr_entity child = sample_spawn(txn, TRADER, 0), orphan = sample_spawn(txn, TRADER, 0);
    EXPECT_OK(orr_reparent(txn, child, x, 0));
    sample_commit(txn);

    txn = sample_begin(db, ORR_TXN_VALIDATE_READS);
    EXPECT_OK(orr_children_of(txn, x, &children));
    sample_set(txn, y, PURSE, (int32_t)children.count);
    orr_results_free(&children);
    change_children(_i, child, orphan);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), _i < FLAGS_A_CHILD ? ORR_CONFLICT : ORR_OK);
    finish_with(10, _i < FLAGS_A_CHILD ? 20 : 1);
}
END_TEST

START_TEST(paying_80_twice_out_of_100_conflicts)
{
    start(_i);
    sample_set_now(db, x, PURSE, 100);
    sample_set_now(db, y, PURSE, 0);
    orr_query *purses = sample_query(db, PURSE, ORR_READ);
    orr_txn *before = sample_begin(db, ORR_TXN_READ_ONLY);
    orr_txn *payers[] = {sample_begin(db, 0), sample_begin(db, 0)};
    for (size_t at = 0; at < 2; at++) {
        sample_set(payers[at], x, PURSE, sample_get(payers[at], x, PURSE) - 80);
        sample_set(payers[at], y, PURSE, sample_get(payers[at], y, PURSE) + 80);
    }
    sample_commit(payers[0]);
    orr_txn *after = sample_begin(db, ORR_TXN_READ_ONLY);
    EXPECT_EQ(sample_total(purses, payers[1]), 100);
    EXPECT_STATUS(orr_txn_commit(payers[1], NULL), ORR_CONFLICT);
    EXPECT_EQ(sample_total(purses, before), 100);
    EXPECT_EQ(sample_total(purses, after), 100);
    sample_commit(before);
    sample_commit(after);
    finish_with(20, 80);
}
END_TEST

START_TEST(of_two_logins_to_one_new_account_one_commits)
{
    start(0);
    orr_txn *logins[] = {sample_begin(db, 0), sample_begin(db, 0)};
    const orr_entity account = sample_spawn(logins[0], PLAYER, 7);
    sample_spawn(logins[1], PLAYER, 7);
    sample_commit(logins[0]);
    EXPECT_REFUSED(orr_txn_commit(logins[1], NULL), ORR_CONFLICT, "Account.amount");
    orr_txn *again = sample_begin(db, 0);
    EXPECT_EQ(sample_holder_of(again, ACCOUNT, 7), account);
    sample_spawn(again, PLAYER, 7);
    EXPECT_REFUSED(orr_txn_commit(again, NULL), ORR_DUPLICATE, "Account.amount");
    finish_with(10, 20);
}
END_TEST

START_TEST(a_key_given_up_beside_an_iteration_cannot_be_taken_back)
{
    start(0);
    const orr_entity first = sample_spawn_now(db, PLAYER, 1);
    const orr_entity second = sample_spawn_now(db, PLAYER, 2);
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(sample_query(db, ACCOUNT, ORR_READ), NULL, &batch));
    sample_set_now(db, first, ACCOUNT, 3);
    sample_set_now(db, second, ACCOUNT, 1);
    orr_txn *txn = sample_begin(db, 0);
    sample_set(txn, first, ACCOUNT, 1);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_DUPLICATE);
    EXPECT_OK(orr_batch_close(batch));
    finish_with(10, 20);
}
END_TEST

START_TEST(in_place_values_do_not_conflict_and_the_last_write_wins)
{
    start(0);
    const orr_entity walker = sample_spawn_now(db, WALKER, 1);
    orr_txn *slow = sample_begin(db, ORR_TXN_VALIDATE_READS);
    EXPECT_EQ(sample_get(slow, walker, BODY), 1);
    sample_set_now(db, walker, BODY, 2);
    EXPECT_EQ(sample_get(slow, walker, BODY), 2);
    sample_set(slow, walker, BODY, 3);
    sample_commit(slow);
    EXPECT_EQ(sample_get_now(db, walker, BODY), 3);
    finish_with(10, 20);
}
END_TEST

START_TEST(a_destroyed_entity_keeps_its_last_in_place_value_for_old_snapshots)
{
    start(0);
    const orr_entity walker = sample_spawn_now(db, WALKER, 1);
    orr_txn *old = sample_begin(db, ORR_TXN_READ_ONLY);
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_remove(txn, walker, BODY));
    EXPECT_OK(orr_add(txn, walker, BODY, NULL, 0));
    sample_commit(txn);
    sample_set_now(db, walker, BODY, 2);
    sample_destroy_now(db, walker);
    sample_spawn_now(db, WALKER, 3);
    EXPECT_EQ(sample_get(old, walker, BODY), 2);
    sample_commit(old);
    finish_with(10, 20);
}
END_TEST

START_TEST(a_rolled_back_transaction_leaves_no_trace)
{
    start(0);
    const uint64_t hash = test_hash(db);
    orr_txn *txn = sample_begin(db, 0);
    const orr_entity spawned = sample_spawn(txn, TRADER, 30);
    EXPECT_OK(orr_reparent(txn, x, spawned, 0));
    sample_set(txn, y, PURSE, 21);
    EXPECT_OK(orr_fence(db, NULL));
    for (int rolled_back = 0; rolled_back < 2; rolled_back++) {
        orr_txn *other = sample_begin(db, 0);
        orr_entity parent;
        EXPECT(!sample_is_alive(other, spawned));
        EXPECT_OK(orr_parent_of(other, x, &parent));
        EXPECT_EQ(parent, ORR_NONE);
        EXPECT_EQ(sample_total(reading, other), 30);
        EXPECT(test_hash(db) == hash);
        sample_commit(other);
        orr_txn_rollback(rolled_back ? NULL : txn);
    }
    EXPECT(sample_spawn_now(db, TRADER, 30) != spawned);
    EXPECT(test_hash(db) != hash);
    finish_with(10, 20);
}
END_TEST

/* Leaves one old version each time, since a snapshot is open between every two commits. */
static void count_up(int32_t commits)
{
    for (int32_t amount = 1; amount <= commits; amount++) {
        orr_txn *between = sample_begin(db, ORR_TXN_READ_ONLY);
        sample_set_now(db, x, PURSE, amount);
        sample_commit(between);
    }
}

START_TEST(past_the_cap_only_the_oldest_snapshot_is_too_old)
{
    start_with(&ORR_INIT(orr_options, .history_bytes = 4096), _i);
    orr_query *purses = sample_query(db, PURSE, ORR_READ);
    orr_results results = ORR_INIT(orr_results);
    orr_batch *batch;
    orr_txn *old = sample_begin(db, 0);
    sample_set(old, y, PURSE, 21);
    EXPECT_OK(orr_batch_open(purses, old, &batch));
    count_up(60);
    EXPECT_EQ(sample_get(old, x, PURSE), 10);
    orr_txn *young = sample_begin(db, 0);
    count_up(50);
    EXPECT(test_stats(db).history_bytes <= 4096);
    EXPECT_REFUSED(orr_get(old, x, PURSE, NULL, 0), ORR_TOO_OLD, "history_bytes");
    EXPECT_STATUS(orr_find_range(old, PURSE, "amount", NULL, &results), ORR_TOO_OLD);
    EXPECT_STATUS(orr_search_radius(old, SPOT, (double[]){0, 0}, 1, NULL, &results), ORR_TOO_OLD);
    EXPECT(!orr_batch_next(batch));
    EXPECT_STATUS(orr_batch_close(batch), ORR_TOO_OLD);
    EXPECT_STATUS(orr_txn_commit(old, NULL), ORR_TOO_OLD);
    EXPECT_EQ(sample_get(young, x, PURSE), 60);
    sample_commit(young);
    orr_results_free(&results);
    finish_with(50, 20);
}
END_TEST

START_TEST(old_versions_last_only_while_a_snapshot_needs_them)
{
    enum { COMMITS = 30000 };
    start(0);
    count_up(10);
    const uint64_t memory = test_stats(db).memory_bytes;
    EXPECT_EQ(test_stats(db).history_bytes, 0);
    orr_txn *old = sample_begin(db, ORR_TXN_READ_ONLY);
    count_up(COMMITS);
    const uint64_t half = test_stats(db).history_bytes;
    orr_txn *young = sample_begin(db, ORR_TXN_READ_ONLY);
    count_up(COMMITS);
    EXPECT(half > 0);
    EXPECT_EQ(test_stats(db).history_bytes, 2 * half);
    EXPECT_EQ(test_stats(db).snapshots, 2);
    orr_txn_rollback(old);
    EXPECT_EQ(test_stats(db).history_bytes, half);
    sample_commit(young);
    EXPECT(test_stats(db).memory_bytes < memory + 65536);
    finish_with(COMMITS, 20);
}
END_TEST

START_TEST(versions_that_no_snapshot_can_see_are_not_kept)
{
    start(_i);
    orr_txn *old = sample_begin(db, ORR_TXN_READ_ONLY);
    sample_set_now(db, x, PURSE, 0);
    const uint64_t one = test_stats(db).history_bytes;
    for (int32_t amount = 1; amount <= 100; amount++) {
        sample_set_now(db, x, PURSE, amount);
    }
    EXPECT_EQ(test_stats(db).history_bytes, one);
    EXPECT_EQ(sample_get(old, x, PURSE), 10);
    sample_commit(old);
    finish_with(100, 20);
}
END_TEST

START_TEST(a_durable_reader_waits_for_the_commits_that_it_saw)
{
    db = sample_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC));
    for (int32_t amount = 1; amount <= 5; amount++) {
        uint64_t sequence;
        x = sample_spawn_now(db, TRADER, amount);
        orr_txn *reader = sample_begin(db, ORR_TXN_READ_ONLY | ORR_TXN_DURABLE);
        EXPECT_EQ(sample_get(reader, x, PURSE), amount);
        EXPECT_OK(orr_txn_commit(reader, &sequence));
        EXPECT_EQ(sequence, amount);
        EXPECT_EQ(orr_durable_sequence(db), sequence);
    }
    sample_close(db);
}
END_TEST

typedef struct attempts {
    int made;
    int disturbed;     /* So many lose to another commit. */
    orr_status status; /* What the body returns. */
} attempts;

static orr_status add_one(void *context, orr_txn *txn)
{
    attempts *count = context;
    sample_set(txn, x, PURSE, sample_get(txn, x, PURSE) + 1);
    if (count->made++ < count->disturbed) {
        sample_set_now(db, x, PURSE, sample_get_now(db, x, PURSE) + 100);
    }
    return count->status;
}

START_TEST(transact_runs_again_after_a_conflict)
{
    start(_i);
    attempts count = {.disturbed = 3};
    uint64_t sequence;
    EXPECT_OK(orr_transact(db, NULL, add_one, &count, &sequence));
    EXPECT_EQ(count.made, 4);
    EXPECT_EQ(sequence, test_stats(db).sequence);
    finish_with(311, 20);
}
END_TEST

START_TEST(transact_gives_up_after_its_attempts)
{
    start(0);
    attempts count = {.disturbed = 1000};
    const orr_txn_options five = ORR_INIT(orr_txn_options, .max_attempts = 5);
    EXPECT_STATUS(orr_transact(db, &five, add_one, &count, NULL), ORR_CONFLICT);
    EXPECT_EQ(count.made, 5);
    EXPECT_STATUS(orr_transact(db, NULL, add_one, &count, NULL), ORR_CONFLICT);
    EXPECT_EQ(count.made, 105);
    count = (attempts){.status = ORR_TOO_OLD};
    EXPECT_STATUS(orr_transact(db, &five, add_one, &count, NULL), ORR_TOO_OLD);
    EXPECT_EQ(count.made, 5);
    finish_with(10510, 20);
}
END_TEST

START_TEST(transact_rolls_back_when_its_body_fails)
{
    start(0);
    attempts count = {.status = ORR_CANCELLED};
    EXPECT_STATUS(orr_system_remove(db, "stale"), ORR_NOT_FOUND);
    EXPECT_REFUSED(orr_transact(db, NULL, add_one, &count, NULL), ORR_CANCELLED,
                   "the callback gave ORR_CANCELLED");
    EXPECT_EQ(count.made, 1);
    count.status = ORR_USER + 7;
    EXPECT_REFUSED(orr_transact(db, NULL, add_one, &count, NULL), ORR_USER + 7, "ORR_USER + 7");
    finish_with(10, 20);
}
END_TEST

START_TEST(a_taken_key_is_a_conflict_only_if_the_snapshot_did_not_show_it)
{
    start(0);
    const orr_entity holder = sample_spawn_now(db, PLAYER, _i ? 1 : 2);
    orr_txn *late = sample_begin(db, 0);
    sample_spawn(late, PLAYER, 1);
    orr_txn *txn = sample_begin(db, 0);
    const sample_value value = {{7, 7}, 1, 1};
    EXPECT_OK(orr_set(txn, holder, ACCOUNT, &value, sizeof value));
    sample_commit(txn);
    EXPECT_STATUS(orr_txn_commit(late, NULL), _i ? ORR_DUPLICATE : ORR_CONFLICT);
    finish_with(10, 20);
}
END_TEST

void test_register(void)
{
    test_add_loop(g0_writes_do_not_interleave, 2);
    test_add_loop(g1a_a_rolled_back_write_is_never_read, 2);
    test_add_loop(g1b_an_intermediate_write_is_never_read, 2);
    test_add_loop(g1c_two_transactions_do_not_read_each_other, 2);
    test_add_loop(otv_an_observed_transaction_does_not_vanish, 2);
    test_add(pmp_a_predicate_keeps_its_answer);
    test_add(pmp_a_write_by_predicate_conflicts);
    test_add_loop(p4_an_update_is_not_lost, 2);
    test_add_loop(g_single_reads_are_not_skewed, 2);
    test_add_loop(write_skew_is_allowed_by_default, 2);
    test_add_loop(write_skew_is_prevented_by_validated_reads, 2);
    test_add_loop(a_validated_child_list_conflicts_when_it_changes, RIVALS);
    test_add_loop(paying_80_twice_out_of_100_conflicts, 2);
    test_add(of_two_logins_to_one_new_account_one_commits);
    test_add(a_key_given_up_beside_an_iteration_cannot_be_taken_back);
    test_add(in_place_values_do_not_conflict_and_the_last_write_wins);
    test_add(a_destroyed_entity_keeps_its_last_in_place_value_for_old_snapshots);
    test_add(a_rolled_back_transaction_leaves_no_trace);
    test_add_loop(past_the_cap_only_the_oldest_snapshot_is_too_old, 2);
    test_add(old_versions_last_only_while_a_snapshot_needs_them);
    test_add_loop(versions_that_no_snapshot_can_see_are_not_kept, 2);
    test_add(a_durable_reader_waits_for_the_commits_that_it_saw);
    test_add_loop(transact_runs_again_after_a_conflict, 2);
    test_add(transact_gives_up_after_its_attempts);
    test_add(transact_rolls_back_when_its_body_fails);
    test_add_loop(a_taken_key_is_a_conflict_only_if_the_snapshot_did_not_show_it, 2);
}
