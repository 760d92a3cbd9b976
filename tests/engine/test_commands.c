#include "tests/support/allocator.h"
#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <inttypes.h>
#include <math.h>

static orr_db *db;
static orr_commands *commands;
static game_notes skips;

static void start_with(const char *path, const orr_options *options)
{
    db = game_open(path, options);
    skips = (game_notes){0};
    EXPECT_OK(orr_on_skip(db, game_note_skip, &skips));
    EXPECT_OK(orr_commands_begin(db, &commands));
}

static void start(void)
{
    start_with(NULL, NULL);
}

/* Starts a buffer that has seen every commit so far. */
static void renew(void)
{
    orr_commands_discard(commands);
    EXPECT_OK(orr_commands_begin(db, &commands));
}

/* Plays the buffer and starts another. Gives the number of skips. */
static uint64_t play(void)
{
    orr_playback playback = ORR_INIT(orr_playback);
    EXPECT_OK(orr_commands_play(commands, &playback));
    EXPECT_EQ(playback.sequence, test_stats(db).sequence);
    EXPECT_OK(orr_commands_begin(db, &commands));
    return playback.skipped;
}

static orr_entity record_spawn(orr_archetype archetype)
{
    orr_entity placeholder;
    EXPECT_OK(orr_commands_spawn(commands, archetype, &placeholder));
    return placeholder;
}

static void record_number(orr_entity entity, orr_component component, int32_t number)
{
    EXPECT_OK(orr_commands_add(commands, entity, component, &number, sizeof number));
}

static void expect_skip(orr_status reason, orr_entity entity)
{
    game_expect_note(&skips, "%s in  on %" PRIu64 "\n", orr_status_name(reason), entity);
}

static orr_entity account(int32_t number)
{
    orr_entity entity;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_find(txn, ACCOUNT, "number", &number, sizeof number, &entity));
    orr_txn_rollback(txn);
    return entity;
}

START_TEST(commands_on_a_destroyed_entity_are_skipped_and_never_reach_its_successor)
{
    start();
    const orr_entity doomed = game_spawn(db, MOVER);
    renew();
    EXPECT_OK(orr_commands_destroy(commands, doomed, 0));
    record_spawn(MOVER);
    EXPECT_OK(orr_commands_set(commands, doomed, HEALTH, &(int32_t){1}, sizeof(int32_t)));
    EXPECT_OK(orr_commands_destroy(commands, doomed, 0));
    const uint64_t commits = test_stats(db).commits;
    EXPECT(play() == 2 && skips.count == 2);
    expect_skip(ORR_NO_ENTITY, doomed);
    EXPECT_EQ(test_stats(db).commits, commits + 1);
    EXPECT(!game_is_alive(db, doomed));
    EXPECT_EQ(game_number(db, game_at(db, POSITION, 0, 0, 0), HEALTH), 100);
    const orr_fence_stats stats = game_fence(db);
    EXPECT(stats.commands == 4 && stats.commands_skipped == 2);
    EXPECT_EQ(game_fence(db).commands, 0);
    game_close(db);
}
END_TEST

START_TEST(an_add_and_a_remove_give_the_same_in_either_order)
{
    start();
    const orr_entity entity = game_spawn(db, 0);
    game_add(db, entity, HIT, NULL);
    renew();
    for (int step = 0; step < 2; step++) {
        EXPECT_OK(step == _i ? orr_commands_add(commands, entity, HEALTH, NULL, 0)
                             : orr_commands_remove(commands, entity, HIT));
    }
    EXPECT_EQ(play(), 0);
    EXPECT(game_number(db, entity, HEALTH) == 100 && !game_has(db, entity, HIT));
    game_close(db);
}
END_TEST

