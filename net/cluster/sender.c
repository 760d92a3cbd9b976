#include "net/cluster/sender.h"

#include "base/cpu.h"
#include "base/thread.h"

#include <inttypes.h>

/* A wait for the feed cannot be cut short, so other work waits this long at most. */
#define FEED_SECONDS 0.02
#define GLANCE_SECONDS 0.001 /* The same while a batch gathers. */
#define LENDING_SECONDS 0.02 /* After the last wait. */
#define LEAST_BORROWED_SECONDS 1.0

enum {
    PART_BYTES = 4 << 20,
    /* A standby that starts in the middle of a chain reads it from its start. */
    LONGEST_CHAIN = 256,
    /* However few bytes a log is stored in, a new standby has to replay it all. So a row weighs at
     * least its records' size over this. */
    MOST_SHRINKAGE = 4
};

void orr_sender_confirm(orr_sender *sender, double sent_at, uint64_t bytes)
{
    orr_zone_shared *shared = sender->shared;
    sender->next_renewal = sent_at + orr_renewal_seconds(shared);
    orr_shared_lock(shared);
    shared->lease_until = sent_at + shared->claimant.lease;
    shared->shipped = sender->head;
    shared->shipped_bytes += bytes;
    orr_shared_tell_callers(shared);
}

static void drop_feed(orr_sender *sender)
{
    orr_feed_close(sender->feed);
    sender->feed = NULL;
    sender->batch.count = 0;
    orr_chain_start(&sender->chain, 0);
}

orr_status orr_sender_find_place(orr_sender *sender)
{
    const orr_zone_shared *shared = sender->shared;
    const orr_zone_row *row = &shared->row;
    if (row->head.record < sender->head.record) {
        orr_log(&shared->logger, ORR_LOG_ERROR,
                "PostgreSQL has lost records %" PRIu64 " to %" PRIu64
                " of zone %s, which it had confirmed; they are shipped again",
                row->head.record + 1, sender->head.record, shared->name.text);
    }
    if (sender->batch.count > 0 && orr_is_same_position(&row->head, &sender->batch_end)) {
        sender->batch.count = 0;
    } else if (!orr_is_same_position(&row->head, &sender->head) ||
               (sender->batch.count > 0 && sender->shelf != row->shelf)) {
        drop_feed(sender);
    }
    sender->head = row->head;
    const orr_status status =
        sender->feed == NULL ? orr_feed_open(shared->db, &row->head, &sender->feed) : ORR_OK;
    return status == ORR_GONE ? ORR_OK : status;
}

/* Gathering */

static bool is_batch_full(const orr_sender *sender)
{
    return sender->batch.count > 0 &&
           ORR_MAX(sender->batch.count, sender->logged / MOST_SHRINKAGE) >= PART_BYTES / 2;
}

static const orr_position *end_of_batch(const orr_sender *sender)
{
    return sender->batch.count > 0 ? &sender->batch_end : &sender->head;
}

static void begin_batch(orr_sender *sender)
{
    const int64_t shelf = sender->shared->row.shelf;
    const size_t fences = sender->chain.fences;
    if (fences == 0 || fences >= LONGEST_CHAIN || sender->shelf != shelf) {
        orr_chain_start(&sender->chain, sender->head.record + 1);
    }
    sender->shelf = shelf;
    sender->logged = 0;
    sender->has_fence = false;
}

/* It passes over a record that was foreseen. */
static orr_status add_record(orr_sender *sender, const orr_log_record *record)
{
    if (record->position.record <= end_of_batch(sender)->record) {
        return ORR_OK;
    }
    if (sender->batch.count == 0) {
        begin_batch(sender);
    }
    sender->has_fence |= record->kind == ORR_RECORD_FENCE;
    sender->logged += record->size;
    sender->batch_end = record->position;
    return orr_chain_put(&sender->chain, record, &sender->batch);
}

