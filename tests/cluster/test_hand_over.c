/* Subtrees that go from one zone to another, while both processes live. */
#include "tests/cluster/site.h"
#include "tests/support/records.h"

#include <stdalign.h>
#include <stdio.h>

static test_cluster *cluster;
static site *west, *east;

/* East is left closed, to be changed first. */
static void start(void)
{
    cluster = cluster_start(NULL);
    west = site_writer(cluster, "west", "a");
    east = site_new(cluster, "east", "b", ORR_ZONE_CREATE);
}

static void start_both(void)
{
    start();
    site_open(east, ORR_ZONE_WRITER);
}

static int32_t gold_in(site *one)
{
    return game_number(one->db, player_only(one->db), GOLD);
}

static int64_t parcels_refused_with(const char *words)
{
    return sql_number(cluster_sql(cluster),
                      "SELECT count(*) FROM parcels WHERE problem LIKE '%%%s%%'", words);
}

START_TEST(nothing_arrives_until_the_source_has_shipped_and_then_the_newest_gold)
{
    start_both();
    const orr_entity player = player_spawn(west->db, 10);
    site_ship(west);
    proxy_set(west->proxy, PROXY_STALL);
    player_set_gold(west->db, player, 50);
    player_hand_over(west, player, "east");
    EXPECT_EQ(player_count(west->db), 0);
    DURING (2 * SHORT_LEASE) {
        cluster_poll(cluster);
        EXPECT(east->arrivals == 0 && cluster_parcels(cluster) == 0);
    }
    proxy_set(west->proxy, PROXY_OPEN);
    cluster_settle(cluster);
    EXPECT(east->arrivals == 1 && east->state.arrivals == 1);
    EXPECT_EQ(game_number(east->db, east->newcomer, GOLD), 50);
    EXPECT_EQ(player_count(east->db), 1);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_hand_over_that_was_never_shipped_is_undone_with_its_writer)
{
    start_both();
    const orr_entity player = player_spawn(west->db, 10);
    site_ship(west);
    proxy_set(west->proxy, PROXY_CUT);
    player_hand_over(west, player, "east");
    EXPECT_OK(site_poll(west));
    site *next = site_successor(cluster, "west", "c");
    proxy_set(west->proxy, PROXY_OPEN);
    POLL_UNTIL(cluster, west->status == ORR_LEASE_LOST);
    cluster_settle(cluster);
    EXPECT(player_only(next->db) == player && east->arrivals == 0);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_move_that_was_queued_for_a_player_who_has_left_is_a_skip)
{
    start_both();
    game_notes skips = {0};
    EXPECT_OK(orr_on_skip(west->db, game_note_skip, &skips));
    const orr_entity player = player_spawn(west->db, 10);
    orr_commands *move;
    EXPECT_OK(orr_commands_begin(west->db, &move));
    EXPECT_OK(orr_commands_set(move, player, HEAT, &(int32_t){7}, sizeof(int32_t)));
    player_hand_over(west, player, "east");
    EXPECT_OK(orr_commands_play(move, NULL));
    EXPECT(skips.count == 1 && strstr(skips.text, "ORR_NO_ENTITY") != NULL);
    cluster_settle(cluster);
    EXPECT_EQ(player_count(west->db), 0);
    EXPECT_EQ(game_number(east->db, player_only(east->db), HEAT), 0);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_hand_over_that_does_not_commit_sends_nothing)
{
    start_both();
    const orr_entity player = player_spawn(west->db, 10);
    orr_txn *txn = game_begin(west->db);
    EXPECT_OK(orr_zone_hand_over(west->zone, txn, player, "east", NULL, 0));
    orr_txn_rollback(txn);
    txn = game_begin(west->db);
    EXPECT_OK(orr_zone_hand_over(west->zone, txn, player, "east", NULL, 0));
    player_set_gold(west->db, player, 50);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    cluster_settle(cluster);
    EXPECT(gold_in(west) == 50 && east->arrivals == 0);
    cluster_end(cluster);
}
END_TEST

