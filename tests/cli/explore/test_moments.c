/* The explorer's answers as the world changes under it, and as of the past. */
#include "tests/cli/explore/client.h"
#include "tests/support/damage.h"

#include <signal.h>
#include <unistd.h>

/* Gives the time of the last record, once the explorer has it. */
static double write_and_wait(const char *script)
{
    answer(script);
    usleep(25000);
    return number_in(GET("state").body, "time");
}

START_TEST(an_entity_comes_with_exact_values_and_its_links_both_ways)
{
    create_world(
        "{`components`: ["
        "{`name`: `Name`, `fields`: [{`name`: `text`, `type`: `string`, `length`: 16}]},"
        "{`name`: `Ends`, `fields`: [{`name`: `high`, `type`: `u64`}, {`name`: `low`, `type`: "
        "`i64`},"
        "  {`name`: `odd`, `type`: `f32`, `count`: 2}, {`name`: `on`, `type`: `bool`}]},"
        "{`name`: `Eye`, `fields`: [{`name`: `sees`, `type`: `entity`, `count`: 2}]},"
        "{`name`: `Bag`, `list`: {`max`: 3}, `fields`: [{`name`: `from`, `type`: `entity`, "
        "`on_destroy`: `clear`}]},"
        "{`name`: `Icon`, `list`: {`of`: `bytes`, `max`: 4}}],"
        "`archetypes`: [{`name`: `Thing`, `components`: [`Name`, `Ends`, `Eye`, `Bag`, `Icon`]}]}");
    answer("spawn Thing Name.text=`<b>\\n\\\\` Ends.high=18446744073709551615 "
           "Ends.low=-9223372036854775807 Ends.odd=0.1,NaN Icon=00ff as a\n"
           "spawn Thing Name.text=`b` Eye.sees=none,$a as b\nspawn Thing Bag=[{`from`: `$a`}] as "
           "c\nreparent $b $a\ndisable $b");
    start_explorer(NULL);
    reply got = GET("entity?id=1");
    static const char *const wanted[] = {
        "`archetype`:`Thing`,`label`:`<b>\\n\\\\`",
        "`n18446744073709551615`",
        "`n-9223372036854775807`",
        "[`n0.1`,`nNaN`]",
        "`bfalse`",
        "[null,null]",
        "`t00ff`",
        "`children`:{`count`:1,`links`:[{`field`:null,`id`:`2`",
        "`referrers`:{`count`:2,`links`:[{`field`:`Eye.sees`,`id`:`2`",
        "{`field`:`Bag.from`,`id`:`3`"};
    for (size_t at = 0; at < COUNT_OF(wanted); at++) {
        EXPECT_REPLY(got, 200, wanted[at]);
    }
    got = GET("entity?id=3");
    EXPECT_REPLY(got, 200, "{`count`:1,`fields`:[`from`],`items`:[[`e1`]]}");
    EXPECT_REPLY(got, 200, "`references`:{`count`:1,`links`:[{`field`:`Bag.from`,`id`:`1`");
    EXPECT_REPLY(GET("sql?q=SELECT entity, high, low FROM Ends LIMIT 1"), 200,
                 "[[`e1`,`n18446744073709551615`,`n-9223372036854775807`]]");
    write_and_wait("destroy 1 --keep-children");
    got = GET("entity?id=1");
    EXPECT_REPLY(got, 200, "`isAlive`:false");
    EXPECT_REPLY(got, 200, "`referrers`:{`count`:1,`links`:[{`field`:`Eye.sees`");
    stop_explorer(SIGINT);
}
END_TEST

enum { MOMENTS = 6 };
static double times[MOMENTS];

