#include "tests/cli/driver.h"

#include <stdlib.h>
#include <unistd.h>

START_TEST(wrong_usage_exits_2_and_a_mistyped_path_creates_nothing)
{
    EXPECT_EQ(SHELL("", "--write").code, 2);
    EXPECT_EQ(SHELL("", "--format", "xml", "world").code, 2);
    EXPECT_EQ(SHELL("", "--frobnicate", "world").code, 2);
    EXPECT_EQ(SHELL("", "world", "info").code, 2);
    EXPECT_EQ(SHELL("", "world", "-c").code, 2);
    EXPECT_HAS(SHELL("", "--help").out, "Usage: orrery");
    EXPECT_HAS(SHELL("", "--version").out, orr_version());
    EXPECT_EQ(SHELL("", "wrold").code, 1);
    EXPECT_HAS(SHELL("", "--write", "wrold").err, "--create");
    EXPECT(access(test_path("wrold"), F_OK) != 0);
}
END_TEST

START_TEST(a_script_prints_a_line_a_command_and_stops_at_its_first_error)
{
    create_world(NULL);
    const outcome done =
        SHELL("\xef\xbb\xbf# a comment\r\n\r\nbegin\r\nspawn Account as a # too\r\n"
              "count Account\r\nset $a Wallet.gold=x\r\ncommit\r\n",
              "--write", "--format", "json", "world");
    EXPECT_EQ(done.code, 1);
    EXPECT_SAME(without_ids(done.out), "[]\n[{}]\n[{`count`:1}]\n");
    EXPECT_HAS(done.err, "line 6: Wallet.gold: `x` is not a number");
    EXPECT_FAILS("count Account\nbegin\nspawn Account", "line 2: the script ends inside");
    EXPECT_ANSWER("begin\nspawn Account\nrollback\ncount Account", "[{`count`:0}]");
    EXPECT_SAME(
        SHELL("quit", "--format=csv", "world", "-c", "count Label", "-c", "exit", "-c", "?").out,
        "count\n0\n");
}
END_TEST

START_TEST(mistakes_are_named_and_change_nothing)
{
    static const char *const cases[][2] = {
        {"lsit Account", "did you mean list?"},
        {"list Acount", "did you mean Account?"},
        {"list Account --limt 3", "did you mean --limit?"},
        {"schema lod a.json --dry-run", "did you mean schema load?"},
        {"schema histroy", "did you mean schema history?"},
        {"SCHEMA LOAD", "usage: schema load"},
        {".tables", "lists the tables"},
        {"describe Account", "lists the tables"},
        {"near Position 1, 2 3", "no space follows a comma"},
        {"list", "usage: list NAME"},
        {"spawn Wallet", "a component, not an archetype"},
        {"spawn Account Wallet.glod=1", "did you mean gold?"},
        {"spawn Account gold=1", "did you mean Wallet.gold?"},
        {"spawn Account Position.at=1,2", "not a field of Account"},
        {"spawn Account Wallet.gold=1 Wallet.gold=2", "twice"},
        {"spawn Account Wallet.gold=9223372036854775808", "outside the range of i64"},
        {"spawn Account Wallet.gold=1.5", "not a whole number"},
        {"spawn Account Label.text=bob", "double quotes"},
        {"spawn Account Label.text=`bob", "not closed"},
        {"spawn Player Login.user=`ninechars`", "9 bytes, and the field holds 8"},
        {"spawn Mover Position.at=1", "1 value, not 2"},
        {"spawn Mover Position.at=1e39,0", "too large for an f32"},
        {"spawn Mover Position.at=nan,0", "Position"},
        {"spawn Joint LocalToWorld.matrix=1", "computed from LocalTransform"},
        {"get $nobody", "no entity is named"},
        {"get 12345", "12345"},
        {"near Wallet 0,0 1", "spatial components: Position, Wall"},
        {"near Wall 0,0 1", "Wall is 3D"},
        {"commit", "no transaction"},
        {"begin\nbegin", "inside a transaction"},
        {"DELETE FROM Wallet", "only reads"}};
    create_world(NULL);
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        EXPECT_FAILS(cases[at][0], cases[at][1]);
    }
    EXPECT_HAS(SHELL("spawn Account", "world").err, "--write");
    EXPECT_FAILS(text_of("get %*d", 5 << 20, 1), "longer than 4 MiB");
}
END_TEST