static const char greeting[] = "by the north gate";
static orr_entity departed;
static orr_arrival admitted;

static orr_status leave(void *argument, orr_txn *txn)
{
    return orr_zone_hand_over(west->zone, txn, *(orr_entity *)argument, "east", greeting,
                              sizeof greeting);
}

static void expect_greeting(const orr_arrival *arrival)
{
    EXPECT(arrival->struct_size == sizeof *arrival && arrival->old_root == departed);
    EXPECT(strcmp(arrival->source, "west") == 0 && arrival->parcel != 0);
    EXPECT((uintptr_t)arrival->message % alignof(max_align_t) == 0);
    EXPECT(arrival->message_size == sizeof greeting && strcmp(arrival->message, greeting) == 0);
}

static orr_status give_badge(void *context, orr_txn *txn, const orr_arrival *arrival)
{
    EXPECT(context == east && arrival->sequence == 0);
    expect_greeting(arrival);
    admitted = *arrival;
    return orr_add(txn, arrival->root, BADGE, &(int32_t){7}, sizeof(int32_t));
}

static void welcome(void *context, const orr_arrival *arrival)
{
    expect_greeting(arrival);
    EXPECT(context == east && arrival->root == admitted.root && arrival->parcel == admitted.parcel);
    EXPECT_EQ(arrival->sequence, test_stats(east->db).sequence);
    EXPECT_EQ(game_number(east->db, arrival->root, BADGE), 7);
    east->arrivals++;
}

START_TEST(a_recorded_transaction_hands_over_a_subtree_with_its_message)
{
    start();
    east->desc.admit = give_badge;
    east->desc.arrived = welcome;
    game_spawn_many(site_open(east, ORR_ZONE_WRITER)->db, 0, 5, NULL);
    departed = player_spawn(west->db, 10);
    const orr_entity sword = game_spawn(west->db, 0), stays = game_spawn(west->db, 0);
    game_reparent(west->db, sword, departed, 0);
    game_add(west->db, departed, FRIEND, &sword);
    game_add(west->db, sword, FRIEND, &stays);
    game_write(west->db, WRITE_COLUMN, departed, HEAT, &(int32_t){37});

    orr_commands *commands;
    orr_playback playback = ORR_INIT(orr_playback);
    EXPECT_OK(orr_commands_begin(west->db, &commands));
    EXPECT_OK(orr_commands_transact(commands, leave, &departed, sizeof departed));
    EXPECT_OK(orr_commands_transact(commands, leave, &departed, sizeof departed));
    EXPECT_OK(orr_commands_play(commands, &playback));
    EXPECT_EQ(playback.skipped, 1);
    cluster_settle(cluster);

    EXPECT(!game_is_alive(west->db, sword) && game_is_alive(west->db, stays));
    EXPECT(east->arrivals == 1 && admitted.root == player_only(east->db));
    EXPECT_EQ(game_number(east->db, admitted.root, HEAT), 37);
    orr_entity new_sword, outside;
    game_read(east->db, admitted.root, FRIEND, &new_sword);
    game_read(east->db, new_sword, FRIEND, &outside);
    EXPECT(game_parent(east->db, new_sword) == admitted.root && outside == ORR_NONE);
    cluster_end(cluster);
}
END_TEST

