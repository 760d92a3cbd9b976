/* A process is interrupted between two steps that belong together. */
#include "tests/cluster/site.h"

#include <stdlib.h>
#include <unistd.h>

/* Each later report waits for the first one's lock, which is for more than half of a short lease.
 */
START_TEST(a_standby_takes_over_though_its_old_connection_has_its_report_locked)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    site *b = site_new(cluster, "west", "b", 0);
    proxy_plan(b->proxy, PROXY_HOLD_SYNC, "INSERT INTO standbys", 0, PROXY_OPEN);
    site_open(b, ORR_ZONE_STANDBY);
    AWAIT(proxy_struck(b->proxy));
    site_abandon(a);
    POLL_UNTIL(cluster, b->state.role == ORR_ZONE_WRITER);
    proxy_release(b->proxy);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_restarted_writer_keeps_its_backlog_though_its_claims_go_unanswered)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    const orr_entity player = player_spawn(a->db, 10);
    site_ship(a);
    proxy_set(a->proxy, PROXY_CUT);
    player_set_gold(a->db, player, 11);
    site_abandon(a);
    const proxy_fault faults[] = {PROXY_DROP_AFTER, PROXY_DROP_BEFORE, PROXY_DROP_AFTER};
    for (size_t at = 0; at < LENGTH(faults); at++) {
        proxy_plan(a->proxy, faults[at], "INSERT INTO epochs", 0, PROXY_OPEN);
        EXPECT_STATUS(site_try_open(a), ORR_UNREACHABLE);
    }
    site_ship(site_open(a, ORR_ZONE_WRITER));
    EXPECT_EQ(game_number(site_reader(cluster, "west", "b")->db, player, GOLD), 11);
    cluster_end(cluster);
}
END_TEST

static void *allocate_until_there_is_a_world(void *path, size_t size)
{
    return access(path, F_OK) == 0 ? NULL : aligned_alloc(64, (size + 63) / 64 * 64);
}

static void release(void *path, void *memory, size_t size)
{
    (void)path, (void)size;
    free(memory);
}

/* It leaves the folder as a kill at that moment would. */
static void fail_once_it_has_a_world(site *one)
{
    const orr_options options = one->options;
    one->options.allocate = allocate_until_there_is_a_world;
    one->options.release = release;
    one->options.allocator_context = (void *)site_path(one, "world/data.mdb");
    EXPECT_STATUS(site_try_open(one), ORR_NO_MEMORY);
    one->options = options;
}

START_TEST(a_founder_that_was_interrupted_follows_the_one_that_finished)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    fail_once_it_has_a_world(a);
    site *b = site_new(cluster, "west", "b", ORR_ZONE_CREATE);
    b->desc.lease_seconds = LONG_LEASE;
    const orr_entity player = player_spawn(site_open(b, ORR_ZONE_WRITER)->db, 10);
    site_ship(b);
    EXPECT_EQ(game_number(site_open(a, ORR_ZONE_STANDBY)->db, player, GOLD), 10);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_checkpoint_that_was_only_loaded_is_not_taken_for_a_replacement)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    const orr_entity player = player_spawn(a->db, 10);
    site_checkpoint(a);
    player_set_gold(a->db, player, 11);
    site_close(a);
    site *b = site_new(cluster, "west", "b", ORR_ZONE_REPLACE);
    fail_once_it_has_a_world(b);
    EXPECT_EQ(game_number(site_open(b, ORR_ZONE_WRITER)->db, player, GOLD), 11);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add(a_standby_takes_over_though_its_old_connection_has_its_report_locked);
    test_add(a_restarted_writer_keeps_its_backlog_though_its_claims_go_unanswered);
    test_add(a_founder_that_was_interrupted_follows_the_one_that_finished);
    test_add(a_checkpoint_that_was_only_loaded_is_not_taken_for_a_replacement);
}
