/* Calls that are wrong or past a limit are refused, and change nothing. */
#include "tests/cluster/site.h"
#include "tests/support/records.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char too_long[] = "0123456789012345678901234567890123456789012345678901234567890123";
static const char *const bad_names[] = {"", "\xff", too_long};

static void expect_refused(site *one, orr_zone_desc desc, const char *member)
{
    orr_zone *zone = (orr_zone *)one;
    const orr_status status = orr_zone_open(&desc, &zone);
    EXPECT_MSG(status == ORR_INVALID || status == ORR_LIMIT, "%s for %s", orr_status_name(status),
               member);
    EXPECT(zone == NULL);
}

#define EXPECT_DESC_REFUSED(one, member, value)                                                    \
    do {                                                                                           \
        orr_zone_desc changed = (one)->desc;                                                       \
        changed.member = (value);                                                                  \
        expect_refused((one), changed, #member);                                                   \
    } while (0)

START_TEST(a_bad_description_is_refused_before_anything_is_made)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    EXPECT_STATUS(orr_zone_open(NULL, &a->zone), ORR_INVALID);
    EXPECT_STATUS(orr_zone_open(&a->desc, NULL), ORR_INVALID);
    EXPECT_DESC_REFUSED(a, struct_size, 0);
    EXPECT_DESC_REFUSED(a, flags, ORR_ZONE_CREATE | ORR_ZONE_FOLLOW_ONLY);
    EXPECT_DESC_REFUSED(a, flags, ORR_ZONE_REPLACE | ORR_ZONE_FOLLOW_ONLY);
    EXPECT_DESC_REFUSED(a, name, NULL);
    for (size_t at = 0; at < LENGTH(bad_names); at++) {
        EXPECT_DESC_REFUSED(a, name, bad_names[at]);
        EXPECT_DESC_REFUSED(a, schema, bad_names[at]);
        EXPECT_DESC_REFUSED(a, process, bad_names[at]);
    }
    const double leases[] = {-1, NAN, ORR_MIN_LEASE_SECONDS * 0.99, ORR_MAX_LEASE_SECONDS + 1};
    for (size_t at = 0; at < LENGTH(leases); at++) {
        EXPECT_DESC_REFUSED(a, lease_seconds, leases[at]);
    }
    EXPECT_DESC_REFUSED(a, ship_seconds, -1);
    EXPECT_DESC_REFUSED(a, ship_seconds, NAN);
    EXPECT_DESC_REFUSED(a, options, &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY));
    EXPECT_DESC_REFUSED(a, options, &ORR_INIT(orr_options, .flags = ORR_OPEN_FOLLOW));
    a->desc.flags = 1U << 20;
    EXPECT(site_try_open(a) == ORR_INVALID || a->status == ORR_UNSUPPORTED);
    EXPECT(
        sql_number(cluster_sql(cluster), "SELECT to_regnamespace('%s') IS NULL", a->desc.schema));

    a->desc.flags = ORR_ZONE_CREATE;
    a->desc.name = a->desc.process = too_long + 1;
    a->desc.lease_seconds = ORR_MAX_LEASE_SECONDS;
    site_open(a, ORR_ZONE_WRITER);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_longer_description_is_taken_only_while_its_new_members_are_zero)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    struct {
        orr_zone_desc known;
        uint64_t later;
    } desc = {a->desc, 1};
    desc.known.struct_size = sizeof desc;
    EXPECT_STATUS(orr_zone_open(&desc.known, &a->zone), ORR_UNSUPPORTED);
    desc.later = 0;
    EXPECT_OK(orr_zone_open(&desc.known, &a->zone));
    a->db = orr_zone_db(a->zone);

    orr_zone_state shorter = {offsetof(orr_zone_state, epoch), .epoch = 777};
    EXPECT_OK(orr_zone_poll(a->zone, 0, &shorter));
    EXPECT(shorter.role == ORR_ZONE_WRITER && shorter.epoch == 777);
    cluster_end(cluster);
}
END_TEST

/* postgres.sh points libpq's variables at its server. Only this test uses the default schema. */
START_TEST(a_name_is_all_that_a_zone_needs)
{
    const test_schema name = sql_fresh_schema();
    /* NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread. */
    EXPECT(getenv("PGHOST") != NULL && strcmp(getenv("PGHOST"), postgres_shared().folder) == 0);
    EXPECT(setenv("TMPDIR", test_path(""), 1) == 0);
    /* NOLINTEND(concurrency-mt-unsafe) */
    orr_zone *zone;
    EXPECT_OK(orr_zone_open(&ORR_INIT(orr_zone_desc, .flags = ORR_ZONE_CREATE, .name = name.name),
                            &zone));
    EXPECT_OK(player_register(orr_zone_db(zone), 0));
    player_spawn(orr_zone_db(zone), 10);
    EXPECT(rmdir(test_path("")) != 0);
    EXPECT_OK(orr_zone_close(zone));
    EXPECT_OK(orr_zone_open(&ORR_INIT(orr_zone_desc, .name = name.name), &zone));
    EXPECT_EQ(player_count(orr_zone_db(zone)), 1);
    EXPECT_OK(orr_zone_close(zone));
    EXPECT_OK(orr_cluster_drop_zone(NULL, NULL, name.name));
    EXPECT(rmdir(test_path("")) == 0);
}
END_TEST

