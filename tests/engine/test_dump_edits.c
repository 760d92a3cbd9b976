/* The format of a dump, and dumps that people have edited: well, badly and at random. */
#include "tests/engine/dump_fixture.h"
#include "tests/support/records.h"

#include <stdio.h>
#include <stdlib.h>

/* A dump of format 1, written out by hand. Every release must load it to the same world. */
static const char FORMAT_1[] =
    "BEGIN;"
    "CREATE TABLE orr_dump(format, tick, slots, generation, component_limit, unpinned_from,"
    " archetype_limit, row_count);"
    "INSERT INTO orr_dump VALUES(1, 7, 6, 0, 41, 9, 2, 0);"
    "CREATE TABLE orr_components(id INTEGER PRIMARY KEY, name, revision, storage, list, list_max,"
    " is_pinned, renamed_from);"
    "INSERT INTO orr_components VALUES(4, 'Account', 2, 'versioned', 'none', 0, 0, NULL),"
    " (5, 'Bag', 1, 'versioned', 'records', 2, 0, NULL),"
    " (6, 'Bio', 1, 'versioned', 'text', 5, 0, NULL),"
    " (7, 'Spot', 1, 'single_version', 'none', 0, 0, NULL),"
    " (40, 'Frozen', 1, 'versioned', 'none', 0, 1, NULL);"
    "CREATE TABLE orr_fields(component, position, name, type, count, length, index_kind, spatial,"
    " space, margin, category, on_destroy, renamed_from, default_value,"
    " PRIMARY KEY(component, position)) WITHOUT ROWID;"
    "INSERT INTO orr_fields VALUES"
    " ('Account', 0, 'name', 'string', 1, 4, 'unique', 'none', 'world', 0, NULL, 'none', NULL, "
    "'x'),"
    " ('Account', 1, 'gold', 'u64', 1, 0, 'none', 'none', 'world', 0, NULL, 'none', NULL, 0),"
    " ('Account', 2, 'oid', 'bool', 1, 0, 'none', 'none', 'world', 0, NULL, 'none', NULL, NULL),"
    " ('Bag', 0, 'item', 'i8', 2, 0, 'none', 'none', 'world', 0, NULL, 'none', NULL, x'0102'),"
    " ('Bag', 1, 'entity', 'entity', 1, 0, 'none', 'none', 'world', 0, NULL, 'clear', NULL, NULL),"
    " ('Spot', 0, 'at', 'vec2f', 1, 0, 'none', 'dynamic', 'world', 1, NULL, 'none', NULL, NULL);"
    "CREATE TABLE orr_index_fields(component, position, name, index_kind, field);"
    "INSERT INTO orr_index_fields VALUES('Account', 0, 'by_both', 'ordered', 'gold'),"
    " ('Account', 1, 'by_both', 'ordered', 'name');"
    "CREATE TABLE orr_archetypes(id INTEGER PRIMARY KEY, name, revision, is_lasting);"
    "INSERT INTO orr_archetypes VALUES(1, 'Player', 1, 1);"
    "CREATE TABLE orr_archetype_components(archetype, component);"
    "INSERT INTO orr_archetype_components VALUES('Player', 'Account');"
    "CREATE TABLE orr_send_rules(component, field, sent_to, step);"
    "INSERT INTO orr_send_rules VALUES('Spot', NULL, 'all', 0.5);"
    "CREATE TABLE orr_entities(entity INTEGER PRIMARY KEY, parent, lasting, is_disabled);"
    "INSERT INTO orr_entities VALUES(1, NULL, 'Player', 1), (2, 1, NULL, 0), (3, 2, NULL, 0);"
    "CREATE TABLE orr_free_ids(position INTEGER PRIMARY KEY, entity);"
    "INSERT INTO orr_free_ids VALUES(0, 4294967301), (1, 4294967300);"
    "CREATE TABLE orr_invalid_values(entity, component);"
    "INSERT INTO orr_invalid_values VALUES(3, 'Spot');"
    "CREATE TABLE LocalTransform(entity INTEGER PRIMARY KEY, [position.x], [position.y],"
    " [position.z], scale, [rotation.x], [rotation.y], [rotation.z], [rotation.w]);"
    "CREATE TABLE Account(entity INTEGER PRIMARY KEY, name, gold, oid);"
    "INSERT INTO Account VALUES(1, 'anna', '18446744073709551615', 1), (2, 'bo', 5, 0);"
    "CREATE TABLE Bag(entity INTEGER PRIMARY KEY);"
    "INSERT INTO Bag VALUES(1), (2);"
    "CREATE TABLE orr_items_Bag(entity, item, [item.0], [item.1], [Bag.entity],"
    " PRIMARY KEY(entity, item)) WITHOUT ROWID;"
    "INSERT INTO orr_items_Bag VALUES(1, 0, -128, 127, 3), (1, 1, 0, 0, NULL);"
    "CREATE TABLE Bio(entity INTEGER PRIMARY KEY, text);"
    "INSERT INTO Bio VALUES(1, 'hello');"
    "CREATE TABLE Spot(entity INTEGER PRIMARY KEY, [at.x], [at.y]);"
    "INSERT INTO Spot VALUES(2, 1.5, -0.0), (3, 'NaN', 'NaN:ffc00001');"
    "CREATE TABLE Frozen(entity);"
    "INSERT INTO Frozen VALUES(3);"
    "COMMIT";

