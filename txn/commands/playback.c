/* Playback: the order of the commands, their segments, and the commit. */
#include "base/sized.h"
#include "base/sort.h"
#include "txn/commands/play.h"
#include "txn/commit.h"
#include "txn/state/references.h"
#include "txn/state/savepoint.h"

enum { KEPT_BYTES = 1 << 20 };

/* A chain of losers to losers takes a round for each link. This bounds the time that it can cost.
 */
enum { ROUNDS_OF_DOUBT = 16 };

static bool plays_before(const orr_command_run *a, const orr_command_run *b)
{
    if (a->buffer->rank != b->buffer->rank) {
        return a->buffer->rank < b->buffer->rank;
    }
    if (a->sort_key != b->sort_key) {
        return a->sort_key < b->sort_key;
    }
    return a->chunk != b->chunk ? a->chunk < b->chunk : a->start < b->start;
}

ORR_DEFINE_SORT(sort_runs, orr_command_run, plays_before)

static bool may_copy_keys(const orr_play *play)
{
    const orr_schema *schema = orr_txn_schema(play->txn);
    bool has_unique = false;
    for (orr_component id = 1; !has_unique && id < schema->component_limit; id++) {
        has_unique = schema->components[id] != NULL && schema->components[id]->has_unique;
    }
    return has_unique;
}

/* Lists the runs in the order of play, and forgets what a playback that failed left in the buffers.
 */
static orr_status gather(orr_play *play, orr_command_queue *queue)
{
    queue->runs.count = 0;
    play->child_lists.oldest = UINT64_MAX;
    for (size_t at = 0; at < play->buffer_count; at++) {
        orr_command_buffer *buffer = play->buffers[at];
        ORR_TRY(ORR_VEC_RESERVE(queue->heap, &queue->runs, buffer->runs.count));
        for (size_t run = 0; run < buffer->runs.count; run++) {
            ORR_VEC_PUSH(&queue->runs, buffer->runs.items[run]);
        }
        for (size_t spawn = 0; buffer->was_played && spawn < buffer->spawns.count; spawn++) {
            buffer->spawns.items[spawn].entity = ORR_NONE;
            buffer->spawns.items[spawn].segment = 0;
        }
        buffer->was_played = true;
        play->claims_keys |= buffer->claims_keys || (buffer->has_copies && may_copy_keys(play));
        if (buffer->has_snapshot) {
            play->child_lists.oldest = ORR_MIN(play->child_lists.oldest, buffer->snapshot.position);
        }
    }
    /* By system, sort key and chunk, and never by worker, so that any number of them gives one
     * order. */
    sort_runs(queue->runs.items, queue->runs.count);
    /* Before anything is played, since a bad value may be recorded after its spawn's first use. */
    for (size_t at = 0; at < queue->runs.count; at++) {
        if (queue->runs.items[at].buffer->has_invalid) {
            ORR_TRY(orr_refuse_invalid_spawns(play, &queue->runs.items[at]));
        }
    }
    return ORR_OK;
}

/* The next command to play. */
typedef struct cursor {
    const orr_command_run *run;
    const orr_command_run *end;
    size_t offset;
} cursor;

static orr_status play_to_next_transaction(orr_play *play, cursor *at)
{
    for (;;) {
        ORR_TRY(orr_play_commands(play, at->run, &at->offset));
        if (at->offset < at->run->end || ++at->run == at->end) {
            return ORR_OK;
        }
        at->offset = at->run->start;
    }
}

/* The spawns keep their ids, since the refusals' messages name them. A copy may come to have other
 * entities, so it takes new ones. */
