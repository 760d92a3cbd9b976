#include "tests/cli/driver.h"

#include <stdlib.h>

static void create_seats(void)
{
    create_world(GAME);
    write_file("seats.csv",
               "row,place,price,_disabled\n2,b,5,\n1,b,0.1,\n2,a,7,\n3,a,5,yes\n0,a,5,\n0,a,9,\n");
    answer("import seats.csv Chair");
}

/* Every way in must give the rows of a scan, which a unary plus forces. */
static void expect_plans_agree(const char *changes)
{
    static const char *const cases[][2] = {
        {"Seat", "$row = 2"},
        {"Seat", "$row = 0"},
        {"Chair", "$row = 0 AND $place = 'a'"},
        {"Seat", "$row = 3 AND $place = 'a'"},
        {"Seat", "$row = 2.5 AND $place = 'a'"},
        {"Seat", "$row = 2 AND $place = x'61'"},
        {"Seat", "$row = 2 AND $place = 'abcdef'"},
        {"Chair", "$row > 1"},
        {"Seat", "$row <= 2"},
        {"Seat", "$row >= 1 AND $row < 3"},
        {"Seat", "$price = 0.1"},
        {"Seat", "$price = 5 AND $row IN (0, 3)"},
        {"Seat", "$price = 9 OR $row = 3"},
        {"Name", "$text = 'anon'"},
        {"Name", "$text = 'off'"},
        {"Guild", "$text >= 'a'"},
        {"Named", "$text >= 'a'"},
        {"Guild", "$entity IN (SELECT entity FROM Name WHERE _disabled >= 0)"},
        {"Named", "$entity IN (SELECT entity FROM Name WHERE _disabled >= 0)"},
        {"Parent", "$Parent_entity IN (SELECT entity FROM Name)"}};
    char *scripts[2];
    for (int scans = 0; scans < 2; scans++) {
        size_t size;
        FILE *script = open_memstream(&scripts[scans], &size);
        fprintf(script, "begin\n%s\n", changes);
        for (size_t at = 0; at < 2 * COUNT_OF(cases); at++) {
            fprintf(script, "SELECT entity%s FROM %s WHERE ", at % 2 ? ", _disabled" : "",
                    cases[at / 2][0]);
            for (const char *each = cases[at / 2][1]; *each != '\0'; each++) {
                fputc(*each != '$' ? *each : scans ? '+' : ' ', script);
            }
            fputs(" ORDER BY 1\n", script);
        }
        fputs("rollback", script);
        EXPECT(fclose(script) == 0);
    }
    const outcome indexed = SHELL(scripts[0], "--write", "--format", "json", "world");
    EXPECT_MSG(indexed.code == 0, "%s", indexed.err);
    EXPECT_SAME(indexed.out, SHELL(scripts[1], "--write", "--format", "json", "world").out);
    free(scripts[0]);
    free(scripts[1]);
}

START_TEST(find_and_range_use_the_first_fields_of_an_index)
{
    create_seats();
    EXPECT_ANSWER("find Seat.row=2 --show Seat.place", "[{`Seat.place`:`b`},{`Seat.place`:`a`}]");
    EXPECT_ANSWER("find Seat.row=2 --limit 1 --show Seat.place", "[{`Seat.place`:`b`}]");
    EXPECT_ANSWER("find Seat.place=`a` Seat.row=0 Seat.price=9 --limit 1 --show Seat.price",
                  "[{`Seat.price`:9}]");
    EXPECT_ANSWER("range Seat.by_place --from 2 --to 3",
                  "[{`Seat.row`:2,`Seat.place`:`a`},{`Seat.row`:2,`Seat.place`:`b`}]");
    EXPECT_ANSWER("range Seat.by_place --above 1,`b` --below 2,`b`",
                  "[{`Seat.row`:2,`Seat.place`:`a`}]");
    EXPECT_ANSWER("range Seat.by_price --to 5 --descending --limit 1 --with-disabled",
                  "[{`Seat.price`:5,`Seat.row`:3,`disabled`:`itself`}]");
    EXPECT_FAILS("range Seat.row", "Seat has Seat.by_place, Seat.by_price");
    EXPECT_FAILS("range Seat.by_place --from 1,`a`,2", "has 2 fields, not 3");
    EXPECT_FAILS("range Seat.by_place --from 1 --to 2,`a`", "the same number of values");
    EXPECT_FAILS("range Seat.by_place --from 1 --above 1", "give one of");
}
END_TEST

START_TEST(every_sql_plan_gives_the_rows_of_a_scan)
{
    create_seats();
    const char *top = id_from(
        "spawn Named\nspawn Guild as a\nadd $a Frozen\nspawn Named Name.text=`off` as b\n"
        "spawn Guild Name.text=`g` as c\nreparent $b $a\nreparent $c $a\ndisable $b\nget $a");
    EXPECT_HAS(answer("EXPLAIN QUERY PLAN SELECT * FROM Chair WHERE row = 1 AND place = 'b'"),
               "Seat.by_place");
    expect_plans_agree("");
    expect_plans_agree(text_of("disable %s\nenable %s", top, id_from("list Seat --only-disabled")));
}
END_TEST

START_TEST(an_import_names_the_line_that_repeats_a_unique_key)
{
    create_seats();
    write_file("more.csv", "row,place\n0,a\n4,a\n4,b\n0,a\n4,a\n");
    EXPECT_FAILS("import more.csv Chair", "is on line 3 too, and Seat.by_place is unique");
    EXPECT_ANSWER("import more.csv Chair --last-line 5", "[{`imported`:4}]");
    write_file("taken.csv", "row,place\n5,a\n3,a\n");
    EXPECT_FAILS("import taken.csv Chair", "line 3: Seat.by_place is unique, and entity");
    write_file("names.csv", "text\nanon\nanon\nx\nx\n");
    EXPECT_FAILS("import names.csv Named", "line 5, column `text`: `x` is on line 4 too");
    EXPECT_ANSWER("spawn Named\nimport names.csv Named --last-line 4", "[{`imported`:3}]");
}
END_TEST

void test_register(void)
{
    test_add(find_and_range_use_the_first_fields_of_an_index);
    test_add(every_sql_plan_gives_the_rows_of_a_scan);
    test_add(an_import_names_the_line_that_repeats_a_unique_key);
}