START_TEST(entities_are_changed_field_by_field)
{
    create_world(NULL);
    EXPECT_ANSWER(
        "spawn Account Label.text=`a, \\`b\\` # c` Wallet.gold=-5 as a\n"
        "set $a Wallet.gold=0x10\nadd $a Position Position.at=0.1,-2\nadd $a Frozen\nget $a",
        "[{`Label.text`:`a, \\`b\\` # c`,`Wallet.gold`:16,`Position.at`:[0.1,-2]}]");
    EXPECT_ANSWER("spawn Account as b\nremove $b Wallet\nget $b", "[{`Label.text`:``}]");
    EXPECT_ANSWER("count Frozen", "[{`count`:1}]");
    EXPECT_ANSWER("list Label --limit 1", "[{`Label.text`:`a, \\`b\\` # c`}]");
    EXPECT_ANSWER("find Wallet.gold=16 --show Position,Login.user",
                  "[{`Position.at`:[0.1,-2],`Login.user`:null}]");
    EXPECT_ANSWER("find Position.at=0.1,-2 --show Wallet.gold", "[{`Wallet.gold`:16}]");
    EXPECT_ANSWER("find Label.text=`nobody`", "[]");
}
END_TEST

START_TEST(floats_read_back_to_the_same_bits)
{
    enum { VALUES = 1000 };
    create_world(
        "{`components`: [{`name`: `N`, `fields`: [{`name`: `f`, `type`: `f32`, `count`: 1000},"
        "{`name`: `d`, `type`: `f64`, `count`: 1000}]}],"
        "`archetypes`: [{`name`: `A`, `components`: [`N`]}]}");
    test_rng rng = test_rng_start(0);
    double values[2][VALUES];
    FILE *script = create_file("script");
    for (int kind = 0; kind < 2; kind++) {
        fputs(kind == 0 ? "spawn A N.f=" : " N.d=", script);
        for (int at = 0; at < VALUES; at++) {
            double value = test_between(&rng, -1, 1);
            value =
                strtod(text_of("%.*fe%d", at % 18, value, at % 3 ? at % 9 : at % 80 - 44), NULL);
            values[kind][at] = kind == 0 ? (double)(float)value : value;
            fprintf(script, "%s%.17g", at > 0 ? "," : "", values[kind][at]);
        }
    }
    fputs("\nlist N", script);
    fclose(script);
    char *json = (char *)answer(read_file("script")) + 1;
    for (int kind = 0; kind < 2; kind++) {
        json = strchr(json, '[');
        for (int at = 0; at < VALUES; at++) {
            EXPECT(kind == 1 || strtof(json + 1, NULL) == (float)values[0][at]);
            const double read = strtod(json + 1, &json);
            EXPECT((kind == 0 ? (double)(float)read : read) == values[kind][at]);
        }
    }
}
END_TEST

#define FAMILY                                                                                     \
    "spawn Joint Label.text=`a` LocalTransform.position=10,0,0 as a\n"                             \
    "spawn Joint Label.text=`c` as c\n"                                                            \
    "spawn Joint Label.text=`b` LocalTransform.position=1,0,0 as b\n"                              \
    "reparent $b $a\nreparent $c $b\n"

START_TEST(tree_lists_parents_first_and_flags_keep_poses_and_children)
{
    create_world(NULL);
    EXPECT_ANSWER(FAMILY "tree --show Label.text",
                  "[{`depth`:0,`Label.text`:`a`},{`depth`:1,`Label.text`:`b`},"
                  "{`depth`:2,`Label.text`:`c`}]");
    EXPECT_ANSWER(FAMILY "tree $b", "[{`depth`:1},{`depth`:2}]");
    EXPECT_ANSWER(FAMILY
                  "reparent $b none --keep-world\ntree $b --limit 1 --show LocalTransform.position",
                  "[{`depth`:0,`LocalTransform.position`:[11,0,0]}]");
    EXPECT_ANSWER(FAMILY "destroy $a --keep-children\ntree $b", "[{`depth`:0},{`depth`:1}]");
    EXPECT_FAILS("begin\n" FAMILY "destroy $a\nget $c", "line 8");
    EXPECT_FAILS("begin\n" FAMILY "reparent $a $c", "line 7");
}
END_TEST