START_TEST(missing_handles_and_bad_numbers_are_refused)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    EXPECT_OK(orr_zone_close(NULL));
    EXPECT(orr_zone_db(NULL) == NULL);
    EXPECT_STATUS(orr_zone_poll(NULL, 0, NULL), ORR_INVALID);
    EXPECT_STATUS(orr_zone_get_state(NULL, &a->state), ORR_INVALID);
    EXPECT_STATUS(orr_zone_get_state(a->zone, NULL), ORR_INVALID);
    EXPECT_STATUS(orr_zone_get_state(a->zone, &(orr_zone_state){0}), ORR_INVALID);
    EXPECT_STATUS(orr_zone_wait(NULL, 0, 0), ORR_INVALID);
    EXPECT_STATUS(orr_zone_step_down(NULL, 0), ORR_INVALID);
    EXPECT_STATUS(orr_zone_checkpoint(NULL), ORR_INVALID);
    EXPECT_STATUS(orr_cluster_visit(a->desc.connection, a->desc.schema, NULL), ORR_INVALID);
    EXPECT_STATUS(orr_cluster_drop_zone(a->desc.connection, a->desc.schema, NULL), ORR_INVALID);
    const double times[] = {-1, NAN};
    for (size_t at = 0; at < LENGTH(times); at++) {
        EXPECT_STATUS(orr_zone_poll(a->zone, times[at], NULL), ORR_INVALID);
        EXPECT_STATUS(orr_zone_wait(a->zone, 0, times[at]), ORR_INVALID);
        EXPECT_STATUS(orr_zone_step_down(a->zone, times[at]), ORR_INVALID);
    }
    player_spawn(a->db, 10);
    EXPECT_STATUS(orr_zone_wait(a->zone, test_stats(a->db).sequence + 1, 0.01), ORR_INVALID);
    EXPECT_OK(orr_zone_wait(a->zone, test_stats(a->db).sequence, INFINITY));
    cluster_end(cluster);
}
END_TEST

START_TEST(a_standby_and_a_zone_that_has_ended_refuse_a_writers_calls)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a"), *b = site_reader(cluster, "west", "b");
    const orr_entity player = player_spawn(a->db, 10);
    site_catch_up(b, a);
    EXPECT_STATUS(orr_zone_wait(b->zone, ORR_EVERYTHING, 0), ORR_READ_ONLY);
    EXPECT_OK(orr_zone_step_down(a->zone, PATIENCE));
    for (site *one = b; one >= a; one--) {
        EXPECT_STATUS(orr_zone_checkpoint(one->zone), ORR_READ_ONLY);
        orr_txn *txn = game_begin(one->db);
        EXPECT_STATUS(orr_zone_hand_over(one->zone, txn, player, "east", NULL, 0), ORR_READ_ONLY);
        orr_txn_rollback(txn);
        EXPECT_OK(orr_zone_step_down(one->zone, PATIENCE));
        site_poll(one);
        EXPECT_EQ(one->state.role, ORR_ZONE_ENDED);
        EXPECT_EQ(game_number(one->db, player, GOLD), 10);
    }
    cluster_end(cluster);
}
END_TEST

