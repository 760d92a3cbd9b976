#include "tests/cli/driver.h"

static const char HERO[] = "spawn Hero Bio=`=é \\`b\\`\\n\\u001b` Art.Icon=00Ff "
                           "Bag=[{`item`: 18446744073709551615}, {`count`: 2}] as a # a comment\n";
static const char VALUES[] = "`Bio`:`=é \\`b\\`\\n\\u001b`,`Art.Icon`:`00ff`,`Bag`:["
                             "{`item`:18446744073709551615,`count`:1,`giver`:null},"
                             "{`item`:0,`count`:2,`giver`:null}]";

START_TEST(a_list_is_shown_in_every_format)
{
    create_world(GAME);
    const char *id = id_from(HERO);
    EXPECT_HAS(answer(text_of("get %s", id)), VALUES);
    EXPECT_HAS(answer("tree --show Bio,Art.Icon,Bag"), VALUES);
    EXPECT_HAS(SHELL("list Hero", "--format", "csv", "world").out,
               ",`'=é ``b``\n\033`,`00ff`,`[{``item``:18446744073709551615,``count``:1,");
    const char *table = SHELL("list Hero", "world").out;
    EXPECT_HAS(table, "00ff");
    EXPECT_HAS(table, "{`item`:0,`count`:2,`giver`:null}]");
    EXPECT(strchr(table, '\033') == NULL);
    EXPECT_HAS(answer("spawn Hero as b\nget $b"), "`Bio`:``,`Art.Icon`:``,`Bag`:[]");
    EXPECT_ANSWER(
        "find Bag=[{`item`:18446744073709551615},{`count`:2}] Art.Icon=00ff --show Art.Icon",
        "[{`Art.Icon`:`00ff`}]");
    EXPECT_ANSWER("find Bio=`` --show Bag", "[{`Bag`:[]}]");
    EXPECT_ANSWER("find Bag=[{},{}]", "[]");
}
END_TEST

START_TEST(items_are_appended_inserted_and_erased)
{
    create_world(GAME);
    EXPECT_ANSWER("spawn Named as a\nadd $a Bag Bag=[{`item`:1}]\nbegin\n"
                  "append $a Bag { `item`: 3, `giver`: `$a` }\ninsert $a Bag 1 [{`item`:2}]\n"
                  "erase $a Bag 0\ncommit\nSELECT position, item, giver = entity AS own FROM Bag",
                  "[{`position`:0,`item`:2,`own`:null},{`position`:1,`item`:3,`own`:1}]");
    EXPECT_HAS(answer("spawn Hero as a\nappend $a Bio `wörld`\ninsert $a Bio 0 `hello `\n"
                      "erase $a Bio 6 3\nset $a Art.Icon=0102\ninsert $a Art.Icon 1 ee\nget $a"),
               "`Bio`:`hello rld`,`Art.Icon`:`01ee02`");
}
END_TEST

START_TEST(a_bad_list_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"set %s Bag=[{},{},{},{}]", "Bag: 4 items are past the list's maximum of 3"},
        {"append %s Bag [{},{}]", "3"},
        {"set %s Art.Icon=0011223344", "5 bytes are past the list's maximum of 4"},
        {"set %s Art.Icon=0g", "not bytes in hexadecimal"},
        {"set %s Art.Icon=012", "two digits for each"},
        {"set %s Bio=plain", "text goes in double quotes"},
        {"set %s Bio=`\xff`", "not UTF-8"},
        {"erase %s Bio 1", "UTF-8"},
        {"set %s Bag=[{`item`: 1}", "a list is JSON"},
        {"set %s Bag=[{},7]", "item 1: found a number where an object belongs"},
        {"set %s Bag=[{`cuont`:1}]", "did you mean count?"},
        {"set %s Bag=[{`count`:256}]", "item 0: count: `256` is outside the range"},
        {"set %s Bag=[{`giver`:`99`}]", "99"},
        {"set %s Bag.count=1", "Bag is a list"},
        {"insert %s Bag 3 {}", "Bag"},
        {"erase %s Bag 0 18446744073709551615", "COUNT"},
        {"append %s Name `a`", "Name is not a list"}};
    create_world(GAME);
    const char *id = id_from(HERO);
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        const char *mark = strstr(cases[at][0], "%s");
        EXPECT_FAILS(text_of("%.*s%s%s", (int)(mark - cases[at][0]), cases[at][0], id, mark + 2),
                     cases[at][1]);
    }
    EXPECT_FAILS("INSERT INTO Bag VALUES (1)", "SQL here only reads");
}
END_TEST

