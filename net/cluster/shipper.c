#include "net/cluster/shipper.h"

#include "base/cpu.h"
#include "base/thread.h"

#include <inttypes.h>

/* A wait for the feed cannot be cut short, so other work waits this long at most. */
#define FEED_SECONDS 0.02
#define GLANCE_SECONDS 0.001 /* The same while a batch gathers. */
#define LENDING_SECONDS 0.02 /* After the last wait. */
#define LEAST_BORROWED_SECONDS 1.0
/* The least time that a poll gets to promote the database. */
#define PROMOTION_SECONDS 10.0

enum { PART_BYTES = 4 << 20, LEAST_SHELF_BYTES = 64 << 20, CHECKPOINTS_OF_LOG = 8 };

/* Positions */

/* After a write that was sent at `sent_at`, and so renewed the lease no earlier. */
static void confirm(orr_shipper *shipper, double sent_at, uint64_t bytes)
{
    orr_zone_shared *shared = shipper->shared;
    shipper->next_renewal = sent_at + orr_renewal_seconds(shared);
    orr_shared_lock(shared);
    shared->lease_until = sent_at + shared->claimant.lease;
    shared->shipped = shipper->head;
    shared->has_shipped = !shipper->is_foreign;
    shared->shipped_bytes += bytes;
    orr_shared_tell_callers(shared);
}

static void drop_feed(orr_shipper *shipper)
{
    orr_feed_close(shipper->feed);
    shipper->feed = NULL;
    shipper->batch.count = 0;
}

/* Goes on from the row's head, whatever became of the last request. */
static orr_status find_place(orr_shipper *shipper)
{
    const orr_zone_shared *shared = shipper->shared;
    const orr_zone_row *row = &shared->row;
    shipper->is_foreign &= row->lineage == shipper->lineage;
    shipper->lineage = row->lineage;
    if (shipper->is_foreign) {
        return ORR_OK;
    }
    if (row->head.record < shipper->head.record) {
        orr_log(&shared->logger, ORR_LOG_ERROR,
                "PostgreSQL has lost records %" PRIu64 " to %" PRIu64
                " of zone %s, which it had confirmed; they are shipped again",
                row->head.record + 1, shipper->head.record, shared->name.text);
    }
    if (shipper->batch.count > 0 && orr_is_same_position(&row->head, &shipper->batch_end)) {
        shipper->batch.count = 0;
    } else if (!orr_is_same_position(&row->head, &shipper->head)) {
        drop_feed(shipper);
    }
    shipper->head = row->head;
    const orr_status status =
        shipper->feed == NULL ? orr_feed_open(shared->db, &row->head, &shipper->feed) : ORR_OK;
    return status == ORR_GONE ? ORR_OK : status;
}

orr_status orr_shipper_begin(orr_shipper *shipper, orr_zone_shared *shared, orr_mailbag *bag,
                             bool is_foreign)
{
    *shipper = (orr_shipper){shared,
                             bag,
                             .is_foreign = is_foreign,
                             .lineage = shared->row.lineage,
                             .upload.shared = shared,
                             .won_at = orr_now()};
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
    shipper->is_in_turn = true;
    confirm(shipper, now, 0);
    return ORR_OK;
}

/* The log */

static bool is_batch_full(const orr_shipper *shipper)
{
    return shipper->batch.count >= PART_BYTES / 2;
}

static const orr_position *end_of_batch(const orr_shipper *shipper)
{
    return shipper->batch.count > 0 ? &shipper->batch_end : &shipper->head;
}

/* It passes over a record that was foreseen. */
static orr_status add_record(orr_shipper *shipper, const orr_log_record *record)
{
    orr_encoder out = {shipper->shared->heap, &shipper->batch, ORR_OK};
    if (record->position.record > end_of_batch(shipper)->record) {
        shipper->has_fence =
            (shipper->has_fence && shipper->batch.count > 0) || record->kind == ORR_RECORD_FENCE;
        orr_put_u64(&out, record->size);
        orr_put(&out, record->bytes, record->size);
        shipper->batch_end = record->position;
    }
    return out.status;
}

