#include "storage/disk/writer.h"

#include "base/cpu.h"
#include "base/thread.h"
#include "base/vacate.h"

#define BATCH_SECONDS 0.002   /* How long records that nobody waits for may gather. */
#define GATHER_SECONDS 0.0005 /* The most that a waiter holds back for others to join it. */
#define IDLE_SECONDS 2.0      /* With nothing to write for this long, spare buffers are freed. */

enum { LEAST_BUFFER = 64 << 10, GROWN_BUFFER = 512 << 10, QUEUED_DRAFTS = 3 };
enum { ONE_OFF_BUFFER = 64 << 20 }; /* A commit so large is a load, and will not come each tick. */

/* Only ever under the mutex, so it need not be one atomic step. */
static void add_to(_Atomic uint64_t *counter, uint64_t amount)
{
    const uint64_t value = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, value + amount, memory_order_relaxed);
}

static bool has_reached(orr_progress progress, orr_progress goal)
{
    return progress.record >= goal.record && progress.sequence >= goal.sequence &&
           progress.fences >= goal.fences && progress.bytes >= goal.bytes;
}

/* With the mutex, after any change to what is queued or durable. */
static void post_lag(orr_writer *writer)
{
    const orr_progress durable = writer->has_failed ? writer->queued : writer->durable;
    ORR_POST(writer->lag.commits, writer->queued.sequence - durable.sequence);
    ORR_POST(writer->lag.fences, writer->queued.fences - durable.fences);
    ORR_POST(writer->lag.bytes, writer->queued.bytes - durable.bytes);
    if (writer->has_failed || writer->durable.record == writer->taken.record) {
        ORR_POST(writer->lag.since, writer->has_failed ? 0 : writer->next.since);
    }
}

orr_status orr_writer_health(const orr_writer *writer)
{
    return ORR_UNLIKELY(writer->has_failed) ? orr_failure_raise(&writer->failure) : ORR_OK;
}

/* Buffers. All of these are called with the mutex. */

static orr_log_buffer *take_buffer(orr_writer *writer, size_t size)
{
    size = ORR_MAX(size, (size_t)LEAST_BUFFER);
    for (size_t at = 0; at < ORR_SPARE_BUFFERS; at++) {
        orr_log_buffer *spare = writer->spares[at];
        if (spare != NULL && spare->capacity >= size && spare->capacity / 8 <= size) {
            writer->spares[at] = NULL;
            return spare;
        }
    }
    /* With some slack, so that it will do for the next tick too. */
    orr_log_buffer *made = orr_alloc(writer->heap, sizeof *made + size + size / 8);
    if (made != NULL) {
        *made = (orr_log_buffer){.capacity = size + size / 8};
    }
    return made;
}

static void keep_buffers(orr_writer *writer, orr_log_buffer *buffers)
{
    for (orr_log_buffer *next; buffers != NULL; buffers = next) {
        next = buffers->next;
        buffers->next = NULL;
        buffers->size = 0;
        /* Each spare moves one place on, as far as the first gap, and the oldest falls off. */
        for (size_t at = 0; at < ORR_SPARE_BUFFERS && buffers != NULL; at++) {
            orr_log_buffer *older = writer->spares[at];
            writer->spares[at] = buffers;
            buffers = older;
        }
        orr_free(buffers);
    }
}

static void free_spares(orr_writer *writer)
{
    for (size_t at = 0; at < ORR_SPARE_BUFFERS; at++) {
        orr_free(writer->spares[at]);
        writer->spares[at] = NULL;
    }
}

static void queue_buffer(orr_writer *writer, orr_log_buffer *buffer)
{
    *(writer->next.last != NULL ? &writer->next.last->next : &writer->next.first) = buffer;
    writer->next.last = buffer;
}

/* Writing */

/* There is no retry: after a failed flush the kernel may call the pages clean. */
static void announce_failure(orr_writer *writer)
{
    orr_set_message("%s; no change is accepted until the database is reopened",
                    orr_error_message());
    /* The log and a checkpoint can meet a full disk at once. */
    if (!atomic_exchange(&writer->is_failure_logged, true)) {
        orr_log(&writer->logger, ORR_LOG_ERROR, "%s", orr_error_message());
    }
}

