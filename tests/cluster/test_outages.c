/* A network that fails, while every zone's process lives. */
#include "tests/cluster/site.h"
#include "tests/support/log_files.h"

#include <ftw.h>

enum { KIB = 1024 };

/* Each record from the first to the head is in exactly one row. */
static void expect_each_record_once(test_cluster *cluster)
{
    const long long id = cluster_zone_id(cluster, "west");
    EXPECT_EQ(sql_number(cluster_sql(cluster),
                         "WITH log AS (TABLE log_%lld_0 UNION ALL TABLE log_%lld_1), "
                         "records AS (SELECT generate_series(first_record, last_record) AS n "
                         "FROM log WHERE part = 0) "
                         "SELECT count(*) = count(DISTINCT n) AND count(*) = max(n) - min(n) + 1 "
                         "AND max(n) = (SELECT head_record FROM zones) FROM records",
                         id, id),
              true);
}

START_TEST(a_record_is_there_once_wherever_its_connection_fails)
{
    const proxy_fault fault = (proxy_fault)(PROXY_DROP_BEFORE + _i);
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    const orr_entity player = player_spawn(a->db, 0);
    site *b = site_reader(cluster, "west", "b");
    for (int32_t round = 0; round < (fault <= PROXY_DROP_AFTER ? 2 : 1); round++) {
        site_ship(a);
        proxy_plan(a->proxy, fault, SQL_APPEND, 0, PROXY_CUT);
        player_set_gold(a->db, player, 10 * round + 1);
        AWAIT(proxy_struck(a->proxy));
        EXPECT_STATUS(orr_zone_wait(a->zone, ORR_EVERYTHING, 0), ORR_TIMED_OUT);
        if (round == 0) { /* What it would send now is not what it sent. */
            player_set_gold(a->db, player, 2);
        }
        proxy_set(a->proxy, PROXY_OPEN);
        site_ship(a);
        proxy_release(a->proxy);
        AWAIT(proxy_connections(a->proxy) == 1);
        player_spawn(a->db, round);
        site_catch_up(b, a);
        EXPECT_EQ(test_hash(b->db), test_hash(a->db));
        expect_each_record_once(cluster);
    }
    EXPECT_OK(site_poll(a));
    EXPECT_EQ(a->state.epoch, 1);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_connection_that_goes_silent_is_given_up_for_another)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    site *b = site_reader(cluster, "west", "b");
    proxy_plan(a->proxy, PROXY_HOLD_BEFORE, "", 0, PROXY_OPEN);
    proxy_plan(b->proxy, PROXY_HOLD_BEFORE, "", 0, PROXY_OPEN);
    AWAIT(proxy_struck(a->proxy) && proxy_struck(b->proxy));
    player_spawn(a->db, 10);
    site_catch_up(b, a);
    EXPECT_EQ(player_count(b->db), 1);
    cluster_end(cluster);
}
END_TEST

/* With this lease, a request that gets no answer outlasts the test's patience. */
START_TEST(no_poll_frame_or_commit_waits_for_a_silent_network)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    site *b = site_new(cluster, "west", "b", 0);
    a->desc.lease_seconds = b->desc.lease_seconds = LONG_LEASE;
    const orr_entity player = player_spawn(site_open(a, ORR_ZONE_WRITER)->db, 0);
    site_catch_up(site_open(b, ORR_ZONE_STANDBY), a);
    proxy_plan(a->proxy, PROXY_HOLD_BEFORE, "", 0, PROXY_STALL);
    proxy_plan(b->proxy, PROXY_HOLD_BEFORE, "", 0, PROXY_STALL);
    player_set_gold(a->db, player, 1);
    AWAIT(proxy_struck(a->proxy) && proxy_struck(b->proxy));
    int32_t frame = 0;
    UNTIL (++frame == 50) {
        player_set_gold(a->db, player, frame);
        player_hand_over(a, player_spawn(a->db, frame), "east");
        EXPECT_OK(orr_zone_checkpoint(a->zone));
        EXPECT_OK(orr_frame(a->db, 1.0 / 30, NULL));
        EXPECT_OK(site_poll(a));
        EXPECT_OK(site_poll(b));
    }
    EXPECT_EQ(game_number(b->db, player, GOLD), 0);
    for (site *one = a; one <= b; one++) {
        proxy_release(one->proxy);
        proxy_set(one->proxy, PROXY_OPEN);
    }
    POLL_UNTIL(cluster, cluster_parcels(cluster) == frame - 1);
    cluster_end(cluster);
}
END_TEST

