#include "schema/catalog.h"
#include "tests/schema/fixture.h"

#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECOND_LIVE "Account 3: name motto tags gold*\nGame.Body 1: box team*\nFrozen 1:*\n"
#define THIRD_HISTORY                                                                              \
    "Account 3: name motto tags gold\nGame.Body 1: box team\nFrozen 1:\nAccount 4: gold*\n"

/* Generations 1 to 3, of which the last revises a component and drops the rest. */
static const orr_schema *generations[4];
static orr_catalog_options options;
static const char *file;
static bool rebuilt;

static orr_status try_open(size_t generation, bool read_only, orr_catalog **kept)
{
    orr_catalog *catalog = NULL;
    options.read_only = read_only;
    ORR_TRY(orr_catalog_open(&heap, &options, generations[generation], &catalog, &rebuilt));
    if (kept != NULL) {
        *kept = catalog;
    } else {
        orr_catalog_close(catalog);
    }
    return ORR_OK;
}

/* Makes a catalog of the generations up to `newest`. */
static orr_catalog *start(bool in_memory, size_t newest)
{
    generations[1] = initial_schema();
    generations[2] = varied_schema();
    generations[3] =
        evolve(orr_schema_retain(generations[2]),
               SCHEMA(.flags = ORR_SCHEMA_COMPLETE,
                      RECORDS(RECORD("Account", .revision = 4, FIELDS(FIELD("gold", ORR_I64))))));
    options = (orr_catalog_options){in_memory ? NULL : test_path("db"), {1, 2, 3}, 1, false};
    file = test_path("db/" ORR_CATALOG_FILE);
    EXPECT(mkdir(test_path("db"), 0777) == 0);
    orr_catalog *catalog = NULL;
    EXPECT_OK(try_open(1, false, &catalog));
    for (size_t next = 2; next <= newest; next++) {
        EXPECT_OK(orr_catalog_append(catalog, generations[next - 1], generations[next]));
    }
    return catalog;
}

static void expect_history(size_t generation, bool read_only, const char *wanted)
{
    orr_catalog *catalog = NULL;
    test_steps history = {0};
    EXPECT_OK(try_open(generation, read_only, &catalog));
    EXPECT_OK(orr_catalog_history(catalog, generations[generation], test_note_revision, &history));
    ck_assert_str_eq(history.text, wanted);
    orr_catalog_close(catalog);
}

/* Runs one statement as an operator's own tool would, and gives its first number. */
static int ask(const char *text)
{
    sqlite3 *connection;
    sqlite3_stmt *statement;
    EXPECT_EQ(sqlite3_open(file, &connection), SQLITE_OK);
    EXPECT_EQ(sqlite3_prepare_v2(connection, text, -1, &statement, NULL), SQLITE_OK);
    const int code = sqlite3_step(statement);
    EXPECT(code == SQLITE_ROW || code == SQLITE_DONE);
    const int number = sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
    sqlite3_close(connection);
    return number;
}

START_TEST(the_catalog_keeps_every_revision_and_so_does_its_copy)
{
    orr_catalog *catalog = start(_i == 1, 3);
    test_steps history = {0};
    EXPECT_OK(orr_catalog_check(catalog, generations[3]));
    EXPECT_OK(orr_catalog_history(catalog, generations[3], test_note_revision, &history));
    ck_assert_str_eq(history.text, THIRD_HISTORY);
    options.folder = test_path("copy");
    EXPECT_REFUSED(orr_catalog_copy(catalog, generations[3], options.folder), ORR_IO, "copy");
    EXPECT(mkdir(options.folder, 0777) == 0);
    EXPECT_OK(orr_catalog_copy(catalog, generations[3], options.folder));
    orr_catalog_close(catalog);
    expect_history(3, false, THIRD_HISTORY);
    EXPECT(!rebuilt);
}
END_TEST

