/* Unique keys in a playback. */
#include "tests/engine/playback_fixture.h"

START_TEST(a_spawn_whose_name_is_taken_is_withdrawn_whole)
{
    start();
    const orr_entity ada = make_person("ada"), inn = game_spawn(db, 0);
    game_reparent(db, ada, inn, 0);
    const uint64_t hash = test_hash(db);
    begin();
    const orr_entity person = record_person();
    set_name(person, "ada");
    set_gold(commands, person, 100);
    EXPECT_OK(orr_commands_reparent(commands, ada, person, 0));
    EXPECT_EQ(play().skipped, 1);
    game_expect_note(&skips, "ORR_DUPLICATE");
    EXPECT_EQ(test_hash(db), hash);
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
    const uint64_t hash = test_hash(db);
    begin();
    for (size_t at = 0; at + 1 < RANKS; at++) {
        EXPECT_OK(orr_commands_set(commands, players[at], ACCOUNT, &numbers[at + 1], 4));
    }
    EXPECT(play().skipped == RANKS - 1 && test_hash(db) == hash);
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
    EXPECT(play().skipped == 2 && test_stats(db).entities == 3);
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

void test_register(void)
{
    test_add(a_spawn_whose_name_is_taken_is_withdrawn_whole);
    test_add(keys_are_judged_on_the_end_state);
    test_add(a_refused_key_goes_back_through_all_who_counted_on_it);
    test_add(a_spawn_that_loses_one_key_does_not_keep_another_from_the_next);
    test_add(a_key_that_was_lost_only_to_a_withdrawn_spawn_is_not_refused);
}