START_TEST(what_is_undone_in_the_same_buffer_leaves_nothing_and_no_events)
{
    start();
    orr_observer *observer;
    const orr_entity entity = game_spawn(db, 0);
    const uint64_t hash = test_hash(db);
    EXPECT_OK(orr_observer_create(
        db, &ORR_INIT(orr_observer_desc, .component = POSITION, .enter_radius = 5), &observer));
    EXPECT_OK(orr_commands_add(commands, entity, POSITION, NULL, 0));
    EXPECT_OK(orr_commands_remove(commands, entity, POSITION));
    EXPECT_OK(orr_commands_destroy(commands, record_spawn(MOVER), 0));
    EXPECT_EQ(play(), 0);
    EXPECT_EQ(game_fence(db).interest_events, 0);
    EXPECT_EQ(test_hash(db), hash);
    game_close(db);
}
END_TEST

START_TEST(sort_keys_come_before_the_order_of_recording)
{
    start();
    const orr_entity entity = game_spawn(db, 0);
    orr_commands_sort_key(commands, 2);
    record_number(entity, HIT, 7);
    record_number(entity, SCRATCH, 1);
    const orr_entity late = record_spawn(PLAYER);
    orr_commands_sort_key(commands, 1);
    record_number(entity, HIT, 3);
    record_number(late, ACCOUNT, 5);
    orr_commands_sort_key(commands, 2);
    record_number(entity, SCRATCH, 2);
    EXPECT_OK(orr_commands_add(commands, entity, HIT, NULL, 0));
    EXPECT_EQ(play(), 0);
    EXPECT_EQ(game_number(db, entity, HIT), 7);
    EXPECT_EQ(game_number(db, entity, SCRATCH), 2);
    EXPECT(account(5) != ORR_NONE && test_stats(db).entities == 2);
    game_close(db);
}
END_TEST

START_TEST(placeholders_become_real_ids_in_links_and_fields_and_are_stored_so)
{
    start_with(test_path("db"), NULL);
    const orr_entity parent = record_spawn(PLAYER), child = record_spawn(PLAYER);
    orr_entity target;
    record_number(parent, ACCOUNT, 1);
    record_number(child, ACCOUNT, 2);
    EXPECT_OK(orr_commands_reparent(commands, child, parent, 0));
    EXPECT_OK(orr_commands_add(commands, child, TARGET, &parent, sizeof parent));
    EXPECT_EQ(play(), 0);

    /* By the next playback it stands for nothing. */
    record_spawn(MOVER);
    EXPECT_OK(orr_commands_destroy(commands, parent, 0));
    EXPECT_OK(orr_commands_set(commands, account(2), TARGET, &child, sizeof child));
    EXPECT_EQ(play(), 2);
    expect_skip(ORR_NO_ENTITY, ORR_NONE);

    EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    orr_db *reader =
        game_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY));
    game_read(reader, account(2), TARGET, &target);
    EXPECT(target == account(1) && game_parent(reader, account(2)) == target);
    EXPECT_STATUS(orr_commands_begin(reader, &commands), ORR_READ_ONLY);
    game_close(reader);
    game_close(db);
}
END_TEST

START_TEST(a_command_that_breaks_a_rule_is_skipped_and_the_rest_go_on)
{
    start();
    const orr_entity top = game_spawn(db, 0), below = game_spawn(db, 0);
    renew();
    EXPECT_OK(orr_commands_reparent(commands, below, top, 0));
    EXPECT_OK(orr_commands_reparent(commands, top, below, 0));
    EXPECT_OK(orr_commands_remove(commands, top, HIT));
    EXPECT_OK(orr_commands_set(commands, below, HIT, &(int32_t){1}, sizeof(int32_t)));
    record_number(top, ACCOUNT, 1);
    record_number(below, ACCOUNT, 1);
    EXPECT_OK(orr_commands_add(commands, below, FROZEN, NULL, 0));
    EXPECT_EQ(play(), 4);
    expect_skip(ORR_CYCLE, top);
    expect_skip(ORR_NO_COMPONENT, top);
    expect_skip(ORR_NO_COMPONENT, below);
    expect_skip(ORR_DUPLICATE, below);
    EXPECT(game_parent(db, below) == top && game_has(db, below, FROZEN));
    EXPECT_EQ(account(1), top);
    game_close(db);
}
END_TEST