static orr_status take_back(orr_play *play, size_t first_spawned)
{
    ORR_TRY(ORR_VEC_RESERVE(play->txn->heap, &play->spent_ids, play->copied_ids.count));
    ORR_TRY(orr_savepoint_roll_back(&play->txn->writes, false));
    for (size_t at = first_spawned; at < play->staged_spawns.count; at++) {
        orr_buffered_spawn *spawn = play->staged_spawns.items[at];
        spawn->segment = 0;
        spawn->entity = spawn->is_copy ? ORR_NONE : spawn->entity;
    }
    for (size_t at = 0; at < play->copied_ids.count; at++) {
        ORR_VEC_PUSH(&play->spent_ids, play->copied_ids.items[at]);
    }
    return ORR_OK;
}

/* Only at its end is it known which commands the unique keys refuse. The segment is then taken back
 * and played without them, so that it leaves no trace of them. That is enough unless what was left
 * out changes another entity's key, as through a value that refers to a withdrawn spawn, or frees
 * a key that another had lost. */
static orr_status play_keyed_segment(orr_play *play, cursor *at)
{
    orr_write_set *set = &play->txn->writes;
    const cursor start = *at;
    const orr_skip_counts counts = play->skips.counts;
    const size_t first_spawned = play->staged_spawns.count;
    for (size_t round = 0;; round++, *at = start) {
        const size_t refused = play->skips.refused.count;
        play->copied_ids.count = 0;
        orr_savepoint_open(set);
        ORR_TRY(play_to_next_transaction(play, at));
        ORR_TRY(orr_claims_judge(&play->claims, play->txn, &play->skips, round >= ROUNDS_OF_DOUBT));
        if (play->skips.refused.count == refused) {
            return orr_savepoint_release(set);
        }
        ORR_TRY(take_back(play, first_spawned));
        play->skips.counts = counts;
    }
}

static orr_status stage_all(orr_play *play, const orr_command_queue *queue)
{
    if (queue->runs.count == 0) {
        return ORR_OK;
    }
    ORR_TRY(orr_references_catch_up(queue->locks));
    cursor at = {queue->runs.items, queue->runs.items + queue->runs.count,
                 queue->runs.items->start};
    for (play->segment = 1;; play->segment++) {
        ORR_TRY(play->claims_keys ? play_keyed_segment(play, &at)
                                  : play_to_next_transaction(play, &at));
        if (at.run == at.end) {
            return ORR_OK;
        }
        ORR_TRY(
            orr_play_transaction(play, orr_command_at(at.run->buffer->bytes.items, &at.offset)));
    }
}

static orr_status commit(const orr_play *play)
{
    orr_transaction *txn = play->txn;
    if (orr_write_set_is_empty(&txn->writes)) {
        return ORR_OK;
    }
    ORR_TRY(orr_txn_encode(txn));
    /* The buffers end with this commit, so it need keep no old versions for their snapshots. */
    for (size_t at = 0; at < play->buffer_count; at++) {
        play->buffers[at]->snapshot.leaving = true;
    }
    const orr_status status = orr_txn_publish(txn);
    for (size_t at = 0; at < play->buffer_count; at++) {
        play->buffers[at]->snapshot.leaving = false;
    }
    return status;
}

static void finish(orr_play *play, bool committed)
{
    /* A spawn that was taken back and not staged again has an id that no write set knows of. */
    for (size_t at = 0; at < play->staged_spawns.count; at++) {
        orr_buffered_spawn *spawn = play->staged_spawns.items[at];
        if (spawn->segment == 0 && spawn->entity != ORR_NONE) {
            orr_ids_release(&play->txn->state->world.allocator, &spawn->entity, 1);
            spawn->entity = ORR_NONE;
        }
    }
    orr_ids_release(&play->txn->state->world.allocator, play->spent_ids.items,
                    play->spent_ids.count);
    if (committed) {
        /* Only now are the skips final, and the buffers still have their systems' names. */
        orr_skips_report(&play->skips);
        for (size_t at = 0; at < play->buffer_count; at++) {
            orr_commands_recycle(play->buffers[at]);
        }
    }
    orr_txn_close(play->txn, committed);
    orr_skips_free(&play->skips);
    orr_claims_free(&play->claims);
    ORR_VEC_FREE(&play->staged_spawns);
    ORR_VEC_FREE(&play->copied_ids);
    ORR_VEC_FREE(&play->spent_ids);
    orr_map_free(&play->child_lists.newest);
    orr_map_free(&play->transacted);
    ORR_VEC_FREE(&play->value);
    ORR_VEC_FREE(&play->old_value);
}

