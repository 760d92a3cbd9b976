/* Who the writer is: take-over, switch-over, restart and replacement. */
#include "tests/cluster/child.h"
#include "tests/support/log_files.h"

#include <sys/stat.h>

static int64_t head_record(test_cluster *cluster)
{
    return sql_number(cluster_sql(cluster), "SELECT head_record FROM zones");
}

START_TEST(a_writer_that_returns_sets_its_unshipped_commit_aside_and_follows)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    const orr_entity player = player_spawn(a->db, 10);
    site_ship(a);
    proxy_set(a->proxy, PROXY_CUT);
    player_set_gold(a->db, player, 11);
    const uint64_t eleventh = test_stats(a->db).sequence;
    EXPECT_STATUS(orr_zone_wait(a->zone, eleventh, 0.05), ORR_TIMED_OUT);
    if (_i == 0) {
        site_abandon(a);
    }

    site *b = site_successor(cluster, "west", "b");
    EXPECT(b->state.epoch > a->state.epoch);
    EXPECT_EQ(game_number(b->db, player, GOLD), 10);
    player_set_gold(b->db, player, 111);
    EXPECT_EQ(test_stats(b->db).sequence, eleventh);
    player_set_gold(b->db, player, 112);
    site_ship(b);

    if (_i == 1) {
        EXPECT_OK(site_poll(a));
        EXPECT(a->state.lease_seconds == 0);
        proxy_set(a->proxy, PROXY_OPEN);
        EXPECT_STATUS(orr_zone_wait(a->zone, eleventh, PATIENCE), ORR_LEASE_LOST);
        EXPECT_REFUSED(site_poll(a), ORR_LEASE_LOST, "b became the writer");
        EXPECT(a->state.role == ORR_ZONE_ENDED && a->state.problem == ORR_LEASE_LOST);
        EXPECT(a->state.shipped_sequence < eleventh);
        orr_txn *txn = game_begin(a->db);
        EXPECT_STATUS(orr_destroy(txn, player, 0), ORR_READ_ONLY);
        orr_txn_rollback(txn);
        site_close(a);
    }
    site_open(a, ORR_ZONE_STANDBY);
    EXPECT(site_has_logged(a, "aside-1"));
    EXPECT_EQ(game_number(a->db, player, GOLD), 112);
    player_set_gold(b->db, player, 113);
    site_catch_up(a, b);
    EXPECT_EQ(test_hash(a->db), test_hash(b->db));

    orr_db *aside = test_open(site_path(a, "aside-1"), ORR_OPEN_READ_ONLY);
    EXPECT_EQ(game_number(aside, player, GOLD), 11);
    game_close(aside);
    cluster_end(cluster);
}
END_TEST

typedef struct sleeper {
    proxy_fault fault; /* What its append has met when it freezes. */
    orr_entity player;
} sleeper;

static void freeze_as_writer(test_cluster *cluster, void *shared)
{
    sleeper *plan = shared;
    site *a = site_writer(cluster, "west", "a");
    plan->player = player_spawn(a->db, 10);
    site_ship(a);
    if (plan->fault != PROXY_NO_FAULT) {
        proxy_plan(a->proxy, plan->fault, SQL_APPEND, 0, PROXY_STALL);
        player_set_gold(a->db, plan->player, 11);
        AWAIT(proxy_struck(a->proxy));
    }
    raise(SIGSTOP);
    proxy_release(a->proxy);
    proxy_set(a->proxy, PROXY_OPEN);
    orr_txn *txn = game_begin(a->db);
    EXPECT_OK(orr_destroy(txn, plan->player, 0));
    game_commit(txn);
    EXPECT_STATUS(orr_zone_wait(a->zone, ORR_EVERYTHING, PATIENCE), ORR_LEASE_LOST);
    EXPECT_STATUS(site_poll(a), ORR_LEASE_LOST);
    site_close(a);
    AWAIT(proxy_connections(a->proxy) == 0);
}