enum { ACCOUNT_ID = 4, BAG_ID, BIO_ID, SPOT_ID, FROZEN_ID = 40 };

static uint8_t *original;
static size_t original_size;

static void keep_original(void)
{
    free(original);
    original = test_file_load(test_path("dump"), &original_size);
}

static void write_format_1(void)
{
    EXPECT(try_sql(test_path("dump"), FORMAT_1));
    keep_original();
}

static orr_status load_edited(orr_db *db, const char *script)
{
    const char *path = test_path("dump");
    test_file_save(path, original, original_size);
    EXPECT_MSG(try_sql(path, script), "SQLite refused %s", script);
    return orr_load(db, path, NULL);
}

START_TEST(a_dump_of_format_1_loads_to_the_values_that_it_shows)
{
    orr_db *db = open_new(NULL, NULL);
    write_format_1();
    EXPECT_OK(load_edited(db, ""));
    struct {
        char name[4];
        uint64_t gold;
        bool oid;
    } account;
    struct {
        int8_t item[2];
        orr_entity entity;
    } const *items;
    uint32_t bits[2], disabled;
    orr_list list;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_get(txn, 1, ACCOUNT_ID, &account, sizeof account));
    EXPECT(memcmp(account.name, "anna", 4) == 0 && account.gold == UINT64_MAX && account.oid);
    EXPECT_OK(orr_get(txn, 1, BAG_ID, &list, sizeof list));
    items = list.items;
    EXPECT(list.count == 2 && items[0].item[0] == -128 && items[0].item[1] == 127);
    EXPECT(items[0].entity == 3 && items[1].entity == ORR_NONE);
    EXPECT_OK(orr_get(txn, 2, BAG_ID, &list, sizeof list));
    EXPECT_EQ(list.count, 0);
    EXPECT_OK(orr_get(txn, 1, BIO_ID, &list, sizeof list));
    EXPECT(list.count == 5 && memcmp(list.items, "hello", 5) == 0);
    EXPECT_OK(orr_get(txn, 2, SPOT_ID, bits, sizeof bits));
    EXPECT(bits[0] == 0x3fc00000 && bits[1] == 0x80000000);
    EXPECT_OK(orr_get(txn, 3, SPOT_ID, bits, sizeof bits));
    EXPECT(bits[0] == 0x7fc00000 && bits[1] == 0xffc00001);
    EXPECT_OK(orr_disabled_of(txn, 3, &disabled));
    EXPECT_EQ(disabled, ORR_DISABLED_BY_ANCESTOR);
    orr_txn_rollback(txn);
    EXPECT(game_has(db, 3, FROZEN_ID) && game_parent(db, 3) == 2 && orr_current_tick(db) == 7);
    EXPECT_EQ(game_spawn(db, 0), 4294967301);
    EXPECT_OK(orr_close(db));
}
END_TEST

