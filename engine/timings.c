/* The timings and the figures, gathered from the parts that keep them. Nothing here waits for a
 * commit, a fence or the disk. */
#include "engine/timings.h"

#include "base/sized.h"
#include "engine/figures/names.h"

#include <math.h>

static void read_lock_waits(const orr_locks *locks, orr_timings *timings)
{
    const orr_latch *latch = &locks->latch;
    ORR_EACH_STRIPE (stripe, &latch->used) {
        orr_waits_read(&latch->stripes[stripe].waits, &timings->read_waits,
                       &timings->read_wait_seconds);
    }
    orr_waits_read(&locks->pending.waits, &timings->read_waits, &timings->read_wait_seconds);
    orr_waits_read(&latch->bar_waits, &timings->drain_waits, &timings->drain_wait_seconds);
    orr_waits_read(&latch->hold_waits, &timings->turn_waits, &timings->turn_wait_seconds);
    orr_waits_read(&locks->gate.waits, &timings->iteration_waits, &timings->iteration_wait_seconds);
}

static void read_oldest_snapshot(const orr_versions *versions, orr_timings *timings)
{
    const orr_snapshot_census oldest = orr_snapshots_census(&versions->history.snapshots);
    const uint64_t sequence = versions->sequence;
    if (oldest.position != UINT64_MAX) {
        timings->snapshot_seconds = orr_roughly_now() - oldest.opened;
        timings->snapshot_commits = sequence - ORR_MIN(oldest.sequence, sequence);
    }
}

static void read_log(const orr_writer *writer, orr_timings *timings)
{
    const orr_writer_lag *lag = &writer->lag;
    const double since = lag->since;
    orr_waits_read(&writer->waits, &timings->disk_waits, &timings->disk_wait_seconds);
    orr_waits_read(&writer->writes, &timings->flushes, &timings->flush_seconds);
    timings->lag_commits = lag->commits;
    timings->lag_fences = lag->fences;
    timings->lag_bytes = lag->bytes;
    timings->lag_seconds = since > 0 ? orr_now() - since : 0;
}

orr_status orr_get_timings(orr_db *db, orr_timings *timings)
{
    ORR_REQUIRE(db);
    ORR_REQUIRE(timings);
    orr_timings ours = ORR_INIT(orr_timings);
    read_lock_waits(&db->locks, &ours);
    read_oldest_snapshot(&db->versions, &ours);
    if (orr_durability_writes(&db->durability)) {
        read_log(&db->durability.store->writer, &ours);
    }
    return ORR_SIZED_WRITE(orr_timings, timings, &ours);
}

orr_status orr_get_fence_stats(orr_db *db, orr_fence_stats *stats)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(stats);
    const orr_tick_summary ticks = orr_tick_times_read(&db->fence.times);
    return ORR_SIZED_WRITE(orr_fence_stats, stats, &ticks.last);
}

orr_status orr_get_slowest_tick(orr_db *db, orr_fence_stats *stats)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(stats);
    const orr_tick_summary ticks = orr_tick_times_read(&db->fence.times);
    return ORR_SIZED_WRITE(orr_fence_stats, stats, &ticks.slowest);
}

/* Figures */

static void read_ticks(orr_db *db, double *values)
{
    const orr_tick_summary ticks = orr_tick_times_read(&db->fence.times);
    const orr_tick_totals *totals = &ticks.totals;
    values[ORR_FIGURE_TICK] = (double)db->versions.tick;
    values[ORR_FIGURE_STEP] = db->options.fixed_step;
    values[ORR_FIGURE_TICKS] = (double)totals->count;
    values[ORR_FIGURE_TICK_SECONDS] = totals->seconds;
    for (size_t at = 0; at <= ORR_TICK_BOUNDS; at++) {
        values[ORR_FIGURE_TICKS_WITHIN + at] =
            (double)(at < ORR_TICK_BOUNDS ? totals->within[at] : totals->count);
    }
    memcpy(values + ORR_FIGURE_PASS_SECONDS, totals->passes, sizeof totals->passes);
    values[ORR_FIGURE_COMMANDS] = (double)totals->commands;
    values[ORR_FIGURE_SKIPS] = (double)totals->skipped;
    values[ORR_FIGURE_OVERWRITES] = (double)totals->overwritten;
    values[ORR_FIGURE_ESCAPES] = (double)totals->escaped;
    if (totals->count > 0) {
        values[ORR_FIGURE_TICK_AGE] = orr_now() - totals->ended;
        values[ORR_FIGURE_LAST_TICK] = orr_tick_seconds(&ticks.last);
        values[ORR_FIGURE_SLOWEST_TICK] = orr_tick_seconds(&ticks.slowest);
        values[ORR_FIGURE_SLOWEST_TICK_NUMBER] = (double)ticks.slowest.tick - 1;
        orr_tick_passes(&ticks.last, values + ORR_FIGURE_PASS_LAST);
        orr_tick_passes(&ticks.slowest, values + ORR_FIGURE_PASS_IN_SLOWEST);
    }
}