START_TEST(a_hand_over_that_is_refused_leaves_the_transaction_as_it_was)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a"), *b = site_writer(cluster, "east", "b");
    const orr_entity player = player_spawn(a->db, 10), ghost = player_spawn(a->db, 0);
    game_destroy(a->db, ghost);
    orr_component leash;
    EXPECT_OK(orr_register(
        a->db, SCHEMA(RECORDS(
                   RECORD("Leash", .id = &leash,
                          FIELDS(FIELD("on", ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_REFUSE)))))));
    const orr_entity dog = game_spawn(a->db, 0);
    game_add(a->db, player, leash, &dog);
    char *large = calloc(ORR_MAX_HAND_OVER_BYTES, 1);

    orr_txn *txn = game_begin(a->db);
    EXPECT_STATUS(orr_zone_hand_over(NULL, txn, player, "east", NULL, 0), ORR_INVALID);
    EXPECT_STATUS(orr_zone_hand_over(a->zone, NULL, player, "east", NULL, 0), ORR_INVALID);
    EXPECT_STATUS(orr_zone_hand_over(a->zone, txn, player, NULL, NULL, 0), ORR_INVALID);
    EXPECT_STATUS(orr_zone_hand_over(a->zone, txn, player, "east", NULL, 1), ORR_INVALID);
    for (size_t at = 0; at < LENGTH(bad_names); at++) {
        EXPECT(orr_zone_hand_over(a->zone, txn, player, bad_names[at], NULL, 0) != ORR_OK);
    }
    EXPECT_STATUS(orr_zone_hand_over(a->zone, txn, ghost, "east", NULL, 0), ORR_NO_ENTITY);
    EXPECT_STATUS(orr_zone_hand_over(a->zone, txn, dog, "east", NULL, 0), ORR_REFERENCED);
    EXPECT_STATUS(orr_zone_hand_over(a->zone, txn, player, "east", large, ORR_MAX_HAND_OVER_BYTES),
                  ORR_LIMIT);
    EXPECT_STATUS(orr_zone_hand_over(a->zone, txn, player, "east", large, SIZE_MAX), ORR_LIMIT);
    game_commit(txn);
    free(large);
    EXPECT_EQ(test_stats(a->db).entities, 2);
    cluster_settle(cluster);
    EXPECT(game_is_alive(a->db, player) && b->arrivals == 0);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_hand_over_of_the_largest_size_arrives)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    site *b = site_new(cluster, too_long + 1, "b", ORR_ZONE_CREATE);
    for (site *one = a; one <= b; one++) {
        one->desc.lease_seconds = LONG_LEASE; /* It gives a large request time. */
        site_open(one, ORR_ZONE_WRITER);
    }
    const orr_entity player = player_spawn(a->db, 10);
    orr_parcel parcel = ORR_INIT(orr_parcel);
    char *message = calloc(ORR_MAX_HAND_OVER_BYTES, 1);
    orr_txn *txn = game_begin(a->db);
    EXPECT_OK(orr_pack(txn, player, &parcel));
    const size_t room = ORR_MAX_HAND_OVER_BYTES - parcel.size;
    EXPECT_STATUS(orr_zone_hand_over(a->zone, txn, player, b->desc.name, message, room + 1),
                  ORR_LIMIT);
    EXPECT_OK(orr_zone_hand_over(a->zone, txn, player, b->desc.name, message, room));
    game_commit(txn);
    free(message);
    orr_parcel_free(&parcel);
    cluster_settle(cluster);
    EXPECT_EQ(b->arrivals, 1);
    cluster_end(cluster);
}
END_TEST

static void expect_no_way_in(site *one)
{
    const orr_status statuses[] = {orr_zone_poll(one->zone, 0, NULL),
                                   orr_zone_step_down(one->zone, 0), orr_zone_close(one->zone)};
    for (size_t at = 0; at < LENGTH(statuses); at++) {
        EXPECT_MSG(statuses[at] == ORR_INVALID || statuses[at] == ORR_ITERATING, "call %zu gave %s",
                   at, orr_status_name(statuses[at]));
    }
}

static orr_status meddle_in_admit(void *one, orr_txn *txn, const orr_arrival *arrival)
{
    (void)txn, (void)arrival;
    expect_no_way_in(one);
    return ORR_OK;
}

static void meddle_in_arrived(void *one, const orr_arrival *arrival)
{
    (void)arrival;
    expect_no_way_in(one);
    ((site *)one)->arrivals++;
}

static void close_in_batch(orr_batch *batch, void *context)
{
    (void)batch;
    const site *one = context;
    EXPECT_STATUS(orr_zone_step_down(one->zone, 0), ORR_ITERATING);
    EXPECT_STATUS(orr_zone_close(one->zone), ORR_ITERATING);
}

START_TEST(a_callback_or_an_iteration_cannot_end_its_zone)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    site *b = site_new(cluster, "east", "b", ORR_ZONE_CREATE);
    b->desc.admit = meddle_in_admit;
    b->desc.arrived = meddle_in_arrived;
    site_open(b, ORR_ZONE_WRITER);
    player_hand_over(a, player_spawn(a->db, 10), "east");
    cluster_settle(cluster);
    EXPECT_EQ(b->arrivals, 1);
    site *c = site_reader(cluster, "east", "c");
    for (site *one = b; one <= c; one++) {
        orr_query *query = QUERY(one->db, {GOLD, ORR_READ});
        EXPECT_EQ(game_iterate(query, NULL, close_in_batch, one), 1);
        orr_query_destroy(query);
    }
    player_spawn(b->db, 20);
    site_catch_up(c, b);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add(a_bad_description_is_refused_before_anything_is_made);
    test_add(a_longer_description_is_taken_only_while_its_new_members_are_zero);
    test_add(a_name_is_all_that_a_zone_needs);
    test_add(missing_handles_and_bad_numbers_are_refused);
    test_add(a_standby_and_a_zone_that_has_ended_refuse_a_writers_calls);
    test_add(a_hand_over_that_is_refused_leaves_the_transaction_as_it_was);
    test_add(a_hand_over_of_the_largest_size_arrives);
    test_add(a_callback_or_an_iteration_cannot_end_its_zone);
}