static orr_status end_gathering(orr_shipper *shipper, orr_status status)
{
    const orr_zone_shared *shared = shipper->shared;
    if (status != ORR_OK) {
        drop_feed(shipper);
    }
    if (status == ORR_GONE) {
        orr_log(&shared->logger, ORR_LOG_WARNING,
                "zone %s is more than backlog_bytes ahead of PostgreSQL, and ships a checkpoint in "
                "place of those records",
                shared->name.text);
    }
    return status == ORR_GONE ? ORR_OK : status;
}

/* Adds to the batch what is durable, waiting up to `seconds` if nothing is. */
static orr_status gather(orr_shipper *shipper, double seconds)
{
    orr_log_record record = ORR_INIT(orr_log_record, .kind = 1);
    orr_status status = ORR_OK;
    for (; shipper->feed != NULL && status == ORR_OK && record.kind != 0 && !is_batch_full(shipper);
         seconds = 0) {
        status = orr_feed_next(shipper->feed, seconds, &record);
        status = status == ORR_OK ? add_record(shipper, &record) : status;
    }
    return end_gathering(shipper, status);
}

/* Adds what is still queued. Nobody may hear that it is shipped before it is durable here too. */
static orr_status foresee(orr_shipper *shipper)
{
    orr_log_record record = ORR_INIT(orr_log_record, .kind = 1);
    orr_status status = ORR_OK;
    while (shipper->feed != NULL && status == ORR_OK && record.kind != 0 &&
           !is_batch_full(shipper)) {
        status = orr_feed_foresee(shipper->feed, end_of_batch(shipper), &record);
        status = status == ORR_OK ? add_record(shipper, &record) : status;
    }
    return end_gathering(shipper, status);
}

/* The head moves with a batch's last part. */
static const char append[] =
    "WITH z AS (UPDATE zones SET" ORR_RENEWED ", head = $4, written_record = $5,"
    "  head_record = CASE WHEN $8 + 1 = $9 THEN $6 ELSE head_record END,"
    "  head_sequence = CASE WHEN $8 + 1 = $9 THEN $7 ELSE head_sequence END,"
    "  shelf_bytes = shelf_bytes + octet_length($11)" ORR_IN_TURN
    "  AND head = $3 AND shelf = ^ RETURNING lineage, epoch)"
    " INSERT INTO log_#_^ SELECT lineage, $6, $8, $9, $10, epoch, $11 FROM z RETURNING part";

static orr_status ship_part(orr_shipper *shipper, size_t part, size_t parts)
{
    orr_zone_shared *shared = shipper->shared;
    orr_zone_row *row = &shared->row;
    const orr_position *end = &shipper->batch_end;
    const orr_position next = part + 1 == parts ? *end : shipper->head;
    const orr_bytes *piece = &shared->packer.piece;
    const size_t offset = part * PART_BYTES;
    ORR_TRY(orr_piece_make(&shared->packer, shipper->batch.items + offset,
                           ORR_MIN(shipper->batch.count - offset, (size_t)PART_BYTES),
                           orr_piece_seed(end->record, part)));
    const uint64_t written = orr_shared_position(shared).record;
    const double now = orr_now();
    ORR_TRY(orr_lease_check(&shared->pg,
                            ORR_PG_RUN_ON(&shared->pg, append, row->shelf, ORR_TURN_OF(row),
                                          orr_pg_bytes(&shipper->head, sizeof next),
                                          orr_pg_bytes(&next, sizeof next), orr_pg_number(written),
                                          orr_pg_number(end->record), orr_pg_number(end->sequence),
                                          orr_pg_number(part), orr_pg_number(parts),
                                          orr_pg_number(shipper->head.record + 1),
                                          orr_pg_bytes(piece->items, piece->count))));
    row->shelf_bytes += piece->count;
    shipper->head = next;
    confirm(shipper, now, piece->count);
    return ORR_OK;
}

