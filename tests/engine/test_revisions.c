/* The records of lists and their migrations, renamed components and pinned numbers. */
#include "tests/support/log_files.h"
#include "tests/support/town_db.h"

#include <unistd.h>

enum { FIRST = 4, LOSE = ORR_SCHEMA_ALLOW_LOSS };

static orr_db *db;
static orr_entity owner;

#define TRY(its_flags, ...) orr_register(db, SCHEMA(.flags = (its_flags), RECORDS(__VA_ARGS__)))
#define NUMBERS(type, ...) RECORD("Numbers", FIELDS(FIELD("n", type)), __VA_ARGS__)

static void start(void)
{
    db = test_open(test_path("db"), ORR_OPEN_CREATE | ORR_OPEN_ASYNC);
    owner = game_spawn(db, 0);
}

static orr_component id_of(const char *name)
{
    orr_component id = 0;
    return orr_component_find(db, name, &id) == ORR_OK ? id : 0;
}

START_TEST(a_list_is_described_as_it_was_registered)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    orr_field_desc field = ORR_INIT(orr_field_desc);
    db = town_reopen(town_open(test_path("db")));
    EXPECT_OK(orr_component_describe(db, TRAIL, &desc));
    EXPECT(desc.list == ORR_LIST_RECORDS && desc.list_max == TOWN_MOST_LINKS &&
           desc.number == TRAIL);
    EXPECT(desc.size == sizeof(Link) && desc.field_count == 3 &&
           desc.storage == ORR_SINGLE_VERSION);
    EXPECT_OK(orr_field_describe(db, TRAIL, 0, &field));
    EXPECT_EQ(field.on_destroy, ORR_ON_DESTROY_CLEAR);
    EXPECT_OK(orr_component_describe(db, MOTTO, &desc));
    EXPECT(desc.list == ORR_LIST_TEXT && desc.size == 1 && desc.field_count == 0);
    game_close(db);
}
END_TEST

START_TEST(the_catalog_is_rebuilt_with_the_whole_data_model)
{
    db = town_open(test_path("db"));
    game_spawn(db, HERO);
    EXPECT_OK(town_register(db, 2));
    game_close(db);
    EXPECT_EQ(unlink(test_path("db/catalog.sqlite")), 0);
    db = town_reopen(test_open(test_path("db"), ORR_OPEN_ASYNC));
    EXPECT_OK(town_register(db, 2));
    EXPECT_STATUS(town_register(db, 1), ORR_SCHEMA);
    game_close(db);
    db = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    EXPECT_OK(town_register(db, 2));
    game_close(db);
}
END_TEST

START_TEST(a_list_that_could_not_work_is_refused)
{
    start();
    EXPECT_REFUSED(TRY(0, ORR_TEXT("Bio", 0)), ORR_INVALID, "Bio");
    EXPECT_REFUSED(TRY(0, ORR_BYTES("Blob", ORR_MAX_LIST_BYTES + 1)), ORR_LIMIT, "Blob");
    EXPECT_STATUS(TRY(0, NUMBERS(ORR_I64, .list_max = 1U << 29)), ORR_LIMIT);
    EXPECT_STATUS(TRY(0, NUMBERS(ORR_I64, .list = ORR_LIST_TEXT, .list_max = 5)), ORR_INVALID);
    EXPECT_STATUS(TRY(0, NUMBERS(ORR_I64, .list = 4, .list_max = 5)), ORR_INVALID);
    EXPECT_STATUS(TRY(0, RECORD("Tags", .list_max = 5)), ORR_INVALID);
    EXPECT_STATUS(TRY(0, RECORD("Keys", .list_max = 5, FIELDS(FIELD("n", ORR_I32, .index = 1)))),
                  ORR_INVALID);
    EXPECT_STATUS(
        TRY(0, RECORD("Path", .list_max = 5, FIELDS(FIELD("at", ORR_VEC2F, .spatial = 1)))),
        ORR_INVALID);
    EXPECT_EQ(orr_component_next(db, ORR_PARENT), 0);
    game_close(db);
}
END_TEST

