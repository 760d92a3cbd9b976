#include "tests/cli/driver.h"

START_TEST(tables_have_a_typed_column_for_each_scalar)
{
    create_world("{`components`: [{`name`: `Game.A`, `fields`: [{`name`: `at`, `type`: `aabb2f`},"
                 "{`name`: `big`, `type`: `u64`}, {`name`: `on`, `type`: `bool`},"
                 "{`name`: `entity`, `type`: `entity`}]},"
                 "{`name`: `B`, `fields`: [{`name`: `BIG`, `type`: `i8`, `count`: 1}]},"
                 "{`name`: `Wide`, `fields`: [{`name`: `v`, `type`: `u8`, `count`: 3000}]}],"
                 "`archetypes`: [{`name`: `Both`, `components`: [`Game.A`, `B`]}]}");
    answer("spawn Both Game.A.at=0.1,2,3,4 Game.A.big=18446744073709551615 B.BIG=-1");
    EXPECT_ANSWER("SELECT * FROM `Game.A` WHERE at_min_x = 0.1 AND big > 1e19 # why not",
                  "[{`at_min_x`:0.1,`at_min_y`:2,`at_max_x`:3,`at_max_y`:4,"
                  "`big`:18446744073709551615,`on`:false,`Game_A_entity`:null}]");
    EXPECT_ANSWER("select B_BIG, '#' AS a, x'00ff' AS a FROM Both;",
                  "[{`B_BIG`:-1,`a`:`#`,`a:1`:`00ff`}]");
    EXPECT_ANSWER("SELECT v FROM Wide", "[]");
}
END_TEST

START_TEST(mistakes_are_named_and_nothing_is_written)
{
    create_world(NULL);
    EXPECT_FAILS("SELECT `glod` FROM Wallet", "did you mean gold?");
    EXPECT_FAILS("SELECT * FROM Walet", "did you mean Wallet?");
    EXPECT_FAILS("SELECT x FROM Position", "Position has entity, at_x, at_y");
    EXPECT_FAILS("WITH a AS (SELECT 1) DELETE FROM Wallet", "may not be modified");
    EXPECT_FAILS("SELECT 1; SELECT 2", "one statement");
    EXPECT_FAILS("SELECT * FROM search_near('Position', 1, 2)", "3 numbers follow it, not 2");
    EXPECT_FAILS("SELECT * FROM search_box('Position', 1, 2, 'a', 4)", "not a number");
}
END_TEST

START_TEST(constraints_on_ids_keys_and_parents_use_no_scan)
{
    static const char *const cases[][2] = {
        {"SELECT * FROM Label JOIN Wallet USING (entity)", ":id"},
        {"SELECT * FROM Account WHERE gold BETWEEN 1 AND 5", ":Wallet.gold"},
        {"SELECT * FROM Label JOIN Login ON user = text", ":Login.user"},
        {"SELECT * FROM Login WHERE user IN (SELECT text FROM Label)", ":Login.user"},
        {"SELECT * FROM Label JOIN Login ON user = text WHERE substr(text, 1, 1) IN ('a', 'b') "
         "ORDER BY text COLLATE NOCASE",
         ":Login.user"},
        {"SELECT * FROM Parent WHERE Parent_entity = 7", ":children"},
        {"SELECT * FROM Label JOIN search_near('Position', 0, 0, 1) USING (entity)", ":id"}};
    create_world(NULL);
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        EXPECT_HAS(answer(text_of("EXPLAIN QUERY PLAN %s", cases[at][0])), cases[at][1]);
    }
}
END_TEST

static const char *const KEY_TYPES[] = {"`i8`",  "`u64`",    "`i64`",
                                        "`f32`", "`entity`", "`string`, `length`: 3"};
static const char *const KEYS[][7] = {
    {"-128", "-1", "0", "1", "2", "127"},
    {"0", "1", "2", "9223372036854775807", "9223372036854775808", "18446744073709551615"},
    {"-9223372036854775808", "-1", "0", "2", "9007199254740993", "9223372036854775807"},
    {"-inf", "-1", "0", "0.1", "1.5", "inf"},
    {"none", "1", "2", "127", "9007199254740993"},
    {"``", "`1`", "`ab`", "`abc`", "`ABC`", "`aé`"}};