static orr_status ship_batch(orr_shipper *shipper)
{
    const size_t parts = (shipper->batch.count + PART_BYTES - 1) / PART_BYTES;
    if (parts > 0) {
        shipper->next_batch = orr_now() + shipper->shared->desc.ship_seconds;
    }
    for (size_t part = 0; part < parts; part++) {
        ORR_TRY(ship_part(shipper, part, parts));
    }
    ORR_VEC_RECYCLE(&shipper->batch, (size_t)2 * PART_BYTES);
    return ORR_OK;
}

/* Whether anything waits for the log. */
static bool is_urgent(orr_shipper *shipper)
{
    orr_zone_shared *shared = shipper->shared;
    orr_shared_lock(shared);
    const bool is_awaited = shared->waiters > 0 || shared->mail_step == ORR_MAIL_SUBMITTED ||
                            shared->is_leaving || shared->is_stopping;
    orr_shared_unlock(shared);
    return is_awaited;
}

/* Lets records gather, so that PostgreSQL has fewer commits. A fence ends that, so that the work of
 * shipping falls between two ticks. */
static orr_status hold_back(orr_shipper *shipper)
{
    const double until =
        ORR_MIN(orr_now() + shipper->shared->desc.ship_seconds, shipper->next_renewal);
    while (shipper->batch.count > 0 && !is_batch_full(shipper) && orr_now() < until &&
           !(shipper->has_fence && orr_now() >= shipper->next_batch) && !is_urgent(shipper)) {
        ORR_TRY(gather(shipper, GLANCE_SECONDS));
    }
    return ORR_OK;
}

/* While commits are being waited for, the thread rests for up to `seconds` and lets the waiters
 * ship them. That saves two wake-ups on each. False if none has waited lately. */
static bool lend(orr_shipper *shipper, double seconds)
{
    orr_zone_shared *shared = shipper->shared;
    const double until = orr_now() + seconds;
    orr_shared_lock(shared);
    const bool lends = orr_now() < shared->last_wait + LENDING_SECONDS && !shared->is_leaving;
    shared->may_borrow = lends;
    if (lends && shared->waiters > 0) {
        pthread_cond_broadcast(&shared->for_callers);
    }
    while (shared->may_borrow && shared->mail_step != ORR_MAIL_SUBMITTED && !shared->is_leaving &&
           !shared->is_stopping && orr_wait_until(&shared->for_thread, &shared->mutex, until)) {
    }
    shared->may_borrow = false;
    while (shared->is_borrowed) {
        pthread_cond_wait(&shared->for_thread, &shared->mutex);
    }
    orr_shared_unlock(shared);
    return lends;
}

/* After a failure the zone ends, and the record is the standby's alone. */
static void flush_here(void *db)
{
    (void)orr_wait_durable(db, ORR_EVERYTHING);
}

/* If all that is durable is shipped, the queue goes to PostgreSQL and to the disk at once. */
static orr_status ship_now(orr_shipper *shipper, bool *has_records)
{
    orr_zone_shared *shared = shipper->shared;
    const bool is_level = end_of_batch(shipper)->record == orr_shared_position(shared).record;
    ORR_TRY(is_level ? foresee(shipper) : gather(shipper, 0));
    *has_records = shipper->batch.count > 0;
    shared->pg.meanwhile = is_level ? flush_here : NULL;
    shared->pg.context = shared->db;
    const orr_status status = ship_batch(shipper);
    shared->pg.meanwhile = NULL;
    if (is_level && status != ORR_OK) {
        flush_here(shared->db);
    }
    return status;
}

