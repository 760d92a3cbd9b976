#include "net/cluster/shipper.h"

#include "base/cpu.h"

/* The least time that a poll gets to promote the database. */
#define PROMOTION_SECONDS 10.0

enum { LEAST_SHELF_BYTES = 64 << 20, CHECKPOINTS_OF_LOG = 8 };

/* Turns */

static orr_status find_place(orr_shipper *shipper)
{
    const uint64_t lineage = shipper->shared->row.lineage;
    shipper->is_foreign &= lineage == shipper->lineage;
    shipper->lineage = lineage;
    return shipper->is_foreign ? ORR_OK : orr_sender_find_place(&shipper->log);
}

orr_status orr_shipper_begin(orr_shipper *shipper, orr_zone_shared *shared, orr_mailbag *bag,
                             bool is_foreign)
{
    *shipper = (orr_shipper){shared,
                             bag,
                             .is_foreign = is_foreign,
                             .lineage = shared->row.lineage,
                             .log = {shared, .chain.forecast.heap = shared->heap},
                             .upload.shared = shared,
                             .won_at = orr_now()};
    orr_chain_free(&shared->fetched);
    ORR_TRY(orr_shared_enrol(shared, true));
    /* Now, so that the log from the head is kept. With no memory, the first step tries again. */
    const orr_status status = find_place(shipper);
    ORR_TRY(status == ORR_NO_MEMORY ? ORR_OK : status);
    orr_shared_lock(shared);
    shared->phase = shared->phase == ORR_FOLLOWING ? ORR_WON : shared->phase;
    shared->epoch = shared->row.epoch;
    shared->lease_until = orr_now() + shared->row.lease_left;
    orr_shared_tell_callers(shared);
    return ORR_OK;
}

static void end_checkpoint(orr_shipper *shipper)
{
    orr_zone_shared *shared = shipper->shared;
    orr_upload_end(&shipper->upload);
    orr_shared_lock(shared);
    shared->checkpoints++;
    shared->shipped_bytes += shipper->upload.stored_bytes;
    orr_shared_unlock(shared);
}

/* The first parts of a batch that was cut off. */
static const char clear_unfinished[] =
    "WITH z AS (UPDATE zones SET" ORR_RENEWED ORR_IN_TURN " RETURNING lineage, head_record),"
    " cleared AS (DELETE FROM log_#_^ l USING z"
    "  WHERE l.lineage = z.lineage AND l.last_record > z.head_record)"
    " SELECT FROM z";

static orr_status take_turn(orr_shipper *shipper)
{
    orr_zone_shared *shared = shipper->shared;
    orr_pg *pg = &shared->pg;
    orr_zone_row *row = &shared->row;
    const double now = orr_now();
    ORR_TRY(orr_lease_resume(pg, &shared->claimant, row));
    ORR_TRY(orr_lease_check(pg, ORR_PG_RUN_ON(pg, clear_unfinished, row->shelf, ORR_TURN_OF(row))));
    ORR_TRY(find_place(shipper));
    /* After the feed has its place, since the checkpoint has kept the log for it. */
    if (shipper->upload.step == ORR_UPLOAD_SENT &&
        row->checkpoint_number == shipper->upload.number) {
        end_checkpoint(shipper);
    }
    shipper->log.is_in_turn = true;
    orr_sender_confirm(&shipper->log, now, 0);
    orr_shared_lock(shared);
    shared->has_shipped = !shipper->is_foreign;
    orr_shared_tell_callers(shared);
    return ORR_OK;
}

/* Checkpoints */

static bool is_checkpoint_due(const orr_shipper *shipper, bool is_asked)
{
    const orr_zone_row *row = &shipper->shared->row;
    const uint64_t given = shipper->shared->desc.checkpoint_bytes;
    const uint64_t limit = given > 0 ? given
                                     : ORR_MAX((uint64_t)LEAST_SHELF_BYTES,
                                               CHECKPOINTS_OF_LOG * row->checkpoint_bytes);
    return is_asked || row->shelf != row->checkpoint_shelf || row->shelf_bytes >= limit;
}

static orr_status move_checkpoint_on(orr_shipper *shipper, bool is_asked, bool is_leaving)
{
    orr_zone_shared *shared = shipper->shared;
    orr_upload *upload = &shipper->upload;
    if (upload->step == ORR_UPLOAD_IDLE) {
        if (orr_now() < shipper->next_checkpoint ||
            (shipper->log.feed != NULL && (is_leaving || !is_checkpoint_due(shipper, is_asked)))) {
            return ORR_OK;
        }
        ORR_TRY(orr_upload_start(upload));
        orr_shared_lock(shared);
        shared->wants_checkpoint &= !is_asked;
        orr_shared_unlock(shared);
    }
    ORR_TRY(orr_upload_go_on(upload));
    if (upload->step != ORR_UPLOAD_SENT) {
        return ORR_OK;
    }
    const bool is_ahead = shipper->is_foreign || upload->position.record > shipper->log.head.record;
    /* The log reaches it first if it can, so that standbys go on. */
    if (is_ahead && shipper->log.feed != NULL) {
        return ORR_OK;
    }
    ORR_TRY(orr_upload_publish(upload, is_ahead, shipper->is_foreign));
    return take_turn(shipper);
}