START_TEST(a_frozen_writer_holds_nobody_up_and_appends_nothing_when_it_wakes)
{
    static const proxy_fault faults[] = {PROXY_NO_FAULT, PROXY_HOLD_BEFORE, PROXY_HOLD_SYNC};
    test_cluster *cluster = cluster_start(NULL);
    sleeper *plan = child_share(sizeof *plan);
    plan->fault = faults[_i];
    const pid_t a = child_start(cluster, freeze_as_writer, plan);
    child_await(a, SIGSTOP);
    if (plan->fault == PROXY_HOLD_SYNC) {
        AWAIT(sql_number(cluster_sql(cluster),
                         "SELECT count(*) FROM (SELECT FROM zones FOR UPDATE SKIP LOCKED) free") ==
              0);
    }

    site *b = site_successor(cluster, "west", "b");
    EXPECT_EQ(game_number(b->db, plan->player, GOLD), 10);
    player_set_gold(b->db, plan->player, 20);
    site_close(b);
    const int64_t head = head_record(cluster);

    EXPECT(kill(a, SIGCONT) == 0);
    child_await(a, 0);
    EXPECT_EQ(head_record(cluster), head);
    EXPECT_EQ(game_number(site_reader(cluster, "west", "c")->db, plan->player, GOLD), 20);
    cluster_end(cluster);
}
END_TEST

/* With long leases, only the step-down can explain the take-over. */
START_TEST(a_switch_over_loses_nothing_not_even_values_written_in_place)
{
    test_cluster *cluster = cluster_start(NULL);
    site *sites[2] = {site_new(cluster, "west", "a", ORR_ZONE_CREATE),
                      site_new(cluster, "west", "b", 0)};
    sites[0]->desc.lease_seconds = sites[1]->desc.lease_seconds = LONG_LEASE;
    sites[0]->desc.ship_seconds = sites[1]->desc.ship_seconds = 1;
    const orr_entity player = player_spawn(site_open(sites[0], ORR_ZONE_WRITER)->db, 0);
    for (int32_t round = 1; round <= 4; round++) {
        site *old = sites[1 - round % 2], *next = site_open(sites[round % 2], ORR_ZONE_STANDBY);
        const orr_db *handle = next->db;
        player_set_gold(old->db, player, round);
        game_write(old->db, WRITE_COLUMN, player, HEAT, &round);
        const uint64_t hash = test_hash(old->db), epoch = old->state.epoch;
        if (round <= 2) {
            EXPECT_OK(orr_zone_step_down(old->zone, PATIENCE));
            EXPECT_EQ(test_hash(old->db), hash);
        }
        EXPECT_OK(orr_zone_close(old->zone));
        old->zone = NULL;
        POLL_UNTIL(cluster, next->state.role == ORR_ZONE_WRITER);
        EXPECT(orr_zone_db(next->zone) == handle);
        EXPECT_EQ(next->state.epoch, epoch + 1);
        EXPECT_EQ(game_number(next->db, player, HEAT), round);
        EXPECT_EQ(test_hash(next->db), hash);
        EXPECT(access(site_path(old, "aside-1"), F_OK) != 0);
    }
    cluster_end(cluster);
}
END_TEST

START_TEST(a_step_down_that_timed_out_can_be_repeated)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    proxy_set(a->proxy, PROXY_CUT);
    const orr_entity player = player_spawn(a->db, 10);
    EXPECT_STATUS(orr_zone_step_down(a->zone, 0.05), ORR_TIMED_OUT);
    orr_txn *txn = game_begin(a->db);
    EXPECT_STATUS(orr_destroy(txn, player, 0), ORR_READ_ONLY);
    orr_txn_rollback(txn);
    proxy_set(a->proxy, PROXY_OPEN);
    EXPECT_OK(orr_zone_step_down(a->zone, PATIENCE));
    site *b = site_open(site_new(cluster, "west", "b", 0), ORR_ZONE_WRITER);
    EXPECT_EQ(game_number(b->db, player, GOLD), 10);
    cluster_end(cluster);
}
END_TEST

