/* Playback conserves what it should: unseen commits, recorded transactions, keys and bad values. */
#include "tests/support/allocator.h"
#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

typedef struct Name {
    char text[12];
} Name;

/* Beside the game's. A Person has a Name, which is unique, and Health, which is gold here. */
enum { NAME = FROZEN + 1, PERSON = PLAYER + 1 };

static orr_db *db;
static orr_commands *commands;
static game_notes skips, logged;

static void start_with(orr_options options)
{
    skips = logged = (game_notes){0};
    options.log = game_note_log;
    options.log_context = &logged;
    db = game_open(NULL, &options);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Name", FIELDS(FIELD("text", ORR_STRING, .length = sizeof(Name),
                                                       .index = ORR_INDEX_UNIQUE)))),
                   ARCHETYPES(ORR_ARCHETYPE("Person", NULL, "Name", "Health")))));
    EXPECT_OK(orr_on_skip(db, game_note_skip, &skips));
}

static void start(void)
{
    start_with(ORR_INIT(orr_options));
}

static void begin(void)
{
    EXPECT_OK(orr_commands_begin(db, &commands));
}

static orr_playback play(void)
{
    orr_playback playback = ORR_INIT(orr_playback);
    EXPECT_OK(orr_commands_play(commands, &playback));
    return playback;
}

static orr_fence_stats tick(void)
{
    orr_fence_stats stats = ORR_INIT(orr_fence_stats);
    EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
    EXPECT_OK(orr_get_fence_stats(db, &stats));
    return stats;
}

static int32_t gold_of(orr_entity entity)
{
    return game_number(db, entity, HEALTH);
}

static void set_gold(orr_commands *buffer, orr_entity entity, int32_t gold)
{
    EXPECT_OK(orr_commands_set(buffer, entity, HEALTH, &gold, sizeof gold));
}

static Name name_of(const char *text)
{
    Name name = {{0}};
    snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

static void set_name(orr_entity entity, const char *text)
{
    const Name name = name_of(text);
    EXPECT_OK(orr_commands_set(commands, entity, NAME, &name, sizeof name));
}

static orr_entity record_person(void)
{
    orr_entity placeholder;
    EXPECT_OK(orr_commands_spawn(commands, PERSON, &placeholder));
    return placeholder;
}

static orr_entity named(const char *text)
{
    orr_entity entity;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_find(txn, NAME, "text", text, strlen(text), &entity));
    orr_txn_rollback(txn);
    return entity;
}

static orr_entity make_person(const char *text)
{
    begin();
    set_name(record_person(), text);
    EXPECT_EQ(play().skipped, 0);
    return named(text);
}

typedef struct payment {
    orr_entity to;
    int32_t gold;
} payment;

static orr_status pay(void *context, orr_txn *txn)
{
    const payment *due = context;
    int32_t gold;
    const orr_status status = orr_get(txn, due->to, HEALTH, &gold, sizeof gold);
    return status == ORR_OK
               ? orr_set(txn, due->to, HEALTH, &(int32_t){gold + due->gold}, sizeof gold)
               : status;
}

/* Unseen commits */

enum { PURSES = 2000 };

typedef struct bank {
    orr_entity purses[PURSES];
    int paid;
} bank;

static void *pay_every_other(void *context)
{
    bank *self = context;
    for (size_t at = 0; at < PURSES; at += 2) {
        self->paid += orr_transact(db, NULL, pay, &(payment){self->purses[at], 1}, NULL) == ORR_OK;
    }
    return NULL;
}

/* Another thread pays after the first chunk has been read, and before the playback. */
static void sweep_empty_purses(orr_batch *batch, void *context)
{
    bank *self = context;
    const int32_t *gold = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        if (gold[row] == 100) {
            EXPECT_OK(
                orr_commands_destroy(orr_batch_commands(batch), orr_batch_entities(batch)[row], 0));
        }
    }
    pthread_t payer;
    if (self->paid == 0) {
        EXPECT(pthread_create(&payer, NULL, pay_every_other, self) == 0 &&
               pthread_join(payer, NULL) == 0);
    }
}