static orr_status add_old(void *calls, orr_entity entity, const orr_old_value *old, void *value)
{
    int16_t number;
    EXPECT_EQ(entity, owner);
    EXPECT_OK(orr_old_field(old, "n", &number, sizeof number));
    *(int64_t *)value += number;
    return --*(int *)calls < 0 ? ORR_USER : ORR_OK;
}

START_TEST(items_are_converted_as_records_are)
{
    const uint32_t storage = (uint32_t)_i;
    const int16_t narrow[] = {1, -2, 3};
    const int64_t wide[] = {2, -4, 6};
    int calls = 2;
    start();
    EXPECT_OK(TRY(0, NUMBERS(ORR_I16, .list_max = 3, .storage = storage)));
    town_put_list(db, owner, FIRST, ORR_LIST(narrow, 3));
    game_add(db, game_spawn(db, 0), FIRST, NULL);
    EXPECT_STATUS(TRY(0, NUMBERS(ORR_I16, .list_max = 4, .storage = storage)), ORR_SCHEMA);
    const orr_component_desc later =
        NUMBERS(ORR_I64, .revision = 2, .list_max = 4, .migrate = add_old,
                .migrate_context = &calls, .storage = !storage);
    EXPECT_STATUS(TRY(0, later), ORR_USER);
    town_expect_list(db, owner, FIRST, ORR_LIST(narrow, 3));
    calls = 6;
    EXPECT_OK(TRY(0, later));
    db = town_reopen(db);
    town_expect_list(db, owner, FIRST, ORR_LIST(wide, 3));
    game_close(db);
}
END_TEST

START_TEST(a_record_becomes_one_item_and_a_list_its_first_only_with_consent)
{
    const int32_t numbers[] = {7, 8, 9};
    start();
    const orr_entity empty = game_spawn(db, 0);
    EXPECT_OK(TRY(0, NUMBERS(ORR_I32, .revision = 1)));
    game_add(db, owner, FIRST, numbers);
    EXPECT_OK(TRY(0, NUMBERS(ORR_I32, .revision = 2, .list_max = 3)));
    town_expect_list(db, owner, FIRST, ORR_LIST(numbers, 1));
    town_put_list(db, owner, FIRST, ORR_LIST(numbers, 3));
    game_add(db, empty, FIRST, NULL);
    EXPECT_REFUSED(TRY(0, NUMBERS(ORR_I32, .revision = 3, .list_max = 2)), ORR_WOULD_LOSE,
                   "Numbers");
    EXPECT_OK(TRY(LOSE, NUMBERS(ORR_I32, .revision = 3, .list_max = 2)));
    town_expect_list(db, owner, FIRST, ORR_LIST(numbers, 2));
    EXPECT_STATUS(TRY(0, NUMBERS(ORR_I32, .revision = 4)), ORR_WOULD_LOSE);
    EXPECT_OK(TRY(LOSE, NUMBERS(ORR_I32, .revision = 4)));
    db = town_reopen(db);
    EXPECT(game_number(db, owner, FIRST) == 7 && game_number(db, empty, FIRST) == 0);
    game_close(db);
}
END_TEST

START_TEST(text_is_cut_between_characters_and_bytes_become_text_only_if_they_are)
{
    start();
    EXPECT_OK(TRY(0, ORR_TEXT("Bio", 9)));
    town_put_list(db, owner, FIRST, TEXT("ab\xe2\x82\xac"));
    EXPECT_OK(TRY(LOSE, ORR_TEXT("Bio", 4, .revision = 2)));
    town_expect_list(db, owner, FIRST, TEXT("ab"));
    EXPECT_OK(TRY(0, ORR_BYTES("Bio", 4, .revision = 3)));
    town_expect_list(db, owner, FIRST, TEXT("ab"));
    town_put_list(db, owner, FIRST, TEXT("a\xff"));
    EXPECT_REFUSED(TRY(LOSE, ORR_TEXT("Bio", 4, .revision = 4)), ORR_INVALID, "UTF-8");
    town_put_list(db, owner, FIRST, TEXT("\xc3\xa9"));
    EXPECT_OK(TRY(0, ORR_TEXT("Bio", 4, .revision = 4)));
    db = town_reopen(db);
    town_expect_list(db, owner, FIRST, TEXT("\xc3\xa9"));
    game_close(db);
}
END_TEST