START_TEST(the_records_are_readable_in_sql)
{
    orr_catalog_close(start(false, 2));
    EXPECT_EQ(ask("SELECT f.length FROM components c JOIN fields f ON f.component = c.id "
                  "WHERE c.name = 'Account' AND c.storage = 'versioned' AND f.type = 'string' "
                  "AND f.index_kind = 'unique' AND f.default_value = 'full'"),
              4);
    EXPECT_EQ(ask("SELECT count(*) FROM archetypes JOIN archetype_components ON archetype = id "
                  "WHERE name = 'Player'"),
              4);
    EXPECT_EQ(ask("SELECT count(*) FROM generations WHERE registered_at > 1700000000"), 2);
}
END_TEST

START_TEST(an_orphan_is_ignored_by_a_reader_and_deleted_by_a_writer)
{
    orr_catalog *catalog = start(false, 3);
    EXPECT_OK(orr_catalog_append(catalog, generations[2], generations[3]));
    orr_catalog_close(catalog);
    expect_history(2, true, SECOND_LIVE);
    EXPECT_EQ(ask("SELECT max(generation) FROM components"), 3);
    expect_history(2, false, SECOND_LIVE);
    EXPECT(!rebuilt);
    EXPECT_EQ(ask("SELECT max(generation) FROM components"), 2);
}
END_TEST

START_TEST(a_lost_catalog_is_rebuilt_but_never_by_a_reader)
{
    orr_catalog_close(start(false, 2));
    EXPECT((_i == 0 ? unlink(file) : truncate(file, 0)) == 0);
    expect_history(2, true, SECOND_LIVE);
    struct stat after;
    EXPECT(!rebuilt && (stat(file, &after) != 0 || after.st_size == 0));
    expect_history(2, false, SECOND_LIVE);
    EXPECT(rebuilt);
    EXPECT_OK(try_open(2, false, NULL));
    EXPECT(!rebuilt);
}
END_TEST

START_TEST(an_old_copy_is_brought_up_to_date)
{
    orr_catalog_close(start(false, 2));
    expect_history(3, true, THIRD_HISTORY);
    expect_history(3, false, THIRD_HISTORY);
    EXPECT(rebuilt);
    EXPECT_OK(try_open(3, true, NULL));
}
END_TEST

START_TEST(a_reader_does_without_a_catalog_that_a_crash_left_half_written)
{
    orr_catalog_close(start(false, 3));
    const pid_t child = fork();
    if (child == 0) {
        sqlite3 *connection;
        sqlite3_open(file, &connection);
        sqlite3_exec(connection, "BEGIN; DELETE FROM fields", NULL, NULL, NULL);
        _exit(sqlite3_db_cacheflush(connection));
    }
    int outcome;
    EXPECT(waitpid(child, &outcome, 0) == child && outcome == 0);
    expect_history(3, true, "Account 4: gold*\n");
    expect_history(3, false, THIRD_HISTORY);
}
END_TEST

static const struct {
    const char *statement;
    orr_status status;
    const char *words;
} edits[] = {
    {"UPDATE identity SET uuid = zeroblob(16)", ORR_CORRUPT, "another database"},
    {"DELETE FROM identity", ORR_CORRUPT, "no identity"},
    {"UPDATE identity SET format_version = 2", ORR_NEWER_FORMAT, "format version 2"},
    {"DROP TABLE fields", ORR_CORRUPT, "no such table"},
    {"UPDATE fields SET margin = 3 WHERE name = 'box'", ORR_CORRUPT,
     "Game.Body fails its checksum"},
    {"UPDATE fields SET type = 'i128' WHERE name = 'gold'", ORR_CORRUPT, "Account.gold"},
    {"UPDATE fields SET default_value = x'00' WHERE name = 'gold'", ORR_CORRUPT, "checksum"},
    {"DELETE FROM components WHERE name = 'Frozen'", ORR_CORRUPT, "(Frozen)"},
    {"UPDATE archetypes SET name = 'Other'", ORR_CORRUPT, "(Player)"},
    {"UPDATE archetype_components SET component = 5000 WHERE component = 1", ORR_CORRUPT,
     "(Player)"},
};