/* With the mutex. What is queued is dropped, because writing it would leave a gap in the log. */
static void record_failure(orr_writer *writer, orr_status status)
{
    /* The message first, since it is read without the mutex by whoever sees the flag. */
    orr_failure_keep(&writer->failure, status == ORR_FULL ? ORR_FULL : ORR_IO);
    writer->has_failed = true;
    writer->taken = writer->queued;
    keep_buffers(writer, writer->next.first);
    writer->next = (orr_write_batch){0};
    post_lag(writer);
}

void orr_writer_fail(orr_writer *writer, orr_status status)
{
    if (!writer->has_failed) {
        announce_failure(writer);
    }
    pthread_mutex_lock(&writer->mutex);
    record_failure(writer, status);
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_broadcast(&writer->batch_written);
}

static void begin_writing(orr_writer *writer)
{
    ORR_ASSERT(!writer->is_writing);
    writer->is_writing = true;
    pthread_mutex_unlock(&writer->mutex);
}

/* Takes the mutex again. False if anything has failed. */
static bool end_writing(orr_writer *writer, orr_status status)
{
    if (status != ORR_OK && !writer->has_failed) {
        announce_failure(writer);
    }
    pthread_mutex_lock(&writer->mutex);
    writer->is_writing = false;
    if (status != ORR_OK) {
        record_failure(writer, status);
    }
    if (!writer->has_failed) {
        writer->end = orr_appender_end(&writer->appender);
    }
    return !writer->has_failed;
}

static void wake_waiters(orr_writer *writer)
{
    if (writer->next.is_urgent) {
        pthread_cond_signal(&writer->work_arrived);
    }
    /* Outside the mutex, or the first to wake would find it taken and sleep again. */
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_broadcast(&writer->batch_written);
    pthread_mutex_lock(&writer->mutex);
}

/* Called with the mutex, which it lets go of meanwhile. */
static void write_next(orr_writer *writer)
{
    /* The batch is taken whole under the mutex, so that commits can queue the next during the
     * flush. */
    const orr_write_batch batch = writer->next;
    const orr_progress before = writer->taken;
    const orr_progress end = writer->queued;
    const uint64_t copied_bytes = writer->next_copied_bytes;
    orr_bookmark mark = writer->mark;
    writer->next = (orr_write_batch){0};
    writer->next_copied_bytes = 0;
    writer->taken = end;
    begin_writing(writer);

    const double start = orr_now();
    const orr_status status =
        orr_appender_write(&writer->appender, batch.first, end.bytes - before.bytes, &mark);
    const double now = orr_now();

    if (end_writing(writer, status)) {
        /* Only after the flush: from here on, waiters are told that their commits are safe. */
        writer->durable = end;
        writer->durable_sequence = end.sequence;
        orr_waits_add(&writer->writes, start);
        post_lag(writer);
        const uint64_t marked = writer->mark.position.record;
        if (marked > before.record && marked <= end.record) {
            writer->mark = marked == end.record ? writer->end : mark;
        }
    }
    add_to(&writer->copied_bytes, 0 - copied_bytes);
    writer->expected_waiters = batch.waiters + writer->next.waiters;
    writer->gather_until = now + ORR_MIN(now - start, GATHER_SECONDS);
    keep_buffers(writer, batch.first);
    if (before.record < writer->trimmed_at) {
        free_spares(writer);
    }
    wake_waiters(writer);
}

orr_status orr_writer_roll(orr_writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    while (writer->is_writing) {
        pthread_cond_wait(&writer->batch_written, &writer->mutex);
    }
    if (!writer->has_failed) {
        begin_writing(writer);
        end_writing(writer, orr_appender_roll(&writer->appender, false));
        wake_waiters(writer);
    }
    pthread_mutex_unlock(&writer->mutex);
    return orr_writer_health(writer);
}

/* Waiting */

/* Threads that commit in a loop come back just after the write that released them. Starting at once
 * would split them into two groups that take turns, each with a flush of its own. */
