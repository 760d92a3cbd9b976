/* The calls of a zone's owner, which change its database: polling, and stepping down. */
#include "base/cpu.h"
#include "base/sized.h"
#include "base/thread.h"
#include "net/cluster/download.h"
#include "net/cluster/zone.h"

#include <inttypes.h>

/* For how long a poll that met a transaction keeps orr_zone_read() waiting, if no other follows. */
#define HOLD_SECONDS 1.0

static void hold_readers(orr_zone *zone, bool holds)
{
    orr_shared_lock(&zone->shared);
    zone->hold_readers_until = holds ? orr_now() + HOLD_SECONDS : 0;
    orr_shared_tell_callers(&zone->shared);
}

static orr_status apply_inbox(orr_zone *zone)
{
    orr_zone_shared *shared = &zone->shared;
    orr_byte_reader in = {shared->inbox.items + zone->inbox_offset,
                          shared->inbox.count - zone->inbox_offset, false};
    orr_status status = ORR_OK;
    while (status == ORR_OK && in.left > 0) {
        const orr_byte_reader record = orr_take_shipped(&in);
        status = orr_apply(shared->db, record.at, record.left, NULL, NULL);
        zone->inbox_offset = status == ORR_OK ? shared->inbox.count - in.left : zone->inbox_offset;
    }
    /* After a failure a record may be applied, and its indexes not. */
    ORR_TRY(status);
    const orr_position applied = orr_shared_position(shared);
    zone->inbox_offset = 0;
    orr_shared_lock(shared);
    shared->applied = applied;
    shared->is_inbox_full = false;
    orr_shared_tell_thread(shared);
    return ORR_OK;
}

orr_status orr_zone_promote(orr_zone *zone)
{
    orr_zone_shared *shared = &zone->shared;
    ORR_TRY(zone->is_promoted ? ORR_OK : orr_promote(shared->db));
    zone->is_promoted = true;
    ORR_TRY(orr_mail_register(&zone->mail));
    ORR_TRY(zone->is_foreign ? orr_mail_hold_outgoing(&zone->mail) : ORR_OK);
    orr_shared_lock(shared);
    shared->phase = shared->phase == ORR_WON ? ORR_WRITING : shared->phase;
    shared->was_writer = true;
    const uint64_t epoch = shared->epoch;
    orr_shared_unlock(shared);
    orr_log(&shared->logger, ORR_LOG_INFO,
            "this process is the writer of zone %s, in epoch %" PRIu64, shared->name.text, epoch);
    return ORR_OK;
}

/* Applies or promotes, once no transaction is in the way. */
static orr_status follow(orr_zone *zone, bool has_won, double deadline)
{
    orr_status status;
    hold_readers(zone, true);
    while ((status = has_won ? orr_zone_promote(zone) : apply_inbox(zone)) == ORR_BUSY &&
           orr_now() < deadline) {
        orr_nap();
    }
    hold_readers(zone, status == ORR_BUSY);
    /* These leave the database as it was, or able to go on. */
    if (status == ORR_OK || status == ORR_BUSY) {
        return ORR_OK;
    }
    const bool is_fatal =
        status != ORR_NO_MEMORY && status != ORR_ITERATING && status != ORR_INVALID;
    return is_fatal ? orr_shared_end(&zone->shared, status) : status;
}

static orr_status seal(orr_zone *zone)
{
    ORR_TRY(zone->is_promoted && !zone->is_sealed ? orr_seal(zone->shared.db) : ORR_OK);
    zone->is_sealed = true;
    return ORR_OK;
}

/* Gives what has ended the zone, if anything has. */
static orr_status check_end(orr_zone *zone)
{
    orr_zone_shared *shared = &zone->shared;
    orr_shared_lock(shared);
    const bool has_ended = shared->phase == ORR_ENDED;
    orr_shared_unlock(shared);
    if (!has_ended) {
        return ORR_OK;
    }
    /* The cause of the end matters more, and the next poll tries again. */
    (void)seal(zone);
    return orr_failure_raise(&shared->problem);
}

static orr_status poll_zone(orr_zone *zone, double deadline)
{
    orr_zone_shared *shared = &zone->shared;
    orr_shared_lock(shared);
    while (shared->phase == ORR_FOLLOWING && !shared->is_inbox_full && orr_now() < deadline) {
        orr_wait_until(&shared->for_callers, &shared->mutex, deadline);
    }
    const orr_phase phase = shared->phase;
    const bool has_records = shared->is_inbox_full;
    orr_shared_unlock(shared);
    if (phase == ORR_WON || (phase == ORR_FOLLOWING && has_records)) {
        ORR_TRY(follow(zone, phase == ORR_WON, deadline));
    } else if (phase == ORR_WRITING && !zone->is_sealed) {
        ORR_TRY(orr_mail_exchange(&zone->mail, ORR_MAIL_BOTH_WAYS));
    }
    return check_end(zone);
}

