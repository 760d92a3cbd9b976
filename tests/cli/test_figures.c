/* The `figures` command, beside a server in this process. */
#include "tests/cli/driver.h"

#include <unistd.h>

static orr_status work(orr_db *db, double dt, void *microseconds)
{
    (void)db;
    (void)dt;
    usleep(*(useconds_t *)microseconds);
    return ORR_OK;
}

static outcome figures(const char *command)
{
    return SHELL("", "--format", "json", test_path("world"), "-c", command);
}

START_TEST(a_shell_beside_the_server_names_the_slow_system_and_marks_old_figures)
{
    static useconds_t none = 0, long_time = 300000;
    orr_db *db;
    create_world(NULL);
    EXPECT_OK(orr_open(test_path("world"), NULL, &db));
    EXPECT_OK(orr_system_add(
        db, &ORR_INIT(orr_system_desc, .name = "brisk", .serial = work, .context = &none)));
    EXPECT_OK(orr_system_add(
        db, &ORR_INIT(orr_system_desc, .name = "slow\x1b", .serial = work, .context = &long_time)));
    EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
    orr_figures seen = ORR_INIT(orr_figures);
    while (orr_read_figures(test_path("world"), &seen) != ORR_OK ||
           orr_figure_value(&seen, "tick_seconds_count", NULL) != 1) {
        usleep(10000);
    }
    orr_figures_free(&seen);

    const outcome live = figures("figures");
    EXPECT_HAS(live.out, "[{`server`:`live`,");
    EXPECT_HAS(live.out, "`slowest_system`:`slow\\u001b`,`disk_failed`:false,`old`:false}]");
    EXPECT_SAME(live.err, "");
    EXPECT_HAS(figures("figures systems").out, "[{`system`:`slow\\u001b`,`slowest_ms`:");
    EXPECT_HAS(figures("figures passes").out, "{`pass`:`systems`,`in_slowest_tick_ms`:");
    EXPECT_HAS(figures("figures all").out,
               "{`figure`:`system_runs_total`,`of`:`brisk`,`value`:1,`old`:false}");
    EXPECT_HAS(figures("figures prometheus").out, "[{`metrics`:`# HELP orrery_up ");
    EXPECT_HAS(figures("figures slow").err, "passes");
    EXPECT_OK(orr_close(db));

    const outcome old = figures("figures");
    EXPECT_HAS(old.out, "[{`server`:`stopped`,");
    EXPECT_HAS(old.err, "these figures are old: the server has stopped");
    EXPECT_HAS(figures("figures systems").out, "`runs`:1,`old`:true}]");
    EXPECT_HAS(SHELL("", test_path("world"), "--prometheus").out, "/world`} 0\n# HELP");
}
END_TEST

START_TEST(a_folder_with_no_figures_says_so)
{
    create_world(NULL);
    unlink(test_path("world/live.figures"));
    const outcome none = SHELL("", test_path("world"), "--prometheus");
    EXPECT_EQ(none.code, 1);
    EXPECT_HAS(none.err, "has no figures");
    EXPECT_EQ(SHELL("", test_path("world"), "--prometheus", "-c", "info").code, 2);
    EXPECT_HAS(answer("fence\nfigures"), "`server`:`live`");
}
END_TEST

void test_register(void)
{
    test_add(a_shell_beside_the_server_names_the_slow_system_and_marks_old_figures);
    test_add(a_folder_with_no_figures_says_so);
}