static bool should_gather(const orr_writer *writer)
{
    return writer->next.waiters < writer->expected_waiters && !writer->next.is_urgent &&
           orr_now() < writer->gather_until;
}

/* Called with the mutex, and releases it. */
static orr_status await(orr_writer *writer, orr_progress goal)
{
    const double start = has_reached(writer->durable, goal) ? 0 : orr_now();
    writer->next.waiters += !has_reached(writer->taken, goal);
    while (!has_reached(writer->durable, goal) && !writer->has_failed) {
        if (writer->is_writing) {
            pthread_cond_wait(&writer->batch_written, &writer->mutex);
        } else if (should_gather(writer)) {
            orr_wait_until(&writer->batch_written, &writer->mutex, writer->gather_until);
        } else {
            write_next(writer);
        }
    }
    const bool is_durable = has_reached(writer->durable, goal);
    pthread_mutex_unlock(&writer->mutex);
    if (start > 0) {
        orr_waits_add(&writer->waits, start);
    }
    return is_durable ? ORR_OK : orr_writer_health(writer);
}

orr_status orr_writer_wait(orr_writer *writer, uint64_t sequence)
{
    if (sequence <= writer->durable_sequence) {
        return ORR_OK;
    }
    pthread_mutex_lock(&writer->mutex);
    if (sequence <= writer->queued.sequence) {
        return await(writer, (orr_progress){.sequence = sequence});
    }
    ORR_TRY(await(writer, writer->queued));
    return orr_writer_health(writer);
}

orr_status orr_writer_wait_fences(orr_writer *writer, uint64_t lag)
{
    pthread_mutex_lock(&writer->mutex);
    const orr_progress queued = writer->queued;
    const uint64_t room = ORR_MAX(writer->queue_limit, QUEUED_DRAFTS * writer->largest_draft);
    const orr_progress goal = {.fences = queued.fences - ORR_MIN(lag, queued.fences),
                               .bytes = lag > 1 ? queued.bytes - ORR_MIN(room, queued.bytes) : 0};
    ORR_TRY(await(writer, goal));
    return orr_writer_health(writer);
}

orr_status orr_writer_throttle(orr_writer *writer)
{
    if (ORR_LIKELY(writer->copied_bytes <= writer->queue_limit)) {
        return ORR_OK;
    }
    pthread_mutex_lock(&writer->mutex);
    const bool next_fits = writer->next_copied_bytes <= writer->queue_limit;
    return await(writer, next_fits ? writer->taken : writer->queued);
}

void orr_writer_watch(orr_writer *writer, uint64_t record, double time)
{
    pthread_mutex_lock(&writer->mutex);
    while (writer->durable.record <= record &&
           orr_wait_until(&writer->batch_written, &writer->mutex, time)) {
    }
    pthread_mutex_unlock(&writer->mutex);
}

/* With the mutex. */
static bool find_queued(const orr_writer *writer, uint64_t number, orr_stored_record *record)
{
    uint64_t reached = writer->taken.record;
    for (const orr_log_buffer *buffer = writer->next.first; buffer != NULL; buffer = buffer->next) {
        for (orr_byte_reader in = {buffer->bytes, buffer->size, false};
             orr_record_take(&in, record);) {
            if (++reached == number) {
                return true;
            }
        }
    }
    return false;
}

orr_status orr_writer_copy_queued(orr_writer *writer, const orr_position *after, orr_bytes *bytes)
{
    orr_stored_record record;
    bytes->count = 0;
    ORR_TRY(ORR_VEC_RESERVE(writer->heap, bytes, LEAST_BUFFER));
    pthread_mutex_lock(&writer->mutex);
    const orr_position durable = writer->end.position;
    if (writer->queued.bytes - writer->taken.bytes <= LEAST_BUFFER &&
        find_queued(writer, after->record + 1, &record)) {
        memcpy(bytes->items, record.bytes, record.size);
        bytes->count = record.size;
    }
    pthread_mutex_unlock(&writer->mutex);
    if (!orr_same_timeline(after, &durable) ||
        (after->record == durable.record && !orr_position_equal(after, &durable))) {
        return ORR_FAIL(ORR_DIVERGED, "the position is not of this database's history");
    }
    return ORR_OK;
}

