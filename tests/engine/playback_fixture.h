/* One database with people and their gold, and one buffer, for the suites of playback. */
#ifndef ORR_TESTS_ENGINE_PLAYBACK_FIXTURE_H
#define ORR_TESTS_ENGINE_PLAYBACK_FIXTURE_H

#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <stdio.h>

typedef struct Name {
    char text[12];
} Name;

/* Beside the game's. A Person has a Name, which is unique, and Health, which is gold here. */
enum { NAME = FROZEN + 1, PERSON = PLAYER + 1 };

static orr_db *db;
static orr_commands *commands;
static game_notes skips, logged;

static inline void start_with(orr_options options)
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

static inline void start(void)
{
    start_with(ORR_INIT(orr_options));
}

static inline void begin(void)
{
    EXPECT_OK(orr_commands_begin(db, &commands));
}

static inline orr_playback play(void)
{
    orr_playback playback = ORR_INIT(orr_playback);
    EXPECT_OK(orr_commands_play(commands, &playback));
    return playback;
}

static inline orr_fence_stats tick(void)
{
    orr_fence_stats stats = ORR_INIT(orr_fence_stats);
    EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
    EXPECT_OK(orr_get_fence_stats(db, &stats));
    return stats;
}

static inline int32_t gold_of(orr_entity entity)
{
    return game_number(db, entity, HEALTH);
}

static inline void set_gold(orr_commands *buffer, orr_entity entity, int32_t gold)
{
    EXPECT_OK(orr_commands_set(buffer, entity, HEALTH, &gold, sizeof gold));
}

static inline Name name_of(const char *text)
{
    Name name = {{0}};
    snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

static inline void set_name(orr_entity entity, const char *text)
{
    const Name name = name_of(text);
    EXPECT_OK(orr_commands_set(commands, entity, NAME, &name, sizeof name));
}

static inline orr_entity record_person(void)
{
    orr_entity placeholder;
    EXPECT_OK(orr_commands_spawn(commands, PERSON, &placeholder));
    return placeholder;
}

static inline orr_entity named(const char *text)
{
    orr_entity entity;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_find(txn, NAME, "text", text, strlen(text), &entity));
    orr_txn_rollback(txn);
    return entity;
}

static inline orr_entity make_person(const char *text)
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

static inline orr_status pay(void *context, orr_txn *txn)
{
    const payment *due = context;
    int32_t gold;
    const orr_status status = orr_get(txn, due->to, HEALTH, &gold, sizeof gold);
    return status == ORR_OK
               ? orr_set(txn, due->to, HEALTH, &(int32_t){gold + due->gold}, sizeof gold)
               : status;
}

#endif
