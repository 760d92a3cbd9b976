/* orr_cluster_visit() and orr_cluster_drop_zone(). */
#include "tests/cluster/site.h"
#include "tests/support/log_files.h"

typedef struct survey {
    game_notes lines;
    orr_zone_info west; /* Without its texts. */
    uint64_t standby_lag;
} survey;

static void note_zone(void *context, const orr_zone_info *zone)
{
    survey *found = context;
    game_note(&found->lines, "zone %s: %s %s, epoch %llu\n", zone->name,
              zone->has_writer ? "has" : "had", zone->writer, (unsigned long long)zone->epoch);
    if (strcmp(zone->name, "west") == 0) {
        found->west = *zone;
    }
}

static void note_standby(void *context, const orr_standby_info *standby)
{
    survey *found = context;
    game_note(&found->lines, "standby %s: %s %s\n", standby->zone, standby->process,
              standby->may_take_over ? "may take over" : "follows");
    found->standby_lag += standby->records_behind;
    EXPECT(standby->heard_age >= 0 && standby->heard_age < LONG_LEASE);
}

static void note_parcel(void *context, const orr_parcel_info *parcel)
{
    game_note(&((survey *)context)->lines, "parcel %s to %s%s: '%s'\n", parcel->source,
              parcel->target, parcel->has_target ? "" : "?", parcel->problem);
    EXPECT(parcel->number > 0 && parcel->old_root != ORR_NONE && parcel->bytes > 0);
    EXPECT(parcel->age >= 0 && parcel->age < LONG_LEASE);
}

static survey found;

/* Gives whether its lines have `words` in them. */
static bool visit_shows(const test_cluster *cluster, const char *words)
{
    found = (survey){0};
    EXPECT_OK(
        orr_cluster_visit(cluster->address.connection, cluster->schema.name,
                          &ORR_INIT(orr_cluster_visitor, .zone = note_zone, .standby = note_standby,
                                    .parcel = note_parcel, .context = &found)));
    return strstr(found.lines.text, words) != NULL;
}

static orr_status refuse(void *context, orr_txn *txn, const orr_arrival *arrival)
{
    (void)context, (void)txn, (void)arrival;
    return orr_fail(ORR_USER, "full");
}

static site *lasting(test_cluster *cluster, const char *zone, const char *process, uint32_t flags)
{
    site *one = site_new(cluster, zone, process, flags);
    one->desc.lease_seconds = LONG_LEASE;
    one->desc.admit = refuse;
    return site_open(one, flags & ORR_ZONE_CREATE ? ORR_ZONE_WRITER : ORR_ZONE_STANDBY);
}

START_TEST(a_visit_lists_zones_then_standbys_then_parcels)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = lasting(cluster, "west", "a", ORR_ZONE_CREATE);
    site *b = lasting(cluster, "east", "b", ORR_ZONE_CREATE);
    lasting(cluster, "west", "c", 0);
    lasting(cluster, "east", "d", ORR_ZONE_FOLLOW_ONLY);
    player_hand_over(a, player_spawn(a->db, 10), "nowhere");
    POLL_UNTIL(cluster, cluster_parcels(cluster) == 1);
    player_hand_over(a, player_spawn(a->db, 20), "east");
    POLL_UNTIL(cluster, visit_shows(cluster, "full") && found.lines.count == 6);
    site_close(b);
    site_checkpoint(a);
    site_ship(a);
    EXPECT(visit_shows(cluster, ""));
    EXPECT_MSG(strcmp(found.lines.text, "zone east: had b, epoch 1\n"
                                        "zone west: has a, epoch 1\n"
                                        "standby east: d follows\n"
                                        "standby west: c may take over\n"
                                        "parcel west to nowhere?: ''\n"
                                        "parcel west to east: 'full'\n") == 0,
               "%s", found.lines.text);
    const orr_position position = test_position(a->db);
    EXPECT(found.west.shipped_record == position.record);
    EXPECT(found.west.shipped_sequence == position.sequence);
    EXPECT(found.west.checkpoint_record > 1 && found.west.checkpoint_record <= position.record);
    EXPECT(found.west.lease_seconds > LONG_LEASE / 2 && found.west.lease_seconds <= LONG_LEASE);
    EXPECT(found.west.stored_bytes > 0 && found.west.heard_age >= 0);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_visit_shows_a_standbys_lag_and_forgets_those_that_are_silent)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a"), *b = site_reader(cluster, "west", "b");
    site_catch_up(b, a);
    for (int32_t gold = 0; gold < 3; gold++) {
        player_spawn(a->db, gold);
    }
    AWAIT(visit_shows(cluster, "standby") && found.standby_lag == 3);
    POLL_UNTIL(cluster, visit_shows(cluster, "standby") && found.standby_lag == 0);
    proxy_set(b->proxy, PROXY_CUT);
    site_abandon(a);
    AWAIT(visit_shows(cluster, "had a") && found.lines.count == 1);
    EXPECT(found.west.lease_seconds == 0 && found.west.heard_age >= SHORT_LEASE);
    proxy_set(b->proxy, PROXY_OPEN);
    cluster_end(cluster);
}
END_TEST