START_TEST(searches_give_exact_hits_in_their_order)
{
    create_world(NULL);
    answer(
        "spawn Mover Wallet.gold=1 Position.at=3,4\nspawn Mover Wallet.gold=2 Position.at=0.1,0\n"
        "spawn Building Wall.box=5,0,0,6,1,1\nspawn Building Wall.box=2,0,0,3,1,1");
    EXPECT_ANSWER("box Position 0.1,0 0.1,0 --show Wallet.gold", "[{`Wallet.gold`:2}]");
    EXPECT_ANSWER("near Position 0,0 5 --show Wallet.gold",
                  "[{`Wallet.gold`:1},{`Wallet.gold`:2}]");
    EXPECT_ANSWER("near Position 0,0 4.99", "[{}]");
    EXPECT_ANSWER("nearest Position 6,8 1", "[{`distance`:5}]");
    EXPECT_ANSWER("ray Wall 0,0.5,0.5 1,0,0 inf", "[{`distance`:2},{`distance`:5}]");
    EXPECT_ANSWER("ray Wall 0,0.5,0.5 1,0,0 9 --limit 1", "[{`distance`:2}]");
    EXPECT_ANSWER("spawn Mover as m\nset $m Position.at=90,90\nfence\nnear Position 90,90 1",
                  "[{}]");
}
END_TEST

START_TEST(check_lists_a_moved_static_entity_and_fails_until_reindex)
{
    create_world(NULL);
    const char *move = "spawn Building as b\nset $b Wall.box=7,7,7,8,8,8\nfence\n";
    const outcome done = SHELL(text_of("%scheck", move), "--write", "--format", "json", "world");
    EXPECT_EQ(done.code, 1);
    EXPECT_HAS(without_ids(done.out), "[{`problem`:`");
    EXPECT_ANSWER(text_of("%sreindex Wall\ncheck", move), "[]");
}
END_TEST

START_TEST(inspection_counts_the_world_and_a_backup_has_its_hash)
{
    create_world(NULL);
    answer(FAMILY "spawn Mover\nfence\nbackup copy");
    EXPECT_HAS(answer("info"), "`tick`:1,");
    EXPECT_HAS(answer("info"), "`entities`:4,");
    EXPECT_HAS(answer("info"), "`parent_links`:2,`hierarchy_depth`:2,");
    EXPECT_HAS(answer("archetypes"), "{`name`:`Joint`,`entities`:2,`chunks`:1,");
    EXPECT_HAS(answer("stats"),
               "{`component`:`Position`,`entities`:1,`tree`:`dynamic`,`entries`:1,");
    EXPECT_HAS(SHELL("hash", "--format", "json", "copy").out, answer("hash"));
}
END_TEST

START_TEST(every_command_has_an_example_that_runs)
{
    create_world(NULL);
    write_file("places.csv", "name,lon,lat\na,1,2\n");
    write_file("game.json", GAME);
    answer("schema load game.json --merge\nschema save world.json\nretain 1h");
    static const char key[] = "\"example\":\"";
    size_t count = 0;
    for (const char *at = answer("help"); (at = strstr(at, key)) != NULL; count++) {
        char example[256] = "";
        at += strlen(key);
        for (size_t length = 0; *at != '"'; at++) {
            at += *at == '\\';
            example[length++] = *at;
        }
        if (strncmp(example, "load ", 5) == 0) {
            EXPECT_EQ(SHELL(example, "--create", "loaded").code, 0);
            continue;
        }
        /* A watch never ends, so only what it repeats is run. */
        const size_t skipped = strncmp(example, "watch 2 ", 8) == 0 ? 8 : 0;
        const bool ends = strcmp(example, "commit") == 0 || strcmp(example, "rollback") == 0;
        answer(text_of("spawn Account as alice\nadd $alice Bag Bag=[{}]\nspawn Joint as tank\n"
                       "%s\n%s\n%s",
                       ends ? "begin" : "", example + skipped,
                       strncmp(example, "begin", 5) == 0 ? "commit" : ""));
    }
    EXPECT(count > 30);
    EXPECT_HAS(SHELL("help schema load", "world").out, "--allow-loss");
}
END_TEST

