/* Indexes over several fields, unique indexes that leave out the default, and ranges in pages. */
#include "tests/support/log_files.h"
#include "tests/support/town_db.h"

#include <math.h>

typedef struct Score {
    char team[8];
    double time;
    int16_t points;
} Score;

enum { SCORE = 4 };

static orr_db *db;
static orr_results found;

static orr_status register_score(uint32_t revision, uint32_t storage, orr_index_desc index)
{
    static const orr_field_desc fields[] = {
        ORR_FIELD(Score, team, ORR_STRING, .default_value = "none"),
        ORR_FIELD(Score, time, ORR_F64),
        ORR_FIELD(Score, points, ORR_I16, .index = ORR_INDEX_ORDERED)};
    return orr_register(
        db, SCHEMA(RECORDS(ORR_COMPONENT(Score, fields, .revision = revision, .storage = storage,
                                         .indexes = &index, .index_count = 1))));
}

#define INDEX(...) ((orr_index_desc)ORR_INDEX("table", __VA_ARGS__))

static void start(uint32_t storage, uint32_t kind)
{
    db = test_open(test_path("db"), ORR_OPEN_CREATE | ORR_OPEN_ASYNC);
    found = ORR_INIT(orr_results);
    EXPECT_OK(register_score(1, storage, INDEX(kind, "team", "points", "time")));
}

static void finish(void)
{
    orr_results_free(&found);
    game_close(db);
}

static orr_entity stage_score(orr_txn *txn, Score score)
{
    orr_entity entity;
    EXPECT_OK(orr_spawn(txn, 0, &entity));
    EXPECT_OK(orr_add(txn, entity, SCORE, &score, sizeof score));
    return entity;
}

static orr_entity add_score(Score score)
{
    orr_txn *txn = game_begin(db);
    const orr_entity entity = stage_score(txn, score);
    game_commit(txn);
    return entity;
}

static orr_status try_add_score(Score score)
{
    orr_txn *txn = game_begin(db);
    stage_score(txn, score);
    return orr_txn_commit(txn, NULL);
}

static orr_status try_range(const char *index, orr_range range)
{
    orr_txn *txn = game_begin(db);
    range.struct_size = sizeof range;
    const orr_status status = orr_find_range(txn, SCORE, index, &range, &found);
    orr_txn_rollback(txn);
    return status;
}

#define BETWEEN(from, to)                                                                          \
    .low = (from), .low_size = sizeof(Score), .high = (to), .high_size = sizeof(Score)

START_TEST(an_index_orders_by_its_first_field_and_then_by_the_next)
{
    start((uint32_t)_i, ORR_INDEX_ORDERED);
    const orr_entity e = add_score((Score){{'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'}, 0, -9}),
                     d = add_score((Score){"a", -1, 256});
    const orr_entity c = add_score((Score){"a", 0.5, 1}), b = add_score((Score){"a", -0.0, 1});
    const orr_entity a = add_score((Score){"a", 9, -1}), f = add_score((Score){"\xc3\xa9", 0, 0});
    db = _i == ORR_TRANSIENT ? db : town_reopen(db);
    EXPECT_OK(try_range("table", (orr_range){0}));
    EXPECT_LISTED(&found, a, b, c, d, e, f);
    const Score key = {"a\0noise", 0, 1};
    EXPECT_OK(try_range("table", (orr_range){BETWEEN(&key, &key)}));
    EXPECT_LISTED(&found, b);
    EXPECT_OK(try_range("table", (orr_range){BETWEEN(&key, &key), .key_fields = 2}));
    EXPECT_LISTED(&found, b, c);
    EXPECT_OK(try_range(
        "table", (orr_range){BETWEEN(&key, &key), .key_fields = 1, .flags = ORR_DESCENDING}));
    EXPECT_LISTED(&found, d, c, b, a);
    EXPECT_OK(try_range(
        "table",
        (orr_range){.low = &key, .low_size = sizeof key, .key_fields = 1, .flags = ORR_ABOVE_LOW}));
    EXPECT_LISTED(&found, e, f);
    EXPECT_OK(try_range("table", (orr_range){.high = &key,
                                             .high_size = sizeof key,
                                             .key_fields = 2,
                                             .flags = ORR_BELOW_HIGH}));
    EXPECT_LISTED(&found, a);
    finish();
}
END_TEST