START_TEST(the_log_has_lists_before_and_after)
{
    create_world(GAME);
    const char *log = answer("retain 1h\nspawn Hero Bio=`a` as a\nappend $a Bio `b`\n"
                             "append $a Bag {`item`:7}\ndestroy $a\nlog");
    EXPECT_HAS(log, "`change`:`spawn`,`field`:`lasting`,`before`:null,`after`:`Hero`");
    EXPECT_HAS(log, "`change`:`set`,`field`:`Bio`,`before`:`a`,`after`:`ab`");
    EXPECT_HAS(log, "`field`:`Bag`,`before`:[],`after`:[{`item`:7,`count`:1,`giver`:null}]");
    EXPECT_HAS(log, "`change`:`destroy`,`field`:`Bio`,`before`:`ab`,`after`:null");
    EXPECT_HAS(SHELL("log", "--format", "csv", "world").out, "`Bag`,`[]`,`[{``item``:7,");
}
END_TEST

START_TEST(sql_has_text_blobs_and_a_row_for_each_item)
{
    create_world(GAME);
    answer("spawn Hero Bio=`né` Art.Icon=00ff Bag=[{`item`:1,`count`:5},{`item`:2}]\nspawn Hero\n"
           "spawn Hero Bag=[{`item`:2,`count`:3}]");
    EXPECT_ANSWER("SELECT length(Bio) AS n, typeof(Art_Icon) AS t, Art_Icon, "
                  "json_array_length(Bag) AS items FROM Hero LIMIT 2",
                  "[{`n`:2,`t`:`blob`,`Art_Icon`:`00ff`,`items`:2},"
                  "{`n`:0,`t`:`blob`,`Art_Icon`:``,`items`:0}]");
    EXPECT_ANSWER("SELECT item, sum(count) AS n FROM Bag GROUP BY item",
                  "[{`item`:1,`n`:5},{`item`:2,`n`:4}]");
    EXPECT_ANSWER("SELECT a.item, b.item FROM Bag a JOIN Bag b USING (entity) "
                  "WHERE a.position < b.position",
                  "[{`item`:1,`item:1`:2}]");
    EXPECT_ANSWER("SELECT count(*) AS n FROM Bag WHERE (entity = (SELECT min(entity) FROM Bio) AND "
                  "item > 0) OR (entity = (SELECT max(entity) FROM Bio) AND count > 0)",
                  "[{`n`:3}]");
}
END_TEST

START_TEST(lists_come_back_from_an_export)
{
    create_world(GAME);
    answer(text_of("%sspawn Hero Bio=` ;=1 `\nspawn Hero\nexport Hero a.csv\nexport Hero a.jsonl",
                   HERO));
    const char *original = without_ids(answer("list Hero"));
    for (int is_csv = 0; is_csv < 2; is_csv++) {
        const outcome done = SHELL(text_of("schema load schema.json\nimport a.%s Hero\nlist Hero",
                                           is_csv ? "csv" : "jsonl"),
                                   "--create", "--format", "json", is_csv ? "one" : "two");
        EXPECT_HAS(without_ids(done.out), original);
    }
    write_file("own.csv", "bio;bag\nhi;\n;`[{``item``: 4}]`\n");
    EXPECT_ANSWER("import own.csv Hero\nfind Bag=[{`item`:4}] --show Bio", "[{`Bio`:``}]");
    write_file("bad.jsonl", "{`Bio`: `a`}\n{`Bag`: [{}, {}, {}, {}]}\n");
    EXPECT_FAILS("import bad.jsonl Hero", "line 2, column `Bag`: 4 items are past");
    write_file("bad.csv", "Bio\ncaf\xe9\n");
    EXPECT_FAILS("import bad.csv Hero", "UTF-8");
}
END_TEST

START_TEST(a_list_may_be_longer_than_any_other_line)
{
    create_world("{`components`: [{`name`: `Map`, `list`: {`of`: `bytes`, `max`: 2200000}}],"
                 " `archetypes`: [{`name`: `Level`, `components`: [`Map`]}]}");
    write_file("big.csv", text_of("Map\n%04400000d\n", 1));
    EXPECT_ANSWER("import big.csv Level\nexport Level big.jsonl\nimport big.jsonl Level\n"
                  "SELECT sum(length(Map)) AS n FROM Map WHERE substr(Map, -1) = x'01'",
                  "[{`n`:4400000}]");
}
END_TEST

void test_register(void)
{
    test_add(a_list_is_shown_in_every_format);
    test_add(items_are_appended_inserted_and_erased);
    test_add(a_bad_list_is_refused_with_its_cause);
    test_add(the_log_has_lists_before_and_after);
    test_add(sql_has_text_blobs_and_a_row_for_each_item);
    test_add(lists_come_back_from_an_export);
    test_add(a_list_may_be_longer_than_any_other_line);
}