static void die_with_a_backlog(test_cluster *cluster, void *player)
{
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    a->desc.lease_seconds = LONG_LEASE;
    *(orr_entity *)player = player_spawn(site_open(a, ORR_ZONE_WRITER)->db, 10);
    site_ship(a);
    proxy_set(a->proxy, PROXY_CUT);
    player_set_gold(a->db, *(orr_entity *)player, 11);
    EXPECT_OK(orr_wait_durable(a->db, ORR_EVERYTHING));
    raise(SIGKILL);
}

START_TEST(a_restarted_writer_is_the_writer_at_once_and_ships_its_backlog)
{
    test_cluster *cluster = cluster_start(NULL);
    orr_entity *player = child_share(sizeof *player);
    child_await(child_start(cluster, die_with_a_backlog, player), SIGKILL);
    site *b = site_reader(cluster, "west", "b");
    EXPECT_EQ(game_number(b->db, *player, GOLD), 10);

    site *a = site_open(site_new(cluster, "west", "a", 0), ORR_ZONE_WRITER);
    EXPECT_EQ(game_number(a->db, *player, GOLD), 11);
    site_catch_up(b, a);
    EXPECT_EQ(game_number(b->db, *player, GOLD), 11);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_standby_that_only_follows_never_takes_over)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    site *b = site_reader(cluster, "west", "b");
    (_i == 0 ? site_close : site_abandon)(a);
    site *c = site_reader(cluster, "west", "c");
    DURING (4 * SHORT_LEASE) {
        cluster_poll(cluster);
        EXPECT(b->state.role == ORR_ZONE_STANDBY && c->state.role == ORR_ZONE_STANDBY);
    }
    cluster_end(cluster);
}
END_TEST

static size_t count_writers(const test_cluster *cluster)
{
    size_t writers = 0;
    for (const site *one = cluster->sites; one < cluster->sites + cluster->count; one++) {
        writers += one->zone != NULL && one->state.role == ORR_ZONE_WRITER;
    }
    return writers;
}

static const char *const rivals[] = {"b", "c", "d", "e"};

START_TEST(of_several_standbys_one_takes_over_and_the_others_follow_it)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    const orr_entity player = player_spawn(a->db, 10);
    site_ship(a);
    site_abandon(a);
    for (size_t at = 0; at < LENGTH(rivals); at++) {
        site *rival = site_new(cluster, "west", rivals[at], 0);
        rival->desc.lease_seconds = LONG_LEASE;
        site_open(rival, ORR_ZONE_STANDBY);
    }
    POLL_UNTIL(cluster, count_writers(cluster) > 0);
    site *winner = a + 1;
    while (winner->state.role != ORR_ZONE_WRITER) {
        winner++;
    }
    player_set_gold(winner->db, player, 11);
    for (site *rival = a + 1; rival <= a + LENGTH(rivals); rival++) {
        site_catch_up(rival, winner);
        EXPECT_EQ(game_number(rival->db, player, GOLD), 11);
    }
    EXPECT_EQ(count_writers(cluster), 1);
    cluster_end(cluster);
}
END_TEST

static void *open_in_thread(void *one)
{
    EXPECT_OK(site_try_open(one));
    return NULL;
}

/* The tables are missing too. */
START_TEST(of_several_that_create_one_zone_at_once_one_is_its_writer)
{
    test_cluster *cluster = cluster_start(NULL);
    pthread_t threads[LENGTH(rivals)];
    for (size_t at = 0; at < LENGTH(rivals); at++) {
        site_new(cluster, "west", rivals[at], ORR_ZONE_CREATE)->desc.lease_seconds = LONG_LEASE;
    }
    for (size_t at = 0; at < LENGTH(rivals); at++) {
        EXPECT(pthread_create(&threads[at], NULL, open_in_thread, &cluster->sites[at]) == 0);
    }
    site *writer = NULL;
    for (size_t at = 0; at < LENGTH(rivals); at++) {
        pthread_join(threads[at], NULL);
        writer = cluster->sites[at].state.role == ORR_ZONE_WRITER ? &cluster->sites[at] : writer;
    }
    EXPECT(writer != NULL && count_writers(cluster) == 1);
    player_spawn(writer->db, 10);
    for (size_t at = 0; at < LENGTH(rivals); at++) {
        site_catch_up(&cluster->sites[at], writer);
        EXPECT_EQ(test_hash(cluster->sites[at].db), test_hash(writer->db));
    }
    cluster_end(cluster);
}
END_TEST