START_TEST(a_purse_that_is_paid_into_is_not_destroyed_as_empty)
{
    static bank self;
    start_with(ORR_INIT(orr_options, .workers = 1));
    game_spawn_many(db, MOVER, PURSES, self.purses);
    EXPECT_OK(orr_system_add(db, SYSTEM("sweep", .chunk = sweep_empty_purses, .context = &self,
                                        TERMS({HEALTH, ORR_READ}))));
    EXPECT(tick().commands_skipped == PURSES / 2 && self.paid == PURSES / 2);
    game_expect_note(&skips, "ORR_CONFLICT in sweep on %" PRIu64, self.purses[0]);
    EXPECT_EQ(game_stats(db).entities, self.paid);
    for (size_t at = 0; at < PURSES; at += 2) {
        EXPECT_EQ(gold_of(self.purses[at]), 101);
    }
    game_close(db);
}
END_TEST

START_TEST(a_destroy_is_checked_for_all_that_it_would_take_with_it)
{
    start();
    const orr_entity chest = game_spawn(db, 0), bag = game_spawn(db, 0);
    const orr_entity purse = game_spawn(db, MOVER), gem = game_spawn(db, 0);
    game_reparent(db, bag, chest, 0);
    game_reparent(db, purse, bag, 0);
    begin();
    EXPECT_OK(orr_commands_destroy(commands, chest, 0));
    if (_i == 0) {
        game_write(db, WRITE_TRANSACTION, purse, HEALTH, &(int32_t){7});
    } else if (_i == 1) {
        game_add(db, bag, FROZEN, NULL);
    } else if (_i < 4) {
        game_reparent(db, _i == 2 ? gem : purse, _i == 2 ? bag : gem, 0);
    } else {
        game_write(db, WRITE_TRANSACTION, purse, VELOCITY, (float[3]){1, 2, 3});
    }
    EXPECT_EQ(play().skipped, _i < 4);
    EXPECT_EQ(game_stats(db).entities, _i < 4 ? 4 : 1);
    game_close(db);
}
END_TEST

START_TEST(two_buffers_may_each_add_a_component_to_one_entity)
{
    orr_commands *second;
    start();
    const orr_entity entity = game_spawn(db, 0);
    begin();
    EXPECT_OK(orr_commands_begin(db, &second));
    EXPECT_OK(orr_commands_add(commands, entity, HEALTH, NULL, 0));
    EXPECT_OK(orr_commands_add(second, entity, FROZEN, NULL, 0));
    play();
    EXPECT_OK(orr_commands_play(second, NULL));
    EXPECT(skips.count == 0 && game_has(db, entity, FROZEN) && gold_of(entity) == 100);
    game_close(db);
}
END_TEST

/* Recorded transactions */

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
    const uint64_t commits = game_stats(db).commits;
    EXPECT(tick().commands_skipped == 1 && game_stats(db).commits == commits + 1);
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
    EXPECT_EQ(game_stats(db).entities, 2);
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
    EXPECT(named("ada") == ada && gold_of(named("bob")) == 5 && game_stats(db).entities == 2);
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
        EXPECT(named("bob") != ORR_NONE && game_stats(db).entities == 2);
        game_close(db);
        EXPECT_EQ(allocator.live_bytes, 0);
        failures = allocator.failures;
    }
}
END_TEST

/* Keys */

START_TEST(a_spawn_whose_name_is_taken_is_withdrawn_whole)
{
    start();
    const orr_entity ada = make_person("ada"), inn = game_spawn(db, 0);
    game_reparent(db, ada, inn, 0);
    const uint64_t hash = game_hash(db);
    begin();
    const orr_entity person = record_person();
    set_name(person, "ada");
    set_gold(commands, person, 100);
    EXPECT_OK(orr_commands_reparent(commands, ada, person, 0));
    EXPECT_EQ(play().skipped, 1);
    game_expect_note(&skips, "ORR_DUPLICATE");
    EXPECT_EQ(game_hash(db), hash);
    game_close(db);
}
END_TEST