START_TEST(a_write_in_place_to_any_of_its_fields_reaches_the_index_at_the_fence)
{
    start(ORR_SINGLE_VERSION, ORR_INDEX_ORDERED);
    const orr_entity a = add_score((Score){"a", 1, 1}), b = add_score((Score){"a", 2, 1});
    game_write(db, WRITE_COLUMN, a, SCORE, &(Score){"a", NAN, 1});
    EXPECT_OK(try_range("table", (orr_range){0}));
    EXPECT_LISTED(&found, a, b);
    game_fence(db);
    EXPECT_OK(try_range("table", (orr_range){0}));
    EXPECT_LISTED(&found, b, a);
    finish();
}
END_TEST

START_TEST(a_unique_index_refuses_only_the_whole_key_again)
{
    start(ORR_VERSIONED, ORR_INDEX_UNIQUE);
    add_score((Score){"none", 0, 0});
    EXPECT_OK(try_add_score((Score){"none", 1, 0}));
    EXPECT_REFUSED(try_add_score((Score){"none", -0.0, 0}), ORR_DUPLICATE, "table");
    orr_txn *txn = game_begin(db);
    stage_score(txn, (Score){"b", 0, 0});
    add_score((Score){"b", 0, 0});
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    finish();
}
END_TEST

START_TEST(any_number_may_have_the_default_key_and_all_are_listed)
{
    const Score usual = {"none", 0, 0}, zeros = {"", 0, 0};
    start(ORR_VERSIONED, ORR_INDEX_UNIQUE_UNLESS_DEFAULT);
    const orr_entity a = add_score(usual), b = add_score(usual), c = add_score(zeros);
    EXPECT_STATUS(try_add_score(zeros), ORR_DUPLICATE);
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_set(commands, c, SCORE, &usual, sizeof usual));
    town_play_expecting(db, commands, ORR_OK);
    db = town_reopen(db);
    EXPECT_OK(try_range("table", (orr_range){BETWEEN(&usual, &usual)}));
    EXPECT_LISTED(&found, a, b, c);
    commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_set(commands, a, SCORE, &zeros, sizeof zeros));
    EXPECT_OK(orr_commands_set(commands, b, SCORE, &zeros, sizeof zeros));
    town_play_expecting(db, commands, ORR_DUPLICATE);
    finish();
}
END_TEST

START_TEST(one_field_may_be_unique_unless_it_has_its_default)
{
    orr_entity entities[3], holder;
    db = town_open_schema(SCHEMA(
        RECORDS(RECORD("Badge", FIELDS(FIELD("number", ORR_I32, .default_value = &(int32_t){-1},
                                             .index = ORR_INDEX_UNIQUE_UNLESS_DEFAULT)))),
        ARCHETYPES(ORR_ARCHETYPE("Guard", NULL, "Badge"))));
    game_spawn_many(db, 1, 3, entities);
    game_write(db, WRITE_TRANSACTION, entities[0], 4, &(int32_t){0});
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_find(txn, 4, "number", &(int32_t){-1}, 4, &holder));
    EXPECT_EQ(holder, entities[1]);
    EXPECT_OK(orr_set(txn, entities[2], 4, &(int32_t){0}, 4));
    EXPECT_REFUSED(orr_txn_commit(txn, NULL), ORR_DUPLICATE, "number");
    game_close(db);
}
END_TEST

START_TEST(a_migration_changes_an_index_unless_its_keys_repeat)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    start(ORR_VERSIONED, ORR_INDEX_ORDERED);
    const orr_entity a = add_score((Score){"none", 2, 0}), b = add_score((Score){"none", 1, 0});
    town_disable(db, b);
    EXPECT_STATUS(register_score(1, 0, INDEX(ORR_INDEX_ORDERED, "team", "points")), ORR_SCHEMA);
    EXPECT_REFUSED(register_score(2, 0, INDEX(ORR_INDEX_UNIQUE, "team", "points")), ORR_DUPLICATE,
                   "table");
    EXPECT_OK(register_score(2, 0, INDEX(ORR_INDEX_UNIQUE_UNLESS_DEFAULT, "team", "points")));
    db = town_reopen(db);
    EXPECT_OK(try_range("table", (orr_range){.flags = ORR_WITH_DISABLED}));
    EXPECT_LISTED(&found, a, b);
    EXPECT_OK(orr_component_describe(db, SCORE, &desc));
    EXPECT(desc.index_count == 1 && desc.indexes->kind == ORR_INDEX_UNIQUE_UNLESS_DEFAULT);
    EXPECT(desc.indexes->field_count == 2 && strcmp(desc.indexes->fields[1], "points") == 0);
    finish();
}
END_TEST

