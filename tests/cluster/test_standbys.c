/* What a standby holds, and what the tables keep for it. */
#include "tests/cluster/child.h"
#include "tests/support/chronicle.h"
#include "tests/support/log_files.h"
#include "tests/support/records.h"

enum { KIB = 1024, MIB = 1024 * KIB };

static site *bare(site *one)
{
    one->has_own_schema = true;
    return one;
}

/* The chronicle's model checks the standby too, so that the two cannot be wrong alike. */
START_TEST(a_standby_has_the_writers_hash_at_each_stored_fence)
{
    static chronicle_notes notes = {.has_town = true};
    static chronicle run;
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_open(bare(site_new(cluster, "west", "a", ORR_ZONE_CREATE)), ORR_ZONE_WRITER);
    site *b = site_reader(cluster, "west", "b");
    notes.acknowledged = test_position(a->db).record - 1;
    chronicle_adopt(&run, a->db, &notes, 0);
    for (size_t fence = 1; fence <= test_scale(24); fence++) {
        for (uint32_t left = test_below(&run.rng, 5); left > 0; left--) {
            chronicle_do(&run, test_below(&run.rng, 2) ? CHRONICLE_COMMIT : CHRONICLE_IN_PLACE);
        }
        static const chronicle_activity rare[] = {CHRONICLE_MIGRATION, CHRONICLE_SCHEMA,
                                                  CHRONICLE_MIGRATION, CHRONICLE_COMPACTION};
        if (fence % 3 == 0) {
            chronicle_do(&run, rare[fence / 3 % LENGTH(rare)]);
        }
        if (fence % 5 == 0) {
            EXPECT_OK(orr_zone_checkpoint(a->zone));
        }
        chronicle_do(&run, CHRONICLE_FENCE);
        site_catch_up(b, a);
        EXPECT_EQ(test_hash(b->db), test_hash(a->db));
        EXPECT_EQ(orr_current_tick(b->db), orr_current_tick(a->db));
        chronicle_expect(b->db, &notes, run.record);
    }
    chronicle_expect(site_reader(cluster, "west", "late")->db, &notes, run.record);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_migration_and_a_checkpoint_larger_than_a_piece_reach_a_standby_whole)
{
    test_cluster *cluster = cluster_start(NULL);
    test_rng rng = test_rng_start(0);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    a->desc.lease_seconds = LONG_LEASE; /* It gives a large request time. */
    const orr_entity player = player_spawn(site_open(a, ORR_ZONE_WRITER)->db, 10);
    site *b = site_reader(cluster, "west", "b");
    player_load(a->db, player, (size_t)5 * MIB, &rng);
    site_catch_up(b, a);
    /* The connection fails between two of its pieces. */
    proxy_plan(a->proxy, PROXY_DROP_AFTER, SQL_APPEND, 0, PROXY_OPEN);
    EXPECT_OK(orr_register(
        a->db, SCHEMA(RECORDS(RECORD("Gold", .revision = 2, FIELDS(FIELD("coins", ORR_I64)))))));
    EXPECT_OK(orr_fence(a->db, NULL));
    site_catch_up(b, a);
    EXPECT(proxy_struck(a->proxy));
    int64_t coins;
    game_read(b->db, player, GOLD, &coins);
    EXPECT_EQ(coins, 10);
    EXPECT_EQ(test_hash(b->db), test_hash(a->db));
    EXPECT_EQ(test_hash(site_reader(cluster, "west", "from the log")->db), test_hash(a->db));
    site_checkpoint(a);
    EXPECT_EQ(test_hash(site_reader(cluster, "west", "from the checkpoint")->db), test_hash(a->db));
    cluster_end(cluster);
}
END_TEST

typedef struct audit {
    orr_zone *zone;
    orr_entity purses[2];
    _Atomic int32_t seen; /* In the second. */
} audit;

enum { TRADES = 60 };

static orr_status audit_once(void *argument, orr_txn *txn)
{
    audit *job = argument;
    int32_t first, second;
    EXPECT_OK(orr_get(txn, job->purses[0], GOLD, &first, sizeof first));
    test_sleep(0.001);
    EXPECT_OK(orr_get(txn, job->purses[1], GOLD, &second, sizeof second));
    EXPECT(first + second == TRADES && second >= job->seen);
    job->seen = second;
    return ORR_OK;
}

/* With no pause, so that only orr_zone_read() itself lets the records in. */
static void *audit_until_done(void *argument)
{
    audit *job = argument;
    while (job->seen < TRADES) {
        EXPECT_OK(orr_zone_read(job->zone, audit_once, job));
    }
    return NULL;
}

START_TEST(a_standby_can_be_read_while_it_follows_and_shows_only_whole_commits)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a"), *b = site_reader(cluster, "west", "b");
    audit job = {b->zone, {player_spawn(a->db, TRADES)}, 0};
    job.purses[1] = player_spawn(a->db, 0);
    site_catch_up(b, a);
    pthread_t auditor;
    EXPECT(pthread_create(&auditor, NULL, audit_until_done, &job) == 0);
    for (int32_t paid = 1; paid <= TRADES; paid++) {
        orr_txn *txn = game_begin(a->db);
        EXPECT_OK(orr_set(txn, job.purses[0], GOLD, &(int32_t){TRADES - paid}, sizeof paid));
        EXPECT_OK(orr_set(txn, job.purses[1], GOLD, &paid, sizeof paid));
        game_commit(txn);
        EXPECT_OK(orr_zone_poll(b->zone, 0.005, NULL));
    }
    POLL_UNTIL(cluster, job.seen == TRADES);
    pthread_join(auditor, NULL);
    cluster_end(cluster);
}
END_TEST

