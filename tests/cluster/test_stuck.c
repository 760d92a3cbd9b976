/* Parcels that wait for an operator. */
#include "tests/cluster/site.h"
#include "tests/support/log_files.h"

#include <sys/stat.h>

static test_cluster *cluster;

static orr_status send_only_parcel(const char *target)
{
    const int64_t number = sql_number(cluster_sql(cluster), "SELECT max(number) FROM parcels");
    return orr_cluster_send_parcel(cluster->address.connection, cluster->schema.name,
                                   (uint64_t)number, target);
}

/* With `_i`, the operator finds that the player never arrived. */
START_TEST(a_world_restored_to_just_after_a_hand_over_does_not_send_the_player_twice)
{
    cluster = cluster_start(NULL);
    site *west = site_writer(cluster, "west", "a"), *east = site_writer(cluster, "east", "b");
    test_retain(west->db, 3600, 0);
    player_hand_over(west, player_spawn(west->db, 10), "east");
    const orr_moment after =
        ORR_INIT(orr_moment, .by = ORR_AT_SEQUENCE, .value = test_stats(west->db).sequence);
    cluster_settle(cluster);
    EXPECT_EQ(east->arrivals, 1);

    site *restored = site_new(cluster, "west", "restored", ORR_ZONE_REPLACE);
    EXPECT(mkdir(restored->desc.folder, 0700) == 0);
    EXPECT_OK(orr_restore(west->db, &after, site_path(restored, "world")));
    site_close(west);
    site_open(restored, ORR_ZONE_WRITER);
    POLL_UNTIL(cluster, cluster_parcels(cluster) == 1);
    DURING (2 * SHORT_LEASE) {
        cluster_poll(cluster);
        EXPECT_EQ(east->arrivals, 1);
    }
    EXPECT_EQ(sql_number(cluster_sql(cluster),
                         "SELECT count(*) FROM parcels WHERE problem LIKE '%%is held%%'"),
              1);
    EXPECT_OK(send_only_parcel(_i ? "east" : NULL));
    cluster_settle(cluster);
    EXPECT_EQ(player_count(east->db), 1 + _i);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_parcel_is_sent_elsewhere_only_if_its_target_cannot_have_unpacked_it)
{
    cluster = cluster_start(NULL);
    site *west = site_writer(cluster, "west", "a"), *east = site_writer(cluster, "east", "b");
    EXPECT_STATUS(
        orr_cluster_send_parcel(cluster->address.connection, cluster->schema.name, 7, "west"),
        ORR_NOT_FOUND);
    player_hand_over(west, player_spawn(west->db, 10), "eats");
    AWAIT((site_poll(west), cluster_parcels(cluster) == 1));
    EXPECT_OK(send_only_parcel("east"));

    /* East is not polled, so it stays there. */
    EXPECT_REFUSED(send_only_parcel("west"), ORR_BUSY, "step down");
    EXPECT_STATUS(send_only_parcel(NULL), ORR_BUSY);
    site_close(east);
    EXPECT_OK(send_only_parcel("west"));
    cluster_settle(cluster);
    EXPECT_EQ(game_number(west->db, player_only(west->db), GOLD), 10);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_world_restored_to_just_after_a_hand_over_does_not_send_the_player_twice, 2);
    test_add(a_parcel_is_sent_elsewhere_only_if_its_target_cannot_have_unpacked_it);
}
