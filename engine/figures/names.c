#include "engine/figures/names.h"

#include "engine/figures/publisher.h"

#include <math.h>

/* The figures of one name: one value, or one for each subject. A counter's name says that it is
 * one.
 */
typedef struct family {
    orr_figure_id first;
    const char *name;
    const char *help;
    const char *label;
    const char *const *subjects; /* Ends with NULL. */
} family;

/* In the order of engine/tick/tick_times.c, and of the waits in orr_timings. */
static const char *const bounds[ORR_TICK_BOUNDS + 2] = {
    "0.001", "0.002", "0.004", "0.008", "0.016", "0.033", "0.05", "0.1", "0.25", "1", "+Inf"};
static const char *const passes[ORR_TICK_PASSES + 1] = {
    "systems",   "lock_wait", "playback", "upkeep",     "transforms", "indexes",
    "observers", "events",    "changes",  "checkpoint", "disk_wait"};
static const char *const waits[ORR_WAIT_KINDS + 1] = {"read", "drain", "turn", "iteration", "disk"};

#define ONE(id, name, help)                                                                        \
    {                                                                                              \
        ORR_FIGURE_##id, name, help, "", (const char *const[])                                     \
        {                                                                                          \
            "", NULL                                                                               \
        }                                                                                          \
    }
#define TICK_HELP "The time of each tick: its systems and its fence."

static const family families[] = {
    ONE(UPTIME, "uptime_seconds", "The time since the database was opened."),
    ONE(DISK_FAILED, "disk_failed", "1 if a write or a flush has failed, and changes are refused."),
    ONE(FOLLOWER, "read_only", "1 for a follower, or another handle that takes no changes."),
    ONE(TICK, "tick", "The number of the tick in progress."),
    ONE(STEP, "step_seconds", "The fixed step, which is the time that a tick may take."),
    ONE(TICK_AGE, "last_tick_age_seconds", "The time since a tick last ended."),
    ONE(LAST_TICK, "last_tick_seconds", "The time of the last tick."),
    ONE(SLOWEST_TICK, "slowest_tick_seconds",
        "The time of the slowest of the last 256 to 512 ticks."),
    ONE(SLOWEST_TICK_NUMBER, "slowest_tick", "The number of that tick."),
    {ORR_FIGURE_TICKS_WITHIN, ORR_TICK_HISTOGRAM "_bucket", TICK_HELP, "le", bounds},
    ONE(TICK_SECONDS, ORR_TICK_HISTOGRAM "_sum", TICK_HELP),
    ONE(TICKS, ORR_TICK_HISTOGRAM "_count", TICK_HELP),
    {ORR_FIGURE_PASS_LAST, "pass_last_seconds", "Each part of the last tick.", "pass", passes},
    {ORR_FIGURE_PASS_IN_SLOWEST, "pass_in_slowest_tick_seconds",
     "Each part of the slowest recent tick.", "pass", passes},
    {ORR_FIGURE_PASS_SECONDS, "pass_seconds_total", "Each part of all ticks.", "pass", passes},
    ONE(ENTITIES, "entities", "Living entities, the disabled among them."),
    ONE(MEMORY, "memory_bytes", "Memory that is held through the allocator."),
    ONE(SEQUENCE, "sequence", "The number of the newest commit."),
    ONE(COMMITS, "commits_total", "Commits."),
    ONE(CONFLICTS, "conflicts_total", "Commits that were refused for a conflict."),
    ONE(COMMANDS, "commands_total", "Commands that were played back, as of the last fence."),
    ONE(SKIPS, "skips_total", "Commands that were skipped."),
    ONE(OVERWRITES, "overwrites_total", "Commands that replaced another's versioned value."),
    ONE(ESCAPES, "escapes_total", "Shapes that left their fat boxes."),
    ONE(SNAPSHOTS, "snapshots", "Open transactions and command buffers."),
    ONE(SNAPSHOT_AGE, "oldest_snapshot_seconds", "The age of the oldest that keeps old versions."),
    ONE(SNAPSHOT_COMMITS, "oldest_snapshot_commits", "Commits since that began."),
    ONE(LAG_COMMITS, "log_lag_commits", "Commits that are not yet durable."),
    ONE(LAG_FENCES, "log_lag_fences", "Stored fences that are not yet durable."),
    ONE(LAG_BYTES, "log_lag_bytes", "The size of what is not yet durable."),
    ONE(LAG_SECONDS, "log_lag_seconds", "For how long the first of that has waited."),
    ONE(LOGGED, "log_bytes_total", "The size of all records."),
    ONE(FLUSHES, "log_flushes_total", "Writes of the log, each with its flush."),
    ONE(FLUSH_SECONDS, "log_flush_seconds_total", "The time of those."),
    ONE(CHECKPOINTS, "checkpoints_total", "Checkpoints that were written."),
    {ORR_FIGURE_WAITS, "waits_total", "Calls that had to wait.", "kind", waits},
    {ORR_FIGURE_WAIT_SECONDS, "wait_seconds_total", "The time of those, over all threads.", "kind",
     waits}};