static int64_t table_count(test_cluster *cluster)
{
    return sql_number(cluster_sql(cluster),
                      "SELECT count(*) FROM pg_tables WHERE schemaname = '%s'",
                      cluster->schema.name);
}

START_TEST(a_zone_without_a_writer_can_be_dropped_and_its_parcels_stay)
{
    test_cluster *cluster = cluster_start(NULL);
    const char *connection = cluster->address.connection, *schema = cluster->schema.name;
    site *b = site_writer(cluster, "east", "b");
    const int64_t tables = table_count(cluster);
    site *a = lasting(cluster, "west", "a", ORR_ZONE_CREATE);
    site *c = site_reader(cluster, "west", "c");
    player_spawn(a->db, 10);
    player_hand_over(a, player_spawn(a->db, 20), "north");
    POLL_UNTIL(cluster, cluster_parcels(cluster) == 1);
    EXPECT_REFUSED(orr_cluster_drop_zone(connection, schema, "west"), ORR_BUSY, "west");
    site_close(a);
    player_hand_over(b, player_spawn(b->db, 30), "west");
    POLL_UNTIL(cluster, cluster_parcels(cluster) == 2);

    EXPECT_OK(orr_cluster_drop_zone(connection, schema, "west"));
    EXPECT_REFUSED(orr_cluster_drop_zone(connection, schema, "west"), ORR_NOT_FOUND, "west");
    EXPECT(!visit_shows(cluster, "zone west") && visit_shows(cluster, "east to west?"));
    EXPECT_EQ(table_count(cluster), tables);
    POLL_UNTIL(cluster, c->status == ORR_NOT_FOUND);

    /* Its folder can make it again. */
    a->desc.admit = NULL;
    site_open(a, ORR_ZONE_WRITER);
    site *d = site_writer(cluster, "north", "d");
    cluster_settle(cluster);
    EXPECT(player_count(a->db) == 2 && player_count(d->db) == 1);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_writer_whose_zone_was_dropped_and_made_again_appends_nothing_to_it)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    site_ship(a);
    proxy_set(a->proxy, PROXY_CUT);
    player_spawn(a->db, 10);
    AWAIT(orr_cluster_drop_zone(cluster->address.connection, cluster->schema.name, "west") ==
          ORR_OK);
    site *b = site_writer(cluster, "west", "b");
    proxy_set(a->proxy, PROXY_OPEN);
    POLL_UNTIL(cluster, a->state.role == ORR_ZONE_ENDED);
    EXPECT(a->status == ORR_NOT_FOUND || a->status == ORR_LEASE_LOST);
    site *c = site_reader(cluster, "west", "c");
    site_catch_up(c, b);
    EXPECT_EQ(player_count(c->db), 0);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add(a_visit_lists_zones_then_standbys_then_parcels);
    test_add(a_visit_shows_a_standbys_lag_and_forgets_those_that_are_silent);
    test_add(a_zone_without_a_writer_can_be_dropped_and_its_parcels_stay);
    test_add(a_writer_whose_zone_was_dropped_and_made_again_appends_nothing_to_it);
}