START_TEST(a_unique_key_that_is_freed_can_be_taken_in_the_same_buffer)
{
    start();
    for (int32_t number = 1; number <= 3; number++) {
        record_number(record_spawn(PLAYER), ACCOUNT, number);
    }
    EXPECT_EQ(play(), 0);
    const orr_entity second = account(2), third = account(3);
    EXPECT_OK(orr_commands_destroy(commands, account(1), 0));
    record_number(second, ACCOUNT, 1);
    record_number(third, ACCOUNT, 2);
    EXPECT_EQ(play(), 0);
    EXPECT(account(1) == second && account(2) == third && account(3) == ORR_NONE);
    game_close(db);
}
END_TEST

START_TEST(of_the_spawns_that_keep_one_default_key_the_first_lives)
{
    start();
    for (int32_t at = 0; at < 3; at++) {
        orr_commands_sort_key(commands, (uint64_t)at * (uint64_t)_i);
        record_number(record_spawn(PLAYER), HIT, at);
    }
    EXPECT_EQ(play(), 2);
    EXPECT_EQ(test_stats(db).entities, 1);
    EXPECT_EQ(game_number(db, account(0), HIT), 0);
    game_close(db);
}
END_TEST

START_TEST(a_spawn_that_is_withdrawn_takes_no_other_entity_with_it)
{
    start();
    const orr_entity holder = game_spawn(db, PLAYER), item = game_spawn(db, NODE);
    renew();
    EXPECT_OK(orr_commands_reparent(commands, item, record_spawn(PLAYER), 0));
    EXPECT_EQ(play(), 1);
    game_expect_note(&skips, "ORR_DUPLICATE");
    EXPECT(account(0) == holder && game_is_alive(db, item));
    EXPECT_EQ(test_stats(db).entities, 2);
    game_close(db);
}
END_TEST

START_TEST(a_commit_that_the_buffer_did_not_see_is_not_overwritten)
{
    start();
    orr_entity movers[3];
    game_spawn_many(db, MOVER, 3, movers);
    renew();
    game_write(db, WRITE_TRANSACTION, movers[0], HEALTH, &(int32_t){50});
    game_write(db, WRITE_TRANSACTION, movers[0], POSITION, &(Position){{1, 1, 1}, 1});
    game_reparent(db, movers[1], movers[0], 0);
    record_number(movers[0], HEALTH, 99);
    EXPECT_OK(orr_commands_remove(commands, movers[0], HEALTH));
    EXPECT_OK(orr_commands_reparent(commands, movers[1], movers[2], 0));
    record_number(movers[2], HEALTH, 99);
    EXPECT_OK(orr_commands_set(commands, movers[0], POSITION, &(Position){{2, 2, 2}, 1},
                               sizeof(Position)));
    EXPECT_EQ(play(), 3);
    expect_skip(ORR_CONFLICT, movers[0]);
    expect_skip(ORR_CONFLICT, movers[1]);
    game_fence(db);
    EXPECT_EQ(game_number(db, movers[0], HEALTH), 50);
    EXPECT_EQ(game_number(db, movers[2], HEALTH), 99);
    EXPECT_EQ(game_parent(db, movers[1]), movers[0]);
    EXPECT_EQ(game_at(db, POSITION, 2, 2, 2), movers[0]);
    game_close(db);
}
END_TEST

START_TEST(a_buffer_whose_history_was_dropped_skips_its_versioned_writes)
{
    start_with(NULL, &ORR_INIT(orr_options, .history_bytes = 4096));
    orr_entity movers[1000];
    game_spawn_many(db, MOVER, LENGTH(movers), movers);
    const orr_entity entity = movers[0];
    renew();
    record_number(entity, HEALTH, -1);
    record_number(entity, HIT, 4);
    for (size_t at = 0; at < LENGTH(movers); at++) {
        game_write(db, WRITE_TRANSACTION, movers[at], HEALTH, &(int32_t){1000});
    }
    EXPECT_EQ(play(), 1);
    expect_skip(ORR_TOO_OLD, entity);
    EXPECT(game_number(db, entity, HEALTH) == 1000 && game_has(db, entity, HIT));
    game_close(db);
}
END_TEST

