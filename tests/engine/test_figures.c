/* A server's figures, in the server and beside it. */
#include "tests/support/io_faults.h"
#include "tests/support/sample_db.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_LOOKS = 6000, LOOK_MICROSECONDS = 10000 };

static orr_figures figures = {.struct_size = sizeof figures};

static double value(const char *name, const char *subject)
{
    return orr_figure_value(&figures, name, subject);
}

/* Reads what is published until `name` has reached `least`. */
static void await_published(const char *name, double least)
{
    for (int look = 0;
         orr_read_figures(test_path("db"), &figures) != ORR_OK || !(value(name, NULL) >= least);
         look++) {
        EXPECT_MSG(look < PATIENCE_LOOKS, "%s never reached %g", name, least);
        usleep(LOOK_MICROSECONDS);
    }
}

static orr_status idle(orr_db *db, double dt, void *context)
{
    (void)db;
    (void)dt;
    (void)context;
    return ORR_OK;
}

static void add_system(orr_db *db, const char *name, orr_serial_fn *body, void *context)
{
    EXPECT_OK(orr_system_add(
        db, &ORR_INIT(orr_system_desc, .name = name, .serial = body, .context = context)));
}

static void make_a_conflict_and_a_skip(orr_db *db)
{
    const orr_entity trader = sample_spawn_now(db, TRADER, 1);
    orr_txn *late = sample_begin(db, 0);
    orr_commands *commands;
    sample_set(late, trader, PURSE, 2);
    sample_set_now(db, trader, PURSE, 3);
    EXPECT_STATUS(orr_txn_commit(late, NULL), ORR_CONFLICT);
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_OK(orr_commands_destroy(commands, trader + 100, 0));
    EXPECT_OK(orr_commands_play(commands, NULL));
}

START_TEST(the_figures_agree_with_the_other_statistics_and_add_up)
{
    orr_db *db = sample_open(_i == 0 ? NULL : test_path("db"), NULL);
    orr_fence_stats slowest = ORR_INIT(orr_fence_stats);
    EXPECT_OK(orr_get_figures(db, &figures));
    EXPECT(isnan(value("last_tick_seconds", NULL)));
    add_system(db, "think", idle, NULL);
    make_a_conflict_and_a_skip(db);
    orr_txn *forgotten = sample_begin(db, 0);
    sample_spawn_now(db, WALKER, 1);
    for (int tick = 0; tick < 5; tick++) {
        EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
    }
    EXPECT_OK(orr_get_figures(db, &figures));
    EXPECT_OK(orr_get_slowest_tick(db, &slowest));
    const orr_stats stats = test_stats(db);
    EXPECT_EQ(figures.state, ORR_FIGURES_LIVE);
    EXPECT_EQ(value("up", NULL), 1);
    EXPECT_EQ(value("tick", NULL), stats.tick);
    EXPECT_EQ(value("entities", NULL), 2);
    EXPECT_EQ(value("commits_total", NULL), stats.commits);
    EXPECT_EQ(value("conflicts_total", NULL), 1);
    EXPECT_EQ(value("skips_total", NULL), 1);
    EXPECT_EQ(value("snapshots", NULL), 1);
    EXPECT_EQ(value("oldest_snapshot_commits", NULL), 1);
    EXPECT_EQ(value("system_runs_total", "think"), stats.tick);
    EXPECT_EQ(value("tick_seconds_count", NULL), stats.tick);
    EXPECT_EQ(value("tick_seconds_bucket", "+Inf"), stats.tick);
    EXPECT_EQ(value("slowest_tick", NULL), slowest.tick - 1);
    EXPECT_EQ(isnan(value("log_lag_commits", NULL)) != 0, _i == 0);
    double parts = 0;
    for (size_t at = 0; at < figures.count; at++) {
        const orr_figure *figure = orr_figure_at(&figures, at);
        parts += strcmp(figure->name, "pass_in_slowest_tick_seconds") == 0 ? figure->value : 0;
        if (strcmp(figure->name, "tick_seconds_bucket") == 0) {
            const bool has_all = figure->value == (double)stats.tick;
            EXPECT_EQ(has_all,
                      value("slowest_tick_seconds", NULL) <= strtod(figure->subject, NULL));
        }
    }
    EXPECT(fabs(parts - slowest.seconds - slowest.systems_seconds) < 1e-9);
    EXPECT(orr_figure_at(&figures, figures.count) == NULL);
    orr_txn_rollback(forgotten);
    sample_close(db);
    orr_figures_free(&figures);
}
END_TEST