START_TEST(the_unpack_options_apply_to_arrivals)
{
    start();
    const orr_copy_options strict = ORR_INIT(orr_copy_options, .outside = ORR_OUTSIDE_REFUSE);
    east->desc.unpack = &strict;
    site_open(east, ORR_ZONE_WRITER);
    const orr_entity player = player_spawn(west->db, 10), stays = game_spawn(west->db, 0);
    game_add(west->db, player, FRIEND, &stays);
    player_hand_over(west, player, "east");
    POLL_UNTIL(cluster, parcels_refused_with("Friend") == 1);
    EXPECT_EQ(player_count(east->db), 0);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_parcel_waits_for_a_zone_that_is_made_later)
{
    start();
    player_hand_over(west, player_spawn(west->db, 10), "east");
    POLL_UNTIL(cluster, cluster_parcels(cluster) == 1);
    site_close(west);
    site_open(east, ORR_ZONE_WRITER);
    cluster_settle(cluster);
    EXPECT_EQ(gold_in(east), 10);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_crowd_and_a_parcel_larger_than_a_piece_each_arrive_once)
{
    enum { CROWD = 700 };
    start_both();
    test_rng rng = test_rng_start(0);
    for (int32_t gold = 1; gold <= CROWD; gold++) {
        const orr_entity player = player_spawn(west->db, gold);
        if (gold == CROWD / 2) {
            player_load(west->db, player, 5 << 20, &rng);
        }
        player_hand_over(west, player, "east");
    }
    cluster_settle(cluster);
    EXPECT(east->arrivals == CROWD && player_count(east->db) == CROWD);
    EXPECT_EQ(test_stats(west->db).entities, 0);
    EXPECT_EQ(test_stats(east->db).entities, CROWD);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_complete_schema_that_allows_loss_leaves_parcels_and_receipts_alone)
{
    const uint32_t flags = ORR_SCHEMA_COMPLETE | ORR_SCHEMA_ALLOW_LOSS;
    start_both();
    site_ship(east);
    proxy_set(west->proxy, PROXY_CUT);
    player_hand_over(west, player_spawn(west->db, 10), "east");
    EXPECT_OK(player_register(west->db, flags));
    proxy_plan(east->proxy, PROXY_DROP_BEFORE, SQL_APPEND, 0, PROXY_CUT);
    proxy_set(west->proxy, PROXY_OPEN);
    POLL_UNTIL(cluster, east->arrivals == 1 && proxy_struck(east->proxy));
    EXPECT_OK(player_register(east->db, flags));
    site_abandon(east);
    EXPECT_EQ(cluster_parcels(cluster), 1);
    site_open(east, ORR_ZONE_WRITER);
    cluster_settle(cluster);
    EXPECT(east->arrivals == 1 && gold_in(east) == 10);
    cluster_end(cluster);
}
END_TEST

static bool is_gate_shut;

static orr_status turn_the_poor_away(void *context, orr_txn *txn, const orr_arrival *arrival)
{
    (void)context;
    int32_t gold;
    EXPECT_OK(orr_get(txn, arrival->root, GOLD, &gold, sizeof gold));
    return is_gate_shut && gold < 20 ? orr_fail(ORR_USER, "the gate is shut") : ORR_OK;
}

static void register_title(site *one)
{
    EXPECT_OK(orr_register(one->db, SCHEMA(RECORDS(RECORD("Title", .number = CARGO + 1)))));
}

enum { BY_ADMIT, BY_KEY, BY_SCHEMA, BY_DAMAGE, CAUSES };

START_TEST(a_refused_parcel_is_kept_and_reported_blocks_no_other_and_arrives_when_it_can)
{
    static const char *const reasons[CAUSES] = {"the gate is shut", "Badge", "Title", "damaged"};
    static const char *const flip = "UPDATE parcels SET bytes = set_byte(bytes, length(bytes) / 2, "
                                    "get_byte(bytes, length(bytes) / 2) # 1)";
    start();
    is_gate_shut = _i == BY_ADMIT;
    east->desc.admit = turn_the_poor_away;
    const orr_entity twin = game_spawn(site_open(east, ORR_ZONE_WRITER)->db, 0);
    const orr_entity player = player_spawn(west->db, 10);
    if (_i == BY_KEY) {
        game_add(east->db, twin, BADGE, &(int32_t){7});
        game_add(west->db, player, BADGE, &(int32_t){7});
    } else if (_i == BY_SCHEMA) {
        register_title(west);
        game_add(west->db, player, CARGO + 1, NULL);
    }
    site_close(east);
    player_hand_over(west, player, "east");
    POLL_UNTIL(cluster, cluster_parcels(cluster) == 1);
    if (_i == BY_DAMAGE) {
        sql_run(cluster_sql(cluster), "%s", flip);
    }
    player_hand_over(west, player_spawn(west->db, 20), "east");
    site_open(east, ORR_ZONE_WRITER);

    POLL_UNTIL(cluster, east->arrivals == 1 && parcels_refused_with(reasons[_i]) == 1 &&
                            cluster_parcels(cluster) == 1);
    EXPECT(site_has_logged(east, reasons[_i]));
    DURING (1.5 * SHORT_LEASE) {
        EXPECT_OK(site_poll(east));
    }
    EXPECT(gold_in(east) == 20 && cluster_parcels(cluster) == 1);

    is_gate_shut = false;
    game_destroy(east->db, twin);
    register_title(east);
    if (_i == BY_DAMAGE) {
        sql_run(cluster_sql(cluster), "%s", flip);
    }
    cluster_settle(cluster);
    EXPECT(east->arrivals == 2 && player_count(east->db) == 2);
    EXPECT_EQ(game_number(east->db, east->newcomer, GOLD), 10);
    cluster_end(cluster);
}
END_TEST