START_TEST(keys_are_judged_on_the_end_state)
{
    start();
    begin();
    const orr_entity first = record_person(), second = record_person();
    set_name(first, "");
    set_name(second, "b");
    EXPECT_EQ(play().skipped, 0);
    const orr_entity blank = named(""), b = named("b");
    EXPECT(blank != ORR_NONE && b != ORR_NONE);
    begin();
    set_name(blank, "b");
    set_name(b, "");
    EXPECT(play().skipped == 0 && named("b") == blank && named("") == b);
    game_close(db);
}
END_TEST

START_TEST(a_refused_key_goes_back_through_all_who_counted_on_it)
{
    enum { RANKS = 20000 };
    static orr_entity players[RANKS];
    static int32_t numbers[RANKS];
    start();
    for (int32_t at = 0; at < RANKS; at++) {
        numbers[at] = at;
    }
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn_many(txn, PLAYER, RANKS, &(orr_values){ACCOUNT, 4, numbers}, 1, players));
    game_commit(txn);
    const uint64_t hash = game_hash(db);
    begin();
    for (size_t at = 0; at + 1 < RANKS; at++) {
        EXPECT_OK(orr_commands_set(commands, players[at], ACCOUNT, &numbers[at + 1], 4));
    }
    EXPECT(play().skipped == RANKS - 1 && game_hash(db) == hash);
    game_close(db);
}
END_TEST

typedef struct Login {
    int32_t user, mail;
} Login;

START_TEST(a_spawn_that_loses_one_key_does_not_keep_another_from_the_next)
{
    static const Login logins[] = {{1, 1}, {2, 1}, {2, 2}, {3, 2}, {3, 3}};
    orr_component login;
    start();
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Login", .id = &login,
                                  FIELDS(FIELD("user", ORR_I32, .index = ORR_INDEX_UNIQUE),
                                         FIELD("mail", ORR_I32, .index = ORR_INDEX_UNIQUE)))))));
    begin();
    for (size_t at = 0; at < LENGTH(logins); at++) {
        orr_entity entity;
        EXPECT_OK(orr_commands_spawn(commands, 0, &entity));
        EXPECT_OK(orr_commands_add(commands, entity, login, &logins[at], sizeof(Login)));
    }
    EXPECT(play().skipped == 2 && game_stats(db).entities == 3);
    game_close(db);
}
END_TEST

START_TEST(a_key_that_was_lost_only_to_a_withdrawn_spawn_is_not_refused)
{
    const int32_t taken = 1, unused = 2;
    start();
    game_add(db, game_spawn(db, 0), ACCOUNT, &taken);
    begin();
    const orr_entity first = record_person(), second = record_person();
    set_name(first, "ada");
    set_name(second, "ada");
    EXPECT_OK(orr_commands_add(commands, first, ACCOUNT, &taken, sizeof taken));
    EXPECT_OK(orr_commands_add(commands, second, ACCOUNT, &unused, sizeof unused));
    EXPECT_EQ(play().skipped, 1);
    EXPECT_EQ(game_number(db, named("ada"), ACCOUNT), unused);
    game_close(db);
}
END_TEST

/* Bad values and failed frames */

static void shoot(orr_batch *batch, void *context)
{
    orr_commands *buffer = orr_batch_commands(batch);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const bool is_bad = orr_batch_entities(batch)[row] == 37;
        const Position at = {{is_bad && *(int *)context == 0 ? NAN : 1, 0, 0}, 1};
        Name name = name_of("\xff");
        orr_entity bullet;
        if (!is_bad || *(int *)context == 0) {
            snprintf(name.text, sizeof name.text, "%d", (int)row);
        }
        orr_batch_fail(batch, orr_commands_spawn(buffer, MOVER, &bullet));
        orr_batch_fail(batch, orr_commands_set(buffer, bullet, POSITION, &at, sizeof at));
        orr_batch_fail(batch, orr_commands_add(buffer, bullet, NAME, &name, sizeof name));
    }
}

static orr_status count_run(orr_db *own, double dt, void *runs)
{
    (void)own, (void)dt;
    ++*(int *)runs;
    return ORR_OK;
}

