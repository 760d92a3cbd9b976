/* city FOLDER [--ticks N] [--live] [--history]: runs the city, or goes on from where it stopped. */
#include "city.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TICKS_A_SECOND = 30 };

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
    interrupted = number;
}

static void print_log(void *context, uint32_t level, const char *message)
{
    (void)context;
    fprintf(stderr, "%s: %s\n", level == ORR_LOG_INFO ? "hint" : "warning", message);
}

static void print_system(void *context, const orr_system_info *info)
{
    (void)context;
    printf("  stage %u  %-7s %-7s %6.3f ms\n", info->stage, info->name, info->kind,
           info->runs > 0 ? 1e3 * info->total_seconds / (double)info->runs : 0);
}

static orr_status print_tick(const city *town)
{
    orr_fence_stats fence = ORR_INIT(orr_fence_stats);
    orr_stats stats = ORR_INIT(orr_stats);
    TRY(orr_get_fence_stats(town->db, &fence));
    TRY(orr_get_stats(town->db, &stats));
    printf("tick %" PRIu64 ": %" PRIu64 " entities, %.1f%% of movers escaped, %" PRIu64
           " interest events; the fence took %.2f ms\n",
           fence.tick, stats.entities, 100 * (double)fence.escaped / (double)fence.checked,
           fence.interest_events, 1e3 * fence.seconds);
    fflush(stdout);
    return ORR_OK;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static orr_status simulate(city *town, uint64_t ticks, bool live)
{
    const uint64_t first = orr_current_tick(town->db);
    uint64_t printed = first;
    TRY(city_prepare(town));
    TRY(city_add_systems(town));
    double clock = now();
    printf("%s at tick %" PRIu64 "\n", first == 0 ? "A new city starts" : "The city goes on",
           first);
    while (orr_current_tick(town->db) - first < ticks && !interrupted) {
        const double before = clock;
        if (live) {
            nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
            clock = now();
        }
        TRY(orr_frame(town->db, live ? clock - before : 1.0 / TICKS_A_SECOND, NULL));
        if (orr_current_tick(town->db) - printed >= (uint64_t)2 * TICKS_A_SECOND) {
            printed = orr_current_tick(town->db);
            TRY(print_tick(town));
        }
    }
    const uint64_t done = orr_current_tick(town->db) - first;
    if (!live && done > 0) {
        printf("%" PRIu64 " durable ticks took %.2f ms each.\n", done,
               1e3 * (now() - clock) / (double)done);
    }
    printf("Players saw %" PRIu64 " things come into view, and made %" PRIu64
           " gifts. The systems:\n",
           town->sightings, town->gifts);
    return orr_visit_systems(town->db, print_system, NULL);
}

static bool read_arguments(int count, char **arguments, uint64_t *ticks, bool *live, bool *history)
{
    for (int at = 2; at < count; at++) {
        char *end = NULL;
        if (strcmp(arguments[at], "--live") == 0) {
            *live = true;
        } else if (strcmp(arguments[at], "--history") == 0) {
            *history = true;
        } else if (strcmp(arguments[at], "--ticks") != 0 || ++at == count ||
                   (*ticks = strtoull(arguments[at], &end, 10)) == 0 || *end != '\0') {
            return false;
        }
    }
    if (*ticks == 0) {
        *ticks = *live ? UINT64_MAX : (uint64_t)10 * TICKS_A_SECOND;
    }
    return count >= 2 && arguments[1][0] != '-';
}

int main(int count, char **arguments)
{
    uint64_t ticks = 0;
    bool live = false, history = false;
    if (!read_arguments(count, arguments, &ticks, &live, &history)) {
        fprintf(stderr,
                "usage: city FOLDER [--ticks N] [--live] [--history]\n"
                "  --live     run in real time until Ctrl-C, to inspect with the shell\n"
                "  --history  keep the last 4 GB of the log, with movers at every fifth tick\n");
        return 2;
    }
    signal(SIGINT, interrupt);
    city town = {0};
    const orr_options options = ORR_INIT(
        orr_options, .flags = ORR_OPEN_CREATE | ORR_OPEN_SKIP_INVALID, .max_lag = 8,
        .fixed_step = 1.0 / TICKS_A_SECOND, .log = print_log, .store_interval = history ? 5 : 1);
    const orr_retention kept = ORR_INIT(orr_retention, .bytes = 4000000000);
    if (orr_open(arguments[1], &options, &town.db) != ORR_OK ||
        (history && orr_set_retention(town.db, &kept) != ORR_OK) ||
        simulate(&town, ticks, live) != ORR_OK) {
        fprintf(stderr, "city: %s\n", orr_error_message());
        orr_close(town.db);
        return 1;
    }
    if (orr_close(town.db) != ORR_OK) {
        fprintf(stderr, "city: %s\n", orr_error_message());
        return 1;
    }
    printf("Run it again to go on, or look inside: orrery %s -c archetypes\n", arguments[1]);
    return 0;
}