/* Starts one of the owner's calls. */
static orr_status enter(orr_zone *zone, const char *call)
{
    return atomic_exchange(&zone->is_polling, true)
               ? ORR_FAIL(ORR_INVALID, "%s() cannot be called during orr_zone_poll()", call)
               : ORR_OK;
}

orr_status orr_zone_poll(orr_zone *zone, double seconds, orr_zone_state *state)
{
    double deadline;
    orr_failure first = {0};
    ORR_REQUIRE(zone);
    ORR_TRY(orr_sized_check(state, "orr_zone_state"));
    ORR_TRY(orr_find_deadline(seconds, &deadline));
    ORR_TRY(enter(zone, __func__));
    orr_failure_keep(&first, poll_zone(zone, deadline));
    zone->is_polling = false;
    orr_failure_keep(&first, state != NULL ? orr_zone_get_state(zone, state) : ORR_OK);
    return orr_failure_raise(&first);
}

/* Stepping down */

/* Posts every outgoing parcel, so that none waits for this zone's next writer. */
static orr_status empty_outbox(orr_zone *zone, double deadline)
{
    orr_zone_shared *shared = &zone->shared;
    for (bool is_empty = false; !is_empty;) {
        ORR_TRY(orr_mail_exchange(&zone->mail, zone->is_sealed ? ORR_MAIL_SEALED : ORR_MAIL_OUT));
        orr_shared_lock(shared);
        is_empty = shared->mail_step == ORR_MAIL_IDLE;
        while (shared->mail_step == ORR_MAIL_SUBMITTED && shared->phase != ORR_ENDED &&
               orr_wait_until(&shared->for_callers, &shared->mutex, deadline)) {
        }
        const orr_status status = !is_empty && (shared->mail_step == ORR_MAIL_SUBMITTED ||
                                                (!zone->is_sealed && orr_now() >= deadline))
                                      ? orr_shared_explain_wait(shared, "the end of the log")
                                      : ORR_OK;
        orr_shared_unlock(shared);
        ORR_TRY(status);
    }
    return ORR_OK;
}

static orr_status hand_on_lease(orr_zone *zone, double deadline)
{
    orr_zone_shared *shared = &zone->shared;
    if (!zone->is_sealed) {
        /* First while the world can still drop them. What that leaves is posted below. */
        ORR_TRY(orr_sync(shared->db, NULL));
        (void)empty_outbox(zone, deadline);
        ORR_TRY(seal(zone));
    }
    ORR_TRY(empty_outbox(zone, deadline));
    orr_shared_lock(shared);
    shared->is_leaving = true;
    pthread_cond_signal(&shared->for_thread);
    while (shared->phase != ORR_ENDED &&
           orr_wait_until(&shared->for_callers, &shared->mutex, deadline)) {
    }
    const orr_status status = shared->phase == ORR_ENDED && shared->problem.status == ORR_OK
                                  ? ORR_OK
                                  : orr_shared_explain_wait(shared, "the end of the log");
    orr_shared_unlock(shared);
    return status;
}

static orr_status step_down(orr_zone *zone, double deadline)
{
    orr_zone_shared *shared = &zone->shared;
    orr_shared_lock(shared);
    const orr_phase phase = shared->phase;
    orr_shared_unlock(shared);
    if (phase == ORR_WRITING) {
        return hand_on_lease(zone, deadline);
    }
    /* A follower cannot be sealed, but this refuses a call from inside its work. */
    const orr_status status = zone->is_promoted ? ORR_OK : orr_seal(shared->db);
    ORR_TRY(status == ORR_ITERATING || status == ORR_INVALID ? status : ORR_OK);
    orr_shared_end(shared, ORR_OK);
    return check_end(zone);
}

orr_status orr_zone_step_down(orr_zone *zone, double seconds)
{
    double deadline;
    ORR_REQUIRE(zone);
    ORR_TRY(orr_find_deadline(seconds, &deadline));
    ORR_TRY(enter(zone, __func__));
    const orr_status status = step_down(zone, deadline);
    zone->is_polling = false;
    return status;
}