START_TEST(tables_align_and_stored_text_cannot_act_on_a_terminal_or_a_spreadsheet)
{
    create_world(NULL);
    answer("spawn Account Label.text=`\\u001b[2J\\u009b` Wallet.gold=5\n"
           "spawn Account Label.text=`=1+1` Wallet.gold=-100\nspawn Account Label.text=`漢字`");
    const char *query = "SELECT text, gold FROM Account";
    EXPECT_SAME(SHELL(query, "world").out, "text             gold\n"
                                           "---------------  ----\n"
                                           "\\u001b[2J\\u009b     5\n"
                                           "=1+1             -100\n"
                                           "漢字                0\n");
    EXPECT_HAS(answer(query), "`\\u001b[2J\\u009b`");
    EXPECT_HAS(SHELL(query, "--format", "csv", "world").out, "\n`'=1+1`,-100\n");
    EXPECT_FAILS("list \033[2J", "\\u001b[2J");
}
END_TEST

START_TEST(a_plot_has_a_legend_and_stays_small_when_crowded)
{
    create_world(NULL);
    answer("plot empty.svg\nspawn Mover\nspawn Building Wall.box=1,1,0,5,3,1\n"
           "plot few.svg --fat --nodes\nplot part.svg Wall --region 50,50,60,60");
    EXPECT_HAS(read_file("empty.svg"), "0 entities");
    EXPECT_HAS(read_file("few.svg"), ">Wall</text>");
    EXPECT_HAS(read_file("few.svg"), "1 fat boxes");
    EXPECT_HAS(read_file("few.svg"), "1 tree nodes");
    EXPECT_HAS(read_file("part.svg"), "0 entities");
    EXPECT_FAILS("plot Position", ".svg");

    test_rng rng = test_rng_start(0);
    FILE *file = create_file("crowd.csv");
    fputs("x,y\n", file);
    for (int row = 0; row < 70000; row++) {
        fprintf(file, "%u,%u\n", test_below(&rng, 9000), test_below(&rng, 9000));
    }
    fclose(file);
    answer("import crowd.csv Mover\nplot crowd.svg Position");
    EXPECT_HAS(read_file("crowd.svg"), "70001 entities, 1 to ");
    EXPECT(strlen(read_file("crowd.svg")) < 700000);
}
END_TEST

START_TEST(quoted_text_has_jsons_escapes_and_nothing_else)
{
    create_world(NULL);
    EXPECT_ANSWER("spawn Account Label.text=`\\u00e9\\ud83d\\ude00\\t\\`` as a\n"
                  "SELECT hex(text) AS bytes FROM Label",
                  "[{`bytes`:`C3A9F09F98800922`}]");
    EXPECT_FAILS("spawn Account Label.text=`a\\q`", "bad quoted text");
    EXPECT_FAILS("spawn Account Label.text=`a`b", "bad quoted text");
    EXPECT_FAILS("spawn Account Label.text=`\\ud83d`", "bad quoted text");
    EXPECT_FAILS("spawn Account Label.text=`a\\u0000`", "cannot hold a NUL");
    EXPECT_FAILS("spawn Account Label.text=`\xff`", "UTF-8");
}
END_TEST

void test_register(void)
{
    test_add(quoted_text_has_jsons_escapes_and_nothing_else);
    test_add(wrong_usage_exits_2_and_a_mistyped_path_creates_nothing);
    test_add(a_script_prints_a_line_a_command_and_stops_at_its_first_error);
    test_add(mistakes_are_named_and_change_nothing);
    test_add(entities_are_changed_field_by_field);
    test_add(floats_read_back_to_the_same_bits);
    test_add(tree_lists_parents_first_and_flags_keep_poses_and_children);
    test_add(searches_give_exact_hits_in_their_order);
    test_add(check_lists_a_moved_static_entity_and_fails_until_reindex);
    test_add(inspection_counts_the_world_and_a_backup_has_its_hash);
    test_add(every_command_has_an_example_that_runs);
    test_add(tables_align_and_stored_text_cannot_act_on_a_terminal_or_a_spreadsheet);
    test_add(a_plot_has_a_legend_and_stays_small_when_crowded);
}
