/* What the cluster needs of the core: a copy with its position, records before they are flushed,
 * and a log that ends while its handle is open. */
#include "base/bytes.h"
#include "tests/support/log_files.h"
#include "tests/support/sample_db.h"

static void write_in_place(orr_db *db, int32_t amount)
{
    orr_query *query = sample_query(db, BODY, ORR_WRITE);
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        *(sample_value *)orr_batch_write(batch, 0) = sample_value_of(amount);
    }
    EXPECT_OK(orr_batch_close(batch));
}

START_TEST(a_follower_of_a_sealed_writer_has_lost_nothing)
{
    orr_db *db = sample_open(test_path("db"), &ORR_INIT(orr_options, .store_interval = 100));
    const orr_entity walker = sample_spawn_now(db, WALKER, 1);
    orr_position seeded;
    orr_db *follower;
    orr_feed *feed;
    EXPECT_OK(orr_seed_follower(db, test_path("follower"), &seeded));
    EXPECT_OK(orr_open(test_path("follower"), &ORR_INIT(orr_options, .flags = ORR_OPEN_FOLLOW),
                       &follower));
    const orr_position opened = test_position(follower);
    EXPECT(memcmp(&opened, &seeded, sizeof seeded) == 0);
    EXPECT_REFUSED(orr_seal(follower), ORR_READ_ONLY, "follower");

    EXPECT_OK(orr_feed_open(db, &seeded, &feed));
    EXPECT_OK(orr_fence(db, NULL));
    write_in_place(db, 7);
    EXPECT_OK(orr_seal(db));
    const orr_position sealed = test_position(db);
    EXPECT_OK(orr_seal(db));
    orr_log_record record = ORR_INIT(orr_log_record);
    EXPECT_OK(orr_feed_next(feed, 0, &record));
    EXPECT_EQ(record.kind, ORR_RECORD_CLOSE);
    EXPECT_EQ(record.position.record, sealed.record);
    EXPECT_OK(orr_apply(follower, record.bytes, record.size, NULL, NULL));
    EXPECT_STATUS(orr_apply(db, record.bytes, record.size, NULL, NULL), ORR_INVALID);
    EXPECT_OK(orr_promote(follower));
    EXPECT_EQ(sample_get_now(follower, walker, BODY), 7);
    EXPECT_EQ(orr_current_tick(follower), 1);
    EXPECT_EQ(test_hash(follower), test_hash(db));
    sample_close(follower);
    sample_close(db);

    /* Closing has added no record. */
    EXPECT_OK(orr_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY), &db));
    EXPECT_EQ(test_position(db).record, sealed.record);
    EXPECT_EQ(sample_get_now(db, walker, BODY), 7);
    sample_close(db);
}
END_TEST

START_TEST(a_sealed_database_refuses_every_change_also_one_under_way)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    const orr_entity trader = sample_spawn_now(db, TRADER, 1);
    const orr_component_desc tag = ORR_TAG("Late");
    orr_txn *txn = sample_begin(db, 0);
    orr_commands *commands;
    sample_set(txn, trader, PURSE, 2);
    sample_spawn(txn, TRADER, 3);
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_OK(orr_commands_destroy(commands, trader, 0));
    EXPECT_OK(orr_seal(db));
    const uint64_t hash = test_hash(db);

    EXPECT_REFUSED(orr_txn_commit(txn, NULL), ORR_READ_ONLY, "sealed");
    EXPECT_REFUSED(orr_commands_play(commands, NULL), ORR_READ_ONLY, "sealed");
    EXPECT_REFUSED(orr_fence(db, NULL), ORR_READ_ONLY, "sealed");
    EXPECT_REFUSED(
        orr_register(db, &ORR_INIT(orr_schema_desc, .components = &tag, .component_count = 1)),
        ORR_READ_ONLY, "sealed");
    EXPECT_STATUS(orr_promote(db), ORR_INVALID);
    EXPECT_EQ(test_hash(db), hash);
    sample_close(db);
    db = sample_open(test_path("db"), NULL);
    EXPECT_EQ(test_hash(db), hash);
    sample_close(db);
}
END_TEST

START_TEST(a_foreseen_record_is_the_one_that_the_feed_gives_later)
{
    orr_db *db = sample_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC));
    orr_log_record record = ORR_INIT(orr_log_record);
    orr_position after = test_position(db);
    orr_feed *feed;
    uint8_t bytes[512];
    EXPECT_OK(orr_feed_open(db, NULL, &feed));
    /* The database's own thread may be first to take one. */
    for (size_t foreseen = 0; foreseen < 20; after = record.position) {
        sample_spawn_now(db, TRADER, 1);
        EXPECT_OK(orr_feed_foresee(feed, &after, &record));
        const orr_log_record early = record;
        EXPECT(early.size <= sizeof bytes);
        orr_copy_value(bytes, early.bytes, early.size);
        EXPECT_OK(orr_feed_foresee(feed, &early.position, &record));
        EXPECT_EQ(record.kind, 0);
        EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
        EXPECT_OK(orr_feed_foresee(feed, &after, &record));
        EXPECT_EQ(record.kind, 0);
        EXPECT_OK(orr_feed_next(feed, 0, &record));
        EXPECT_EQ(record.position.record, after.record + 1);
        if (early.kind != 0) {
            EXPECT(early.size == record.size && memcmp(bytes, record.bytes, early.size) == 0);
            foreseen++;
        }
    }
    after.checksum++;
    EXPECT_STATUS(orr_feed_foresee(feed, &after, &record), ORR_DIVERGED);
    sample_close(db);
}
END_TEST

static orr_status refuse_politely(void *context, orr_txn *txn)
{
    (void)txn;
    return orr_fail(ORR_LIMIT, context);
}

START_TEST(a_callback_can_say_why_it_failed)
{
    orr_db *db = sample_open(NULL, NULL);
    char long_text[600] = {0};
    EXPECT_REFUSED(orr_transact(db, NULL, refuse_politely, "100% full", NULL), ORR_LIMIT,
                   "100% full");
    EXPECT_REFUSED(orr_fail(ORR_BUSY, orr_error_message() + 5), ORR_BUSY, "full");
    memset(long_text, 'x', sizeof long_text - 1);
    EXPECT_STATUS(orr_fail(ORR_USER, long_text), ORR_USER);
    EXPECT_EQ(strlen(orr_error_message()), 511);
    EXPECT_STATUS(orr_fail(ORR_USER, NULL), ORR_USER);
    EXPECT_EQ(strlen(orr_error_message()), 0);
    EXPECT_REFUSED(orr_seal(db), ORR_UNSUPPORTED, "in memory");
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_follower_of_a_sealed_writer_has_lost_nothing);
    test_add(a_sealed_database_refuses_every_change_also_one_under_way);
    test_add(a_foreseen_record_is_the_one_that_the_feed_gives_later);
    test_add(a_callback_can_say_why_it_failed);
}
