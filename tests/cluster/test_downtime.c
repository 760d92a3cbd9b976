/* PostgreSQL itself stops, crashes or freezes, while every zone's process lives. */
#include "tests/cluster/child.h"

/* The writer has one lease in which to come back, so this one is not short. */
static void go_down(int variant)
{
    static void (*const fail[])(test_postgres *) = {postgres_stop, postgres_crash, postgres_freeze};
    const double lease = 2;
    test_postgres server = postgres_create();
    test_cluster *cluster = cluster_start(&server);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    site *b = site_new(cluster, "west", "b", 0);
    a->desc.lease_seconds = b->desc.lease_seconds = lease;
    a->desc.connection = b->desc.connection = server.address.connection;
    const orr_entity player = player_spawn(site_open(a, ORR_ZONE_WRITER)->db, 0);
    site_catch_up(site_open(b, ORR_ZONE_STANDBY), a);
    const uint64_t epoch = a->state.epoch, shipped = test_stats(a->db).sequence;

    fail[variant](&server);
    int32_t gold = 0;
    DURING (3 * lease) {
        player_set_gold(a->db, player, ++gold);
        EXPECT_OK(site_poll(a));
        EXPECT_OK(site_poll(b));
        test_sleep(0.02);
    }
    POLL_UNTIL(cluster, a->state.problem == ORR_UNREACHABLE && b->state.problem == ORR_UNREACHABLE);
    EXPECT(a->state.role == ORR_ZONE_WRITER && a->state.lease_seconds == 0);
    EXPECT(a->state.shipped_sequence == shipped && a->state.records_behind > 0);
    EXPECT(strstr(a->state.message, "PostgreSQL") != NULL);

    (server.process == 0 ? postgres_start : postgres_thaw)(&server);
    DURING (1.25 * lease) {
        cluster_poll(cluster);
        EXPECT(a->state.role == ORR_ZONE_WRITER && b->state.role == ORR_ZONE_STANDBY);
    }
    site_catch_up(b, a);
    EXPECT_EQ(game_number(b->db, player, GOLD), gold);
    POLL_UNTIL(cluster, a->state.problem == ORR_OK && a->state.lease_seconds > 0);
    EXPECT(a->state.epoch == epoch && a->state.records_behind == 0);
    site_close(b);
    cluster_end(cluster);
    postgres_destroy(&server);
}

START_TEST(an_outage_of_three_leases_changes_no_writer_and_loses_nothing)
{
    child_run_variants(go_down, 3);
}
END_TEST

void test_register(void)
{
    test_add(an_outage_of_three_leases_changes_no_writer_and_loses_nothing);
}
