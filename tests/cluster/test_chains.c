/* Fences that are shipped as differences from those before them. */
#include "tests/cluster/site.h"
#include "tests/support/log_files.h"
#include "tests/support/records.h"

enum { PLAYERS = 2000, FENCE_BYTES = PLAYERS * sizeof(int32_t) };

static site *crowd_writer(test_cluster *cluster, uint64_t checkpoint_bytes)
{
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    a->desc.lease_seconds = LONG_LEASE;
    a->desc.checkpoint_bytes = checkpoint_bytes;
    orr_txn *txn = game_begin(site_open(a, ORR_ZONE_WRITER)->db);
    test_rng rng = test_rng_start(0);
    for (size_t at = 0; at < PLAYERS; at++) {
        orr_entity player;
        const uint32_t heat = (uint32_t)test_random(&rng);
        EXPECT_OK(orr_spawn(txn, 0, &player));
        EXPECT_OK(orr_add(txn, player, HEAT, &heat, sizeof heat));
    }
    game_commit(txn);
    site_checkpoint(a);
    return a;
}

static void warm(orr_batch *batch, void *context)
{
    (void)context;
    uint32_t *heats = orr_batch_write(batch, 0);
    for (size_t at = 0; at < orr_batch_count(batch); at++) {
        heats[at] += (uint32_t)orr_batch_entities(batch)[at];
    }
}

static void tick(site *writer)
{
    orr_query *query = QUERY(writer->db, {HEAT, ORR_WRITE});
    game_iterate(query, NULL, warm, NULL);
    orr_query_destroy(query);
    game_fence(writer->db);
}

/* Each is a batch of its own. */
static void ship_ticks(site *writer, size_t count)
{
    for (; count > 0; count--) {
        tick(writer);
        site_ship(writer);
    }
    EXPECT_OK(site_poll(writer));
}

static void expect_same(site *standby, site *writer)
{
    site_catch_up(standby, writer);
    EXPECT_EQ(test_hash(standby->db), test_hash(writer->db));
}

/* The name of the table that records go to. */
static test_schema newest_log(test_cluster *cluster)
{
    test_schema table;
    snprintf(table.name, sizeof table.name, "log_%d_%d", (int)cluster_zone_id(cluster, "west"),
             (int)sql_number(cluster_sql(cluster), "SELECT shelf FROM zones"));
    return table;
}