START_TEST(requests_for_many_moments_at_once_each_get_their_own)
{
    create_world(NULL);
    answer("retain 1h\nspawn Account");
    start_explorer(NULL);
    for (size_t at = 0; at < MOMENTS; at++) {
        times[at] = write_and_wait(
            text_of("begin --note `step %zu`\nset 1 Wallet.gold=%zu\ncommit", at, 100 + at));
    }
    test_rng rng = test_rng_start(0);
    for (size_t round = 0; round < test_scale(15); round++) {
        int connections[8];
        size_t moments[COUNT_OF(connections)];
        for (size_t at = 0; at < COUNT_OF(connections); at++) {
            moments[at] = test_below(&rng, MOMENTS + 1);
            connections[at] = send_get(
                text_of("%s&at=%.0f", at < 3 ? "sql?q=SELECT gold FROM Wallet" : "entity?id=1",
                        moments[at] < MOMENTS ? times[moments[at]] : 0));
        }
        for (size_t at = 0; at < COUNT_OF(connections); at++) {
            EXPECT_REPLY(receive(connections[at]), 200,
                         text_of("`n%zu`", 100 + moments[at] - (moments[at] == MOMENTS)));
        }
    }
    const reply history = GET("history?id=1&at=%.0f", times[2]);
    EXPECT_REPLY(history, 200, "`tstep 2`,`e1`,`tset`,`tWallet.gold`,`n101`,`n102`]],`since`:0");
    EXPECT_REPLY(history, 200, "`tspawn`");
    EXPECT_REPLY(GET("state?at=1"), 503, "no longer keeps that moment");
    EXPECT_REPLY(GET("state?at=9000000000000000"), 503, "has not come yet");
    EXPECT_REPLY(GET("state"), 200, "`keepsHistory`:true");
    stop_explorer(SIGINT);
}
END_TEST

START_TEST(history_has_the_latest_rows_and_says_that_there_are_more)
{
    create_world(NULL);
    FILE *script = create_file("script");
    fputs("retain 1h\nspawn Account\n", script);
    for (int gold = 1; gold <= 130; gold++) {
        fprintf(script, "set 1 Wallet.gold=%d\n", gold);
    }
    fclose(script);
    answer(read_file("script"));
    start_explorer(NULL);
    const reply got = GET("history?id=1");
    EXPECT_REPLY(got, 200, "`n30`,`n31`],[");
    EXPECT_REPLY(got, 200, "`n129`,`n130`]],");
    EXPECT_REPLY(got, 200, "`isCut`:true");
    EXPECT(strstr(got.body, "\"n29\",\"n30\"") == NULL);
    EXPECT_REPLY(GET("history?id=1&at=5"), 400, "no longer goes back");
    stop_explorer(SIGINT);
}
END_TEST

START_TEST(it_follows_a_folder_that_is_removed_replaced_or_restored)
{
    create_world(NULL);
    answer("retain 1h\nspawn Account\nspawn Account\nrestore earlier --sequence 1");
    start_explorer(NULL);
    EXPECT_REPLY(GET("state"), 200, "`entities`:2");
    test_remove(test_path("world"));
    EXPECT(rename(test_path("earlier"), test_path("world")) == 0);
    usleep(25000);
    EXPECT_REPLY(GET("state"), 200, "`entities`:1");
    write_and_wait("spawn Account\nspawn Account");
    EXPECT_REPLY(GET("state"), 200, "`entities`:3");
    test_remove(test_path("world"));
    usleep(25000);
    EXPECT_REPLY(GET("state"), 503, "world");
    create_world(GAME);
    EXPECT_REPLY(GET("schema"), 200, "`Hero`");
    test_remove(test_path("world"));
    create_world(NULL);
    write_and_wait("spawn Account");
    EXPECT_REPLY(GET("counts"), 200, "[`Account`,1]");
    stop_explorer(SIGINT);
}
END_TEST

START_TEST(a_database_of_format_1_is_shown_and_says_why_it_has_no_past)
{
    test_folder_copy(RELEASE_FOLDER "/format-1-closed", test_path("world"));
    start_explorer(NULL);
    const double entities = number_in(SHELL("info", "--format", "json", "world").out, "entities");
    const reply got = GET("state");
    EXPECT(entities > 0 && number_in(got.body, "entities") == entities);
    EXPECT_REPLY(got, 200, "has format 1");
    stop_explorer(SIGINT);
}
END_TEST

void test_register(void)
{
    test_add(an_entity_comes_with_exact_values_and_its_links_both_ways);
    test_add(requests_for_many_moments_at_once_each_get_their_own);
    test_add(history_has_the_latest_rows_and_says_that_there_are_more);
    test_add(it_follows_a_folder_that_is_removed_replaced_or_restored);
    test_add(a_database_of_format_1_is_shown_and_says_why_it_has_no_past);
}