static const struct {
    const char *script, *message;
} bad_edits[] = {
    {"UPDATE Account SET gold = 'lots' WHERE entity = 2",
     "table Account, row with entity 2: gold must be an integer"},
    {"UPDATE Account SET gold = -1", "entity 1: gold must be"},
    {"UPDATE Account SET gold = 1.5", "entity 1: gold must be"},
    {"UPDATE Account SET gold = '18446744073709551616'", "entity 1: gold must be"},
    {"UPDATE Account SET gold = NULL", "entity 1: gold must be"},
    {"UPDATE Account SET oid = 2", "entity 1: Account.oid is a bool"},
    {"UPDATE Account SET name = 'annie'", "entity 1: name has 5 bytes, and room for 4"},
    {"UPDATE Account SET name = x'ff'", "entity 1: Account.name is not valid UTF-8"},
    {"UPDATE Account SET name = 'a' || char(0) || 'b'", "entity 1: name has a NUL"},
    {"UPDATE Account SET name = 'same'",
     "table Account, row with entity 2: name is unique, and entity 1"},
    {"UPDATE Spot SET [at.x] = 9e999", "table Spot, row with entity 2: Spot.at has NaN, infinite"},
    {"UPDATE Spot SET [at.x] = 1e39", "entity 2: at.x is too large"},
    {"UPDATE Spot SET [at.x] = 'NaN:3f800000'", "entity 2: at.x must be a number"},
    {"DELETE FROM orr_invalid_values", "table Spot, row with entity 3: Spot.at has NaN"},
    {"INSERT INTO orr_invalid_values VALUES(1, 'Account')",
     "table orr_invalid_values, row with entity 1 and component Account"},
    {"UPDATE Bio SET text = 'hello!'", "table Bio, row with entity 1: text has 6 bytes"},
    {"UPDATE Bio SET text = x'c3'", "table Bio, row with entity 1: the text for Bio is not valid"},
    {"UPDATE orr_items_Bag SET [item.1] = 128", "table orr_items_Bag, row with entity 1 and item "
                                                "0: item.1 must be an integer from -128 to 127"},
    {"UPDATE orr_items_Bag SET [Bag.entity] = 4 WHERE item = 1",
     "item 1: entity has an on_destroy rule, and there is no entity 4"},
    {"UPDATE orr_fields SET on_destroy = 'none';"
     "UPDATE orr_items_Bag SET [Bag.entity] = '9223372036854775808' WHERE item = 1",
     "item 1: an entity field of Bag holds 9223372036854775808, which is no id"},
    {"INSERT INTO orr_invalid_values VALUES(1, 'Bag'); UPDATE orr_items_Bag SET [Bag.entity] = 4",
     "item 0: entity has an on_destroy rule, and there is no entity 4"},
    {"DELETE FROM orr_items_Bag WHERE item = 0", "item 1: item 0 is missing"},
    {"INSERT INTO orr_items_Bag VALUES(1, 2, 0, 0, 0)", "item 2: Bag holds at most 2"},
    {"DELETE FROM Bag WHERE entity = 1", "item 0: the entity has no row in table Bag"},
    {"INSERT INTO Frozen VALUES(3)", "table Frozen, row with entity 3: it is repeated"},
    {"INSERT INTO Frozen VALUES(char(27) || '[2J')", "row with entity ?[2J: entity must be"},
    {"DELETE FROM orr_entities WHERE entity = 3",
     "table Spot, row with entity 3: the entity has no row in orr_entities"},
    {"DELETE FROM orr_entities WHERE entity = 2",
     "table orr_entities, row with entity 3: its parent 2 has no row"},
    {"UPDATE orr_entities SET parent = 3 WHERE entity = 1",
     "row with entity 2: its parent 1 makes a cycle"},
    {"UPDATE orr_entities SET parent = entity", "row with entity 1: its parent 1 makes a cycle"},
    {"DELETE FROM Account WHERE entity = 1",
     "entity 1: it is a lasting Player, and so needs a row in table Account"},
    {"UPDATE orr_entities SET lasting = 'Bag'", "entity 1: there is no lasting archetype Bag"},
    {"INSERT INTO orr_entities VALUES(6, NULL, NULL, 0)", "entity 6: the id has slot 6"},
    {"INSERT INTO orr_entities VALUES(5, NULL, NULL, 0)",
     "table orr_free_ids, row with entity 4294967301: entity 5 has the same slot"},
    {"UPDATE orr_free_ids SET entity = 4",
     "table orr_free_ids, row with entity 4: its slot is listed twice"},
    {"UPDATE orr_dump SET slots = 2000000000", "table orr_dump, row 1: slots is more than"},
    {"UPDATE orr_dump SET tick = -1", "table orr_dump, row 1: tick must be"},
    {"DELETE FROM orr_dump", "table orr_dump, row 1: it is missing"},
    {"INSERT INTO orr_dump SELECT * FROM orr_dump", "table orr_dump, row 2"},
    {"UPDATE orr_components SET name = 'BAG' WHERE id = 6",
     "table orr_components, row with id 6: the name BAG collides with Bag"},
    {"UPDATE orr_components SET name = 'orr_dump' WHERE id = 6", "id 6: the component name"},
    {"UPDATE orr_components SET name = 'a\"; DROP' WHERE id = 6", "id 6: the component name"},
    {"UPDATE orr_components SET storage = 'cloud'", "id 4: storage cannot be cloud"},
    {"DELETE FROM orr_components WHERE id = 7",
     "table orr_fields, row with component Spot and position 0: there is no such component"},
    {"DELETE FROM orr_components WHERE id = 6", "table Bio is of no component"},
    {"UPDATE orr_fields SET count = 16384 WHERE name = 'gold'",
     "component Account and position 1: Account.gold: a component has at most"},
    {"UPDATE orr_fields SET default_value = x'01' WHERE name = 'item'",
     "position 0: default_value must be NULL, or a blob"},
    {"UPDATE orr_index_fields SET field = 'silver'", "table orr_components, row with id 4"},
    {"UPDATE orr_archetype_components SET component = 'Parent'",
     "table orr_archetypes, row with id 1"},
    {"UPDATE orr_send_rules SET step = 1e300", "table orr_send_rules, the send rule of Spot"},
    {"DROP TABLE Bio", "table Bio is missing"},
    {"ALTER TABLE Account DROP COLUMN gold", "table Account: the column gold is missing"},
    {"ALTER TABLE Account ADD COLUMN silver",
     "table Account: the schema has nothing for the column silver"},
    {"DROP TABLE Frozen; CREATE VIEW Frozen AS WITH RECURSIVE n(entity) AS (SELECT 1 UNION ALL "
     "SELECT entity + 1 FROM n) SELECT * FROM n",
     "table Frozen is missing"},
    {"ALTER TABLE Bio DROP COLUMN text; ALTER TABLE Bio ADD COLUMN text AS (zeroblob(1e9))",
     "table Bio: the column text is generated"},
    {"DROP TABLE Frozen; PRAGMA writable_schema = ON; INSERT INTO sqlite_master VALUES('table', "
     "'Frozen', 'Frozen', 0, 'CREATE VIRTUAL TABLE Frozen USING fts5(entity)')",
     "table Frozen is virtual"}};