/* Ends the buffers if it succeeds. */
static orr_status play_buffers(orr_command_queue *queue, orr_command_buffer *const *buffers,
                               size_t count, orr_playback *playback)
{
    orr_playback totals = ORR_INIT(orr_playback);
    if (count > 0) {
        orr_play play = {buffers, count, .skips = {.queue = queue}};
        ORR_ASSERT(orr_latch_is_held(&queue->locks->latch));
        /* One transaction for all, so that a failure leaves every buffer to be played again. */
        ORR_TRY(orr_txn_open(queue->transactions, 0, &play.txn));
        play.txn->is_exclusive = play.txn->is_managed = true;
        orr_status status = gather(&play, queue);
        status = status == ORR_OK ? stage_all(&play, queue) : status;
        status = status == ORR_OK ? commit(&play) : status;
        for (size_t at = 0; at < count; at++) {
            totals.commands += buffers[at]->count;
        }
        totals.skipped = play.skips.counts.skipped;
        totals.overwritten = play.skips.counts.overwritten;
        finish(&play, status == ORR_OK);
        ORR_VEC_RECYCLE(&queue->runs, KEPT_BYTES);
        ORR_TRY(status);
    }
    queue->totals.commands += totals.commands;
    queue->totals.skipped += totals.skipped;
    queue->totals.overwritten += totals.overwritten;
    totals.sequence = queue->versions->sequence;
    return playback != NULL ? ORR_SIZED_WRITE(orr_playback, playback, &totals) : ORR_OK;
}

orr_status orr_commands_play_queued(orr_command_queue *queue, orr_playback *playback)
{
    /* With no iteration open, no buffer is queued meanwhile. */
    ORR_TRY(play_buffers(queue, queue->queued.items, queue->queued.count, playback));
    queue->queued.count = 0;
    return ORR_OK;
}

static orr_status enter(orr_command_queue *queue, const orr_playback *playback,
                        orr_gate_request *request)
{
    ORR_TRY(orr_gate_refuse_iterating(&queue->locks->gate));
    ORR_TRY(orr_sized_check(playback, "orr_playback"));
    /* It may wait for the disk, so it comes before the locks. */
    ORR_TRY(orr_durability_throttle(queue->durability));
    return orr_locks_enter_sole(queue->locks, request);
}

static orr_status leave(orr_command_queue *queue, orr_gate_request *request, orr_status status)
{
    orr_locks_leave_sole(queue->locks, request);
    if (status == ORR_OK) {
        orr_durability_bound_log(queue->durability, queue->locks);
    }
    return status;
}

orr_status orr_commands_sync(orr_command_queue *queue, orr_playback *playback)
{
    orr_gate_request request;
    ORR_TRY(enter(queue, playback, &request));
    return leave(queue, &request, orr_commands_play_queued(queue, playback));
}

orr_status orr_commands_play(orr_commands *handle, orr_playback *playback)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    if (!commands->is_own) {
        return ORR_FAIL(ORR_INVALID, "a batch's command buffer is played by orr_sync() or a fence");
    }
    orr_command_queue *queue = commands->queue;
    orr_gate_request request;
    ORR_TRY(orr_refuse_in_callback(queue->heap, NULL, __func__));
    orr_status status = enter(queue, playback, &request);
    if (status == ORR_OK) {
        /* Before any body runs, since one that recorded into this buffer would move what is being
         * read. */
        orr_commands_seal(commands);
        status = leave(queue, &request, play_buffers(queue, &commands, 1, playback));
    }
    if (status != ORR_OK && status != ORR_ITERATING) {
        orr_commands_close(commands);
    }
    return status;
}
