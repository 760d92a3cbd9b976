#include "storage/disk/writer.h"

#include "base/assert.h"
#include "base/cpu.h"
#include "base/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BATCH_SECONDS 0.002   /* How long records that nobody waits for may gather. */
#define GATHER_SECONDS 0.0005 /* The most that a waiter holds back for others to join it. */
#define IDLE_SECONDS 2.0      /* With nothing to write for this long, spare buffers are freed. */

enum { MAX_LENGTH_SIZE = 10, JOURNAL_SPARE_BYTES = 4 << 20 };

/* False if the time, on the clock of orr_now(), has come. */
static bool wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double time)
{
    struct timespec until = {.tv_sec = (time_t)time};
    until.tv_nsec = (long)((time - (double)until.tv_sec) * 1e9);
    return pthread_cond_timedwait(condition, mutex, &until) != ETIMEDOUT;
}

/* Only ever under the mutex, so it need not be one atomic step. */
static void add_to(_Atomic uint64_t *counter, uint64_t amount)
{
    const uint64_t value = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, value + amount, memory_order_relaxed);
}

static bool has_reached(orr_progress progress, orr_progress goal)
{
    return progress.sequence >= goal.sequence && progress.checkpoints >= goal.checkpoints;
}

orr_status orr_writer_health(const orr_writer *writer)
{
    return ORR_UNLIKELY(writer->has_failed) ? orr_failure_raise(&writer->failure) : ORR_OK;
}

/* LMDB takes its dirty pages from malloc() and frees them at the commit, whereupon glibc gives the
 * top of its heap back to the kernel. Faulting that in again costs as much as writing it to disk.
 * One more allocation, made after those pages and kept, stops it. */
static void move_anchor(orr_writer *writer)
{
    void *anchor = malloc(ORR_BLOCK_MAX);
    free(writer->anchor);
    writer->anchor = anchor;
}

static orr_status store_batch(orr_writer *writer, const orr_write_batch *batch, uint64_t sequence)
{
    orr_update *update = &writer->update;
    /* A dead reader would stop the reuse of pages. With no readers this makes no system call. */
    int dead = 0;
    mdb_reader_check(update->lmdb, &dead);
    if (dead > 0) {
        orr_log(&writer->logger, ORR_LOG_WARNING, "%s: cleared %d reads of processes that died",
                update->folder, dead);
    }
    /* One LMDB transaction, so a crash leaves the old blocks with their journal, or the new with
     * theirs. */
    orr_update_begin(update);
    if (batch->has_checkpoint) {
        ORR_ASSERT(batch->checkpoint_sequence >= update->head.extent.last_sequence &&
                   batch->checkpoint_sequence <= sequence);
        orr_update_drop_journal(update);
        orr_edits_apply(&batch->edits, update);
        move_anchor(writer);
        update->head.extent.checkpoint_sequence = batch->checkpoint_sequence;
    }
    for (const orr_buffer *buffer = batch->journal.first; buffer != NULL; buffer = buffer->next) {
        orr_update_extend_journal(update, buffer->bytes, buffer->size);
    }
    update->head.extent.last_sequence = sequence;
    const orr_status status = orr_update_commit(update);
    if (status == ORR_OK) {
        return ORR_OK;
    }
    /* There is no retry: after a failed flush the kernel may call the pages clean. */
    orr_set_message("%s; no change is accepted until the database is reopened",
                    orr_error_message());
    orr_log(&writer->logger, ORR_LOG_ERROR, "%s", orr_error_message());
    return status == ORR_FULL ? ORR_FULL : ORR_IO;
}

static void drop_records(orr_writer *writer, orr_write_batch *batch)
{
    add_to(&writer->unwritten_bytes, 0 - batch->journal_bytes);
    batch->journal_bytes = 0;
    orr_spares_keep(&writer->journal_spares, &batch->journal);
    orr_spares_trim(&writer->journal_spares, JOURNAL_SPARE_BYTES);
}

static void drop_batch(orr_writer *writer, orr_write_batch *batch)
{
    orr_buffers unused = {0};
    orr_edits_clear(&batch->edits, &unused);
    orr_spares_keep(&writer->block_spares, &unused);
    drop_records(writer, batch);
    *batch = (orr_write_batch){0};
}

