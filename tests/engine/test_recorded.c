/* Recorded transactions, and the plain commands around them. */
#include "tests/engine/playback_fixture.h"
#include "tests/support/allocator.h"

static orr_status take_coin(void *context, orr_txn *txn)
{
    const orr_entity *pair = context;
    int32_t worth;
    orr_status status = orr_get(txn, pair[1], HIT, &worth, sizeof worth);
    status = status == ORR_OK ? pay(&(payment){pair[0], worth}, txn) : status;
    return status == ORR_OK ? orr_destroy(txn, pair[1], 0) : status;
}

static void loot(orr_batch *batch, void *coin)
{
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const orr_entity pair[2] = {orr_batch_entities(batch)[row], *(orr_entity *)coin};
        EXPECT_OK(orr_commands_transact(orr_batch_commands(batch), take_coin, pair, sizeof pair));
    }
}

START_TEST(of_two_looters_one_has_the_coin_and_one_is_skipped)
{
    orr_entity looters[2];
    start();
    orr_entity coin = game_spawn(db, 0);
    game_add(db, coin, HIT, &(int32_t){50});
    game_spawn_many(db, MOVER, 2, looters);
    EXPECT_OK(orr_system_add(
        db, SYSTEM("loot", .chunk = loot, .context = &coin, TERMS({HEALTH, ORR_READ}))));
    const uint64_t commits = test_stats(db).commits;
    EXPECT(tick().commands_skipped == 1 && test_stats(db).commits == commits + 1);
    game_expect_note(&skips, "ORR_NO_ENTITY in loot on 0");
    EXPECT(gold_of(looters[0]) == 150 && gold_of(looters[1]) == 100 && !game_is_alive(db, coin));
    game_close(db);
}
END_TEST

typedef enum charge_way { BY_SET, BY_TRANSACTION, BY_DESTROY } charge_way;

typedef struct charge {
    charge_way way;
    int32_t gold;
} charge;

static void charge_all(orr_batch *batch, void *context)
{
    const charge *how = context;
    orr_commands *buffer = orr_batch_commands(batch);
    const payment due = {orr_batch_entities(batch)[0], how->gold};
    if (how->way == BY_SET) {
        set_gold(buffer, due.to, *(const int32_t *)orr_batch_read(batch, 0) + due.gold);
    } else {
        EXPECT_OK(how->way == BY_DESTROY ? orr_commands_destroy(buffer, due.to, 0)
                                         : orr_commands_transact(buffer, pay, &due, sizeof due));
    }
}

/* One system takes 30 from a wallet of 100, and the next adds 10 or destroys it. */
START_TEST(two_systems_that_change_one_wallet_lose_nothing_in_silence)
{
    static const struct {
        charge_way first, second;
        int gold, skipped, overwritten;
    } cases[] = {{BY_TRANSACTION, BY_TRANSACTION, 80, 0, 0},
                 {BY_SET, BY_SET, 110, 0, 1},
                 {BY_SET, BY_TRANSACTION, 80, 0, 0},
                 {BY_TRANSACTION, BY_SET, 70, 1, 0},
                 {BY_TRANSACTION, BY_DESTROY, 70, 1, 0}};
    charge tax = {cases[_i].first, -30}, wage = {cases[_i].second, 10};
    start();
    const orr_entity wallet = game_spawn(db, MOVER);
    EXPECT_OK(orr_system_add(
        db, SYSTEM("tax", .chunk = charge_all, .context = &tax, TERMS({HEALTH, ORR_READ}))));
    EXPECT_OK(orr_system_add(
        db, SYSTEM("wage", .chunk = charge_all, .context = &wage, TERMS({HEALTH, ORR_READ}))));
    const orr_fence_stats stats = tick();
    EXPECT_EQ(gold_of(wallet), cases[_i].gold);
    EXPECT_EQ(stats.commands_skipped, cases[_i].skipped);
    EXPECT_EQ(stats.commands_overwritten, cases[_i].overwritten);
    EXPECT_EQ(logged.count, cases[_i].overwritten);
    if (cases[_i].overwritten > 0) {
        game_expect_note(&logged, "system wage overwrote the Health");
    }
    game_close(db);
}
END_TEST

static void pay_or_reap(orr_batch *batch, void *purse)
{
    const payment due = {*(const orr_entity *)purse, 50};
    orr_commands *buffer = orr_batch_commands(batch);
    const bool has_purse = orr_batch_entities(batch)[0] == due.to;
    orr_commands_sort_key(buffer, has_purse);
    EXPECT_OK(has_purse ? orr_commands_destroy(buffer, due.to, 0)
                        : orr_commands_transact(buffer, pay, &due, sizeof due));
}

