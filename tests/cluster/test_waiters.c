/* Waiters that ship their own commits. */
#include "tests/cluster/site.h"

static test_cluster *cluster;

/* Gives the status of the first wait that fails, or of the last. */
static orr_status pay_and_wait(site *writer, orr_entity player, int32_t *gold, int count,
                               double seconds)
{
    orr_status status = ORR_OK;
    for (int at = 0; at < count && status == ORR_OK; at++) {
        player_set_gold(writer->db, player, ++*gold);
        const uint64_t sequence = test_stats(writer->db).sequence;
        status = orr_zone_wait(writer->zone, sequence, seconds);
        EXPECT(orr_durable_sequence(writer->db) >= sequence);
        EXPECT(status != ORR_OK ||
               sql_number(cluster_sql(cluster), "SELECT head_sequence FROM zones") ==
                   (int64_t)sequence);
    }
    return status;
}

START_TEST(a_waiter_that_ships_by_itself_keeps_its_deadline_and_loses_nothing)
{
    cluster = cluster_start(NULL);
    site *writer = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    writer->desc.lease_seconds = LONG_LEASE;
    writer->options.flags = ORR_OPEN_ASYNC;
    site_open(writer, ORR_ZONE_WRITER);
    site *reader = site_reader(cluster, "west", "b");
    const orr_entity player = player_spawn(writer->db, 0);
    int32_t gold = 0;
    EXPECT_OK(pay_and_wait(writer, player, &gold, 200, LONG_LEASE));
    proxy_set(writer->proxy, PROXY_STALL);
    EXPECT_STATUS(pay_and_wait(writer, player, &gold, 1, 1.2), ORR_TIMED_OUT);
    proxy_set(writer->proxy, PROXY_OPEN);
    EXPECT_OK(pay_and_wait(writer, player, &gold, 200, LONG_LEASE));
    site_catch_up(reader, writer);
    EXPECT_EQ(game_number(reader->db, player, GOLD), 401);
    EXPECT_EQ(test_hash(reader->db), test_hash(writer->db));
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add(a_waiter_that_ships_by_itself_keeps_its_deadline_and_loses_nothing);
}
