/* tests/release/cluster-1.sql is pg_dump's copy of the tables that write_tables() left in release
 * 2.0. Every build must take their zones over to the values below, and its own tables too. */
#include "tests/cluster/site.h"
#include "tests/support/damage.h"
#include "tests/support/records.h"

#include <stdlib.h>

enum { CROWD = 600, TICKS = 5, POSTED_GOLD = 10, UNPOSTED_GOLD = 20 };

static void warm(orr_batch *batch, void *context)
{
    (void)context;
    int32_t *heats = orr_batch_write(batch, 0);
    for (size_t at = 0; at < orr_batch_count(batch); at++) {
        heats[at] += (int32_t)orr_batch_entities(batch)[at];
    }
}

/* West dies with a checkpoint, a chain of fences, one parcel in the tables and one in its world. */
static void write_tables(test_cluster *cluster)
{
    site_close(site_writer(cluster, "east", "b"));
    site *west = site_writer(cluster, "west", "a");
    orr_txn *txn = game_begin(west->db);
    for (size_t at = 0; at < CROWD; at++) {
        orr_entity entity;
        EXPECT_OK(orr_spawn(txn, 0, &entity));
        EXPECT_OK(orr_add(txn, entity, HEAT, NULL, 0));
    }
    game_commit(txn);
    site_checkpoint(west);
    orr_query *query = QUERY(west->db, {HEAT, ORR_WRITE});
    for (int tick = 0; tick < TICKS; tick++) {
        game_iterate(query, NULL, warm, NULL);
        game_fence(west->db);
    }
    orr_query_destroy(query);
    player_hand_over(west, player_spawn(west->db, POSTED_GOLD), "east");
    POLL_UNTIL(cluster, cluster_parcels(cluster) == 1);
    player_hand_over(west, player_spawn(west->db, UNPOSTED_GOLD), "east");
    site_ship(west);
    site_abandon(west);
    EXPECT_EQ(cluster_parcels(cluster), 1);
}

static void load_tables(test_cluster *cluster)
{
    size_t size;
    char *bytes = (char *)test_file_load(RELEASE_FOLDER "/cluster-1.sql", &size);
    char *text = strndup(bytes, size);
    PGconn *session = sql_connect(&cluster->address, "public");
    PGresult *result = PQexec(session, text);
    EXPECT_MSG(PQresultStatus(result) != PGRES_FATAL_ERROR, "%s", PQerrorMessage(session));
    sql_run(session, "ALTER SCHEMA stored RENAME TO %s", cluster->schema.name);
    PQclear(result);
    PQfinish(session);
    free(text);
    free(bytes);
}

static void add_gold(orr_batch *batch, void *sum)
{
    const int32_t *gold = orr_batch_read(batch, 0);
    for (size_t at = 0; at < orr_batch_count(batch); at++) {
        *(int32_t *)sum += gold[at];
    }
}

START_TEST(the_zones_and_their_parcels_outlast_a_release)
{
    int32_t gold = 0;
    test_cluster *cluster = cluster_start(NULL);
    (_i == 0 ? load_tables : write_tables)(cluster);
    /* This machine's clock may be behind that of the dump. */
    sql_run(cluster_sql(cluster), "UPDATE zones SET heard = '2000-01-01'");
    site *west = site_successor(cluster, "west", "c"), *east = site_successor(cluster, "east", "d");
    cluster_settle(cluster);
    for (int32_t entity = 1; entity <= CROWD; entity++) {
        EXPECT_EQ(game_number(west->db, (orr_entity)entity, HEAT), TICKS * entity);
    }
    orr_query *query = QUERY(east->db, {GOLD, ORR_READ});
    game_iterate(query, NULL, add_gold, &gold);
    orr_query_destroy(query);
    EXPECT(player_count(west->db) == 0 && east->arrivals == 2);
    EXPECT_EQ(gold, POSTED_GOLD + UNPOSTED_GOLD);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add_loop(the_zones_and_their_parcels_outlast_a_release, 2);
}