START_TEST(many_refused_parcels_do_not_hide_one_behind_them)
{
    enum { REFUSED = 300 };
    start();
    is_gate_shut = true;
    east->desc.admit = turn_the_poor_away;
    for (int at = 0; at <= REFUSED; at++) {
        player_hand_over(west, player_spawn(west->db, at < REFUSED ? 10 : 20), "east");
    }
    POLL_UNTIL(cluster, cluster_parcels(cluster) == REFUSED + 1);
    site_open(east, ORR_ZONE_WRITER);
    POLL_UNTIL(cluster, east->arrivals == 1 && parcels_refused_with("shut") == REFUSED);
    EXPECT_EQ(gold_in(east), 20);
    cluster_end(cluster);
}
END_TEST

/* Every few requests, one is lost or its answer is. */
START_TEST(players_cross_once_each_over_connections_that_keep_dropping)
{
    enum { PLAYERS = 12 };
    start_both();
    test_rng rng = test_rng_start(0);
    site *const sites[] = {west, east};
    for (int32_t gold = 0; gold < PLAYERS; gold++) {
        for (size_t side = 0; side < 2; side++) {
            proxy_plan(sites[side]->proxy,
                       test_below(&rng, 2) ? PROXY_DROP_AFTER : PROXY_DROP_BEFORE, "parcels",
                       test_below(&rng, 3), PROXY_OPEN);
            player_hand_over(sites[side], player_spawn(sites[side]->db, gold),
                             sites[1 - side]->desc.name);
        }
        POLL_UNTIL(cluster, proxy_struck(west->proxy) && proxy_struck(east->proxy));
    }
    cluster_settle(cluster);
    EXPECT(west->arrivals == PLAYERS && player_count(west->db) == PLAYERS);
    EXPECT(east->arrivals == PLAYERS && player_count(east->db) == PLAYERS);
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add(nothing_arrives_until_the_source_has_shipped_and_then_the_newest_gold);
    test_add(a_hand_over_that_was_never_shipped_is_undone_with_its_writer);
    test_add(a_move_that_was_queued_for_a_player_who_has_left_is_a_skip);
    test_add(a_hand_over_that_does_not_commit_sends_nothing);
    test_add(a_recorded_transaction_hands_over_a_subtree_with_its_message);
    test_add(the_unpack_options_apply_to_arrivals);
    test_add(a_parcel_waits_for_a_zone_that_is_made_later);
    test_add(a_crowd_and_a_parcel_larger_than_a_piece_each_arrive_once);
    test_add(a_complete_schema_that_allows_loss_leaves_parcels_and_receipts_alone);
    test_add_loop(a_refused_parcel_is_kept_and_reported_blocks_no_other_and_arrives_when_it_can,
                  CAUSES);
    test_add(many_refused_parcels_do_not_hide_one_behind_them);
    test_add(players_cross_once_each_over_connections_that_keep_dropping);
}
