#include "tests/cli/driver.h"

/* Three dots in a line, of which the second is disabled and the third is its child. */
static void create_dots(void)
{
    create_world(GAME);
    answer("retain 1h\nspawn Dot Name.text=`a` Spot.at=1,0 as a\nspawn Dot Name.text=`b` "
           "Spot.at=2,0 as b\n"
           "spawn Dot Name.text=`c` Spot.at=3,0 as c\nreparent $b $a\nreparent $c $b\ndisable $b");
}

START_TEST(lists_and_searches_leave_the_disabled_out_unless_asked)
{
    static const char *const commands[] = {"list Name",
                                           "tree --show Name",
                                           "range Name.text",
                                           "box Spot 0,0 9,9 --show Name",
                                           "near Spot 0,0 9 --show Name",
                                           "nearest Spot 0,0 9 --show Name",
                                           "ray Spot 0,0 1,0 9 --show Name"};
    create_dots();
    for (size_t at = 0; at < COUNT_OF(commands); at++) {
        const char *usual = answer(commands[at]);
        EXPECT(strstr(usual, "\"a\"}]") != NULL && strstr(usual, "},") == NULL);
        const char *with = answer(text_of("%s --with-disabled", commands[at]));
        EXPECT_HAS(with, "`a`,`disabled`:null}");
        EXPECT_HAS(with, "`b`,`disabled`:`itself`}");
        const char *only = answer(text_of("%s --only-disabled", commands[at]));
        EXPECT_HAS(only, "`c`,`disabled`:`by_ancestor`}]");
        EXPECT(strstr(only, "\"a\"") == NULL);
    }
    EXPECT_ANSWER("count Dot --only-disabled", "[{`count`:2}]");
    EXPECT_ANSWER("find Name.text=`b`", "[]");
    EXPECT_ANSWER("find Spot.at=2,0 --with-disabled", "[{`disabled`:`itself`}]");
    EXPECT_FAILS("count Dot --with-disabled --only-disabled", "give one of");
}
END_TEST

START_TEST(a_disabled_entity_is_reached_by_its_id)
{
    create_dots();
    const char *b = id_from("find Name.text=`b` --only-disabled");
    EXPECT_HAS(answer(text_of("get %s", b)), "`disabled`:`itself`");
    const char *c = id_from("find Name.text=`c` --with-disabled");
    EXPECT_HAS(answer(text_of("tree %s", b)), c);
    EXPECT_HAS(SHELL(text_of("enable %s", c), "--write", "world").err, "while an ancestor is");
    EXPECT_HAS(answer("archetypes"), "`lasting`:false,`disabled`:`by_ancestor`");
    EXPECT_ANSWER(text_of("enable %s\ncount Dot", b), "[{`count`:3}]");
    const char *log = answer(text_of("log --entity %s", c));
    EXPECT_HAS(log, "`change`:`disable`,`field`:`disabled`,`before`:null,`after`:`by_ancestor`");
    EXPECT_HAS(log, "`change`:`enable`");
}
END_TEST

START_TEST(sql_takes_the_disabled_in_when_it_names_their_column)
{
    create_dots();
    EXPECT_ANSWER("SELECT * FROM Name", "[{`text`:`a`}]");
    EXPECT_ANSWER("SELECT text FROM Dot WHERE _disabled", "[{`text`:`b`},{`text`:`c`}]");
    EXPECT_ANSWER("SELECT count(*) AS n FROM (SELECT text, _disabled FROM Name)", "[{`n`:3}]");
    EXPECT_ANSWER("SELECT _disabled FROM Name\nSELECT count(*) AS n FROM Name", "[{`n`:1}]");
    EXPECT_ANSWER("SELECT count(*) AS n FROM search_near('Spot', 0, 0, 9)", "[{`n`:1}]");
    EXPECT_ANSWER("SELECT count(*) AS n FROM search_near('Spot', 0, 0, 9) WHERE _disabled = 1",
                  "[{`n`:2}]");
    EXPECT_FAILS("SELECT disabled FROM Name", "did you mean _disabled?");
}
END_TEST

START_TEST(an_export_tells_of_the_disabled_or_brings_them_back_so)
{
    create_dots();
    EXPECT_HAS(SHELL("export Dot some.csv", "--format", "json", "world").err,
               "Dot: left out 2 disabled entities; --with-disabled");
    answer("export Dot all.csv --with-disabled\nexport Dot only.jsonl --only-disabled");
    EXPECT_FAILS("import only.jsonl Dot", "line 1: Name.text is unique");
    const char *linked = SHELL("schema load schema.json\nimport all.csv Dot --key entity --parent "
                               "Parent.entity\nlist Name --with-disabled",
                               "--create", "--format", "json", "one")
                             .out;
    EXPECT_HAS(without_ids(linked), without_ids(answer("list Name --with-disabled")));
    const char *loose = SHELL("schema load schema.json\nimport only.jsonl Dot\n"
                              "list Name --only-disabled",
                              "--create", "--format", "json", "two")
                            .out;
    EXPECT_HAS(loose, "`c`,`disabled`:`itself`");
    write_file("loud.csv", "TEXT,_DISABLED,disabled\nx,ITSELF,no\ny,,yes\n");
    EXPECT_ANSWER("import loud.csv Named\nSELECT text FROM Named WHERE _disabled",
                  "[{`text`:`x`}]");
    write_file("bad.csv", "text,_disabled\nx,maybe\n");
    EXPECT_FAILS("import bad.csv Named", "line 2, column `_disabled`: `maybe` is not");
}
END_TEST

START_TEST(a_lasting_archetype_keeps_an_entity_that_gains_a_component)
{
    create_world(GAME);
    write_file("guilds.csv", "text\nb\n");
    EXPECT_ANSWER("spawn Named Name.text=`n`\nspawn Guild Name.text=`a` as a\nadd $a Frozen\n"
                  "import guilds.csv Guild\nget $a",
                  "[{`lasting`:`Guild`,`Name.text`:`a`}]");
    EXPECT_ANSWER("list Guild", "[{`Name.text`:`a`},{`Name.text`:`b`}]");
    EXPECT_SAME(SHELL("count Guild", "world").err, "");
    EXPECT_ANSWER("list Named", "[{`Name.text`:`n`}]");
    EXPECT_HAS(answer("archetypes"), "`components`:`Name`,`lasting`:true,`disabled`:null");
    EXPECT_FAILS("begin\nspawn Guild as a\nremove $a Name", "Guild");
}
END_TEST

void test_register(void)
{
    test_add(lists_and_searches_leave_the_disabled_out_unless_asked);
    test_add(a_disabled_entity_is_reached_by_its_id);
    test_add(sql_takes_the_disabled_in_when_it_names_their_column);
    test_add(an_export_tells_of_the_disabled_or_brings_them_back_so);
    test_add(a_lasting_archetype_keeps_an_entity_that_gains_a_component);
}