#define PURSE(name, ...) RECORD(name, FIELDS(FIELD("gold", ORR_I32, .index = 1)), __VA_ARGS__)

START_TEST(a_renamed_component_keeps_its_id_values_and_archetypes)
{
    orr_archetype_desc trader = ORR_INIT(orr_archetype_desc);
    start();
    EXPECT_OK(orr_register(db, SCHEMA(RECORDS(PURSE("Purse", .revision = 1)),
                                      ARCHETYPES(ORR_LASTING("Trader", 1, NULL, "Purse")))));
    owner = game_spawn(db, 1);
    game_write(db, WRITE_TRANSACTION, owner, FIRST, &(int32_t){50});
    EXPECT_STATUS(TRY(0, PURSE("Wallet", .renamed_from = "Purse")), ORR_SCHEMA);
    for (int round = 0; round < 2; round++) {
        EXPECT_OK(TRY(0, PURSE("Wallet", .renamed_from = "Purse", .revision = 2)));
        db = town_reopen(db);
        EXPECT(id_of("Wallet") == FIRST && id_of("Purse") == 0);
        EXPECT(game_number(db, owner, FIRST) == 50 && town_archetype(db, owner) == 1);
    }
    EXPECT_OK(orr_archetype_describe(db, 1, &trader));
    ck_assert_str_eq(trader.components[0], "Wallet");
    EXPECT_REFUSED(TRY(0, PURSE("Purse", .revision = 1)), ORR_SCHEMA, "Wallet");
    EXPECT_EQ(id_of("Purse"), 0);
    game_close(db);
}
END_TEST

START_TEST(a_rename_is_no_loss_in_a_complete_schema_and_no_matter_in_a_new_database)
{
    start();
    if (_i == 0) {
        EXPECT_OK(TRY(0, PURSE("Purse", .revision = 1)));
        game_add(db, owner, FIRST, &(int32_t){50});
    }
    EXPECT_OK(TRY(ORR_SCHEMA_COMPLETE, PURSE("Wallet", .renamed_from = "Purse", .revision = 2)));
    EXPECT(id_of("Wallet") == FIRST && game_has(db, owner, FIRST) == (_i == 0));
    game_close(db);
}
END_TEST

START_TEST(a_rename_that_is_ambiguous_is_refused)
{
    start();
    EXPECT_OK(TRY(0, PURSE("Purse", .revision = 1)));
    EXPECT_REFUSED(TRY(0, PURSE("Wallet", .renamed_from = "Purse", .revision = 2),
                       PURSE("Pouch", .renamed_from = "Purse", .revision = 2)),
                   ORR_INVALID, "Purse");
    EXPECT(TRY(0, RECORD("Pose", .renamed_from = "LocalTransform", .revision = 2)) != ORR_OK);
    EXPECT(id_of("Purse") == FIRST && id_of("LocalTransform") == ORR_LOCAL_TRANSFORM);
    EXPECT(id_of("Wallet") == 0 && id_of("Pose") == 0);
    game_close(db);
}
END_TEST