static void hit_all(orr_batch *batch, void *context)
{
    commands = orr_batch_commands(batch);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        record_number(orr_batch_entities(batch)[row], HEALTH, *(const int32_t *)context);
    }
    EXPECT_REFUSED(orr_commands_play(commands, NULL), ORR_INVALID, "orr_sync()");
    orr_commands_discard(commands);
}

START_TEST(a_hand_written_loop_is_played_in_order_by_a_sync_a_fence_or_the_close)
{
    start_with(test_path("db"), NULL);
    const orr_entity entity = game_spawn(db, MOVER);
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    game_iterate(query, NULL, hit_all, &(int32_t){1});
    game_iterate(query, NULL, hit_all, &(int32_t){2});
    EXPECT_EQ(game_number(db, entity, HEALTH), 100);
    if (_i < 2) {
        EXPECT_OK(_i == 0 ? orr_sync(db, NULL) : orr_fence(db, NULL));
    } else {
        game_close(db);
        db = game_open(test_path("db"), NULL);
    }
    EXPECT_EQ(game_number(db, entity, HEALTH), 2);
    game_close(db);
}
END_TEST

/* A twin makes the same calls in a transaction, for an early or the newest of its spawns. */
START_TEST(stretches_of_spawns_get_the_ids_and_values_that_a_transaction_gives)
{
    enum { SPAWNS = 3000 };
    static orr_entity placeholders[SPAWNS], entities[SPAWNS];
    test_rng rng = test_rng_start((uint64_t)_i);
    const size_t rarity = _i == 0 ? 4 : 1000; /* Of what ends a stretch. */
    start();
    orr_db *twin = game_open(NULL, NULL);
    orr_txn *txn = game_begin(twin);
    uint64_t refused = 0;
    for (size_t at = 0; at < SPAWNS; at++) {
        const orr_archetype archetype = test_below(&rng, rarity) == 0 ? NODE : MOVER;
        placeholders[at] = record_spawn(archetype);
        EXPECT_OK(orr_spawn(txn, archetype, &entities[at]));
        for (uint32_t left = test_below(&rng, 4); left > 0; left--) {
            const size_t which = test_below(&rng, rarity) == 0 ? test_below(&rng, at + 1) : at;
            const Position value = {{(float)test_below(&rng, 99), (float)at, 0}, 1};
            const orr_component component =
                (orr_component[]){POSITION, VELOCITY, HEALTH}[test_below(&rng, 3)];
            const size_t size = component == POSITION   ? sizeof value
                                : component == VELOCITY ? sizeof value.at
                                                        : sizeof(int32_t);
            EXPECT_OK(orr_commands_set(commands, placeholders[which], component, &value, size));
            refused += orr_set(txn, entities[which], component, &value, size) == ORR_NO_COMPONENT;
        }
    }
    game_commit(txn);
    EXPECT_OK(orr_on_skip(db, NULL, NULL));
    EXPECT_EQ(play(), refused);
    EXPECT_EQ(test_hash(db), test_hash(twin));
    game_close(twin);
    game_close(db);
}
END_TEST

START_TEST(a_transaction_refuses_to_store_a_placeholder)
{
    start();
    const orr_entity placeholder = record_spawn(0), entity = game_spawn(db, 0);
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(orr_add(txn, entity, TARGET, &placeholder, sizeof entity), ORR_INVALID,
                   "placeholder");
    EXPECT_OK(orr_add(txn, entity, TARGET, &entity, sizeof entity));
    EXPECT_STATUS(orr_set(txn, entity, TARGET, &placeholder, sizeof entity), ORR_INVALID);
    game_commit(txn);
    game_close(db);
}
END_TEST

