/* What the shell says beside its rows: remarks, marks and hints. */
#include "tests/cli/driver.h"

#include <stdlib.h>

static const char *const FORMATS[] = {"table", "csv", "json"};

START_TEST(skipped_rows_and_ignored_columns_are_remarked_on_in_every_format)
{
    create_world(NULL);
    const char *header = "text,gold", *empty = "";
    for (int column = 0; column < 3; column++) {
        header = text_of("%s,spare_%d", header, column);
        empty = text_of("%s,", empty);
    }
    write_file("in.csv", text_of("%s\na,1%s\nb,%s\n", header, empty, empty));
    for (size_t at = 0; at < COUNT_OF(FORMATS); at++) {
        const outcome done = SHELL("import in.csv Account --missing skip", "--write", "--format",
                                   FORMATS[at], "world");
        EXPECT_HAS(done.err, "skipped");
        EXPECT_HAS(done.err, "spare_2");
    }
}
END_TEST

static const char HEAT[] =
    "{`components`: [{`name`: `Heat`, `storage`: `transient`, `fields`: ["
    "  {`name`: `on`, `type`: `bool`}]},"
    " {`name`: `Link`, `fields`: [{`name`: `ruled`, `type`: `entity`, `on_destroy`: `clear`},"
    "  {`name`: `loose`, `type`: `entity`}]}],"
    " `archetypes`: [{`name`: `A`, `components`: [`Heat`, `Link`]}]}";

START_TEST(transient_values_are_marked_in_tables_and_remarked_on_elsewhere)
{
    create_world(HEAT);
    const char *id = id_from("spawn A");
    EXPECT_HAS(SHELL(text_of("get %s", id), "world").out, "Heat.on (not stored)");
    EXPECT_HAS(SHELL("SELECT `on`, loose FROM A", "world").out, "on (not stored)  loose\n");
    EXPECT_ANSWER("list Heat", "[{`Heat.on`:false}]");
    EXPECT_ANSWER("SELECT `on` FROM Heat", "[{`on`:false}]");
    static const char *const readers[] = {"list A", "SELECT sum(`on`) FROM A", "find Heat.on=true",
                                          "export A a.csv"};
    for (size_t at = 0; at < COUNT_OF(readers); at++) {
        EXPECT_HAS(SHELL(readers[at], "--format", "csv", "world").err, "Heat is transient");
    }
    EXPECT_SAME(SHELL("SELECT loose FROM A\ncount Heat", "world").err, "");
}
END_TEST

START_TEST(world_matrices_are_computed_so_they_are_not_called_transient)
{
    create_world("{`archetypes`: [{`name`: `Joint`, `components`: [`LocalTransform`]}]}");
    const char *id = id_from("spawn Joint LocalTransform.position=7,0,0");
    const char *shown = SHELL(text_of("get %s", id), "world").out;
    EXPECT_HAS(shown, "LocalToWorld.matrix");
    EXPECT(strstr(shown, "not stored") == NULL);
    EXPECT_SAME(SHELL("list LocalToWorld", "--format", "csv", "world").err, "");
}
END_TEST

START_TEST(referrers_names_the_fields_that_it_cannot_search)
{
    create_world(HEAT);
    EXPECT_HAS(SHELL("spawn A as a\nreferrers $a", "--write", "--format", "json", "world").err,
               "rule: Link.loose\n");
}
END_TEST

START_TEST(a_backup_says_which_moment_it_saved)
{
    create_world(NULL);
    answer("spawn Account");
    /* The reader has answered, and so has opened the world, before the writer starts. */
    const char *script = "mkfifo ready; { echo count Account; read line <ready; "
                         "\"$0\" --write world -c 'spawn Account' >&2; echo backup late; } | "
                         "\"$0\" --format json world | { read line; echo >ready; cat; }";
    const outcome late =
        run_program("", (const char *const[]){"/bin/sh", "-c", script, SHELL_PATH, NULL});
    const char *sequence = strstr(SHELL("info", "--format", "json", "late").out, "sequence\":");
    const char *saved =
        text_of("as of sequence %ld\n", strtol(strchr(sequence, ':') + 1, NULL, 10));
    EXPECT_SAME(late.out, "[]\n");
    EXPECT_HAS(late.err, saved);
    EXPECT_HAS(late.err, "newer than what this shell shows");
    EXPECT_SAME(SHELL("backup now", "world").err, text_of("copied the database to now, %s", saved));
}
END_TEST

START_TEST(no_hint_offers_what_was_just_given)
{
    create_world(HEAT);
    answer("spawn A as a\nspawn A Link.loose=$a as b\npack $b b.parcel");
    const char *refusal = SHELL("unpack b.parcel --outside refuse", "--write", "world").err;
    EXPECT_HAS(refusal, "Link.loose refers to");
    EXPECT(strstr(refusal, "--outside") == NULL);
    const char *misplaced = SHELL("SELECT loose FROM (SELECT ruled FROM Link)", "world").err;
    EXPECT_HAS(misplaced, "no such column: loose");
    EXPECT(strstr(misplaced, "did you mean") == NULL);
}
END_TEST

void test_register(void)
{
    test_add(transient_values_are_marked_in_tables_and_remarked_on_elsewhere);
    test_add(world_matrices_are_computed_so_they_are_not_called_transient);
    test_add(referrers_names_the_fields_that_it_cannot_search);
    test_add(a_backup_says_which_moment_it_saved);
    test_add(no_hint_offers_what_was_just_given);
    test_add(skipped_rows_and_ignored_columns_are_remarked_on_in_every_format);
}