START_TEST(pinned_numbers_agree_in_any_order_and_the_rest_take_the_lowest_unused)
{
    start();
    EXPECT_OK(TRY(0, ORR_TAG("Free"), ORR_TAG("Last", .number = ORR_MAX_COMPONENTS),
                  ORR_TAG("Fourth", .number = 4), ORR_TAG("Sixth", .number = 6)));
    game_add(db, owner, ORR_MAX_COMPONENTS, NULL);
    db = town_reopen(db);
    EXPECT_OK(TRY(0, ORR_TAG("Later"), ORR_TAG("Sixth")));
    EXPECT(id_of("Fourth") == 4 && id_of("Free") == 5 && id_of("Sixth") == 6 &&
           id_of("Later") == 7);
    EXPECT(orr_component_next(db, 7) == ORR_MAX_COMPONENTS && game_has(db, owner, id_of("Last")));
    game_close(db);
}
END_TEST

START_TEST(a_number_that_is_taken_or_not_the_stored_one_is_refused)
{
    start();
    EXPECT_OK(TRY(0, ORR_TAG("Old")));
    EXPECT_OK(TRY(0, ORR_TAG("Old", .number = FIRST)));
    EXPECT_REFUSED(TRY(0, ORR_TAG("Old", .number = 9, .revision = 2)), ORR_SCHEMA, "Old");
    EXPECT_REFUSED(TRY(0, ORR_TAG("New", .number = FIRST)), ORR_SCHEMA, "Old");
    EXPECT(TRY(0, ORR_TAG("New", .number = 9), ORR_TAG("Newer", .number = 9)) != ORR_OK);
    EXPECT_STATUS(TRY(0, ORR_TAG("New", .number = ORR_PARENT)), ORR_INVALID);
    EXPECT_STATUS(TRY(0, ORR_TAG("New", .number = ORR_MAX_COMPONENTS + 1)), ORR_INVALID);
    EXPECT_EQ(orr_component_next(db, FIRST), 0);
    game_close(db);
}
END_TEST

START_TEST(a_query_of_a_dropped_component_does_not_see_the_next_with_its_number)
{
    orr_batch *batch;
    start();
    EXPECT_OK(TRY(0, NUMBERS(ORR_I64, .number = FIRST + 1, .storage = ORR_SINGLE_VERSION)));
    orr_query *query = QUERY(db, {FIRST + 1, ORR_WRITE});
    EXPECT_OK(orr_register(db, SCHEMA(.flags = LOSE | ORR_SCHEMA_COMPLETE)));
    EXPECT_OK(TRY(0, PURSE("Purse", .number = FIRST + 1, .storage = ORR_SINGLE_VERSION)));
    EXPECT(orr_batch_open(query, NULL, &batch) != ORR_OK);
    game_close(db);
}
END_TEST

START_TEST(text_becomes_a_string_that_has_room_for_it)
{
    char bio[8];
    start();
    EXPECT_OK(TRY(0, ORR_TEXT("Bio", 7)));
    town_put_list(db, owner, FIRST, TEXT("hello"));
    EXPECT_OK(TRY(LOSE, RECORD("Bio", .revision = 2,
                               FIELDS(FIELD("text", ORR_STRING, .length = sizeof bio)))));
    game_read(db, owner, FIRST, bio);
    EXPECT(strcmp(bio, "hello") == 0);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_list_is_described_as_it_was_registered);
    test_add(the_catalog_is_rebuilt_with_the_whole_data_model);
    test_add(a_list_that_could_not_work_is_refused);
    test_add_loop(items_are_converted_as_records_are, 2);
    test_add(a_record_becomes_one_item_and_a_list_its_first_only_with_consent);
    test_add(text_is_cut_between_characters_and_bytes_become_text_only_if_they_are);
    test_add(a_renamed_component_keeps_its_id_values_and_archetypes);
    test_add_loop(a_rename_is_no_loss_in_a_complete_schema_and_no_matter_in_a_new_database, 2);
    test_add(a_rename_that_is_ambiguous_is_refused);
    test_add(pinned_numbers_agree_in_any_order_and_the_rest_take_the_lowest_unused);
    test_add(a_number_that_is_taken_or_not_the_stored_one_is_refused);
    test_add(a_query_of_a_dropped_component_does_not_see_the_next_with_its_number);
    test_add(text_becomes_a_string_that_has_room_for_it);
}