static atomic_bool may_go_on;

static orr_status hang(orr_db *db, double dt, void *context)
{
    (void)db;
    (void)dt;
    (void)context;
    while (!may_go_on) {
        usleep(LOOK_MICROSECONDS);
    }
    return ORR_OK;
}

static void *run_frame(void *db)
{
    EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
    return NULL;
}

START_TEST(they_are_published_while_the_tick_and_the_disk_hang_and_are_old_after_a_close)
{
    orr_db *db = sample_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC));
    pthread_t ticker;
    EXPECT_OK(orr_fence(db, NULL));
    EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    test_io_stall();
    sample_spawn_now(db, TRADER, 1);
    add_system(db, "hang", hang, NULL);
    EXPECT_EQ(pthread_create(&ticker, NULL, run_frame, db), 0);
    await_published("log_lag_seconds", 0.2);
    EXPECT_EQ(figures.state, ORR_FIGURES_LIVE);
    EXPECT_EQ(value("log_lag_commits", NULL), 1);
    EXPECT(value("last_tick_age_seconds", NULL) >= 0.2);
    test_io_resume();
    may_go_on = true;
    pthread_join(ticker, NULL);
    sample_close(db);

    EXPECT_OK(orr_read_figures(test_path("db"), &figures));
    EXPECT_EQ(figures.state, ORR_FIGURES_STOPPED);
    EXPECT_EQ(value("up", NULL), 0);
    EXPECT_EQ(value("system_runs_total", "hang"), 1);
    orr_figures_free(&figures);
}
END_TEST

START_TEST(those_of_a_killed_server_are_old_at_once_and_damage_is_refused)
{
    EXPECT_STATUS(orr_read_figures(test_path("db"), &figures), ORR_NOT_FOUND);
    const pid_t server = fork();
    if (server == 0) {
        sample_spawn_now(sample_open(test_path("db"), NULL), TRADER, 1);
        pause();
    }
    await_published("entities", 1);
    EXPECT_EQ(figures.state, ORR_FIGURES_LIVE);
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    EXPECT_OK(orr_read_figures(test_path("db"), &figures));
    EXPECT_EQ(figures.state, ORR_FIGURES_STOPPED);

    FILE *file = fopen(test_path("db/live.figures"), "r+");
    EXPECT(file != NULL && fseek(file, 20, SEEK_SET) == 0 && fputs("\xff\xff\xff", file) >= 0);
    fclose(file);
    EXPECT_REFUSED(orr_read_figures(test_path("db"), &figures), ORR_CORRUPT, "live.figures");
    EXPECT_EQ(figures.count, 0);
    sample_close(sample_open(test_path("db"), NULL));
    orr_figures_free(&figures);
}
END_TEST

START_TEST(names_stay_text_in_prometheus_labels)
{
    orr_db *db = sample_open(NULL, NULL);
    const char *text;
    EXPECT_REFUSED(orr_figures_to_prometheus(&figures, NULL, &text), ORR_INVALID, "filled in");
    EXPECT_REFUSED(orr_get_figures(db, &(orr_figures){0}), ORR_INVALID, "struct_size");
    add_system(db, "a\"}\n\\\x1b\xff\xc2\x9b\xc3\xa9", idle, NULL);
    EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
    EXPECT_OK(orr_get_figures(db, &figures));
    EXPECT_OK(orr_figures_to_prometheus(&figures, "z\"1", &text));
    EXPECT(strstr(text,
                  "\n# TYPE orrery_system_runs_total counter\norrery_system_runs_total{database="
                  "\"z\\\"1\",system=\"a\\\"}\\n\\\\\\\\x1b\\\\xff\\\\xc2\\\\x9b\xc3\xa9\"} 1\n"));
    EXPECT_OK(orr_figures_to_prometheus(&figures, NULL, &text));
    EXPECT(strstr(text, "\norrery_step_seconds 0.033333333\n"));
    EXPECT(strstr(text, "\norrery_tick_seconds_bucket{le=\"+Inf\"} 1\norrery_tick_seconds_sum "));
    sample_close(db);
    orr_figures_free(&figures);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add_loop(the_figures_agree_with_the_other_statistics_and_add_up, 2);
    test_add(they_are_published_while_the_tick_and_the_disk_hang_and_are_old_after_a_close);
    test_add(those_of_a_killed_server_are_old_at_once_and_damage_is_refused);
    test_add(names_stay_text_in_prometheus_labels);
}