START_TEST(an_index_answers_as_a_plain_table_does)
{
    static const char *const operands[] = {"0",
                                           "1",
                                           "-1",
                                           "1.5",
                                           "-1.5",
                                           "0.1",
                                           "127",
                                           "300",
                                           "-300",
                                           "'1'",
                                           "'abc'",
                                           "'abcd'",
                                           "'abé'",
                                           "'abc' COLLATE NOCASE",
                                           "NULL",
                                           "x'31'",
                                           "1e19",
                                           "-1e19",
                                           "1e99",
                                           "9007199254740993",
                                           "9223372036854775807",
                                           "18446744073709551615"};
    static const char *const operators[] = {"=", "<", "<=", ">", ">=", "> -1 AND k <="};
    create_world(text_of("{`components`: [{`name`: `C`, `fields`: [{`name`: `k`, `type`: %s, "
                         "`index`: `ordered`}, {`name`: `plain`, `type`: %s}]}],"
                         "`archetypes`: [{`name`: `A`, `components`: [`C`]}]}",
                         KEY_TYPES[_i], KEY_TYPES[_i]));
    FILE *script = create_file("script");
    for (const char *const *key = KEYS[_i]; *key != NULL; key++) {
        fprintf(script, "spawn A C.k=%s C.plain=%s\n", *key, *key);
    }
    fputs("SELECT group_concat(wrong) AS wrong FROM (SELECT NULL AS wrong", script);
    for (size_t at = 0; at < COUNT_OF(operands) * COUNT_OF(operators); at++) {
        const char *operand = operands[at / COUNT_OF(operators)];
        const size_t kind = at % COUNT_OF(operators);
        fprintf(script,
                " UNION ALL SELECT %zu WHERE (SELECT count(*) FROM A WHERE k %s %s) <> "
                "(SELECT count(*) FROM A WHERE plain %s %s)",
                at, operators[kind], operand, kind == 5 ? "> -1 AND plain <=" : operators[kind],
                operand);
    }
    fputs(")", script);
    fclose(script);
    EXPECT_ANSWER(read_file("script"), "[{`wrong`:null}]");
}
END_TEST

START_TEST(a_statement_sees_staged_changes_and_unfenced_keys)
{
    create_world("{`components`: [{`name`: `Score`, `storage`: `single_version`, `fields`: ["
                 "{`name`: `points`, `type`: `i32`, `index`: `ordered`}]}],"
                 "`archetypes`: [{`name`: `A`, `components`: [`Score`]}]}");
    EXPECT_ANSWER(
        "spawn A as a\nfence\nset $a Score.points=7\nSELECT points FROM A WHERE points = 7",
        "[{`points`:7}]");
    EXPECT_ANSWER("spawn A as a\nfence\nset $a Score.points=8\nfind Score.points=8", "[{}]");
    EXPECT_HAS(SHELL("begin\nspawn A\nSELECT count(*) AS n FROM A\nrollback", "--write", "--format",
                     "json", "world")
                   .out,
               "[{`n`:3}]");
}
END_TEST

START_TEST(searches_and_links_join_with_tables)
{
    create_world(NULL);
    answer("spawn Mover Label.text=`a` Position.at=0.1,0 as a\n"
           "spawn Mover Label.text=`b` Position.at=3,4 as b\nspawn Account Label.text=`c` as c\n"
           "reparent $b $a\nreparent $c $b\nspawn Building Wall.box=2,0,0,3,1,1");
    EXPECT_ANSWER(
        "SELECT text, distance FROM search_nearest('Position', 6, 8, 1) JOIN Label USING (entity)",
        "[{`text`:`b`,`distance`:5}]");
    EXPECT_ANSWER(
        "SELECT count(*) AS n FROM Position p, search_near('Position', p.at_x, p.at_y, 0)",
        "[{`n`:2}]");
    EXPECT_ANSWER("SELECT * FROM search_ray('Wall', 0, 0, 0, 1, 0, 0, 9)", "[{`distance`:2}]");
    EXPECT_ANSWER(
        "SELECT count(*) AS n FROM search_box('Position', 0, 0, 9, 9) JOIN Account USING (entity)",
        "[{`n`:0}]");
    EXPECT_ANSWER("SELECT text FROM Account WHERE gold = 0", "[{`text`:`c`}]");
    EXPECT_ANSWER(
        "WITH RECURSIVE below(entity) AS (SELECT entity FROM Label WHERE text = 'a' UNION "
        "ALL SELECT p.entity FROM below JOIN Parent p ON Parent_entity = below.entity) "
        "SELECT count(*) AS n FROM below",
        "[{`n`:3}]");
}
END_TEST

