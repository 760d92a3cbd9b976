#include "tests/cli/driver.h"

/* Gives the rows as CSV, with no quotes. */
static const char *run_in(const char *folder, const char *flag, const char *script)
{
    write_file("script", script);
    const outcome done = SHELL(read_file("script"), "--format", "csv", folder, flag);
    EXPECT_MSG(done.code == 0, "%s: %s", script, done.err);
    char *rows = (char *)text_of("%s", done.out);
    for (char *quote = rows; (quote = strchr(quote, '"')) != NULL;) {
        memmove(quote, quote + 1, strlen(quote));
    }
    return rows;
}

static const char *read_in(const char *folder, const char *script)
{
    return run_in(folder, NULL, script);
}

/* Entity 3 refers to 2, and the ids have a gap before both. */
static void make_guild(void)
{
    create_world(GAME);
    answer(
        "spawn Named\nspawn Guild Name.text=`owls`\nspawn Recruit Name.text=`anna` Member.guild=2\n"
        "spawn Hero Bio=`brave`\nappend 4 Bag {`item`: 7, `giver`: 3}\nreparent 4 3\n"
        "destroy 1\nfence");
}

START_TEST(entities_that_refer_to_each_other_still_do_after_a_dump_and_a_load)
{
    make_guild();
    read_in("world", "dump world.sqlite");
    run_in("copy", "--create", "load world.sqlite\nget 3\nSELECT * FROM Member");
    const char *questions = "hash\nget 3\nget 4\nreferrers 2\ntree\nschema";
    EXPECT_SAME(read_in("copy", questions), read_in("world", questions));
    EXPECT_SAME(read_in("copy", "SELECT text FROM Member JOIN Name ON Name.entity = guild"),
                "text\nowls\n");
    EXPECT_SAME(answer("diff copy"), "[]");
    EXPECT_FAILS("load world.sqlite", "this one has entities; --create");
    EXPECT_FAILS("dump world/catalog.sqlite", "is not a dump");
    EXPECT_FAILS("begin\ndump other.sqlite", "inside a transaction");
    EXPECT_FAILS("diff nowhere", "nowhere");
    EXPECT_HAS(SHELL("load world.sqlite", "copy").err, "--write");
}
END_TEST

START_TEST(a_diff_has_the_folder_as_before_and_a_row_for_each_field)
{
    make_guild();
    answer("backup old\nset 3 Name.text=`bea`\nset 4 Bio=`bold`\nadd 2 Frozen\nremove 3 Member\n"
           "disable 3\nspawn Marker\nspawn Named\ndestroy 2");
    EXPECT_SAME(read_in("world", "diff old"), "entity,change,field,before,after\n"
                                              "2,destroy,lasting,Guild,\n"
                                              "2,destroy,Name.text,owls,\n"
                                              "3,disable,disabled,,itself\n"
                                              "3,remove,Member.guild,2,\n"
                                              "3,set,Name.text,anna,bea\n"
                                              "4,disable,disabled,,by_ancestor\n"
                                              "4,set,Bio,brave,bold\n"
                                              "5,spawn,Name.text,,anon\n"
                                              "4294967297,spawn,lasting,,Marker\n");
}
END_TEST

START_TEST(a_diff_across_a_migration_matches_fields_by_name)
{
    create_world("{`components`: [{`name`: `Purse`, `fields`: [{`name`: `gold`, `type`: `i32`},"
                 " {`name`: `luck`, `type`: `u8`}]}, {`name`: `Age`, `fields`: [{`name`: `years`, "
                 "`type`: `u8`}]}],"
                 " `archetypes`: [{`name`: `Folk`, `components`: [`Purse`, `Age`]}]}");
    write_file("next.json", "{`components`: [{`name`: `Purse`, `revision`: 2, `fields`: [{`name`: "
                            "`gems`, `type`: `u8`},"
                            " {`name`: `gold`, `type`: `i64`}]}, {`name`: `Age`, `revision`: 2, "
                            "`fields`: [{`name`: `years`, `type`: `u16`}]}],"
                            " `archetypes`: [{`name`: `Folk`, `lasting`: true, `revision`: 2, "
                            "`components`: [`Purse`, `Age`]}]}");
    answer("spawn Folk Purse.gold=5 Purse.luck=3\nbackup old\nschema load next.json --allow-loss\n"
           "set 1 Purse.gold=6");
    EXPECT_SAME(read_in("world", "diff old"), "entity,change,field,before,after\n"
                                              "1,set,lasting,,Folk\n"
                                              ",schema,Purse,,\n"
                                              "1,remove,Purse.luck,3,\n"
                                              "1,add,Purse.gems,,0\n"
                                              "1,set,Purse.gold,5,6\n"
                                              ",schema,Age,,\n");
}
END_TEST

void test_register(void)
{
    test_add(entities_that_refer_to_each_other_still_do_after_a_dump_and_a_load);
    test_add(a_diff_has_the_folder_as_before_and_a_row_for_each_field);
    test_add(a_diff_across_a_migration_matches_fields_by_name);
}