static uint64_t bytes_seen;

static int add_size(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)path, (void)walk;
    bytes_seen += kind == FTW_F ? (uint64_t)status->st_size : 0;
    return 0;
}

static uint64_t folder_bytes(site *one)
{
    test_settle(one->db);
    bytes_seen = 0;
    nftw(one->desc.folder, add_size, 16, FTW_PHYS); /* NOLINT(concurrency-mt-unsafe) */
    return bytes_seen;
}

/* Writes 64 KiB `count` times, and gives the most that the folder has held. */
static uint64_t churn(site *one, orr_entity player, size_t count)
{
    test_rng rng = test_rng_start(count);
    uint64_t most = 0;
    for (size_t at = 0; at < count; at++) {
        player_load(one->db, player, (size_t)64 * KIB, &rng);
        EXPECT_OK(orr_fence(one->db, NULL));
        EXPECT_OK(site_poll(one));
        const uint64_t bytes = folder_bytes(one);
        most = bytes > most ? bytes : most;
    }
    return most;
}

static site *writer_with_a_short_log(test_cluster *cluster)
{
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    a->options.journal_bytes = a->options.backlog_bytes = (uint64_t)256 * KIB;
    return site_open(a, ORR_ZONE_WRITER);
}

START_TEST(an_outage_does_not_grow_the_folder_without_bound)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = writer_with_a_short_log(cluster);
    const orr_entity player = player_spawn(a->db, 10);
    site *b = site_reader(cluster, "west", "b");
    site_catch_up(b, a);
    proxy_set(a->proxy, _i == 0 ? PROXY_CUT : PROXY_BLACK_HOLE);
    EXPECT_OK(orr_zone_checkpoint(a->zone));
    const uint64_t early = churn(a, player, 50), late = churn(a, player, test_scale(200));
    EXPECT_MSG(late < early + (uint64_t)50 * 64 * KIB, "%llu bytes grew to %llu",
               (unsigned long long)early, (unsigned long long)late);

    proxy_set(a->proxy, PROXY_OPEN);
    site_ship(a);
    AWAIT(site_poll(b) != ORR_OK);
    EXPECT_EQ(b->status, ORR_GONE);
    site_close(b);
    site_catch_up(site_open(b, ORR_ZONE_STANDBY), a);
    EXPECT_EQ(test_hash(b->db), test_hash(a->db));
    cluster_end(cluster);
}
END_TEST

/* The source's outage hides the departure, or the target's the arrival. */
START_TEST(a_player_arrives_once_through_an_outage_that_outlasts_the_log)
{
    test_cluster *cluster = cluster_start(NULL);
    site *cut_off = writer_with_a_short_log(cluster), *other = site_writer(cluster, "east", "b");
    site *source = _i == 0 ? cut_off : other, *target = _i == 0 ? other : cut_off;
    const orr_entity ballast = game_spawn(cut_off->db, 0), player = player_spawn(source->db, 50);
    site *standby = site_reader(cluster, "west", "c");
    site_catch_up(standby, cut_off);
    proxy_plan(cut_off->proxy, PROXY_DROP_BEFORE, SQL_APPEND, 0, PROXY_CUT);
    player_hand_over(source, player, target->desc.name);
    POLL_UNTIL(cluster, proxy_struck(cut_off->proxy));
    EXPECT_EQ(target->arrivals, _i);
    churn(cut_off, ballast, 100);
    EXPECT_EQ(cluster_parcels(cluster), _i);

    proxy_set(cut_off->proxy, PROXY_OPEN);
    cluster_settle(cluster);
    POLL_UNTIL(cluster, standby->status == ORR_GONE); /* So the log was not enough. */
    EXPECT_EQ(target->arrivals, 1);
    site_close(source);
    site_close(target);
    site *next_source = site_successor(cluster, source->desc.name, "d");
    site *next_target = site_successor(cluster, target->desc.name, "e");
    cluster_settle(cluster);
    EXPECT_EQ(player_count(next_source->db), 0);
    EXPECT_EQ(game_number(next_target->db, player_only(next_target->db), GOLD), 50);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_record_is_there_once_wherever_its_connection_fails, 4);
    test_add(a_connection_that_goes_silent_is_given_up_for_another);
    test_add(no_poll_frame_or_commit_waits_for_a_silent_network);
    test_add_loop(an_outage_does_not_grow_the_folder_without_bound, 2);
    test_add_loop(a_player_arrives_once_through_an_outage_that_outlasts_the_log, 2);
}
