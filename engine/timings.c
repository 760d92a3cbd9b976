/* The timings, gathered from the parts that keep them. Nothing here waits for a lock of theirs. */
#include "base/sized.h"
#include "engine/database.h"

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
    const orr_fence_stats last = orr_tick_times_last(&db->fence.times);
    return ORR_SIZED_WRITE(orr_fence_stats, stats, &last);
}

orr_status orr_get_slowest_tick(orr_db *db, orr_fence_stats *stats)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(stats);
    const orr_fence_stats slowest = orr_tick_times_slowest(&db->fence.times);
    return ORR_SIZED_WRITE(orr_fence_stats, stats, &slowest);
}
