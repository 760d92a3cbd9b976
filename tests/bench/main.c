/* orrery-bench: the command line, and the list of cases with their targets. */
#include "sql.h"

#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef BENCH_BOOST
#define BENCH_BOOST "missing (skipped)"
#endif
#ifndef BENCH_BOX2D
#define BENCH_BOX2D "missing (skipped)"
#endif
#ifndef BENCH_BULLET
#define BENCH_BULLET "missing (skipped)"
#endif
#ifndef BENCH_EMBREE
#define BENCH_EMBREE "missing (skipped)"
#endif
#ifndef BENCH_NANOFLANN
#define BENCH_NANOFLANN "missing (skipped)"
#endif
#ifndef BENCH_ENTT
#define BENCH_ENTT "missing (skipped)"
#endif

static const struct {
    const char *name;
    double target;
} cases[] = {
    {"observers", 0.9},
    {"observers_crowd", 1},
    {"observers_large", 0.6},
    {"observers_still", 3},
    {"observers_near", 0},
    {"neighbours", 0.9},
    {"pairs", 0.9},
    {"grid_upkeep", 1.2},
    {"grid_upkeep_fast", 1},
    {"grid_search", 0.45},
    {"grid_search_many", 0.8},
    {"grid_search_tick", 0},
    {"rewind", 0.25},
    {"rewind_upkeep", 0.65},
    {"maintain", 8},
    {"box", 3},
    {"fence_tail", 0.5},
    {"static_free", 0.95},
    {"parallel", 1.7},
    {"nearest", 1.2},
    {"ray", 1},
    {"build", 2},
    {"open", 1},
    {"iterate", 0.9},
    {"iterate_cpp", 0.95},
    {"get", 0.75},
    {"get_txn", 0.5},
    {"spawn", 2.5},
    {"churn", 1.2},
    {"churn_lab", 0},
    {"transform", 0.65},
    {"systems", 0.7},
    {"lists", 0.7},
    {"copy", 0.5},
    {"destroy_rule", 0.25},
    {"events", 5},
    {"delta_bytes", 2},
    {"delta_time", 1},
    {"commit_async", 15},
    {"commit_durable", 1.05},
    {"commit_group", 1.3},
    {"sparse_tick", 1},
    {"durable_tick", 0.5},
    {"zone", 2},
    {"zone_shipped", 1 / 1.1},
    {"commit_shipped", 0.5},
    {"take_over", 1},
    {"hand_over", 0},
    {"ship_rate", 0},
    {"cluster_load", 0},
    {"readers", 1.6},
    {"read_tail", 1},
    {"worst_tick", 1.0 / 3},
    {"memory", 1},
    {"kernels", 0},
    {"growth", 0.25},
};

static size_t find_case(const char *name)
{
    size_t i = 0;
    while (i < COUNT_OF(cases) && strcmp(cases[i].name, name) != 0) {
        i++;
    }
    return i;
}

double bench_target(const char *case_name)
{
    return cases[find_case(case_name)].target;
}

/* False if it passes over a case that is wanted. */
static bool run_cluster_cases(void)
{
#ifdef BENCH_CLUSTER
    const char *const reason = "ORRERY_POSTGRES names no server";
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets a variable. */
    const char *connection = getenv("ORRERY_POSTGRES");
    if (connection && connection[0]) {
        bench_cluster(connection);
        return true;
    }
#else
    const char *const reason = "this build has no cluster library";
#endif
    bool is_whole = true;
    for (size_t i = find_case("zone_shipped"); i <= find_case("cluster_load"); i++) {
        if (bench_wants_case(cases[i].name)) {
            fprintf(stderr, "Skipped %s: %s.\n", cases[i].name, reason);
            is_whole = false;
        }
    }
    return is_whole;
}

static void print_usage(void)
{
    puts("Usage: orrery-bench [OPTION...] [CASE...]\n"
         "Measures Orrery beside its peers, and prints a Markdown table.\n\n"
         "  --json             one JSON object a line instead\n"
         "  --variant PATTERN  only these variants, such as 1m-2d or '100k*'\n"
         "  --peer PATTERN     only these of the optional peers, such as 'boost*', or none\n"
         "  --folder PATH      where durable cases write (default: the build folder)\n"
         "  --full-warm-up     the peers' trees run the whole warm-up, not only its end\n"
         "  --tiny             a few seconds in all: checks the answers, and the times mean "
         "nothing\n\n"
         "Cases:");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        printf("%s%s", i % 6 ? " " : i ? "\n  " : "  ", cases[i].name);
    }
    putchar('\n');
}

static const char *option_value(char **argv, int *at)
{
    if (!argv[*at + 1]) {
        bench_fail("%s needs a value", argv[*at]);
    }
    return argv[++*at];
}

/* Gathers the names of cases at the front of `argv`. False if only the usage is wanted. */
static bool parse(int argc, char **argv, bench_settings *settings)
{
    for (int at = 1; at < argc; at++) {
        if (strcmp(argv[at], "--help") == 0) {
            return false;
        }
        if (strcmp(argv[at], "--json") == 0) {
            settings->json = true;
        } else if (strcmp(argv[at], "--tiny") == 0) {
            settings->tiny = true;
        } else if (strcmp(argv[at], "--full-warm-up") == 0) {
            settings->full_warm_up = true;
        } else if (strcmp(argv[at], "--variant") == 0) {
            settings->variant = option_value(argv, &at);
        } else if (strcmp(argv[at], "--peer") == 0) {
            settings->peer = option_value(argv, &at);
        } else if (strcmp(argv[at], "--folder") == 0) {
            settings->folder = option_value(argv, &at);
        } else if (find_case(argv[at]) < COUNT_OF(cases)) {
            settings->cases[settings->case_count++] = argv[at];
        } else {
            bench_fail("no case or option is called %s: --help lists them", argv[at]);
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    bench_settings settings = {
        .cases = argv, .variant = "*", .peer = "*", .folder = BENCH_DEFAULT_FOLDER};
    if (!parse(argc, argv, &settings)) {
        print_usage();
        return 0;
    }
    fprintf(stderr,
            "Orrery %s; Boost %s, Box2D %s, Bullet %s, Embree %s, nanoflann %s, EnTT %s, "
            "SQLite %s, LMDB %d.%d.%d\n",
            orr_version(), BENCH_BOOST, BENCH_BOX2D, BENCH_BULLET, BENCH_EMBREE, BENCH_NANOFLANN,
            BENCH_ENTT, sqlite3_libversion(), MDB_VERSION_MAJOR, MDB_VERSION_MINOR,
            MDB_VERSION_PATCH);
    if (settings.tiny) {
        fprintf(stderr, "A tiny run: each size is 1/%d of its name.\n", BENCH_TINY_DIVISOR);
    }
    sql_configure();
    bench_start(&settings);
    bench_observers();
    bench_grid();
    bench_rewind();
    bench_movers();
    bench_static();
    bench_entities();
    bench_transform();
    bench_lists();
    bench_prefabs();
    bench_destroy_rule();
    bench_events();
    bench_deltas();
    bench_commit();
    bench_sparse_tick();
    bench_durable_tick();
    bench_zone();
    const bool is_whole = run_cluster_cases();
    bench_readers();
    bench_worst_tick();
    bench_memory();
    bench_kernels();
    bench_growth();
    if (bench_finish() == 0 && is_whole) {
        bench_fail("no variant matches %s", settings.variant);
    }
    return 0;
}