START_TEST(a_database_that_ran_alone_becomes_a_zone)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    EXPECT(mkdir(a->desc.folder, 0700) == 0);
    orr_db *alone = test_open(site_path(a, "world"), ORR_OPEN_CREATE);
    EXPECT_OK(player_register(alone, 0));
    const orr_entity player = player_spawn(alone, 10);
    game_close(alone);
    site_open(a, ORR_ZONE_WRITER);
    EXPECT_EQ(game_number(site_reader(cluster, "west", "b")->db, player, GOLD), 10);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_restored_world_replaces_the_zones_only_when_asked_and_when_it_has_no_writer)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    a->desc.lease_seconds = LONG_LEASE;
    test_retain(site_open(a, ORR_ZONE_WRITER)->db, 3600, 0);
    const orr_entity player = player_spawn(a->db, 10);
    const orr_moment good =
        ORR_INIT(orr_moment, .by = ORR_AT_SEQUENCE, .value = test_stats(a->db).sequence);
    player_set_gold(a->db, player, 666);
    site *b = site_reader(cluster, "west", "b");
    site_catch_up(b, a);

    site *restored = site_new(cluster, "west", "restored", 0);
    restored->desc.lease_seconds = LONG_LEASE;
    EXPECT(mkdir(restored->desc.folder, 0700) == 0);
    EXPECT_OK(orr_restore(a->db, &good, site_path(restored, "world")));
    EXPECT_REFUSED(site_try_open(restored), ORR_DIVERGED, "ORR_ZONE_REPLACE");
    restored->desc.flags = ORR_ZONE_REPLACE;
    EXPECT_STATUS(site_try_open(restored), ORR_BUSY);
    site_close(a);
    site_open(restored, ORR_ZONE_WRITER);
    EXPECT(restored->state.epoch > a->state.epoch);
    EXPECT_EQ(game_number(restored->db, player, GOLD), 10);
    player_set_gold(restored->db, player, 11);
    site_ship(restored);

    AWAIT(site_poll(b) != ORR_OK);
    EXPECT(b->status == ORR_DIVERGED || b->status == ORR_GONE);
    site_close(b);
    EXPECT_EQ(game_number(site_open(b, ORR_ZONE_STANDBY)->db, player, GOLD), 11);

    /* The flag that is left on does not bring the old world back. */
    site_close(restored);
    a->desc.flags = ORR_ZONE_REPLACE;
    EXPECT_EQ(game_number(site_open(a, ORR_ZONE_WRITER)->db, player, GOLD), 11);
    EXPECT(site_has_logged(a, "was not replaced"));
    EXPECT(!site_has_logged(restored, "was not replaced"));

    /* It shipped everything, but its world and history are now the only ones of that timeline. */
    EXPECT(site_has_logged(a, "another history"));
    orr_db *aside = test_open(site_path(a, "aside-1"), ORR_OPEN_READ_ONLY);
    EXPECT_EQ(game_number(aside, player, GOLD), 666);
    game_close(aside);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_writer_that_returns_sets_its_unshipped_commit_aside_and_follows, 2);
    test_add_loop(a_frozen_writer_holds_nobody_up_and_appends_nothing_when_it_wakes, 3);
    test_add(a_switch_over_loses_nothing_not_even_values_written_in_place);
    test_add(a_step_down_that_timed_out_can_be_repeated);
    test_add(a_restarted_writer_is_the_writer_at_once_and_ships_its_backlog);
    test_add_loop(a_standby_that_only_follows_never_takes_over, 2);
    test_add(of_several_standbys_one_takes_over_and_the_others_follow_it);
    test_add(of_several_that_create_one_zone_at_once_one_is_its_writer);
    test_add(a_database_that_ran_alone_becomes_a_zone);
    test_add(a_restored_world_replaces_the_zones_only_when_asked_and_when_it_has_no_writer);
}