START_TEST(an_edited_catalog_is_refused_with_the_cause)
{
    orr_catalog_close(start(false, 2));
    ask(edits[_i].statement);
    EXPECT_REFUSED(try_open(2, true, NULL), edits[_i].status, edits[_i].words);
    EXPECT_REFUSED(try_open(2, false, NULL), edits[_i].status, edits[_i].words);
}
END_TEST

static void flip(long offset, int bits)
{
    FILE *stream = fopen(file, "r+b");
    EXPECT(stream != NULL && fseek(stream, offset, SEEK_SET) == 0);
    const int byte = fgetc(stream);
    EXPECT(fseek(stream, offset, SEEK_SET) == 0 && fputc(byte ^ bits, stream) != EOF);
    EXPECT(fclose(stream) == 0);
}

START_TEST(a_damaged_file_gives_an_error_or_the_right_history)
{
    orr_catalog_close(start(false, 2));
    test_rng rng = test_rng_start(1);
    struct stat whole;
    EXPECT(stat(file, &whole) == 0);
    size_t refusals = 0;
    for (size_t round = 0; round < test_scale(200); round++) {
        /* A page's contents are at its two ends. */
        const long page = 4096 * (long)test_below(&rng, (size_t)whole.st_size / 4096);
        const long offset =
            page + (round % 4 ? 4095 - test_below(&rng, 300) : test_below(&rng, 30));
        const int bits = 1 << test_below(&rng, 8);
        flip(offset, bits);
        const orr_status status = try_open(2, true, NULL);
        if (status == ORR_OK) {
            expect_history(2, true, SECOND_LIVE);
        } else {
            EXPECT_REFUSED(status, status == ORR_NEWER_FORMAT ? status : ORR_CORRUPT, "catalog");
            refusals++;
        }
        flip(offset, bits);
    }
    EXPECT(refusals > 0 && truncate(file, 5000) == 0);
    EXPECT_REFUSED(try_open(2, false, NULL), ORR_CORRUPT, "delete it");
}
END_TEST

START_TEST(running_out_of_memory_is_not_taken_for_damage)
{
    orr_catalog *catalog = start(true, 1);
    const size_t held = allocator.live_bytes;
    orr_status status = ORR_NO_MEMORY;
    test_steps history = {0};
    for (size_t nth = 1; status != ORR_OK; nth++) {
        fail_allocation(nth);
        status = orr_catalog_append(catalog, generations[1], generations[2]);
        if (status == ORR_OK) {
            status = orr_catalog_check(catalog, generations[2]);
        }
        if (status == ORR_OK) {
            status = orr_catalog_history(catalog, generations[2], test_note_revision, &history);
        }
        EXPECT_EQ(status, allocator.failures == nth ? ORR_NO_MEMORY : ORR_OK);
        EXPECT_EQ(allocator.live_bytes, held);
    }
    ck_assert_str_eq(history.text, SECOND_LIVE);
    orr_catalog_close(catalog);
}
END_TEST

void test_register(void)
{
    test_add_loop(the_catalog_keeps_every_revision_and_so_does_its_copy, 2);
    test_add(the_records_are_readable_in_sql);
    test_add(an_orphan_is_ignored_by_a_reader_and_deleted_by_a_writer);
    test_add_loop(a_lost_catalog_is_rebuilt_but_never_by_a_reader, 2);
    test_add(an_old_copy_is_brought_up_to_date);
    test_add(a_reader_does_without_a_catalog_that_a_crash_left_half_written);
    test_add_loop(an_edited_catalog_is_refused_with_the_cause, ORR_COUNT_OF(edits));
    test_add(a_damaged_file_gives_an_error_or_the_right_history);
    test_add(running_out_of_memory_is_not_taken_for_damage);
}
