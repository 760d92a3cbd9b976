#include "net/cluster/standby.h"

#include "base/cpu.h"
#include "base/thread.h"
#include "net/cluster/download.h"

#include <inttypes.h>

void orr_standby_begin(orr_standby *standby, orr_zone_shared *shared, uint64_t forerunner)
{
    *standby = (orr_standby){shared, shared->row.lineage, shared->row.head.record,
                             .forerunner = forerunner};
    shared->applied = shared->shipped = shared->row.head;
    shared->has_shipped = true;
    shared->epoch = shared->row.epoch;
}

void orr_standby_free(orr_standby *standby)
{
    ORR_VEC_FREE(&standby->records);
}

/* Whatever kept this process from PostgreSQL may have kept the writer from it too. So after a break
 * the writer gets a whole lease in which to come back. */
static void hear(orr_standby *standby)
{
    const double now = orr_now();
    if (standby->heard == 0 || now - standby->heard > standby->shared->row.lease / 2) {
        standby->watch_start = now;
    }
    standby->heard = now;
}

/* Gives the poll what it has room for, and tells how far that has come. */
static orr_position pass_on(orr_standby *standby)
{
    orr_zone_shared *shared = standby->shared;
    orr_shared_lock(shared);
    const orr_position applied = shared->applied;
    const bool passes = !shared->is_inbox_full && standby->records.count > 0;
    shared->shipped = shared->row.head;
    shared->epoch = shared->row.epoch;
    if (!passes) {
        orr_shared_unlock(shared);
        return applied;
    }
    const orr_bytes spent = shared->inbox;
    shared->inbox = standby->records;
    shared->is_inbox_full = true;
    standby->records = spent;
    standby->records.count = 0;
    orr_shared_tell_callers(shared);
    return applied;
}

static orr_status check_history(const orr_standby *standby, const orr_position *applied)
{
    const orr_zone_row *row = &standby->shared->row;
    if (row->lineage != standby->lineage) {
        return ORR_FAIL(ORR_GONE, "the writer has shipped a checkpoint in place of records: open "
                                  "the zone again, to start from that");
    }
    if (row->head.record < standby->fetched ||
        (row->head.record == applied->record && !orr_is_same_position(&row->head, applied))) {
        return ORR_FAIL(ORR_DIVERGED,
                        "PostgreSQL has lost record %" PRIu64
                        ", which this standby has: open the zone again",
                        standby->fetched);
    }
    return ORR_OK;
}

static bool may_claim(const orr_standby *standby)
{
    const orr_zone_row *row = &standby->shared->row;
    return !(standby->shared->desc.flags & ORR_ZONE_FOLLOW_ONLY) &&
           ((row->is_released && row->holder != standby->forerunner) ||
            (orr_lease_is_free(row) && standby->heard - standby->watch_start >= row->lease));
}

/* Until the next look, or until the poll has made room for more, or may have caught up. */
static void rest(const orr_standby *standby, const orr_position *applied)
{
    orr_zone_shared *shared = standby->shared;
    const orr_zone_row *row = &shared->row;
    const bool is_behind = standby->fetched < row->head.record || standby->records.count > 0;
    const bool awaits_poll =
        is_behind || (applied->record < standby->fetched && may_claim(standby));
    double seconds = ORR_MIN(orr_look_seconds(shared), row->lease / 8);
    seconds = row->lease_left > 0 ? ORR_MIN(seconds, row->lease_left) : seconds;
    const double until = orr_now() + seconds;
    orr_shared_lock(shared);
    while (!shared->is_stopping && shared->phase != ORR_ENDED &&
           (!awaits_poll || shared->is_inbox_full) &&
           orr_wait_until(&shared->for_thread, &shared->mutex, until)) {
    }
    orr_shared_unlock(shared);
}

static orr_status report(orr_standby *standby, const orr_position *applied)
{
    orr_zone_shared *shared = standby->shared;
    if (orr_now() < standby->next_report) {
        return ORR_OK;
    }
    standby->next_report = orr_now() + ORR_MIN(orr_renewal_seconds(shared), 1.0);
    const orr_status status = orr_lease_report(&shared->pg, &shared->claimant,
                                               !(shared->desc.flags & ORR_ZONE_FOLLOW_ONLY),
                                               shared->row.head.record - applied->record);
    if (status != ORR_BUSY) {
        return status;
    }
    /* A stalled connection has the report locked. Waiting for that is no break. */
    standby->heard = orr_now();
    return ORR_OK;
}

static orr_status follow(orr_standby *standby, bool *has_won)
{
    orr_zone_shared *shared = standby->shared;
    orr_zone_row *row = &shared->row;
    ORR_TRY(orr_lease_look(&shared->pg, row));
    hear(standby);
    orr_position applied = pass_on(standby);
    /* A claim whose answer was lost. */
    if (row->holder == shared->claimant.holder) {
        *has_won = true;
        return ORR_OK;
    }
    ORR_TRY(check_history(standby, &applied));
    if (applied.record == row->head.record && may_claim(standby)) {
        const orr_status status = orr_lease_claim(&shared->pg, &shared->claimant, 0, row);
        *has_won = status == ORR_OK;
        /* Another was first, or the writer is back. */
        return status == ORR_CONFLICT ? ORR_OK : status;
    }
    ORR_TRY(report(standby, &applied));
    if (standby->fetched < row->head.record && standby->records.count == 0) {
        ORR_TRY(orr_download_records(shared, &standby->fetched, &standby->records));
        hear(standby);
        applied = pass_on(standby);
    }
    rest(standby, &applied);
    return ORR_OK;
}

orr_status orr_standby_step(orr_standby *standby, bool *has_won)
{
    const orr_status status = follow(standby, has_won);
    if (standby->shared->pg.connection == NULL) {
        standby->heard = 0;
    } else if (status == ORR_BUSY) {
        standby->heard = orr_now(); /* Waiting for a lock is no break. */
    }
    return status;
}