static void start_shooting(uint32_t flags, int *fault, int *runs)
{
    start_with(ORR_INIT(orr_options, .flags = flags));
    game_spawn_many(db, NODE, 100, NULL);
    EXPECT_OK(orr_system_add(db, SYSTEM("count", .serial = count_run, .context = runs)));
    EXPECT_OK(orr_system_add(db, SYSTEM("shoot", .chunk = shoot, .context = fault,
                                        TERMS({ORR_LOCAL_TRANSFORM, ORR_READ}))));
}

START_TEST(one_bad_value_is_one_skip_with_its_spawn_and_the_frame_goes_on)
{
    int fault = _i, runs = 0;
    start_shooting(ORR_OPEN_SKIP_INVALID, &fault, &runs);
    EXPECT(tick().commands_skipped == 1 && runs == 1);
    game_expect_note(&skips, "ORR_INVALID in shoot");
    EXPECT_EQ(game_stats(db).entities, 199);

    const orr_entity mover = game_spawn(db, MOVER);
    EXPECT_OK(orr_on_skip(db, NULL, NULL));
    begin();
    EXPECT_OK(orr_commands_set(commands, mover, POSITION, &(Position){{0, INFINITY}, 1},
                               sizeof(Position)));
    EXPECT_STATUS(orr_commands_set(commands, mover, POSITION, "", 1), ORR_INVALID);
    set_gold(commands, mover, 1);
    EXPECT(play().skipped == 1 && gold_of(mover) == 1);
    game_expect_note(&logged, "Position.at has NaN, infinite or inverted bounds");
    game_close(db);
}
END_TEST

START_TEST(a_failed_tick_is_run_again_unless_a_fence_ends_it)
{
    int fault = 0, runs = 0;
    start_shooting(0, &fault, &runs);
    EXPECT_REFUSED(orr_frame(db, 1.0 / 30, NULL), ORR_INVALID, "system shoot: Position.at");
    EXPECT_STATUS(orr_frame(db, 0, NULL), ORR_INVALID);
    EXPECT(runs == 2 && orr_current_tick(db) == 0 && game_stats(db).entities == 100);

    EXPECT_EQ(game_fence(db).tick, 1);
    EXPECT_OK(orr_system_remove(db, "shoot"));
    /* The failed step's time is still owed. */
    EXPECT_OK(orr_frame(db, 0, NULL));
    EXPECT(runs == 3 && orr_current_tick(db) == 2);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_purse_that_is_paid_into_is_not_destroyed_as_empty);
    test_add_loop(a_destroy_is_checked_for_all_that_it_would_take_with_it, 5);
    test_add(two_buffers_may_each_add_a_component_to_one_entity);
    test_add(of_two_looters_one_has_the_coin_and_one_is_skipped);
    test_add_loop(two_systems_that_change_one_wallet_lose_nothing_in_silence, 5);
    test_add(one_chunk_of_a_system_does_not_destroy_what_another_has_paid_into);
    test_add(a_destroy_that_keeps_children_does_not_undo_a_recorded_link);
    test_add(filling_in_a_new_component_or_entity_is_no_overwrite);
    test_add(a_body_sees_what_went_before_and_nothing_of_one_that_failed);
    test_add(a_recorded_transaction_is_a_barrier_for_keys);
    test_add(a_recorded_transaction_is_refused_a_bad_argument);
    test_add(out_of_memory_a_playback_is_repeated_or_a_body_is_skipped_whole);
    test_add(a_spawn_whose_name_is_taken_is_withdrawn_whole);
    test_add(keys_are_judged_on_the_end_state);
    test_add(a_refused_key_goes_back_through_all_who_counted_on_it);
    test_add(a_spawn_that_loses_one_key_does_not_keep_another_from_the_next);
    test_add(a_key_that_was_lost_only_to_a_withdrawn_spawn_is_not_refused);
    test_add_loop(one_bad_value_is_one_skip_with_its_spawn_and_the_frame_goes_on, 2);
    test_add(a_failed_tick_is_run_again_unless_a_fence_ends_it);
}
