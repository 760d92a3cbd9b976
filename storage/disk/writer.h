/* The queue of records, and the writing of it.
 *
 * All that is queued is one batch, and a batch is one frame. One thread at a time writes a batch,
 * while the next one gathers. A thread that waits for records writes them itself, which saves two
 * hand-offs on every durable commit. The writer's own thread takes the batches that nobody waits
 * for.
 *
 * What always holds: nothing counts as durable before its flush, and after a failure nothing more
 * is written or acknowledged.
 *
 * The caller serialises appending and marking, whose order is the order on disk; neither waits for
 * the disk. Any thread may make any other call. Those marked "waits" may write to the disk
 * themselves: hold no lock around them. No thread holds the mutex while it is on the disk. */
#ifndef ORR_STORAGE_DISK_WRITER_H
#define ORR_STORAGE_DISK_WRITER_H

#include "base/log.h"
#include "base/waits.h"
#include "storage/disk/appender.h"

/* A point in the order of what was queued. */
typedef struct orr_progress {
    uint64_t record;
    uint64_t sequence;
    uint64_t fences; /* Since the opening, as are the bytes. */
    uint64_t bytes;
} orr_progress;

typedef struct orr_write_batch {
    orr_log_buffer *first;
    orr_log_buffer *last;
    size_t waiters;
    double since;   /* When its first record was queued, or 0. */
    bool is_urgent; /* It has a draft, which is not held back for more to gather. */
} orr_write_batch;

/* What is queued and not yet durable. */
typedef struct orr_writer_lag {
    _Atomic uint64_t commits;
    _Atomic uint64_t fences;
    _Atomic uint64_t bytes;
    _Atomic double since; /* When the first of it was queued, on the clock of orr_now(), or 0. */
} orr_writer_lag;

enum { ORR_SPARE_BUFFERS = 8 };

typedef struct orr_writer {
    orr_heap *heap;
    orr_logger logger;
    uint64_t queue_limit;
    pthread_t thread;
    orr_appender appender; /* Belongs to the thread that is writing. */

    pthread_mutex_t mutex;
    pthread_cond_t work_arrived;
    pthread_cond_t batch_written;
    orr_write_batch next;
    orr_progress queued;    /* The end of `next`. */
    orr_progress taken;     /* Its start. */
    orr_progress durable;   /* Behind `taken` while a batch is being written, or once one failed. */
    orr_bookmark end;       /* Of what is durable. */
    orr_bookmark mark;      /* Whole once its record is durable. */
    uint64_t largest_draft; /* Of the last few. */
    bool is_writing;
    bool is_asleep; /* The thread has no timer running, and must be told of a record. */
    bool is_stopping;
    size_t expected_waiters; /* As many as there were at the end of the last write. */
    double gather_until;
    orr_log_buffer *spares[ORR_SPARE_BUFFERS]; /* The newest first. */
    uint64_t trimmed_at; /* A batch with this record, or an earlier one, leaves no spares. */
    orr_failure failure; /* Never changes once `has_failed`. */

    /* Written under the mutex, and read without it. */
    atomic_bool has_failed;
    atomic_bool is_failure_logged;
    _Atomic uint64_t durable_sequence;
    _Atomic uint64_t copied_bytes; /* Of unwritten records, less the drafts. */
    uint64_t next_copied_bytes;
    orr_writer_lag lag;
    orr_waits waits;  /* Of callers, for a flush. */
    orr_waits writes; /* The flushes themselves. */
} orr_writer;

/* `writer` is zeroed but for its heap, logger, queue limit and an appender that is open. */
orr_status orr_writer_start(orr_writer *writer);

/* Writes what is queued, frees all that the writer holds but the appender, and gives its health. */
orr_status orr_writer_stop(orr_writer *writer);

/* ORR_OK, or for ever ORR_IO or ORR_FULL. It costs one load. */
orr_status orr_writer_health(const orr_writer *writer);

/* Ends all writing, for a failure elsewhere in the folder that has set the thread's message. */
void orr_writer_fail(orr_writer *writer, orr_status status);

/* Queues a copy of a record. On failure nothing is queued.
 * Statuses: ORR_NO_MEMORY, and those of orr_writer_health(). */
orr_status orr_writer_append(orr_writer *writer, const orr_stored_record *record);

/* The same for a record whose body is `body`, which holds nothing of use after a success. */
orr_status orr_writer_move(orr_writer *writer, const orr_stored_record *record, orr_bytes *body);

/* The same for a large record, without the copy. A draft has all but the body, which the caller
 * then writes at `*body`, and submits before anything else is appended. */
orr_status orr_writer_draft(orr_writer *writer, const orr_stored_record *record,
                            orr_log_buffer **draft, uint8_t **body);
void orr_writer_submit(orr_writer *writer, orr_log_buffer *draft, uint32_t kind);

/* Returns once the copied records that are unwritten are within the limit. Waits. */
orr_status orr_writer_throttle(orr_writer *writer);

/* Returns once the commit `sequence` is durable. With ORR_EVERYTHING, or any number not yet given
 * out, that is every record so far. Waits. */
orr_status orr_writer_wait(orr_writer *writer, uint64_t sequence);

/* Returns once at most `lag` fences are not durable, and fewer than that if they take much memory.
 * Gives the health. Waits. */
orr_status orr_writer_wait_fences(orr_writer *writer, uint64_t lag);

/* Waits until a record after `record` is durable, or until `time` on the clock of orr_now(). */
void orr_writer_watch(orr_writer *writer, uint64_t record, double time);

/* Replaces `bytes` with the record after `after`, if that is in the next batch and the batch is
 * small, and otherwise empties it. Statuses: ORR_DIVERGED. */
orr_status orr_writer_copy_queued(orr_writer *writer, const orr_position *after, orr_bytes *bytes);

/* Marks the last record so far, in place of the last mark. Gives how far the queue has come. */
orr_progress orr_writer_mark(orr_writer *writer);

/* Returns once the marked record is durable. Waits. */
orr_status orr_writer_wait_mark(orr_writer *writer, orr_bookmark *mark);

/* Starts a new segment in a new file, after all that is durable. Waits. */
orr_status orr_writer_roll(orr_writer *writer);

/* Frees the spare buffers, and those of the records so far once they are written. */
void orr_writer_trim(orr_writer *writer);

typedef struct orr_writer_state {
    orr_bookmark end; /* Of what is durable. */
    uint64_t flushes;
    uint64_t logged_bytes;
    uint64_t queued_bytes;
} orr_writer_state;

orr_writer_state orr_writer_get_state(orr_writer *writer);

#endif