orr_progress orr_writer_mark(orr_writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    const orr_progress queued = writer->queued;
    writer->mark = writer->end;
    writer->mark.position.record = queued.record;
    pthread_mutex_unlock(&writer->mutex);
    return queued;
}

orr_status orr_writer_wait_mark(orr_writer *writer, orr_bookmark *mark)
{
    pthread_mutex_lock(&writer->mutex);
    ORR_TRY(await(writer, (orr_progress){.record = writer->mark.position.record}));
    pthread_mutex_lock(&writer->mutex);
    *mark = writer->mark;
    pthread_mutex_unlock(&writer->mutex);
    return orr_writer_health(writer);
}

/* The thread */

static void sleep_until_work(orr_writer *writer)
{
    writer->is_asleep = true;
    if (!orr_wait_until(&writer->work_arrived, &writer->mutex, orr_now() + IDLE_SECONDS) &&
        writer->is_asleep) {
        free_spares(writer);
    }
    while (writer->is_asleep && !writer->is_stopping) {
        pthread_cond_wait(&writer->work_arrived, &writer->mutex);
    }
}

static bool is_left_to_thread(const orr_writer *writer)
{
    return !writer->is_writing && writer->next.waiters == 0 && writer->next.first != NULL;
}

/* While records keep coming the thread looks in on a timer, so that appending need not wake it. */
static void *run(void *argument)
{
    orr_writer *writer = argument;
    pthread_mutex_lock(&writer->mutex);
    for (uint64_t seen = writer->taken.record; !writer->is_stopping;) {
        if (seen == writer->queued.record && writer->next.first == NULL) {
            sleep_until_work(writer);
            continue;
        }
        seen = writer->queued.record;
        if (!(writer->next.is_urgent && is_left_to_thread(writer))) {
            orr_wait_until(&writer->work_arrived, &writer->mutex, orr_now() + BATCH_SECONDS);
        }
        if (is_left_to_thread(writer)) {
            write_next(writer);
        }
    }
    pthread_mutex_unlock(&writer->mutex);
    return NULL;
}

/* Appending */

/* Called with the mutex, and releases it. */
static void count_record(orr_writer *writer, uint32_t kind, size_t size)
{
    const bool should_wake =
        writer->is_asleep || (kind != ORR_RECORD_COMMIT && writer->next.is_urgent);
    writer->queued.record++;
    writer->queued.sequence += kind == ORR_RECORD_COMMIT;
    writer->queued.fences += kind == ORR_RECORD_FENCE;
    writer->queued.bytes += size;
    writer->next.since = writer->next.since > 0 ? writer->next.since : orr_now();
    post_lag(writer);
    writer->is_asleep = false;
    pthread_mutex_unlock(&writer->mutex);
    if (should_wake) {
        pthread_cond_signal(&writer->work_arrived);
    }
}

static size_t most_size(const orr_stored_record *record)
{
    return ORR_RECORD_MOST_HEAD + record->note_size + record->body_size;
}

static ORR_NOINLINE orr_status make_room(orr_writer *writer, size_t size)
{
    ORR_TRY(orr_writer_health(writer));
    /* A batch that keeps growing gets larger buffers, and so fewer writes. */
    const size_t batch_bytes = writer->next_copied_bytes;
    orr_log_buffer *buffer =
        take_buffer(writer, ORR_MAX(size, ORR_MIN(batch_bytes, (size_t)GROWN_BUFFER)));
    if (buffer == NULL) {
        return ORR_NO_MEMORY;
    }
    queue_buffer(writer, buffer);
    return ORR_OK;
}

static ORR_NOINLINE void move_body(uint8_t *to, uint8_t *from, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = ORR_MIN(size - done, (size_t)ORR_VACATE_STEP);
        memcpy(to + done, from + done, step);
        orr_vacate(from, from, done + step);
    }
}