void orr_shipper_borrow(orr_shipper *shipper, double deadline)
{
    orr_zone_shared *shared = shipper->shared;
    /* A request that meets its caller's deadline costs the connection. */
    if (deadline - orr_now() < LEAST_BORROWED_SECONDS) {
        shared->may_borrow = false;
        pthread_cond_signal(&shared->for_thread);
        return;
    }
    shared->is_borrowed = true;
    orr_shared_unlock(shared);
    shared->pg.deadline = deadline;
    bool has_records = false;
    const orr_status status = ship_now(shipper, &has_records);
    shared->pg.deadline = 0;
    shipper->is_in_turn &= status == ORR_OK;
    orr_shared_lock(shared);
    shared->is_borrowed = false;
    /* The thread meets any trouble again, and knows what to do. */
    shared->may_borrow &= status == ORR_OK && has_records;
    pthread_cond_broadcast(&shared->for_callers);
    if (!shared->may_borrow) {
        pthread_cond_signal(&shared->for_thread);
    }
}

static orr_status ship_log(orr_shipper *shipper)
{
    orr_zone_shared *shared = shipper->shared;
    const bool is_sending = shipper->upload.step == ORR_UPLOAD_SENDING;
    const double seconds = is_sending ? 0 : ORR_MIN(FEED_SECONDS, orr_look_seconds(shared));
    if (shipper->feed == NULL) {
        orr_shared_rest(shared, seconds);
        return ORR_OK;
    }
    if (is_sending || lend(shipper, shipper->was_full ? 0 : seconds)) {
        ORR_TRY(shipper->is_in_turn ? gather(shipper, 0) : ORR_OK);
    } else {
        ORR_TRY(gather(shipper, shipper->batch.count == 0 ? seconds : 0));
        ORR_TRY(hold_back(shipper));
    }
    shipper->was_full = is_batch_full(shipper);
    return shipper->is_in_turn ? ship_batch(shipper) : ORR_OK;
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
            (shipper->feed != NULL && (is_leaving || !is_checkpoint_due(shipper, is_asked)))) {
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
    const bool is_ahead = shipper->is_foreign || upload->position.record > shipper->head.record;
    /* The log reaches it first if it can, so that standbys go on. */
    if (is_ahead && shipper->feed != NULL) {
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
    if (now >= shipper->next_renewal) {
        ORR_TRY(orr_lease_renew(&shared->pg, &shared->row, orr_shared_position(shared).record));
        confirm(shipper, now, 0);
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
    if (shipper->is_foreign || shipper->head.sequence < shipper->bag->sequence) {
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
           shipper->head.record == orr_shared_position(shipper->shared).record;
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
    ORR_TRY(shipper->is_in_turn ? ORR_OK : take_turn(shipper));
    ORR_TRY(tend_lease(shipper));
    ORR_TRY(is_submitted ? settle(shipper) : ORR_OK);
    if (*is_leaving && has_shipped_all(shipper)) {
        ORR_TRY(orr_lease_release(&shared->pg, &shared->row, true));
        return orr_shared_end(shared, ORR_OK);
    }
    ORR_TRY(is_promoted ? tend_checkpoint(shipper, is_asked, *is_leaving) : ORR_OK);
    return ship_log(shipper);
}

orr_status orr_shipper_step(orr_shipper *shipper)
{
    bool is_leaving;
    const orr_status status = work(shipper, &is_leaving);
    shipper->is_in_turn &= status == ORR_OK;
    /* A release whose answer was lost, or a lease that ended with nothing left to do. */
    return status == ORR_LEASE_LOST && is_leaving && has_shipped_all(shipper)
               ? orr_shared_end(shipper->shared, ORR_OK)
               : status;
}

void orr_shipper_give_up(orr_shipper *shipper)
{
    orr_zone_shared *shared = shipper->shared;
    const uint64_t last = orr_shared_position(shared).record;
    bool goes_on = take_turn(shipper) == ORR_OK;
    while (goes_on && shipper->feed != NULL && shipper->head.record < last) {
        goes_on = gather(shipper, 0) == ORR_OK && shipper->batch.count > 0 &&
                  ship_batch(shipper) == ORR_OK;
    }
    /* If this fails too, the lease ends by itself. */
    (void)orr_lease_release(&shared->pg, &shared->row, false);
}

void orr_shipper_free(orr_shipper *shipper)
{
    orr_upload_end(&shipper->upload);
    drop_feed(shipper);
    ORR_VEC_FREE(&shipper->batch);
}