START_TEST(bad_commands_are_refused_as_they_are_recorded)
{
    start();
    const orr_entity entity = game_spawn(db, MOVER);
    const Position nowhere = {{NAN, 0, 0}, 1};
    orr_playback playback = ORR_INIT(orr_playback);
    orr_batch *batch;
    EXPECT_REFUSED(orr_commands_set(commands, entity, HEALTH, "", 1), ORR_INVALID, "4 bytes");
    EXPECT_REFUSED(orr_commands_set(commands, entity, POSITION, &nowhere, sizeof nowhere),
                   ORR_INVALID, "Position");
    EXPECT_STATUS(orr_commands_remove(commands, entity, ORR_PARENT), ORR_INVALID);
    EXPECT_STATUS(orr_commands_add(commands, entity, 999, NULL, 0), ORR_NOT_FOUND);
    EXPECT_STATUS(orr_commands_spawn(commands, 999, NULL), ORR_NOT_FOUND);
    EXPECT_STATUS(orr_commands_destroy(commands, entity, 8), ORR_INVALID);
    EXPECT_STATUS(orr_commands_reparent(commands, entity, ORR_NONE, 8), ORR_INVALID);
    EXPECT_STATUS(orr_commands_destroy(NULL, entity, 0), ORR_INVALID);
    record_spawn(0);

    EXPECT_OK(orr_batch_open(QUERY(db, {HEALTH, ORR_READ}), NULL, &batch));
    EXPECT_STATUS(orr_commands_play(commands, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_commands_spawn(orr_batch_commands(batch), 999, NULL), ORR_NOT_FOUND);
    EXPECT_REFUSED(orr_batch_close(batch), ORR_NOT_FOUND, "999");
    EXPECT_OK(orr_commands_play(commands, &playback));
    EXPECT_EQ(playback.commands, 1);
    EXPECT_EQ(test_stats(db).snapshots, 0);
    game_close(db);
}
END_TEST

START_TEST(without_a_callback_the_first_skips_are_logged_and_the_rest_counted)
{
    game_notes log = {0};
    start_with(NULL, &ORR_INIT(orr_options, .log = game_note_log, .log_context = &log));
    EXPECT_OK(orr_on_skip(db, NULL, NULL));
    for (orr_entity entity = 1; entity <= 100; entity++) {
        EXPECT_OK(orr_commands_destroy(commands, entity, 0));
    }
    EXPECT(play() == 100 && log.count == 9);
    game_expect_note(&log, "skipped 92 more");
    game_close(db);
}
END_TEST

START_TEST(a_command_past_the_limit_on_archetypes_is_skipped)
{
    enum { TAGS = 17 };
    orr_component tags[TAGS];
    start();
    for (int at = 0; at < TAGS; at++) {
        const char name[] = {'T', (char)('a' + at), '\0'};
        EXPECT_OK(orr_register(db, SCHEMA(RECORDS(RECORD(name, .id = &tags[at])))));
    }
    /* Each step of a Gray code changes one tag, and reaches a new set of them. */
    const orr_entity entity = game_spawn(db, 0), rider = game_spawn(db, 0);
    const orr_entity vehicle = game_spawn(db, VEHICLE);
    game_reparent(db, rider, vehicle, 0);
    game_add(db, rider, FROZEN, NULL);
    renew();
    for (uint32_t step = 1; step <= 1 << (TAGS - 1); step++) {
        const int bit = __builtin_ctz(step);
        EXPECT_OK((step ^ step >> 1) >> bit & 1
                      ? orr_commands_add(commands, entity, tags[bit], NULL, 0)
                      : orr_commands_remove(commands, entity, tags[bit]));
    }
    record_spawn(0);
    EXPECT(play() > 0);
    expect_skip(ORR_LIMIT, entity);
    EXPECT_EQ(test_stats(db).entities, 4);

    /* These take several steps, of which a later one needs a new set. */
    renew();
    EXPECT_OK(orr_commands_reparent(commands, vehicle, entity, ORR_KEEP_WORLD));
    EXPECT_OK(orr_commands_destroy(commands, vehicle, ORR_KEEP_CHILDREN));
    record_spawn(0);
    EXPECT_EQ(play(), 2);
    EXPECT_EQ(game_parent(db, rider), vehicle);
    EXPECT_EQ(test_stats(db).entities, 5);
    game_close(db);
}
END_TEST

static void breed(orr_batch *batch, void *context)
{
    (void)context;
    commands = orr_batch_commands(batch);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const orr_entity parent = orr_batch_entities(batch)[row], child = record_spawn(VEHICLE);
        EXPECT_OK(orr_commands_reparent(commands, child, parent, ORR_KEEP_WORLD));
        EXPECT_OK(orr_commands_add(commands, parent, TARGET, &child, sizeof child));
    }
}

