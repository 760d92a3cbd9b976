/* The public calls that say how much of its past a spatial field keeps. */
#include "spatial/past/past.h"
#include "engine/database.h"

static orr_status check_settings(uint32_t ticks, double teleport_distance)
{
    if (ticks > ORR_MAX_PAST_TICKS) {
        return ORR_FAIL(ORR_LIMIT, "a past of %u ticks was asked for, and the limit is %d", ticks,
                        ORR_MAX_PAST_TICKS);
    }
    if (ticks > 0 && !(teleport_distance > 0)) {
        return ORR_FAIL(ORR_INVALID,
                        "`teleport_distance` is %g; give the furthest that an entity can move in a "
                        "tick, or INFINITY",
                        teleport_distance);
    }
    return ORR_OK;
}

/* With exclusive access. */
static orr_status keep_past(orr_db *db, orr_component component, uint32_t ticks,
                            double teleport_distance)
{
    if (db->durability.read_only && ticks > 0) {
        return ORR_FAIL(ORR_READ_ONLY,
                        "a read-only handle or a follower has no fences, and so can keep no past");
    }
    return orr_state_keep_past(db->versions.state, component, ticks, teleport_distance);
}

orr_status orr_keep_past(orr_db *db, orr_component component, uint32_t ticks,
                         double teleport_distance)
{
    orr_gate_request request;
    ORR_REQUIRE_DB(db);
    ORR_TRY(check_settings(ticks, teleport_distance));
    ORR_TRY(orr_locks_enter(&db->locks, &request));
    const orr_status status = keep_past(db, component, ticks, teleport_distance);
    orr_locks_leave(&db->locks, &request);
    return status;
}

orr_status orr_kept_ticks(orr_db *db, orr_component component, uint64_t *oldest, uint64_t *newest)
{
    orr_spatial_index *index;
    ORR_REQUIRE(oldest);
    ORR_REQUIRE(newest);
    *oldest = *newest = 0;
    ORR_REQUIRE_DB(db);
    orr_latch_share(&db->locks.latch);
    orr_pending_await(&db->locks.pending, ORR_PENDING_PAST);
    const orr_status status = orr_state_tree(db->versions.state, component, &index);
    const orr_past *past = status == ORR_OK ? orr_spatial_past(index) : NULL;
    if (past != NULL && past->kept > 0) {
        *oldest = orr_past_oldest(past);
        *newest = past->newest;
    }
    orr_latch_unshare(&db->locks.latch);
    return status;
}
