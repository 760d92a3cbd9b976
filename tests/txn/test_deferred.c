/* Indexes and trees, as transactions see them while commits are kept aside from an iteration. */
#include "tests/support/allocator.h"
#include "tests/support/sample_db.h"

enum { MOST_TRADERS = 2000, FAR = 100000 };

typedef struct market {
    test_allocator allocator;
    orr_db *db;
    orr_batch *batch;
    orr_entity traders[MOST_TRADERS];
    int32_t count;
} market;

/* Each trader's amount and place are its number. An iteration stays open. */
static void open_market(market *self, int32_t count)
{
    *self = (market){.count = count};
    self->db =
        sample_open(NULL, &ORR_INIT(orr_options, .allocate = test_allocate, .release = test_release,
                                    .allocator_context = &self->allocator));
    for (int32_t at = 0; at < count; at++) {
        self->traders[at] = sample_spawn_now(self->db, TRADER, at);
    }
    EXPECT_OK(orr_batch_open(sample_query(self->db, PURSE, ORR_READ), NULL, &self->batch));
}

static void close_market(market *self)
{
    EXPECT_OK(orr_batch_close(self->batch));
    sample_close(self->db);
    EXPECT_EQ(self->allocator.live_bytes, 0);
}

/* Stages adding FAR to the amounts and places of some traders. */
static orr_txn *send_far(market *self, int32_t first, int32_t end)
{
    orr_txn *txn = sample_begin(self->db, 0);
    for (int32_t at = first; at < end; at++) {
        sample_set(txn, self->traders[at], PURSE, FAR + at);
        sample_set(txn, self->traders[at], SPOT, FAR + at);
    }
    return txn;
}

static void expect_far(const market *self, orr_txn *txn, int32_t far)
{
    for (int32_t at = 0; at < self->count; at++) {
        EXPECT_EQ(sample_holder_of(txn, PURSE, at), at < far ? ORR_NONE : self->traders[at]);
        EXPECT_EQ(sample_holder_of(txn, PURSE, FAR + at), at < far ? self->traders[at] : ORR_NONE);
    }
    EXPECT_EQ(sample_count_between(txn, SPOT, 0, FAR - 1), self->count - far);
    EXPECT_EQ(sample_count_between(txn, SPOT, FAR, 2 * FAR), far);
}

START_TEST(a_new_transaction_does_not_index_the_commits_before_it_again)
{
    market self;
    open_market(&self, MOST_TRADERS);
    for (int32_t at = 0; at < MOST_TRADERS; at++) {
        sample_commit(send_far(&self, at, at + 1));
    }
    orr_txn *txn = sample_begin(self.db, 0);
    const size_t before = self.allocator.live_bytes;
    expect_far(&self, txn, MOST_TRADERS);
    EXPECT(self.allocator.live_bytes - before < MOST_TRADERS);
    orr_txn_rollback(txn);
    close_market(&self);
}
END_TEST

START_TEST(a_commit_that_runs_out_of_memory_leaves_every_snapshot_right)
{
    enum { FIRST = 10, SECOND = 290, ALL = 300 };
    market self;
    size_t call = 0, survived = 0;
    do {
        open_market(&self, ALL);
        sample_commit(send_far(&self, 0, FIRST));
        orr_txn *old = sample_begin(self.db, 0);
        expect_far(&self, old, FIRST);

        orr_txn *txn = send_far(&self, FIRST, SECOND);
        self.allocator.fail_at = self.allocator.calls + ++call;
        const orr_status status = orr_txn_commit(txn, NULL);
        self.allocator.fail_at = 0;
        EXPECT_STATUS(status, status == ORR_OK ? ORR_OK : ORR_NO_MEMORY);
        survived += status == ORR_OK && self.allocator.failures > 0;
        const int32_t far = status == ORR_OK ? SECOND : FIRST;
        orr_txn *young = sample_begin(self.db, 0);
        expect_far(&self, old, FIRST);
        expect_far(&self, young, far);

        sample_commit(send_far(&self, far, ALL));
        orr_txn *newest = sample_begin(self.db, 0);
        expect_far(&self, old, FIRST);
        expect_far(&self, young, far);
        expect_far(&self, newest, ALL);
        close_market(&self);
    } while (self.allocator.failures > 0);
    EXPECT(survived > 0);
}
END_TEST

START_TEST(an_iteration_misses_every_commit_after_one_that_is_kept_aside)
{
    orr_batch *batch;
    orr_db *db = sample_open(NULL, NULL);
    const orr_entity trader = sample_spawn_now(db, TRADER, 1),
                     player = sample_spawn_now(db, PLAYER, 1);
    orr_query *accounts = sample_query(db, ACCOUNT, ORR_READ);
    EXPECT_OK(orr_batch_open(sample_query(db, PURSE, ORR_READ), NULL, &batch));
    sample_set_now(db, player, ACCOUNT, 2);
    EXPECT_EQ(sample_total(accounts, NULL), 2);

    sample_set_now(db, trader, PURSE, 3);
    sample_set_now(db, player, ACCOUNT, 3);
    EXPECT_EQ(sample_total(accounts, NULL), 2);
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_EQ(sample_total(accounts, txn), 3);
    orr_txn_rollback(txn);

    EXPECT_OK(orr_batch_close(batch));
    EXPECT_EQ(sample_total(accounts, NULL), 3);
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_add(an_iteration_misses_every_commit_after_one_that_is_kept_aside);
    test_add(a_new_transaction_does_not_index_the_commits_before_it_again);
    test_add(a_commit_that_runs_out_of_memory_leaves_every_snapshot_right);
}