START_TEST(one_chunk_of_a_system_does_not_destroy_what_another_has_paid_into)
{
    start();
    orr_entity purse = game_spawn(db, MOVER);
    make_person("payer");
    EXPECT_OK(orr_system_add(
        db, SYSTEM("trade", .chunk = pay_or_reap, .context = &purse, TERMS({HEALTH, ORR_READ}))));
    EXPECT_EQ(tick().commands_skipped, 1);
    EXPECT_EQ(gold_of(purse), 150);
    game_close(db);
}
END_TEST

static orr_status put_in_bag(void *item_and_bag, orr_txn *txn)
{
    return orr_reparent(txn, ((orr_entity *)item_and_bag)[0], ((orr_entity *)item_and_bag)[1], 0);
}

static void fill_bag(orr_batch *batch, void *item_and_bag)
{
    EXPECT_OK(orr_commands_transact(orr_batch_commands(batch), put_in_bag, item_and_bag,
                                    2 * sizeof(orr_entity)));
}

static void spill_bag(orr_batch *batch, void *bag)
{
    EXPECT_OK(
        orr_commands_destroy(orr_batch_commands(batch), *(orr_entity *)bag, ORR_KEEP_CHILDREN));
}

START_TEST(a_destroy_that_keeps_children_does_not_undo_a_recorded_link)
{
    start();
    orr_entity pair[2] = {game_spawn(db, MOVER), game_spawn(db, 0)};
    EXPECT_OK(orr_system_add(
        db, SYSTEM("fill", .chunk = fill_bag, .context = pair, TERMS({HEALTH, ORR_READ}))));
    EXPECT_OK(orr_system_add(
        db, SYSTEM("spill", .chunk = spill_bag, .context = &pair[1], TERMS({HEALTH, ORR_READ}))));
    EXPECT_EQ(tick().commands_skipped, 1);
    EXPECT_EQ(game_parent(db, pair[0]), pair[1]);
    game_close(db);
}
END_TEST

START_TEST(filling_in_a_new_component_or_entity_is_no_overwrite)
{
    start();
    const orr_entity entity = game_spawn(db, 0);
    begin();
    const orr_entity person = record_person();
    set_gold(commands, person, 1);
    set_gold(commands, person, 2);
    EXPECT_OK(orr_commands_add(commands, entity, HEALTH, NULL, 0));
    set_gold(commands, entity, 3);
    EXPECT_OK(orr_commands_add(commands, entity, HIT, &(int32_t){1}, sizeof(int32_t)));
    EXPECT_OK(orr_commands_add(commands, entity, HIT, &(int32_t){2}, sizeof(int32_t)));
    EXPECT_EQ(play().overwritten, 0);
    begin();
    EXPECT_OK(orr_commands_transact(commands, pay, &(payment){entity, 1}, sizeof(payment)));
    set_gold(commands, entity, 9);
    EXPECT(play().overwritten == 1 && gold_of(entity) == 9 && skips.count == 0);
    game_close(db);
}
END_TEST

static size_t count_at_origin(orr_txn *txn)
{
    orr_results found = ORR_INIT(orr_results);
    EXPECT_OK(orr_search_radius(txn, POSITION, (double[3]){0}, 1,
                                &ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY), &found));
    return found.total;
}

static orr_entity abandoned;

static orr_status meddle_and_fail(void *victim, orr_txn *txn)
{
    EXPECT_OK(orr_remove(txn, *(orr_entity *)victim, POSITION));
    EXPECT_OK(orr_spawn_many(txn, MOVER, 3, NULL, 0, NULL));
    EXPECT_OK(orr_spawn(txn, MOVER, &abandoned));
    EXPECT_EQ(count_at_origin(txn), 5);
    return ORR_USER + 1;
}

static orr_status look_around(void *query, orr_txn *txn)
{
    EXPECT_EQ(count_at_origin(txn), 2);
    EXPECT_EQ(game_iterate(*(orr_query **)query, txn, NULL, NULL), 2);
    EXPECT_STATUS(orr_get(txn, abandoned, POSITION, NULL, 0), ORR_NO_ENTITY);
    return ORR_OK;
}

START_TEST(a_body_sees_what_went_before_and_nothing_of_one_that_failed)
{
    start();
    const orr_entity victim = game_spawn(db, MOVER);
    orr_query *query = QUERY(db, {POSITION, ORR_READ});
    /* Until the fence, the tree still has it at the origin. */
    game_write(db, WRITE_COLUMN, victim, POSITION, &(Position){{50, 0, 0}, 1});
    begin();
    EXPECT_OK(orr_commands_spawn(commands, MOVER, NULL));
    EXPECT_OK(orr_commands_transact(commands, meddle_and_fail, &victim, sizeof victim));
    EXPECT_OK(orr_commands_transact(commands, look_around, (void *)&query, sizeof(orr_query *)));
    EXPECT_EQ(play().skipped, 1);
    EXPECT_EQ(test_stats(db).entities, 2);
    for (int at = 0; at < 8; at++) {
        EXPECT(game_spawn(db, 0) != abandoned);
    }
    game_close(db);
}
END_TEST

