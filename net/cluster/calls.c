/* The calls on a zone that any thread may make. */
#include "base/cpu.h"
#include "base/sized.h"
#include "base/thread.h"
#include "net/cluster/zone.h"

#include <math.h>
#include <stdio.h>

orr_status orr_zone_get_state(orr_zone *zone, orr_zone_state *state)
{
    ORR_REQUIRE(zone);
    ORR_REQUIRE(state);
    orr_zone_shared *shared = &zone->shared;
    orr_position own;
    ORR_TRY(orr_get_position(shared->db, &own));
    orr_shared_lock(shared);
    const orr_position shipped = shared->has_shipped ? shared->shipped : (orr_position){0};
    const uint64_t ahead = shared->was_writer ? own.record : shipped.record;
    const uint64_t behind = shared->was_writer ? shipped.record : own.record;
    const bool is_writer = shared->phase == ORR_WRITING;
    orr_zone_state ours = ORR_INIT(
        orr_zone_state,
        .role = is_writer                    ? ORR_ZONE_WRITER
                : shared->phase == ORR_ENDED ? ORR_ZONE_ENDED
                                             : ORR_ZONE_STANDBY,
        .epoch = shared->epoch,
        .lease_seconds = is_writer ? fmax(shared->lease_until - orr_now(), 0) : 0,
        .shipped_sequence = shipped.sequence, .records_behind = ahead - ORR_MIN(behind, ahead),
        .shipped_bytes = shared->shipped_bytes, .checkpoints = shared->checkpoints,
        .arrivals = shared->arrivals, .problem = shared->problem.status);
    const bool is_blocked = ours.problem == ORR_OK && orr_now() < zone->hold_readers_until &&
                            !zone->is_polling && shared->phase != ORR_ENDED;
    ours.problem = is_blocked ? ORR_BUSY : ours.problem;
    snprintf(ours.message, sizeof ours.message, "%s",
             is_blocked ? "an open transaction keeps the standby from going on"
                        : shared->problem.message);
    orr_shared_unlock(shared);
    return ORR_SIZED_WRITE(orr_zone_state, state, &ours);
}

orr_db *orr_zone_db(orr_zone *zone)
{
    return zone != NULL ? zone->shared.db : NULL;
}

orr_status orr_zone_read(orr_zone *zone, orr_txn_fn *body, void *context)
{
    ORR_REQUIRE(zone);
    orr_zone_shared *shared = &zone->shared;
    orr_shared_lock(shared);
    while (orr_now() < zone->hold_readers_until) {
        orr_wait_until(&shared->for_callers, &shared->mutex, zone->hold_readers_until);
    }
    orr_shared_unlock(shared);
    return orr_transact(shared->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), body,
                        context, NULL);
}

/* With the mutex. */
static orr_status check_was_writer(const orr_zone_shared *shared)
{
    return shared->was_writer
               ? ORR_OK
               : ORR_FAIL(ORR_READ_ONLY, "this process is a standby of zone %s", shared->name.text);
}

/* With the mutex. */
static orr_status await_shipping(orr_zone *zone, const orr_position *goal, double deadline)
{
    orr_zone_shared *shared = &zone->shared;
    while (!shared->has_shipped || shared->shipped.record < goal->record ||
           shared->shipped.sequence < goal->sequence) {
        if (shared->phase == ORR_ENDED || orr_now() >= deadline) {
            return orr_shared_explain_wait(shared, "the commit");
        }
        if (shared->may_borrow && !shared->is_borrowed) {
            orr_sender_borrow(&zone->shipper.log, deadline);
        } else {
            orr_wait_until(&shared->for_callers, &shared->mutex, deadline);
        }
    }
    return ORR_OK;
}

orr_status orr_zone_wait(orr_zone *zone, uint64_t sequence, double seconds)
{
    double deadline;
    ORR_REQUIRE(zone);
    ORR_TRY(orr_find_deadline(seconds, &deadline));
    orr_zone_shared *shared = &zone->shared;
    orr_position goal = {.sequence = sequence};
    orr_shared_lock(shared);
    orr_status status = check_was_writer(shared);
    shared->waiters++;
    shared->last_wait = orr_now();
    /* Alone, it has no flush to share with others. */
    if (status == ORR_OK && shared->waiters == 1 && shared->may_borrow && !shared->is_borrowed) {
        orr_sender_borrow(&zone->shipper.log, deadline);
    }
    orr_shared_unlock(shared);
    /* This thread flushes it, which is sooner than the database's own would. */
    status = status == ORR_OK ? orr_wait_durable(shared->db, sequence) : status;
    if (status == ORR_OK && sequence == ORR_EVERYTHING) {
        status = orr_get_position(shared->db, &goal);
    }
    orr_shared_lock(shared);
    status = status == ORR_OK ? await_shipping(zone, &goal, deadline) : status;
    shared->waiters--;
    orr_shared_unlock(shared);
    return status;
}

orr_status orr_zone_checkpoint(orr_zone *zone)
{
    ORR_REQUIRE(zone);
    orr_shared_lock(&zone->shared);
    orr_status status = check_was_writer(&zone->shared);
    if (zone->shared.phase == ORR_ENDED) {
        status = ORR_FAIL(ORR_READ_ONLY, "zone %s has ended here", zone->shared.name.text);
    }
    zone->shared.wants_checkpoint |= status == ORR_OK;
    orr_shared_unlock(&zone->shared);
    return status;
}

orr_status orr_zone_hand_over(orr_zone *zone, orr_txn *txn, orr_entity root, const char *target,
                              const void *message, size_t size)
{
    ORR_REQUIRE(zone);
    ORR_REQUIRE(txn);
    ORR_REQUIRE(target);
    if (message == NULL && size > 0) {
        return ORR_FAIL(ORR_INVALID, "%s: `message` is NULL, and `size` is not 0", __func__);
    }
    orr_shared_lock(&zone->shared);
    const orr_status status = check_was_writer(&zone->shared);
    orr_shared_unlock(&zone->shared);
    ORR_TRY(status);
    return orr_mail_stage(&zone->mail, txn, root, target, message, size);
}