static orr_status end_gathering(orr_sender *sender, orr_status status)
{
    const orr_zone_shared *shared = sender->shared;
    if (status != ORR_OK) {
        drop_feed(sender);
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
static orr_status gather(orr_sender *sender, double seconds)
{
    orr_log_record record = ORR_INIT(orr_log_record, .kind = 1);
    orr_status status = ORR_OK;
    for (; sender->feed != NULL && status == ORR_OK && record.kind != 0 && !is_batch_full(sender);
         seconds = 0) {
        status = orr_feed_next(sender->feed, seconds, &record);
        status = status == ORR_OK ? add_record(sender, &record) : status;
    }
    return end_gathering(sender, status);
}

/* Adds what is still queued. Nobody may hear that it is shipped before it is durable here too. */
static orr_status foresee(orr_sender *sender)
{
    orr_log_record record = ORR_INIT(orr_log_record, .kind = 1);
    orr_status status = ORR_OK;
    while (sender->feed != NULL && status == ORR_OK && record.kind != 0 && !is_batch_full(sender)) {
        status = orr_feed_foresee(sender->feed, end_of_batch(sender), &record);
        status = status == ORR_OK ? add_record(sender, &record) : status;
    }
    return end_gathering(sender, status);
}

/* Appending */

/* The head moves with a batch's last part. */
static const char append[] =
    "WITH z AS (UPDATE zones SET" ORR_RENEWED ", head = $4, written_record = $5,"
    "  head_record = CASE WHEN $8 + 1 = $9 THEN $6 ELSE head_record END,"
    "  head_sequence = CASE WHEN $8 + 1 = $9 THEN $7 ELSE head_sequence END,"
    "  shelf_bytes = shelf_bytes + $12" ORR_IN_TURN
    "  AND head = $3 AND shelf = ^ RETURNING lineage, epoch)"
    " INSERT INTO log_#_^ SELECT lineage, $6, $8, $9, $10, epoch, $11, $12, $13 FROM z"
    " RETURNING part";

static orr_status ship_part(orr_sender *sender, size_t part, size_t parts)
{
    orr_zone_shared *shared = sender->shared;
    orr_zone_row *row = &shared->row;
    const orr_position *end = &sender->batch_end;
    const orr_position next = part + 1 == parts ? *end : sender->head;
    const orr_bytes *piece = &shared->packer.piece;
    const size_t offset = part * PART_BYTES;
    ORR_TRY(orr_piece_make(&shared->packer, sender->batch.items + offset,
                           ORR_MIN(sender->batch.count - offset, (size_t)PART_BYTES),
                           orr_piece_seed(end->record, part)));
    const uint64_t written = orr_shared_position(shared).record;
    const uint64_t weight = ORR_MAX(piece->count, sender->logged / parts / MOST_SHRINKAGE);
    const double now = orr_now();
    ORR_TRY(orr_lease_check(
        &shared->pg,
        ORR_PG_RUN_ON(&shared->pg, append, sender->shelf, ORR_TURN_OF(row),
                      orr_pg_bytes(&sender->head, sizeof next), orr_pg_bytes(&next, sizeof next),
                      orr_pg_number(written), orr_pg_number(end->record),
                      orr_pg_number(end->sequence), orr_pg_number(part), orr_pg_number(parts),
                      orr_pg_number(sender->head.record + 1), orr_pg_number(sender->chain.first),
                      orr_pg_number(weight), orr_pg_bytes(piece->items, piece->count))));
    row->shelf_bytes += weight;
    sender->head = next;
    orr_sender_confirm(sender, now, piece->count);
    return ORR_OK;
}

static orr_status ship_batch(orr_sender *sender)
{
    const size_t parts = (sender->batch.count + PART_BYTES - 1) / PART_BYTES;
    if (parts > 0) {
        sender->next_batch = orr_now() + sender->shared->desc.ship_seconds;
    }
    for (size_t part = 0; part < parts; part++) {
        ORR_TRY(ship_part(sender, part, parts));
    }
    ORR_VEC_RECYCLE(&sender->batch, (size_t)2 * PART_BYTES);
    return ORR_OK;
}

/* Choosing the moment */

/* Whether anything waits for the log. */
static bool is_urgent(orr_sender *sender)
{
    orr_zone_shared *shared = sender->shared;
    orr_shared_lock(shared);
    const bool is_awaited = shared->waiters > 0 || shared->mail_step == ORR_MAIL_SUBMITTED ||
                            shared->is_leaving || shared->is_stopping;
    orr_shared_unlock(shared);
    return is_awaited;
}

/* Lets records gather, so that PostgreSQL has fewer commits. A fence ends that, so that the work of
 * shipping falls between two ticks. */
static orr_status hold_back(orr_sender *sender)
{
    const double until =
        ORR_MIN(orr_now() + sender->shared->desc.ship_seconds, sender->next_renewal);
    while (sender->batch.count > 0 && !is_batch_full(sender) && orr_now() < until &&
           !(sender->has_fence && orr_now() >= sender->next_batch) && !is_urgent(sender)) {
        ORR_TRY(gather(sender, GLANCE_SECONDS));
    }
    return ORR_OK;
}

/* While commits are being waited for, the thread rests for up to `seconds` and lets the waiters
 * ship them. That saves two wake-ups on each. False if none has waited lately. */
static bool lend(orr_sender *sender, double seconds)
{
    orr_zone_shared *shared = sender->shared;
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
static orr_status ship_now(orr_sender *sender, bool *has_records)
{
    orr_zone_shared *shared = sender->shared;
    const bool is_level = end_of_batch(sender)->record == orr_shared_position(shared).record;
    ORR_TRY(is_level ? foresee(sender) : gather(sender, 0));
    *has_records = sender->batch.count > 0;
    shared->pg.meanwhile = is_level ? flush_here : NULL;
    shared->pg.context = shared->db;
    const orr_status status = ship_batch(sender);
    shared->pg.meanwhile = NULL;
    if (is_level && status != ORR_OK) {
        flush_here(shared->db);
    }
    return status;
}

void orr_sender_borrow(orr_sender *sender, double deadline)
{
    orr_zone_shared *shared = sender->shared;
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
    const orr_status status = ship_now(sender, &has_records);
    shared->pg.deadline = 0;
    sender->is_in_turn &= status == ORR_OK;
    orr_shared_lock(shared);
    shared->is_borrowed = false;
    /* The thread meets any trouble again, and knows what to do. */
    shared->may_borrow &= status == ORR_OK && has_records;
    pthread_cond_broadcast(&shared->for_callers);
    if (!shared->may_borrow) {
        pthread_cond_signal(&shared->for_thread);
    }
}

orr_status orr_sender_step(orr_sender *sender, bool is_hurried)
{
    orr_zone_shared *shared = sender->shared;
    const double seconds = is_hurried ? 0 : ORR_MIN(FEED_SECONDS, orr_look_seconds(shared));
    if (sender->feed == NULL) {
        orr_shared_rest(shared, seconds);
        return ORR_OK;
    }
    if (is_hurried || lend(sender, sender->was_full ? 0 : seconds)) {
        ORR_TRY(sender->is_in_turn ? gather(sender, 0) : ORR_OK);
    } else {
        ORR_TRY(gather(sender, sender->batch.count == 0 ? seconds : 0));
        ORR_TRY(hold_back(sender));
    }
    sender->was_full = is_batch_full(sender);
    return sender->is_in_turn ? ship_batch(sender) : ORR_OK;
}

void orr_sender_drain(orr_sender *sender)
{
    const uint64_t last = orr_shared_position(sender->shared).record;
    while (sender->head.record < last && gather(sender, 0) == ORR_OK && sender->batch.count > 0 &&
           ship_batch(sender) == ORR_OK) {
    }
}

void orr_sender_free(orr_sender *sender)
{
    drop_feed(sender);
    ORR_VEC_FREE(&sender->batch);
    orr_chain_free(&sender->chain);
}