static orr_status enrol(void *name, orr_txn *txn)
{
    orr_entity person;
    EXPECT_OK(orr_spawn(txn, PERSON, &person));
    EXPECT_OK(orr_set(txn, person, HEALTH, &(int32_t){5}, sizeof(int32_t)));
    return orr_set(txn, person, NAME, name, sizeof(Name));
}

static void record_enrolment(const char *text)
{
    const Name name = name_of(text);
    EXPECT_OK(orr_commands_transact(commands, enrol, &name, sizeof name));
}

START_TEST(a_recorded_transaction_is_a_barrier_for_keys)
{
    start();
    const orr_entity ada = make_person("ada");
    begin();
    set_name(record_person(), "ada");
    record_enrolment("ada");
    record_enrolment("bob");
    set_name(ada, "bob");
    set_name(record_person(), "bob");
    EXPECT_EQ(play().skipped, 4);
    EXPECT(named("ada") == ada && gold_of(named("bob")) == 5 && test_stats(db).entities == 2);
    game_close(db);
}
END_TEST

START_TEST(a_recorded_transaction_is_refused_a_bad_argument)
{
    static char vast[ORR_MAX_ARGUMENT + 1];
    start();
    begin();
    EXPECT_REFUSED(orr_commands_transact(commands, NULL, NULL, 0), ORR_INVALID, "`body`");
    EXPECT_REFUSED(orr_commands_transact(commands, pay, NULL, 8), ORR_INVALID, "`argument`");
    EXPECT_REFUSED(orr_commands_transact(commands, pay, vast, sizeof vast), ORR_LIMIT, "1048576");
    EXPECT_OK(orr_commands_transact(commands, pay, vast, sizeof vast - 1));
    EXPECT_EQ(play().skipped, 1);
    game_close(db);
}
END_TEST

static orr_status pay_twice(void *context, orr_txn *txn)
{
    const orr_status status = pay(context, txn);
    ((payment *)context)->gold *= 2;
    return status == ORR_OK ? pay(context, txn) : status;
}

static void record_a_mixture(orr_batch *batch, void *context)
{
    commands = orr_batch_commands(batch);
    set_name(record_person(), "ada");
    set_name(record_person(), "bob");
    EXPECT_OK(orr_commands_transact(commands, pay_twice, context, sizeof(payment)));
    set_name(record_person(), "bob");
}

START_TEST(out_of_memory_a_playback_is_repeated_or_a_body_is_skipped_whole)
{
    for (size_t failing = 1, failures = 1; failures > 0; failing++) {
        test_allocator allocator = {0};
        start_with(ORR_INIT(orr_options, .allocate = test_allocate, .release = test_release,
                            .allocator_context = &allocator));
        const orr_entity ada = make_person("ada");
        game_iterate(QUERY(db, {NAME, ORR_READ}), NULL, record_a_mixture, &(payment){ada, 1});
        allocator.fail_at = allocator.calls + failing;
        const orr_status status = orr_sync(db, NULL);
        allocator.fail_at = 0;
        EXPECT(status == ORR_OK || (status == ORR_NO_MEMORY && skips.count == 0));
        EXPECT_OK(orr_sync(db, NULL));
        const bool body_failed = strstr(skips.text, "ORR_NO_MEMORY") != NULL;
        EXPECT_EQ(skips.count, 2 + body_failed);
        EXPECT_EQ(gold_of(ada), body_failed ? 100 : 103);
        EXPECT(named("bob") != ORR_NONE && test_stats(db).entities == 2);
        game_close(db);
        EXPECT_EQ(allocator.live_bytes, 0);
        failures = allocator.failures;
    }
}
END_TEST

void test_register(void)
{
    test_add(of_two_looters_one_has_the_coin_and_one_is_skipped);
    test_add_loop(two_systems_that_change_one_wallet_lose_nothing_in_silence, 5);
    test_add(one_chunk_of_a_system_does_not_destroy_what_another_has_paid_into);
    test_add(a_destroy_that_keeps_children_does_not_undo_a_recorded_link);
    test_add(filling_in_a_new_component_or_entity_is_no_overwrite);
    test_add(a_body_sees_what_went_before_and_nothing_of_one_that_failed);
    test_add(a_recorded_transaction_is_a_barrier_for_keys);
    test_add(a_recorded_transaction_is_refused_a_bad_argument);
    test_add(out_of_memory_a_playback_is_repeated_or_a_body_is_skipped_whole);
}