static orr_status tend_checkpoint(orr_shipper *shipper, bool is_asked, bool is_leaving)
{
    const orr_zone_shared *shared = shipper->shared;
    const orr_status status = move_checkpoint_on(shipper, is_asked, is_leaving);
    if (status != ORR_CANCELLED) {
        return status;
    }
    shipper->next_checkpoint = orr_now() + shared->claimant.lease;
    orr_log(&shared->logger, ORR_LOG_WARNING, "a checkpoint of zone %s is put off: %s",
            shared->name.text, orr_error_message());
    return ORR_OK;
}

/* The lease and the mail */

static orr_status tend_lease(orr_shipper *shipper)
{
    orr_zone_shared *shared = shipper->shared;
    const double now = orr_now();
    if (now >= shipper->log.next_renewal) {
        ORR_TRY(orr_lease_renew(&shared->pg, &shared->row, orr_shared_position(shared).record));
        orr_sender_confirm(&shipper->log, now, 0);
    }
    if (now >= shipper->next_look) {
        bool has_mail;
        ORR_TRY(orr_parcels_peek(shared, &has_mail));
        shipper->next_look = now + orr_look_seconds(shared);
        orr_shared_lock(shared);
        shared->has_mail = has_mail;
        orr_shared_unlock(shared);
    }
    return ORR_OK;
}

static orr_status settle(orr_shipper *shipper)
{
    orr_zone_shared *shared = shipper->shared;
    if (shipper->is_foreign || shipper->log.head.sequence < shipper->bag->sequence) {
        return ORR_OK;
    }
    ORR_TRY(orr_parcels_settle(shared, shipper->bag));
    orr_shared_lock(shared);
    shared->mail_step = ORR_MAIL_ANSWERED;
    shared->has_mail = false;
    orr_shared_tell_callers(shared);
    return ORR_OK;
}

static bool has_shipped_all(const orr_shipper *shipper)
{
    return !shipper->is_foreign &&
           shipper->log.head.record == orr_shared_position(shipper->shared).record;
}

static orr_status work(orr_shipper *shipper, bool *is_leaving)
{
    orr_zone_shared *shared = shipper->shared;
    orr_shared_lock(shared);
    const bool is_promoted = shared->phase != ORR_WON;
    const bool is_submitted = shared->mail_step == ORR_MAIL_SUBMITTED;
    const bool is_asked = shared->wants_checkpoint;
    *is_leaving = shared->is_leaving;
    orr_shared_unlock(shared);

    if (!is_promoted &&
        orr_now() > shipper->won_at + ORR_MAX(shared->claimant.lease, PROMOTION_SECONDS)) {
        return ORR_FAIL(ORR_TIMED_OUT, "the lease was won, but orr_zone_poll() has not been called "
                                       "since, or a transaction has stayed open");
    }
    ORR_TRY(shipper->log.is_in_turn ? ORR_OK : take_turn(shipper));
    ORR_TRY(tend_lease(shipper));
    ORR_TRY(is_submitted ? settle(shipper) : ORR_OK);
    if (*is_leaving && has_shipped_all(shipper)) {
        ORR_TRY(orr_lease_release(&shared->pg, &shared->row, true));
        return orr_shared_end(shared, ORR_OK);
    }
    ORR_TRY(is_promoted ? tend_checkpoint(shipper, is_asked, *is_leaving) : ORR_OK);
    return orr_sender_step(&shipper->log, shipper->upload.step == ORR_UPLOAD_SENDING);
}

orr_status orr_shipper_step(orr_shipper *shipper)
{
    bool is_leaving;
    const orr_status status = work(shipper, &is_leaving);
    shipper->log.is_in_turn &= status == ORR_OK;
    /* A release whose answer was lost, or a lease that ended with nothing left to do. */
    return status == ORR_LEASE_LOST && is_leaving && has_shipped_all(shipper)
               ? orr_shared_end(shipper->shared, ORR_OK)
               : status;
}

void orr_shipper_give_up(orr_shipper *shipper)
{
    orr_zone_shared *shared = shipper->shared;
    if (take_turn(shipper) == ORR_OK) {
        orr_sender_drain(&shipper->log);
    }
    /* If this fails too, the lease ends by itself. */
    (void)orr_lease_release(&shared->pg, &shared->row, false);
}

void orr_shipper_free(orr_shipper *shipper)
{
    orr_upload_end(&shipper->upload);
    orr_sender_free(&shipper->log);
}