START_TEST(a_bad_index_or_key_is_refused_by_name)
{
    const Score key = {"a", 0, 0}, not_a_number = {"a", NAN, 0};
    start(ORR_VERSIONED, ORR_INDEX_ORDERED);
    EXPECT_REFUSED(register_score(2, 0, INDEX(ORR_INDEX_ORDERED, "team", "nothing")), ORR_INVALID,
                   "nothing");
    EXPECT_REFUSED(register_score(2, 0, INDEX(ORR_INDEX_ORDERED, "time", "time")), ORR_INVALID,
                   "time");
    EXPECT_REFUSED(register_score(2, 0, INDEX(4, "team", "time")), ORR_INVALID, "table");
    EXPECT_REFUSED(register_score(2, 0, (orr_index_desc)ORR_INDEX("time", 1, "team")), ORR_INVALID,
                   "time");
    EXPECT_REFUSED(
        register_score(2, ORR_SINGLE_VERSION, INDEX(ORR_INDEX_UNIQUE_UNLESS_DEFAULT, "team")),
        ORR_INVALID, "versioned");
    const orr_index_desc wide = INDEX(ORR_INDEX_ORDERED, "text", "n");
    EXPECT_REFUSED(
        orr_register(db, SCHEMA(RECORDS(RECORD("Wide", .indexes = &wide, .index_count = 1,
                                               FIELDS(FIELD("text", ORR_STRING, .length = 256),
                                                      FIELD("n", ORR_U8)))))),
        ORR_LIMIT, "256");
    EXPECT_STATUS(try_range("table", (orr_range){.low = &key, .low_size = 8}), ORR_INVALID);
    EXPECT_STATUS(try_range("table", (orr_range){BETWEEN(&key, &key), .key_fields = 4}),
                  ORR_INVALID);
    EXPECT_STATUS(try_range("table", (orr_range){BETWEEN(&key, &not_a_number)}), ORR_INVALID);
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(orr_set(txn, stage_score(txn, key), SCORE, &not_a_number, sizeof key),
                   ORR_INVALID, "time");
    finish();
}
END_TEST

START_TEST(a_serializable_range_of_a_prefix_conflicts_only_with_keys_in_it)
{
    const Score key = {"a", 0, 0};
    orr_txn *txn;
    start(ORR_VERSIONED, ORR_INDEX_ORDERED);
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), &txn));
    EXPECT_OK(orr_find_range(txn, SCORE, "table",
                             &ORR_INIT(orr_range, BETWEEN(&key, &key), .key_fields = 1), &found));
    stage_score(txn, key);
    add_score(_i == 0 ? (Score){"a", 5, 5} : (Score){"ab", 0, 0});
    EXPECT_STATUS(orr_txn_commit(txn, NULL), _i == 0 ? ORR_CONFLICT : ORR_OK);
    finish();
}
END_TEST

/* Half of the entities stand still, among few keys. The others move, die and are replaced. */
START_TEST(pages_list_each_unchanged_entity_once_while_others_commit)
{
    enum { STEADY = 150 };
    orr_entity steady[STEADY], restless[STEADY];
    int seen[STEADY] = {0};
    test_rng rng = test_rng_start((uint64_t)_i);
    orr_paging paging = {0};
    start((uint32_t)_i % 2, ORR_INDEX_ORDERED);
    for (int at = 0; at < STEADY; at++) {
        steady[at] = add_score((Score){"a", at, (int16_t)(at % 5)});
        restless[at] = add_score((Score){"a", -1, (int16_t)(at % 5)});
    }
    const orr_range range = {
        .flags = _i / 2 % 2 ? ORR_DESCENDING : 0, .limit = 7, .paging = &paging};
    for (size_t pages = 0; !paging.is_at_end; pages++) {
        EXPECT(pages < 1000);
        EXPECT_OK(try_range(_i < 4 ? "points" : "table", range));
        for (size_t at = 0; at < STEADY * found.count; at++) {
            seen[at % STEADY] += steady[at % STEADY] == found.entities[at / STEADY];
        }
        for (size_t at = 0; at < STEADY; at++) {
            const Score moved = {"a", -1, (int16_t)test_below(&rng, 5)};
            if (found.count > 0 && restless[at] == found.entities[found.count - 1]) {
                game_destroy(db, restless[at]);
                restless[at] = add_score(moved);
            } else if (test_below(&rng, 30) == 0) {
                game_write(db, WRITE_TRANSACTION, restless[at], SCORE, &moved);
            }
        }
        game_fence(db);
        db = pages == 10 ? town_reopen(db) : db;
    }
    for (size_t at = 0; at < STEADY; at++) {
        EXPECT_EQ(seen[at], 1);
    }
    finish();
}
END_TEST