START_TEST(a_sync_that_runs_out_of_memory_keeps_its_commands_for_the_next)
{
    enum { PARENTS = 200 };
    orr_status status = ORR_NO_MEMORY;
    for (size_t failing = 1; status != ORR_OK; failing++) {
        test_allocator allocator = {0};
        start_with(NULL, &ORR_INIT(orr_options, .allocate = test_allocate, .release = test_release,
                                   .allocator_context = &allocator));
        game_spawn_many(db, NODE, PARENTS, NULL);
        game_iterate(QUERY(db, {ORR_LOCAL_TRANSFORM, ORR_READ}), NULL, breed, NULL);
        const uint64_t hash = test_hash(db);
        allocator.fail_at = allocator.calls + failing;
        status = orr_sync(db, NULL);
        allocator.fail_at = 0;
        EXPECT(status == ORR_OK || (status == ORR_NO_MEMORY && test_hash(db) == hash));
        EXPECT_OK(orr_sync(db, NULL));
        EXPECT(test_stats(db).parent_links == PARENTS && skips.count == 0);
        EXPECT_EQ(test_stats(db).entities, 2 * PARENTS);
        game_close(db);
        EXPECT_EQ(allocator.live_bytes, 0);
        status = allocator.failures > 0 ? ORR_NO_MEMORY : status;
    }
}
END_TEST

void test_register(void)
{
    test_add(commands_on_a_destroyed_entity_are_skipped_and_never_reach_its_successor);
    test_add_loop(an_add_and_a_remove_give_the_same_in_either_order, 2);
    test_add(what_is_undone_in_the_same_buffer_leaves_nothing_and_no_events);
    test_add(sort_keys_come_before_the_order_of_recording);
    test_add(placeholders_become_real_ids_in_links_and_fields_and_are_stored_so);
    test_add(a_command_that_breaks_a_rule_is_skipped_and_the_rest_go_on);
    test_add(a_unique_key_that_is_freed_can_be_taken_in_the_same_buffer);
    test_add_loop(of_the_spawns_that_keep_one_default_key_the_first_lives, 2);
    test_add(a_spawn_that_is_withdrawn_takes_no_other_entity_with_it);
    test_add(a_commit_that_the_buffer_did_not_see_is_not_overwritten);
    test_add(a_buffer_whose_history_was_dropped_skips_its_versioned_writes);
    test_add_loop(a_hand_written_loop_is_played_in_order_by_a_sync_a_fence_or_the_close, 3);
    test_add_loop(stretches_of_spawns_get_the_ids_and_values_that_a_transaction_gives, 2);
    test_add(a_transaction_refuses_to_store_a_placeholder);
    test_add(bad_commands_are_refused_as_they_are_recorded);
    test_add(without_a_callback_the_first_skips_are_logged_and_the_rest_counted);
    test_add(a_command_past_the_limit_on_archetypes_is_skipped);
    test_add(a_sync_that_runs_out_of_memory_keeps_its_commands_for_the_next);
}