/* Called with the mutex, which it lets go of meanwhile. */
static void write_next(orr_writer *writer)
{
    ORR_ASSERT(!writer->is_writing && has_reached(writer->taken, writer->durable));
    /* The batch is taken whole under the mutex, so that commits can queue the next during the
     * flush. */
    orr_write_batch batch = writer->next;
    const orr_progress end = writer->queued;
    writer->next = (orr_write_batch){0};
    writer->taken = end;
    writer->is_writing = true;
    writer->writing_block_bytes = batch.edits.bytes;
    pthread_mutex_unlock(&writer->mutex);

    const double start = orr_now();
    const orr_status status = store_batch(writer, &batch, end.sequence);
    const double now = orr_now();

    pthread_mutex_lock(&writer->mutex);
    writer->is_writing = false;
    writer->writing_block_bytes = 0;
    writer->expected_waiters = batch.waiters + writer->next.waiters;
    writer->gather_until = now + ORR_MIN(now - start, GATHER_SECONDS);
    drop_batch(writer, &batch);
    if (status == ORR_OK) {
        /* Only after the flush: from here on, waiters are told that their commits are safe. */
        writer->durable = end;
        writer->durable_sequence = end.sequence;
        writer->disk_commits++;
    } else {
        /* The message first, since it is read without the mutex by whoever sees the flag. What is
         * queued is dropped, because writing it would leave a gap in the journal. */
        orr_failure_keep(&writer->failure, status);
        writer->has_failed = true;
        writer->taken = writer->queued;
        drop_batch(writer, &writer->next);
    }
    if (writer->next.has_checkpoint) {
        pthread_cond_signal(&writer->work_arrived);
    }
    /* Outside the mutex, or the first to wake would find it taken and sleep again. */
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_broadcast(&writer->batch_written);
    pthread_mutex_lock(&writer->mutex);
}

/* Threads that commit in a loop come back just after the write that released them. Starting at once
 * would split them into two groups that take turns, each with a flush of its own. */
static bool should_gather(const orr_writer *writer)
{
    return writer->next.waiters < writer->expected_waiters && orr_now() < writer->gather_until;
}

/* Called with the mutex, and releases it. */
static orr_status await(orr_writer *writer, orr_progress goal)
{
    writer->next.waiters += !has_reached(writer->taken, goal);
    while (!has_reached(writer->durable, goal) && !writer->has_failed) {
        /* A checkpoint is left to the writer's thread, because writing one moves that thread's
         * anchor. */
        if (writer->is_writing || writer->next.has_checkpoint) {
            pthread_cond_wait(&writer->batch_written, &writer->mutex);
        } else if (should_gather(writer)) {
            wait_until(&writer->batch_written, &writer->mutex, writer->gather_until);
        } else {
            write_next(writer);
        }
    }
    const bool is_durable = has_reached(writer->durable, goal);
    pthread_mutex_unlock(&writer->mutex);
    return is_durable ? ORR_OK : orr_writer_health(writer);
}

orr_status orr_writer_wait(orr_writer *writer, uint64_t sequence)
{
    if (sequence <= writer->durable_sequence) {
        return ORR_OK;
    }
    pthread_mutex_lock(&writer->mutex);
    const bool is_known = sequence <= writer->queued.sequence;
    return await(writer, is_known ? (orr_progress){.sequence = sequence} : writer->queued);
}

orr_status orr_writer_wait_checkpoints(orr_writer *writer, uint64_t lag)
{
    pthread_mutex_lock(&writer->mutex);
    const uint64_t submitted = writer->queued.checkpoints;
    ORR_TRY(await(writer, (orr_progress){.checkpoints = submitted - ORR_MIN(lag, submitted)}));
    return orr_writer_health(writer);
}

orr_status orr_writer_throttle(orr_writer *writer)
{
    if (ORR_LIKELY(writer->unwritten_bytes <= writer->queue_limit)) {
        return ORR_OK;
    }
    pthread_mutex_lock(&writer->mutex);
    const bool next_fits = writer->next.journal_bytes <= writer->queue_limit;
    return await(writer, next_fits ? writer->taken : writer->queued);
}