START_TEST(a_u64_sorts_as_a_number)
{
    create_world("{`components`: [{`name`: `C`, `fields`: [{`name`: `k`, `type`: `u64`},"
                 "{`name`: `s`, `type`: `string`, `length`: 4, `index`: `ordered`}]}],"
                 "`archetypes`: [{`name`: `A`, `components`: [`C`]}]}");
    answer("spawn A C.k=18446744073709551615\nspawn A C.k=9223372036854775808\n"
           "spawn A C.k=18446744073709551614\nspawn A C.k=95 C.s=`99`");
    const char *sorted = "[{`k`:95},{`k`:9223372036854775808},{`k`:18446744073709551614},"
                         "{`k`:18446744073709551615}]";
    EXPECT_ANSWER("SELECT k FROM C ORDER BY k", sorted);
    EXPECT_ANSWER("SELECT k FROM (SELECT k FROM C UNION SELECT k FROM A) ORDER BY 1", sorted);
    EXPECT_ANSWER("SELECT max(k) AS k FROM C", "[{`k`:`18446744073709551615`}]");
    EXPECT_ANSWER("SELECT count(*) AS n FROM C a CROSS JOIN C b WHERE b.s < a.k", "[{`n`:3}]");
}
END_TEST

START_TEST(in_converts_and_collates_on_an_indexed_text)
{
    create_world(NULL);
    answer("spawn Player Login.user=`01`\nspawn Player Login.user=`1`\n"
           "spawn Player Login.user=`abc`\nspawn Account Wallet.gold=1");
    EXPECT_ANSWER("SELECT user FROM Login WHERE user IN (SELECT gold FROM Wallet)",
                  "[{`user`:`01`},{`user`:`1`}]");
    EXPECT_ANSWER("SELECT user FROM Login WHERE user IN (SELECT 'ABC' COLLATE NOCASE)",
                  "[{`user`:`abc`}]");
}
END_TEST

START_TEST(an_array_too_wide_for_a_table_is_one_column_of_json)
{
    create_world("{`components`: [{`name`: `Map`, `fields`: [{`name`: `at`, `type`: `vec2f`},"
                 "{`name`: `tiles`, `type`: `u8`, `count`: 1998}]},"
                 "{`name`: `Fits`, `fields`: [{`name`: `v`, `type`: `u8`, `count`: 1999}]}],"
                 "`archetypes`: [{`name`: `A`, `components`: [`Map`, `Fits`]}]}");
    const char *tiles = "7";
    for (int at = 1; at < 1998; at++) {
        tiles = text_of("%s,%d", tiles, at % 10);
    }
    answer(text_of("spawn A Map.at=1,2 Map.tiles=%s", tiles));
    EXPECT_ANSWER("SELECT * FROM Map", text_of("[{`at_x`:1,`at_y`:2,`tiles`:`[%s]`}]", tiles));
    EXPECT_ANSWER("SELECT v_1998 FROM Fits", "[{`v_1998`:0}]");
    EXPECT_ANSWER("SELECT tiles ->> 1997 AS t, json_array_length(v) AS n FROM A",
                  "[{`t`:7,`n`:1999}]");
}
END_TEST

START_TEST(in_gives_no_row_twice_after_a_field_that_is_only_bounded)
{
    create_world(GAME);
    EXPECT_ANSWER("spawn Chair Seat.row=1 Seat.place=`b`\n"
                  "SELECT place FROM Seat WHERE row = 1.0 AND place IN ('a', 'b', 'c')",
                  "[{`place`:`b`}]");
}
END_TEST

void test_register(void)
{
    test_add(in_gives_no_row_twice_after_a_field_that_is_only_bounded);
    test_add(a_u64_sorts_as_a_number);
    test_add(in_converts_and_collates_on_an_indexed_text);
    test_add(an_array_too_wide_for_a_table_is_one_column_of_json);
    test_add(tables_have_a_typed_column_for_each_scalar);
    test_add(mistakes_are_named_and_nothing_is_written);
    test_add(constraints_on_ids_keys_and_parents_use_no_scan);
    test_add_loop(an_index_answers_as_a_plain_table_does, COUNT_OF(KEY_TYPES));
    test_add(a_statement_sees_staged_changes_and_unfenced_keys);
    test_add(searches_and_links_join_with_tables);
}