START_TEST(steady_change_takes_few_bytes_and_still_brings_checkpoints)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = crowd_writer(cluster, (uint64_t)10 * FENCE_BYTES);
    ship_ticks(a, 2);
    const orr_zone_state before = a->state;
    ship_ticks(a, 20);
    EXPECT(a->state.shipped_bytes - before.shipped_bytes < (uint64_t)20 * FENCE_BYTES / 8);
    EXPECT_EQ(a->state.checkpoints, before.checkpoints);
    ship_ticks(a, 20);
    POLL_UNTIL(cluster, a->state.checkpoints > before.checkpoints);
    expect_same(site_reader(cluster, "west", "b"), a);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_standby_starts_anywhere_in_a_chain_and_no_chain_is_endless)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = crowd_writer(cluster, 0), *b = site_reader(cluster, "west", "b");
    for (size_t round = 0; round < 4; round++) {
        for (size_t left = 80; left > 0; left--) {
            tick(a);
        }
        ship_ticks(a, 2);
        expect_same(b, a);
        site_close(b);
        ship_ticks(a, 2);
        expect_same(site_open(b, ORR_ZONE_STANDBY), a);
    }
    ship_ticks(a, 1);
    EXPECT(sql_number(cluster_sql(cluster), "SELECT max(last_record) - max(chain) FROM %s",
                      newest_log(cluster).name) < 256);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_chain_outlasts_a_lost_request_or_answer_and_never_spans_two_shelves)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = crowd_writer(cluster, 0), *b = site_reader(cluster, "west", "b");
    ship_ticks(a, 3);
    const uint64_t checkpoints = a->state.checkpoints;
    proxy_plan(a->proxy, _i % 2 ? PROXY_DROP_AFTER : PROXY_DROP_BEFORE, SQL_APPEND, 0, PROXY_CUT);
    tick(a);
    AWAIT(proxy_struck(a->proxy));
    /* So that the shelf turns while the batch waits to be sent again. */
    EXPECT_OK(_i >= 2 ? orr_zone_checkpoint(a->zone) : ORR_OK);
    proxy_set(a->proxy, PROXY_OPEN);
    ship_ticks(a, 3);
    POLL_UNTIL(cluster, a->state.checkpoints == checkpoints + (_i >= 2));
    expect_same(b, a);
    const test_schema log = newest_log(cluster);
    EXPECT(sql_number(cluster_sql(cluster), "SELECT min(chain) = min(first_record) FROM %s",
                      log.name));
    expect_same(site_reader(cluster, "west", "late"), a);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_chain_goes_on_across_a_migration_and_a_new_writer_starts_its_own)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = crowd_writer(cluster, 0), *reader = site_reader(cluster, "west", "reader");
    ship_ticks(a, 3);
    /* It starts inside the chain, and has to keep to the schema that it finds. */
    site *b = site_new(cluster, "west", "b", 0);
    b->desc.lease_seconds = LONG_LEASE;
    b->has_own_schema = true;
    site_open(b, ORR_ZONE_STANDBY);
    EXPECT_OK(orr_register(
        a->db, SCHEMA(RECORDS(RECORD("Heat", .revision = 2, .storage = ORR_SINGLE_VERSION,
                                     FIELDS(FIELD("degrees", ORR_I32), FIELD("fuel", ORR_I32)))))));
    for (size_t left = 3; left > 0; left--) {
        ship_ticks(a, 1);
        expect_same(reader, a);
    }
    const uint64_t hash = test_hash(a->db);
    site_close(a);
    POLL_UNTIL(cluster, b->state.role == ORR_ZONE_WRITER);
    EXPECT_EQ(test_hash(b->db), hash);
    for (size_t left = 3; left > 0; left--) {
        ship_ticks(b, 1);
        expect_same(reader, b);
    }
    expect_same(site_open(a, ORR_ZONE_STANDBY), b);
    expect_same(site_reader(cluster, "west", "late"), b);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_chain_that_is_pruned_while_a_standby_goes_back_in_it_is_no_damage)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = crowd_writer(cluster, 0), *b = site_reader(cluster, "west", "b");
    ship_ticks(a, 3);
    expect_same(b, a);
    site_close(b);
    site_open(b, ORR_ZONE_STANDBY);
    /* Its first request finds a row in the middle of the chain, and its second goes back. */
    proxy_plan(b->proxy, PROXY_DROP_BEFORE, SQL_FETCH, 1, PROXY_CUT);
    ship_ticks(a, 1);
    AWAIT(proxy_struck(b->proxy));
    for (size_t left = 2; left > 0; left--) {
        site_checkpoint(a);
        ship_ticks(a, 3);
    }
    proxy_set(b->proxy, PROXY_OPEN);
    AWAIT(site_poll(b) != ORR_OK);
    EXPECT_REFUSED(site_poll(b), ORR_GONE, "no longer has record");
    site_close(b);
    expect_same(site_open(b, ORR_ZONE_STANDBY), a);
    cluster_end(cluster);
}
END_TEST

static const struct {
    const char *verb;
    const char *change;
    int back; /* From the last record. */
} damages[] = {{"DELETE FROM", "", 3},
               {"UPDATE", "SET bytes = bytes || '\\x00'::bytea", 3},
               {"UPDATE", "SET chain = first_record", 0},
               {"UPDATE", "SET chain = first_record - 1", 0},
               {"UPDATE", "SET chain = first_record + 1", 0},
               {"UPDATE", "SET chain = 0", 0}};

START_TEST(a_damaged_chain_is_named_and_the_next_checkpoint_mends_it)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = crowd_writer(cluster, 0), *b = site_reader(cluster, "west", "b");
    ship_ticks(a, 5);
    expect_same(b, a);
    site_close(b);
    ship_ticks(a, 1);
    sql_run(cluster_sql(cluster), "%s %s %s WHERE last_record = %d", damages[_i].verb,
            newest_log(cluster).name, damages[_i].change,
            (int)test_position(a->db).record - damages[_i].back);
    EXPECT_REFUSED(site_try_open(b), ORR_CORRUPT, "record");
    site_checkpoint(a);
    expect_same(site_open(b, ORR_ZONE_STANDBY), a);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add(steady_change_takes_few_bytes_and_still_brings_checkpoints);
    test_add(a_standby_starts_anywhere_in_a_chain_and_no_chain_is_endless);
    test_add_loop(a_chain_outlasts_a_lost_request_or_answer_and_never_spans_two_shelves, 4);
    test_add(a_chain_goes_on_across_a_migration_and_a_new_writer_starts_its_own);
    test_add(a_chain_that_is_pruned_while_a_standby_goes_back_in_it_is_no_damage);
    test_add_loop(a_damaged_chain_is_named_and_the_next_checkpoint_mends_it, LENGTH(damages));
}