static void sleep_until_work(orr_writer *writer)
{
    writer->is_asleep = true;
    if (!wait_until(&writer->work_arrived, &writer->mutex, orr_now() + IDLE_SECONDS) &&
        writer->is_asleep && !writer->is_stopping) {
        orr_spares idle = {0};
        orr_spares_join(&idle, &writer->block_spares);
        orr_spares_join(&idle, &writer->journal_spares);
        pthread_mutex_unlock(&writer->mutex);
        orr_spares_trim(&idle, 0);
        free(writer->anchor);
        writer->anchor = NULL;
        pthread_mutex_lock(&writer->mutex);
    }
    while (writer->is_asleep && !writer->is_stopping) {
        pthread_cond_wait(&writer->work_arrived, &writer->mutex);
    }
}

static bool is_left_to_thread(const orr_writer *writer)
{
    return !writer->is_writing && (writer->next.has_checkpoint || writer->next.waiters == 0) &&
           !has_reached(writer->taken, writer->queued);
}

/* While records keep coming the thread looks in on a timer, so that appending need not wake it. */
static void *run(void *argument)
{
    orr_writer *writer = argument;
    pthread_mutex_lock(&writer->mutex);
    for (orr_progress seen = writer->taken; !writer->is_stopping;) {
        if (has_reached(seen, writer->queued) && has_reached(writer->taken, writer->queued)) {
            sleep_until_work(writer);
            continue;
        }
        seen = writer->queued;
        if (!(writer->next.has_checkpoint && is_left_to_thread(writer))) {
            wait_until(&writer->work_arrived, &writer->mutex, orr_now() + BATCH_SECONDS);
        }
        if (is_left_to_thread(writer)) {
            write_next(writer);
        }
    }
    pthread_mutex_unlock(&writer->mutex);
    return NULL;
}

/* LEB128. Gives the bytes that it took. */
static size_t encode_length(size_t length, uint8_t *out)
{
    size_t size = 0;
    for (; length >= 0x80; length >>= 7) {
        out[size++] = (uint8_t)(length | 0x80);
    }
    out[size++] = (uint8_t)length;
    return size;
}

static size_t room_in(const orr_buffers *journal)
{
    return journal->last != NULL ? ORR_BLOCK_MAX - journal->last->size : 0;
}

static void copy_across(orr_buffers *journal, orr_buffers *fresh, const uint8_t *bytes, size_t size)
{
    while (size > 0) {
        if (room_in(journal) == 0) {
            orr_buffers_push(journal, orr_buffers_pop(fresh));
        }
        const size_t part = ORR_MIN(size, room_in(journal));
        memcpy(journal->last->bytes + journal->last->size, bytes, part);
        journal->last->size += part;
        bytes += part;
        size -= part;
    }
}

/* Queues a record that may not fit the last buffer: all of it, or nothing. */
static ORR_NOINLINE orr_status queue_across(orr_writer *writer, const void *journal_record,
                                            size_t size, size_t *stored)
{
    orr_buffers *journal = &writer->next.journal;
    uint8_t length[MAX_LENGTH_SIZE];
    const size_t length_size = encode_length(size, length);
    *stored = length_size + size;
    orr_buffers fresh = {0};
    for (size_t room = room_in(journal); room < *stored; room += ORR_BLOCK_MAX) {
        orr_buffer *buffer = orr_spares_take(&writer->journal_spares, writer->heap, ORR_BLOCK_MAX);
        if (buffer == NULL) {
            orr_buffers_free(&fresh);
            return ORR_NO_MEMORY;
        }
        buffer->size = 0;
        orr_buffers_push(&fresh, buffer);
    }
    copy_across(journal, &fresh, length, length_size);
    copy_across(journal, &fresh, journal_record, size);
    return ORR_OK;
}