START_TEST(a_page_that_fails_does_not_move_and_one_past_the_end_takes_newcomers)
{
    orr_paging paging = {0};
    start(ORR_VERSIONED, ORR_INDEX_ORDERED);
    const orr_entity a = add_score((Score){"a", 0, 1}), b = add_score((Score){"a", 0, 2});
    const orr_range range = ORR_INIT(orr_range, .limit = 2, .paging = &paging);
    EXPECT_STATUS(
        orr_find_range(game_begin(db), SCORE, "points", &range,
                       &ORR_INIT(orr_results, .entities = &(orr_entity){0}, .capacity = 1)),
        ORR_OVERFLOW);
    EXPECT_OK(try_range("points", range));
    EXPECT_LISTED(&found, a, b);
    EXPECT(!paging.is_at_end);
    EXPECT_OK(try_range("points", range));
    EXPECT(found.count == 0 && paging.is_at_end);
    const orr_entity c = add_score((Score){"a", 0, 3});
    EXPECT_OK(try_range("points", range));
    EXPECT_LISTED(&found, c);
    memset(paging.position, 0xff, sizeof paging.position);
    const orr_status status = try_range("points", range);
    EXPECT(status == ORR_INVALID || (status == ORR_OK && found.count == 0));
    finish();
}
END_TEST

START_TEST(pages_tell_the_longest_keys_apart)
{
    char text[ORR_MAX_KEY_LENGTH];
    orr_entity entities[3];
    orr_paging paging = {0};
    db = town_open_schema(
        SCHEMA(RECORDS(RECORD("Title", FIELDS(FIELD("text", ORR_STRING, .length = sizeof text,
                                                    .index = ORR_INDEX_ORDERED))))));
    found = ORR_INIT(orr_results);
    memset(text, 'z', sizeof text);
    for (size_t at = 0; at < 3; at++, text[sizeof text - 1]--) {
        game_add(db, entities[at] = game_spawn(db, 0), 4, text);
    }
    for (size_t left = 3; left > 0; left--) {
        EXPECT_OK(try_range("text", (orr_range){.limit = 1, .paging = &paging}));
        EXPECT_LISTED(&found, entities[left - 1]);
    }
    finish();
}
END_TEST

START_TEST(a_page_does_not_go_on_in_an_index_whose_fields_have_changed)
{
    orr_paging paging = {0};
    start(ORR_VERSIONED, ORR_INDEX_ORDERED);
    add_score((Score){"a", 0, 1});
    EXPECT_OK(try_range("table", (orr_range){.limit = 1, .paging = &paging}));
    EXPECT_OK(register_score(2, ORR_VERSIONED, INDEX(ORR_INDEX_ORDERED, "points", "team", "time")));
    EXPECT_STATUS(try_range("table", (orr_range){.limit = 1, .paging = &paging}), ORR_INVALID);
    finish();
}
END_TEST

void test_register(void)
{
    test_add_loop(an_index_orders_by_its_first_field_and_then_by_the_next, 3);
    test_add(a_write_in_place_to_any_of_its_fields_reaches_the_index_at_the_fence);
    test_add(a_unique_index_refuses_only_the_whole_key_again);
    test_add(any_number_may_have_the_default_key_and_all_are_listed);
    test_add(one_field_may_be_unique_unless_it_has_its_default);
    test_add(a_migration_changes_an_index_unless_its_keys_repeat);
    test_add(a_bad_index_or_key_is_refused_by_name);
    test_add_loop(a_serializable_range_of_a_prefix_conflicts_only_with_keys_in_it, 2);
    test_add_loop(pages_list_each_unchanged_entity_once_while_others_commit, 8);
    test_add(a_page_that_fails_does_not_move_and_one_past_the_end_takes_newcomers);
    test_add(pages_tell_the_longest_keys_apart);
    test_add(a_page_does_not_go_on_in_an_index_whose_fields_have_changed);
}