/* `given_up` is the record's body, or NULL if that must stay as it is. */
ORR_INLINE orr_status append(orr_writer *writer, const orr_stored_record *record, uint8_t *given_up)
{
    pthread_mutex_lock(&writer->mutex);
    orr_log_buffer *buffer = writer->next.last;
    if (buffer == NULL || buffer->capacity - buffer->size < most_size(record)) {
        const orr_status status = make_room(writer, most_size(record));
        if (status != ORR_OK) {
            pthread_mutex_unlock(&writer->mutex);
            return status;
        }
        buffer = writer->next.last;
    }
    uint8_t *start = buffer->bytes + buffer->size;
    uint8_t *body = orr_record_put_head(record, start);
    if (ORR_UNLIKELY(record->body_size >= ORR_VACATE_FROM) && given_up != NULL) {
        move_body(body, given_up, record->body_size);
        if (record->body_size >= ONE_OFF_BUFFER) {
            writer->trimmed_at = writer->queued.record + 1;
        }
    } else {
        memcpy(body, record->body, record->body_size);
    }
    const size_t size = (size_t)(body - start) + record->body_size;
    buffer->size += size;
    writer->next_copied_bytes += size;
    add_to(&writer->copied_bytes, size);
    count_record(writer, record->kind, size);
    return ORR_OK;
}

orr_status orr_writer_append(orr_writer *writer, const orr_stored_record *record)
{
    return append(writer, record, NULL);
}

orr_status orr_writer_move(orr_writer *writer, const orr_stored_record *record, orr_bytes *body)
{
    ORR_ASSERT(record->body == body->items);
    return append(writer, record, body->items);
}

orr_status orr_writer_draft(orr_writer *writer, const orr_stored_record *record,
                            orr_log_buffer **draft, uint8_t **body)
{
    ORR_TRY(orr_writer_health(writer));
    pthread_mutex_lock(&writer->mutex);
    *draft = take_buffer(writer, most_size(record));
    pthread_mutex_unlock(&writer->mutex);
    if (*draft == NULL) {
        return ORR_NO_MEMORY;
    }
    *body = orr_record_put_head(record, (*draft)->bytes);
    (*draft)->size = (size_t)(*body - (*draft)->bytes) + record->body_size;
    return ORR_OK;
}

void orr_writer_submit(orr_writer *writer, orr_log_buffer *draft, uint32_t kind)
{
    const size_t size = draft->size;
    orr_log_buffer *last;
    pthread_mutex_lock(&writer->mutex);
    writer->largest_draft = ORR_MAX(size, writer->largest_draft / 2);
    if (writer->has_failed) {
        keep_buffers(writer, draft);
    } else if ((last = writer->next.last) != NULL && size < LEAST_BUFFER &&
               last->capacity - last->size >= size) {
        /* Small ones share a buffer, so that the memory of a long queue follows its bytes. */
        memcpy(last->bytes + last->size, draft->bytes, size);
        last->size += size;
        keep_buffers(writer, draft);
    } else {
        queue_buffer(writer, draft);
    }
    writer->next.is_urgent = !writer->has_failed;
    count_record(writer, kind, size);
}

void orr_writer_trim(orr_writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    free_spares(writer);
    writer->trimmed_at = writer->queued.record;
    pthread_mutex_unlock(&writer->mutex);
}

orr_writer_state orr_writer_get_state(orr_writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    const orr_writer_state state = {writer->end, writer->writes.count, writer->queued.bytes,
                                    writer->lag.bytes};
    pthread_mutex_unlock(&writer->mutex);
    return state;
}

static void destroy(orr_writer *writer)
{
    free_spares(writer);
    pthread_cond_destroy(&writer->batch_written);
    pthread_cond_destroy(&writer->work_arrived);
    pthread_mutex_destroy(&writer->mutex);
}

orr_status orr_writer_start(orr_writer *writer)
{
    writer->end = orr_appender_end(&writer->appender);
    writer->queued =
        (orr_progress){writer->end.position.record, writer->end.position.sequence, 0, 0};
    writer->taken = writer->durable = writer->queued;
    writer->durable_sequence = writer->queued.sequence;
    orr_condition_init(&writer->work_arrived);
    orr_condition_init(&writer->batch_written);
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