static orr_status queue_record(orr_writer *writer, const void *journal_record, size_t size)
{
    ORR_TRY(orr_writer_health(writer));
    size_t stored;
    if (ORR_LIKELY(size > 0 && MAX_LENGTH_SIZE + size <= room_in(&writer->next.journal))) {
        orr_buffer *buffer = writer->next.journal.last;
        const size_t length_size = encode_length(size, buffer->bytes + buffer->size);
        memcpy(buffer->bytes + buffer->size + length_size, journal_record, size);
        stored = length_size + size;
        buffer->size += stored;
    } else {
        ORR_TRY(queue_across(writer, journal_record, size, &stored));
    }
    writer->next.journal_bytes += stored;
    add_to(&writer->journal_bytes, stored);
    add_to(&writer->unwritten_bytes, stored);
    return ORR_OK;
}

orr_status orr_writer_append(orr_writer *writer, const void *journal_record, size_t size,
                             uint64_t *sequence)
{
    pthread_mutex_lock(&writer->mutex);
    const orr_status status = queue_record(writer, journal_record, size);
    const bool should_wake = status == ORR_OK && writer->is_asleep;
    if (status == ORR_OK) {
        *sequence = ++writer->queued.sequence;
        writer->is_asleep = false;
    }
    pthread_mutex_unlock(&writer->mutex);
    if (should_wake) {
        pthread_cond_signal(&writer->work_arrived);
    }
    return status;
}

void orr_writer_lend_spares(orr_writer *writer, orr_spares *spares)
{
    pthread_mutex_lock(&writer->mutex);
    orr_spares_join(spares, &writer->block_spares);
    pthread_mutex_unlock(&writer->mutex);
}

void orr_writer_submit(orr_writer *writer, orr_edits *edits, orr_spares *spares)
{
    orr_buffers unused = {0};
    pthread_mutex_lock(&writer->mutex);
    writer->queued.checkpoints++;
    if (writer->has_failed) {
        writer->taken = writer->queued;
        orr_edits_clear(edits, &unused);
    } else {
        orr_edits_merge(&writer->next.edits, edits, &unused);
        /* The checkpoint has all that they did, so the queued records need never be written. */
        drop_records(writer, &writer->next);
        writer->next.has_checkpoint = true;
        writer->next.checkpoint_sequence = writer->queued.sequence;
        writer->journal_bytes = 0;
    }
    orr_spares_keep(spares, &unused);
    orr_spares_join(&writer->block_spares, spares);
    writer->is_asleep = false;
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_signal(&writer->work_arrived);
}

void orr_writer_get_stats(orr_writer *writer, orr_store_stats *stats)
{
    pthread_mutex_lock(&writer->mutex);
    stats->disk_commits = writer->disk_commits;
    stats->queued_bytes =
        writer->unwritten_bytes + writer->next.edits.bytes + writer->writing_block_bytes;
    pthread_mutex_unlock(&writer->mutex);
}

static void destroy(orr_writer *writer)
{
    free(writer->anchor);
    orr_spares_trim(&writer->block_spares, 0);
    orr_spares_trim(&writer->journal_spares, 0);
    pthread_cond_destroy(&writer->batch_written);
    pthread_cond_destroy(&writer->work_arrived);
    pthread_mutex_destroy(&writer->mutex);
}

orr_status orr_writer_start(orr_writer *writer)
{
    const orr_head *head = &writer->update.head;
    writer->queued.sequence = head->extent.last_sequence;
    writer->taken = writer->durable = writer->queued;
    writer->durable_sequence = head->extent.last_sequence;
    writer->journal_bytes = head->journal.bytes;

    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&writer->work_arrived, &attributes);
    pthread_cond_init(&writer->batch_written, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&writer->mutex, NULL);
    const orr_status status = orr_thread_start(&writer->thread, "orrery-writer", run, writer);
    if (status != ORR_OK) {
        destroy(writer);
    }
    return status;
}

orr_status orr_writer_stop(orr_writer *writer)
{
    const orr_status status = orr_writer_wait(writer, ORR_EVERYTHING);
    pthread_mutex_lock(&writer->mutex);
    writer->is_stopping = true;
    pthread_cond_signal(&writer->work_arrived);
    pthread_mutex_unlock(&writer->mutex);
    pthread_join(writer->thread, NULL);
    destroy(writer);
    return status;
}