static const struct {
    size_t offset;
    const char *name;
    const char *help;
} system_families[] = {
    {offsetof(orr_system_times, runs), "system_runs_total", "Each system's runs."},
    {offsetof(orr_system_times, total_seconds), "system_seconds_total",
     "The time of those, over all workers."},
    {offsetof(orr_system_times, last_seconds), "system_last_seconds", "The time of its last run."},
    {offsetof(orr_system_times, slowest_seconds), "system_slowest_seconds",
     "The time of the slowest of its last 256 to 512 runs."}};

static orr_status add(orr_figure_set *set, const family *of, const char *subject, double value)
{
    const char *suffix = strrchr(of->name, '_');
    const bool is_counter =
        strncmp(of->name, ORR_TICK_HISTOGRAM, strlen(ORR_TICK_HISTOGRAM)) == 0 ||
        (suffix != NULL && strcmp(suffix, "_total") == 0);
    const orr_figure figure =
        ORR_INIT(orr_figure, .is_counter = is_counter, .name = of->name, .label = of->label,
                 .subject = subject, .help = of->help, .value = value);
    return value >= 0 && value < 0x1p63 ? ORR_VEC_APPEND(set->heap, &set->figures, figure) : ORR_OK;
}

static orr_status name_reading(orr_figure_set *set, const orr_figures *about)
{
    const family up = {0, "up", "1 if these figures are live, and 0 if they are old.", "", NULL};
    const family age = {0, "figures_age_seconds", "The time since they were taken.", "", NULL};
    orr_reading *reading = &set->reading;
    ORR_TRY(add(set, &up, "", about->state == ORR_FIGURES_LIVE));
    ORR_TRY(add(set, &age, "", about->age_seconds));
    for (const family *of = families; of < families + ORR_COUNT_OF(families); of++) {
        for (size_t at = 0; of->subjects[at] != NULL; at++) {
            ORR_TRY(add(set, of, of->subjects[at], reading->values[of->first + at]));
        }
    }
    for (size_t kind = 0; kind < ORR_COUNT_OF(system_families); kind++) {
        const family of = {0, system_families[kind].name, system_families[kind].help, "system",
                           NULL};
        for (size_t at = 0; at < reading->system_count; at++) {
            orr_system_times *system = &reading->systems[at];
            double value;
            system->name[ORR_MAX_NAME] = '\0';
            memcpy(&value, (const uint8_t *)system + system_families[kind].offset, sizeof value);
            ORR_TRY(add(set, &of, system->name, value));
        }
    }
    return ORR_OK;
}

static orr_status check_size(const orr_figures *figures)
{
    ORR_REQUIRE(figures);
    return figures->struct_size >= sizeof *figures
               ? ORR_OK
               : ORR_FAIL(ORR_INVALID, "orr_figures has no `struct_size`; make it with ORR_INIT()");
}

orr_status orr_figures_begin(orr_figures *figures, orr_figure_set **set)
{
    ORR_TRY(check_size(figures));
    if (figures->memory == NULL) {
        orr_heap *heap;
        ORR_TRY(orr_heap_create(NULL, NULL, NULL, "orr_figures", &heap));
        orr_figure_set *made = ORR_NEW(heap, orr_figure_set);
        if (made == NULL) {
            orr_heap_destroy(heap);
            return ORR_NO_MEMORY;
        }
        made->heap = heap;
        figures->memory = made;
    }
    *set = figures->memory;
    (*set)->figures.count = figures->count = figures->state = 0;
    return ORR_OK;
}

orr_status orr_figures_finish(orr_figures *figures, uint32_t state)
{
    orr_figure_set *set = figures->memory;
    figures->state = state;
    figures->time = set->reading.time;
    figures->age_seconds = fmax((double)orr_wall_clock() - (double)figures->time, 0) / 1e6;
    ORR_TRY(name_reading(set, figures));
    figures->count = set->figures.count;
    return ORR_OK;
}

orr_status orr_read_figures(const char *path, orr_figures *figures)
{
    orr_figure_set *set;
    uint32_t state;
    ORR_REQUIRE(path);
    ORR_TRY(orr_figures_begin(figures, &set));
    ORR_TRY(orr_published_read(path, &set->reading, &state));
    return orr_figures_finish(figures, state);
}

const orr_figure *orr_figure_at(const orr_figures *figures, size_t position)
{
    const orr_figure_set *set = figures != NULL ? figures->memory : NULL;
    return set != NULL && position < ORR_MIN(figures->count, set->figures.count)
               ? &set->figures.items[position]
               : NULL;
}

double orr_figure_value(const orr_figures *figures, const char *name, const char *subject)
{
    const orr_figure *figure;
    for (size_t at = 0; name != NULL && (figure = orr_figure_at(figures, at)) != NULL; at++) {
        if (strcmp(figure->name, name) == 0 &&
            strcmp(figure->subject, subject != NULL ? subject : "") == 0) {
            return figure->value;
        }
    }
    return NAN;
}

void orr_figures_free(orr_figures *figures)
{
    orr_figure_set *set = figures != NULL ? figures->memory : NULL;
    if (set != NULL) {
        orr_heap *heap = set->heap;
        ORR_VEC_FREE(&set->figures);
        ORR_VEC_FREE(&set->text);
        orr_free(set);
        orr_heap_destroy(heap);
        figures->memory = NULL;
        figures->count = 0;
    }
}