static void read_waits(const orr_timings *timings, double *values)
{
    const double counts[ORR_WAIT_KINDS] = {
        (double)timings->read_waits, (double)timings->drain_waits, (double)timings->turn_waits,
        (double)timings->iteration_waits, (double)timings->disk_waits};
    const double seconds[ORR_WAIT_KINDS] = {
        timings->read_wait_seconds, timings->drain_wait_seconds, timings->turn_wait_seconds,
        timings->iteration_wait_seconds, timings->disk_wait_seconds};
    memcpy(values + ORR_FIGURE_WAITS, counts, sizeof counts);
    memcpy(values + ORR_FIGURE_WAIT_SECONDS, seconds, sizeof seconds);
    values[ORR_FIGURE_SNAPSHOT_AGE] = fmax(timings->snapshot_seconds, 0);
    values[ORR_FIGURE_SNAPSHOT_COMMITS] = (double)timings->snapshot_commits;
}

static void read_store(orr_store *store, const orr_timings *timings, double *values)
{
    values[ORR_FIGURE_DISK_FAILED] = store->writer.has_failed;
    values[ORR_FIGURE_LAG_COMMITS] = (double)timings->lag_commits;
    values[ORR_FIGURE_LAG_FENCES] = (double)timings->lag_fences;
    values[ORR_FIGURE_LAG_BYTES] = (double)timings->lag_bytes;
    values[ORR_FIGURE_LAG_SECONDS] = timings->lag_seconds;
    values[ORR_FIGURE_LOGGED] = (double)orr_writer_get_state(&store->writer).logged_bytes;
    values[ORR_FIGURE_FLUSHES] = (double)timings->flushes;
    values[ORR_FIGURE_FLUSH_SECONDS] = timings->flush_seconds;
    values[ORR_FIGURE_CHECKPOINTS] = (double)store->checkpointer.count;
}

void orr_db_take_reading(void *database, orr_reading *reading)
{
    orr_db *db = database;
    double *values = reading->values;
    orr_timings timings = ORR_INIT(orr_timings);
    (void)orr_get_timings(db, &timings);
    for (size_t at = 0; at < ORR_FIGURE_ROOM; at++) {
        values[at] = NAN;
    }
    values[ORR_FIGURE_UPTIME] = orr_now() - db->opened;
    values[ORR_FIGURE_FOLLOWER] = db->durability.read_only;
    values[ORR_FIGURE_ENTITIES] = (double)db->versions.entities;
    values[ORR_FIGURE_MEMORY] = (double)(sizeof *db + db->heap.bytes);
    values[ORR_FIGURE_SEQUENCE] = (double)db->versions.sequence;
    values[ORR_FIGURE_COMMITS] = (double)db->transactions.commits;
    values[ORR_FIGURE_CONFLICTS] = (double)db->transactions.conflicts;
    values[ORR_FIGURE_SNAPSHOTS] =
        (double)orr_snapshots_census(&db->versions.history.snapshots).count;
    read_ticks(db, values);
    read_waits(&timings, values);
    if (orr_durability_writes(&db->durability)) {
        read_store(db->durability.store, &timings, values);
    }
    reading->system_count = orr_scheduler_read_times(&db->scheduler, reading->systems);
    reading->time = orr_wall_clock();
}

orr_status orr_get_figures(orr_db *db, orr_figures *figures)
{
    orr_figure_set *set;
    ORR_REQUIRE(db);
    ORR_TRY(orr_refuse_in_hook(&db->heap, __func__));
    ORR_TRY(orr_figures_begin(figures, &set));
    orr_db_take_reading(db, &set->reading);
    return orr_figures_finish(figures, ORR_FIGURES_LIVE);
}
