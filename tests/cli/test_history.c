#include "tests/cli/driver.h"

#include <unistd.h>

static const char SCHEMA[] = "{`components`: [{`name`: `Wallet`, `fields`: [{`name`: `gold`, "
                             "`type`: `i64`}, {`name`: `at`, `type`: `vec2f`}]},"
                             "{`name`: `Cheat`, `fields`: []}], `archetypes`: [{`name`: `Account`, "
                             "`components`: [`Wallet`]}]}";

static const char *ask(const char *format, const char *folder, const char *command)
{
    write_file("script", command);
    const outcome done = SHELL(read_file("script"), "--format", format, folder);
    EXPECT_MSG(done.code == 0, "%s: %s", command, done.err);
    return done.out;
}

/* Takes the 27 characters of each time out of an answer. */
static const char *without_times(const char *text)
{
    char *copy = (char *)text_of("%s", text);
    for (char *end; (end = strstr(copy, "Z\"")) != NULL;) {
        memmove(end - 26, end + 1, strlen(end));
    }
    return copy;
}

static void make_history(void)
{
    create_world(SCHEMA);
    answer("retain 1h\nspawn Account Wallet.gold=5\nspawn Account\nfence\n"
           "begin --note `=refund, \\`812\\` \\u001b[2J`\nset 1 Wallet.gold=7 Wallet.at=1,2\nadd 1 "
           "Cheat\ncommit\ndestroy 1");
}

START_TEST(the_log_has_a_row_for_each_field_that_changed)
{
    make_history();
    EXPECT_SAME(
        without_times(ask("json", "world", "log --entity 1 --from 3 --limit 1")),
        "[{`sequence`:3,`tick`:1,`time`:``,`note`:`=refund, \\`812\\` "
        "\\u001b[2J`,`entity`:`1`,`change`:`set`,`field`:`Wallet.gold`,`before`:5,`after`:7}]\n");
    EXPECT_SAME(without_times(ask("csv", "world", "log --from 4")),
                "sequence,tick,time,note,entity,change,field,before,after\n4,1,``,,1,`destroy`,`"
                "Wallet.gold`,7,\n"
                "4,1,``,,1,`destroy`,`Wallet.at`,`1,2`,\n4,1,``,,1,`destroy`,`Cheat`,,\n");
    EXPECT_HAS(ask("json", "world", "log --entity 2"),
               "`change`:`spawn`,`field`:`Wallet.at`,`before`:null,`after`:[0,0]}]");
    EXPECT_HAS(ask("csv", "world", "log"), "`'=refund, ``812``");
    EXPECT(strchr(ask("table", "world", "log"), '\x1b') == NULL);
    answer("remove 2 Wallet\ndestroy 2\nbegin --note `nothing`\ncommit");
    const char *last = ask("json", "world", "log --from 6");
    EXPECT_HAS(last, "`entity`:`2`,`change`:`destroy`,`field`:null");
    EXPECT_HAS(last, "`note`:`nothing`,`entity`:null,`change`:`note`");
}
END_TEST

START_TEST(a_moment_is_restored_by_sequence_tick_or_time)
{
    make_history();
    const char *time = strstr(ask("json", "world", "log --from 3 --limit 1"), "\"time\":\"") + 8;
    ask("json", "world",
        text_of("restore a --sequence 1\nrestore b --tick 1\nrestore c --time %.27s\nrestore d "
                "--time `%.10s %.15s+00:00`",
                time, time, time + 11));
    EXPECT_SAME(ask("csv", "a", "SELECT gold FROM Wallet"), "gold\n5\n");
    EXPECT_SAME(ask("csv", "b", "SELECT sum(gold) AS gold, count(*) AS n FROM Wallet"),
                "gold,n\n5,2\n");
    EXPECT_SAME(ask("csv", "c", "SELECT sum(gold) AS gold FROM Wallet"), "gold\n7\n");
    EXPECT_SAME(ask("csv", "d", "hash"), ask("csv", "c", "hash"));
    EXPECT_FAILS("restore a --sequence 1", "new or empty");
    EXPECT_FAILS("restore e --sequence 9", "the last is 4");
    EXPECT_FAILS("restore e --time 2001-02-03", "the oldest is sequence 0");
    EXPECT_FAILS("restore e --time 2001-02-30T00:00Z", "not a day");
    EXPECT_FAILS("restore e --time yesterday", "not a time like");
    EXPECT_FAILS("restore e", "give one of");
    EXPECT_FAILS("restore e --tick 1 --sequence 1", "give one of");
    EXPECT(access(test_path("e"), F_OK) != 0);
}
END_TEST

START_TEST(retention_is_stored_shown_and_turned_off)
{
    make_history();
    EXPECT_HAS(answer("retain 90m --bytes 2GiB\nretain"),
               "{`duration`:`90m`,`seconds`:5400,`bytes`:2147483648,`oldest_sequence`:0,");
    EXPECT_HAS(answer("retain --bytes 5MB\nretain"), "`seconds`:5400,`bytes`:5000000,");
    EXPECT_HAS(SHELL("retain 1h", "world").err, "--write");
    EXPECT_HAS(SHELL("begin --note x", "world").err, "--write");
    EXPECT_FAILS("retain 90", "like 90s");
    EXPECT_FAILS("retain 99999999999999999999d", "like 90s");
    EXPECT_FAILS("retain 1h --bytes -1", "not a size");
    EXPECT_FAILS(text_of("begin --note %01025d", 0), "at most 1024 bytes");
    EXPECT_FAILS("retain 1h --bytes 20", "no history fits in 20 bytes");
    EXPECT_HAS(answer("retain none\ncompact\nretain"),
               "{`duration`:`none`,`seconds`:null,`bytes`:null,`oldest_sequence`:4,");
    EXPECT_HAS(SHELL("log", "world").err, "history is not kept");
    EXPECT_FAILS("log --from 4", "retention is off");
}
END_TEST

void test_register(void)
{
    test_add(the_log_has_a_row_for_each_field_that_changed);
    test_add(a_moment_is_restored_by_sequence_tick_or_time);
    test_add(retention_is_stored_shown_and_turned_off);
}
