#include "tests/cli/driver.h"

#include <unistd.h>

/* A disabled hero whose bag names its own child and a guild outside. Gives its id. */
static const char *create_prefab(void)
{
    create_world(GAME);
    return id_from(
        "spawn Guild Name.text=`out` as out\nspawn Hero Bio=`orc` as a\nspawn Named as b\n"
        "reparent $b $a\nset $a Bag=[{`giver`:`$b`},{`giver`:`$out`}]\ndisable $a\nget $a");
}

/* For each item of the enabled bags, what its giver is to the bag's owner. */
static const char GIVERS[] =
    "SELECT group_concat(CASE WHEN giver IS NULL THEN 'none' WHEN Parent_entity = Bag.entity "
    "THEN 'child' ELSE 'outside' END) AS givers FROM Bag LEFT JOIN Parent p ON p.entity = giver";

START_TEST(a_prefab_is_copied_with_its_inner_references)
{
    const char *prefab = create_prefab();
    EXPECT_ANSWER(text_of("copy %s\ncount Hero --only-disabled", prefab), "[{`count`:2}]");
    EXPECT_ANSWER(text_of("copy %s --enable --count 2", prefab), "[{},{}]");
    EXPECT_ANSWER(text_of("copy %s --enable --outside clear\n%s", prefab, GIVERS),
                  "[{`givers`:`child,outside,child,outside,child,none`}]");
    EXPECT_ANSWER(text_of("spawn Marker as top\ncopy %s Name.text=`x` as x --enable --parent $top\n"
                          "copy $x Name.text=`y`\ncopy $x Name.text=`z` --detach\n"
                          "tree $top --show Name",
                          prefab),
                  "[{`depth`:0,`Name.text`:null},{`depth`:1,`Name.text`:`x`},"
                  "{`depth`:2,`Name.text`:`anon`},{`depth`:1,`Name.text`:`y`},"
                  "{`depth`:2,`Name.text`:`anon`}]");
    EXPECT_FAILS(text_of("copy %s", id_from("find Name.text=`x`")), "Name.text");
    EXPECT_FAILS(text_of("copy %s --outside refuse", prefab), id_from("list Guild"));
    EXPECT_FAILS(text_of("copy %s Seat.row=1", prefab), "Seat");
    EXPECT_FAILS(text_of("copy %s --count 0", prefab), "--count is from 1 to");
    EXPECT_FAILS(text_of("copy %s --count 2 as x", prefab), "a name stands for one copy");
    EXPECT_FAILS(text_of("copy %s --detach --parent %s", prefab, prefab), "give one of");
}
END_TEST

START_TEST(a_parcel_goes_into_another_database)
{
    EXPECT_HAS(
        SHELL(text_of("pack %s orc.parcel", create_prefab()), "--format", "json", "world").out,
        "[{`entities`:2,`bytes`:");
    const outcome moved = SHELL(
        text_of("schema load schema.json\nspawn Marker as top\n"
                "unpack orc.parcel --outside clear --enable --parent $top as orc\nget $orc\n%s",
                GIVERS),
        "--create", "--format", "json", "other");
    EXPECT_HAS(moved.out, "`lasting`:`Hero`");
    EXPECT_HAS(moved.out, "`Bio`:`orc`");
    EXPECT_HAS(moved.out, "`child,none`");
    EXPECT_FAILS("unpack orc.parcel", "--outside keep|clear");
    write_file("next.json", "{`components`: [{`name`: `Bag`, `revision`: 2, `list`: {`max`: 3},"
                            " `fields`: [{`name`: `item`, `type`: `u64`}]}]}");
    answer("schema load next.json --merge --allow-loss");
    EXPECT_FAILS("unpack orc.parcel --outside keep", "--allow-loss");
    EXPECT_ANSWER("unpack orc.parcel --outside keep --allow-loss --enable\nlist Bag",
                  "[{`Bag`:[{`item`:0},{`item`:0}]}]");
}
END_TEST

START_TEST(a_bad_parcel_is_refused)
{
    answer(text_of("pack %s orc.parcel", create_prefab()));
    EXPECT(truncate(test_path("orc.parcel"), 100) == 0);
    EXPECT_FAILS("unpack orc.parcel --outside clear", "orc.parcel: ");
    EXPECT(truncate(test_path("orc.parcel"), ORR_MAX_PARCEL_BYTES + 1) == 0);
    EXPECT_FAILS("unpack orc.parcel", "larger than a parcel may be, 256 MiB");
    EXPECT_FAILS("unpack schema.json", "parcel");
    EXPECT_FAILS("unpack absent", "cannot read absent");
}
END_TEST

START_TEST(referrers_are_listed_and_their_rules_applied)
{
    create_prefab();
    const char *guild = id_from("list Guild");
    const char *recruit = id_from(text_of("spawn Recruit Name.text=`r` Member.guild=%s", guild));
    EXPECT_ANSWER(text_of("referrers %s --show Name", guild),
                  "[{`field`:`Bag.giver`,`on_destroy`:`clear`,`Name.text`:`anon`},"
                  "{`field`:`Member.guild`,`on_destroy`:`refuse`,`Name.text`:`r`}]");
    EXPECT_SAME(id_from(text_of("referrers %s Member", guild)), recruit);
    EXPECT_FAILS(text_of("referrers %s Name.text", guild), "has an on_destroy rule");
    EXPECT_FAILS(text_of("destroy %s", guild), "Member.guild");
    write_file("recruits.csv", text_of("text,guild\nx,%s\ny,\nz,%s\n", guild, recruit));
    answer(text_of("destroy %s", recruit));
    EXPECT_FAILS("import recruits.csv Recruit",
                 "line 4: Member.guild has an on_destroy rule, and entity");
    write_file("heroes.jsonl", text_of("{`Bag`: [{}, {`giver`: `%s`}]}", recruit));
    EXPECT_FAILS("import heroes.jsonl Hero", "line 1: Bag.giver has an on_destroy rule");
    EXPECT_ANSWER(
        text_of("import recruits.csv Recruit --last-line 3\nreferrers %s Member.guild --show Name",
                guild),
        "[{`field`:`Member.guild`,`on_destroy`:`refuse`,`Name.text`:`x`}]");
}
END_TEST

void test_register(void)
{
    test_add(a_prefab_is_copied_with_its_inner_references);
    test_add(a_parcel_goes_into_another_database);
    test_add(a_bad_parcel_is_refused);
    test_add(referrers_are_listed_and_their_rules_applied);
}