START_TEST(an_invalid_edit_is_refused_with_its_table_and_row)
{
    orr_db *db = open_new(NULL, NULL);
    write_format_1();
    for (size_t at = 0; at < LENGTH(bad_edits); at++) {
        EXPECT_REFUSED(load_edited(db, bad_edits[at].script), ORR_CORRUPT, bad_edits[at].message);
        expect_empty(db);
    }
    EXPECT_REFUSED(load_edited(db, "UPDATE orr_dump SET format = 2; ALTER TABLE orr_dump ADD more"),
                   ORR_NEWER_FORMAT, "has format 2");
    EXPECT_STATUS(load_edited(db, "DROP TABLE orr_dump"), ORR_NOT_DATABASE);
    test_file_save(test_path("dump"), FORMAT_1, sizeof FORMAT_1);
    EXPECT_STATUS(orr_load(db, test_path("dump"), NULL), ORR_NOT_DATABASE);
    test_file_save(test_path("dump"), original, original_size / 2);
    EXPECT_STATUS(orr_load(db, test_path("dump"), NULL), ORR_CORRUPT);
    EXPECT_STATUS(orr_load(db, test_path("."), NULL), ORR_NOT_DATABASE);
    EXPECT_STATUS(orr_load(db, test_path("absent"), NULL), ORR_NOT_FOUND);
    EXPECT_OK(load_edited(db, ""));
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(a_valid_edit_is_loaded_and_views_triggers_and_indexes_are_passed_over)
{
    orr_db *db = open_new(NULL, NULL);
    write_format_1();
    EXPECT_OK(load_edited(
        db, "UPDATE orr_entities SET is_disabled = 0; UPDATE orr_dump SET slots = 10;"
            "INSERT INTO orr_entities VALUES(9, 3, NULL, 0); INSERT INTO Spot VALUES(9, 4, 5);"
            "CREATE INDEX backwards ON Account(gold, entity); ANALYZE;"
            "CREATE VIEW rich AS SELECT * FROM Account;"
            "CREATE TRIGGER wipe AFTER UPDATE ON Bio BEGIN DELETE FROM Account; END"));
    EXPECT(game_parent(db, 9) == 3 && game_at(db, SPOT_ID, 4, 5, 0) == 9);
    EXPECT(game_has(db, 2, ACCOUNT_ID));
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(the_tables_of_a_wide_component_must_have_the_same_rows)
{
    orr_db *source = open_new(NULL, NULL), *db = open_new(NULL, NULL);
    EXPECT_OK(orr_register(
        source, SCHEMA(RECORDS(RECORD("Map", FIELDS(FIELD("tiles", ORR_U8, .count = 1001)))),
                       ARCHETYPES(ORR_ARCHETYPE("Level", NULL, "Map")))));
    game_spawn_many(source, 1, 3, NULL);
    EXPECT_OK(orr_dump(source, test_path("dump"), NULL));
    keep_original();
    EXPECT_REFUSED(load_edited(db, "DELETE FROM orr_more_1_Map WHERE entity = 2"), ORR_CORRUPT,
                   "table Map, row with entity 2: table orr_more_1_Map has no such row");
    EXPECT_REFUSED(load_edited(db, "DELETE FROM Map WHERE entity = 3"), ORR_CORRUPT,
                   "table orr_more_1_Map, row with entity 3: table Map has no such row");
    EXPECT_OK(load_edited(db, "UPDATE orr_more_1_Map SET [tiles.1000] = 9 WHERE entity = 2"));
    EXPECT_EQ(count_differences(source, db), 1);
    game_close(db);
    game_close(source);
}
END_TEST

START_TEST(a_reference_that_is_no_id_is_loaded_only_if_the_source_had_it)
{
    static const orr_entity no_id = UINT64_MAX;
    orr_db *source = open_new(NULL, NULL), *db = open_new(NULL, NULL);
    EXPECT_OK(orr_register(
        source,
        SCHEMA(RECORDS(RECORD("Aim", FIELDS(FIELD("at", ORR_ENTITY, .default_value = &no_id)))),
               ARCHETYPES(ORR_ARCHETYPE("Gun", NULL, "Aim")))));
    game_spawn_many(source, 1, 2, NULL);
    EXPECT_OK(orr_dump(source, test_path("dump"), NULL));
    keep_original();
    EXPECT_REFUSED(load_edited(db, "DELETE FROM orr_invalid_values WHERE entity = 2"), ORR_CORRUPT,
                   "table Aim, row with entity 2: an entity field of Aim holds");
    EXPECT_OK(load_edited(db, ""));
    EXPECT_EQ(count_differences(source, db), 0);
    game_close(db);
    game_close(source);
}
END_TEST

/* Mutations */

/* Sets one random cell to an awkward value, or deletes one row. */
static void mutate_a_row(test_rng *rng, const char *path)
{
    static const char *const values[] = {"NULL",
                                         "0",
                                         "1",
                                         "2",
                                         "3",
                                         "4",
                                         "-1",
                                         "255",
                                         "16384",
                                         "4294967297",
                                         "9223372036854775807",
                                         "0.5",
                                         "9e999",
                                         "''",
                                         "'NaN'",
                                         "x''",
                                         "x'ff00'",
                                         "'none'",
                                         "'unique'",
                                         "'string'",
                                         "'entity'",
                                         "'transient'",
                                         "'text'",
                                         "'destroy'",
                                         "'static'",
                                         "'local'",
                                         "'Bag'",
                                         "'Parent'",
                                         "'Player'",
                                         "'LocalToWorld'",
                                         "zeroblob(70)"};
    sqlite3 *file;
    sqlite3_stmt *pick;
    EXPECT_EQ(sqlite3_open(path, &file), SQLITE_OK);
    EXPECT_EQ(
        sqlite3_prepare_v2(
            file,
            "SELECT printf(iif(?3 % 8, 'UPDATE [%s] SET [%s] = %s', 'DELETE FROM [%s] /*%s%s*/')"
            " || ' WHERE [%s] IS (SELECT [%s] FROM [%s] LIMIT 1 OFFSET %d)',"
            " t.name, c.name, ?1, c.name, c.name, t.name, ?3 % 3)"
            " FROM sqlite_master t, pragma_table_xinfo(t.name) c WHERE t.type = 'table'"
            " LIMIT 1 OFFSET ?2",
            -1, &pick, NULL),
        SQLITE_OK);
    sqlite3_bind_text(pick, 1, values[test_below(rng, LENGTH(values))], -1, SQLITE_STATIC);
    sqlite3_bind_int(pick, 2, (int)test_below(rng, 78));
    sqlite3_bind_int(pick, 3, (int)test_below(rng, 24));
    EXPECT_EQ(sqlite3_step(pick), SQLITE_ROW);
    char script[512];
    snprintf(script, sizeof script, "%s", sqlite3_column_text(pick, 0));
    sqlite3_finalize(pick);
    sqlite3_close(file);
    try_sql(path, script);
}

/* Flips bits in the bytes that are in use, which are few in so small a file. */
static void mutate_bytes(test_rng *rng, const char *path)
{
    for (size_t flips = 1 + test_below(rng, 3); flips > 0;) {
        const size_t at = test_below(rng, original_size);
        if (original[at] != 0) {
            test_file_flip(path, at, (uint8_t)(1 << test_below(rng, 8)));
            flips--;
        }
    }
}

START_TEST(a_mutated_dump_is_refused_or_gives_a_sound_world)
{
    const char *path = test_path("dump");
    test_rng rng = test_rng_start(0);
    orr_db *db = open_new(NULL, NULL);
    size_t loaded = 0;
    write_format_1();
    for (size_t round = 0; round < test_scale(150); round++) {
        test_file_save(path, original, original_size);
        (round % 3 == 0 ? mutate_bytes : mutate_a_row)(&rng, path);
        const orr_status status = orr_load(db, path, NULL);
        if (status != ORR_OK) {
            EXPECT_MSG(status == ORR_CORRUPT || status == ORR_NOT_DATABASE ||
                           status == ORR_NEWER_FORMAT,
                       "%s: %s", orr_status_name(status), orr_error_message());
            expect_empty(db);
            continue;
        }
        /* What was taken must itself go through a dump, and through a tick. */
        orr_db *again = open_new(NULL, NULL);
        EXPECT_OK(orr_dump(db, test_path("again"), NULL));
        EXPECT_OK(orr_load(again, test_path("again"), NULL));
        EXPECT(test_hash(again) == test_hash(db));
        game_spawn(db, 0);
        game_fence(db);
        orr_check(db, fail_on_damage, NULL);
        EXPECT_OK(orr_close(db));
        EXPECT_OK(orr_close(again));
        db = open_new(NULL, NULL);
        loaded++;
    }
    EXPECT(loaded > 0 && loaded < test_scale(150));
    EXPECT_OK(orr_close(db));
}
END_TEST

void test_register(void)
{
    test_add(a_dump_of_format_1_loads_to_the_values_that_it_shows);
    test_add(an_invalid_edit_is_refused_with_its_table_and_row);
    test_add(a_valid_edit_is_loaded_and_views_triggers_and_indexes_are_passed_over);
    test_add(a_reference_that_is_no_id_is_loaded_only_if_the_source_had_it);
    test_add(the_tables_of_a_wide_component_must_have_the_same_rows);
    test_add(a_mutated_dump_is_refused_or_gives_a_sound_world);
}