START_TEST(an_open_transaction_holds_a_standby_still_and_it_does_not_take_over_behind)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    a->desc.lease_seconds = LONG_LEASE;
    const orr_entity player = player_spawn(site_open(a, ORR_ZONE_WRITER)->db, 10);
    site *b = site_open(site_new(cluster, "west", "b", 0), ORR_ZONE_STANDBY);
    site_catch_up(b, a);
    orr_txn *txn = game_begin(b->db);
    EXPECT_STATUS(orr_destroy(txn, player, 0), ORR_READ_ONLY);
    player_set_gold(a->db, player, 11);
    site_close(a);
    POLL_UNTIL(cluster, b->state.records_behind > 0);
    DURING (SHORT_LEASE) {
        EXPECT_OK(site_poll(b));
        EXPECT_EQ(b->state.role, ORR_ZONE_STANDBY);
        EXPECT_EQ(game_number(b->db, player, GOLD), 10);
    }
    orr_txn_rollback(txn);
    POLL_UNTIL(cluster, b->state.role == ORR_ZONE_WRITER);
    EXPECT_EQ(game_number(b->db, player, GOLD), 11);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_standby_that_is_reopened_goes_on_from_its_folder)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a"), *b = site_reader(cluster, "west", "b");
    const orr_entity player = player_spawn(a->db, 10);
    site_catch_up(b, a);
    site_close(b);
    player_set_gold(a->db, player, 11);
    site_ship(a);
    const long long id = cluster_zone_id(cluster, "west");
    sql_run(cluster_sql(cluster), "TRUNCATE checkpoint_%lld_0, checkpoint_%lld_1", id, id);
    EXPECT_EQ(game_number(site_open(b, ORR_ZONE_STANDBY)->db, player, GOLD), 11);
    cluster_end(cluster);
}
END_TEST

/* It freezes in the middle of a read, so that its backend keeps a lock on the log. */
static void freeze_as_standby(test_cluster *cluster, void *has_zone)
{
    AWAIT(*(atomic_int *)has_zone == 1);
    site *b = site_reader(cluster, "west", "b");
    proxy_plan(b->proxy, PROXY_HOLD_SYNC, SQL_FETCH, 0, PROXY_STALL);
    *(atomic_int *)has_zone = 2;
    POLL_UNTIL(cluster, proxy_struck(b->proxy));
    raise(SIGSTOP);
    proxy_release(b->proxy);
    proxy_set(b->proxy, PROXY_OPEN);
    AWAIT(site_poll(b) != ORR_OK);
    EXPECT_EQ(b->status, ORR_GONE);
    site_close(b);
    site_open(b, ORR_ZONE_STANDBY);
    EXPECT_EQ(game_number(b->db, player_only(b->db), GOLD), 99);
}

static int64_t schema_bytes(test_cluster *cluster)
{
    return sql_number(cluster_sql(cluster),
                      "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' "
                      "AND relnamespace = '%s'::regnamespace",
                      cluster->schema.name);
}

/* Each checkpoint comes by itself, and the most that the tables have held is given. */
static int64_t ship_checkpoints(test_cluster *cluster, site *a, size_t count)
{
    test_rng rng = test_rng_start(count);
    int64_t most = 0;
    const uint64_t wanted = a->state.checkpoints + count;
    for (size_t round = 0; a->state.checkpoints < wanted; round++) {
        const uint64_t before = a->state.checkpoints;
        for (int load = 0; load < 4; load++) {
            player_load(a->db, player_only(a->db), (size_t)64 * KIB, &rng);
        }
        site_ship(a);
        POLL_UNTIL(cluster, a->state.checkpoints > before);
        const int64_t bytes = schema_bytes(cluster);
        most = bytes > most ? bytes : most;
    }
    return most;
}

START_TEST(the_tables_stay_bounded_under_many_checkpoints_even_with_a_frozen_standby)
{
    test_cluster *cluster = cluster_start(NULL);
    atomic_int *stage = child_share(sizeof *stage);
    const pid_t b = child_start(cluster, freeze_as_standby, stage);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    a->desc.checkpoint_bytes = (uint64_t)250 * KIB;
    const orr_entity player = player_spawn(site_open(a, ORR_ZONE_WRITER)->db, 10);
    const int64_t early = ship_checkpoints(cluster, a, 4);
    *stage = 1;
    AWAIT(*stage == 2);
    player_set_gold(a->db, player, 11);
    child_await(b, SIGSTOP);

    const int64_t late = ship_checkpoints(cluster, a, test_scale(16));
    EXPECT_MSG(late < early + MIB, "%lld bytes grew to %lld", (long long)early, (long long)late);
    player_set_gold(a->db, player, 99);
    site_ship(a);
    EXPECT(kill(b, SIGCONT) == 0);
    child_await(b, 0);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add(a_standby_has_the_writers_hash_at_each_stored_fence);
    test_add(a_migration_and_a_checkpoint_larger_than_a_piece_reach_a_standby_whole);
    test_add(a_standby_can_be_read_while_it_follows_and_shows_only_whole_commits);
    test_add(an_open_transaction_holds_a_standby_still_and_it_does_not_take_over_behind);
    test_add(a_standby_that_is_reopened_goes_on_from_its_folder);
    test_add(the_tables_stay_bounded_under_many_checkpoints_even_with_a_frozen_standby);
}
