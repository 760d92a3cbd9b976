/* The queue of records and checkpoints, and the writing of it.
 *
 * All that is queued is one batch, and a batch is one LMDB transaction. One thread at a time writes
 * a batch, while the next one gathers. A thread that waits for records writes them itself, which
 * saves two hand-offs on every durable commit. The writer's own thread takes the batches that have
 * a checkpoint or that nobody waits for. No thread holds the mutex while it is on the disk. */
#ifndef ORR_STORAGE_DISK_WRITER_H
#define ORR_STORAGE_DISK_WRITER_H

#include "storage/disk/edits.h"

#include <pthread.h>

/* A point in the order of what was queued. */
typedef struct orr_progress {
    uint64_t sequence;
    uint64_t checkpoints;
} orr_progress;

typedef struct orr_write_batch {
    bool has_checkpoint;
    uint64_t checkpoint_sequence;
    orr_edits edits;
    orr_buffers journal; /* The records after the checkpoint. All but the last buffer are full. */
    uint64_t journal_bytes;
    size_t waiters;
} orr_write_batch;

typedef struct orr_writer {
    orr_heap *heap;
    orr_logger logger;
    uint64_t queue_limit;
    pthread_t thread;
    orr_update update; /* Belongs to the thread that is writing. */
    void *anchor;      /* Belongs to the writer's thread. */

    pthread_mutex_t mutex;
    pthread_cond_t work_arrived;
    pthread_cond_t batch_written;
    orr_write_batch next;
    orr_progress queued;  /* The end of `next`. */
    orr_progress taken;   /* Its start. */
    orr_progress durable; /* Behind `taken` while a batch is being written, or once one failed. */
    bool is_writing;
    bool is_asleep; /* The thread has no timer running, and must be told of a record. */
    bool is_stopping;
    size_t expected_waiters; /* As many as there were at the end of the last write. */
    double gather_until;
    uint64_t disk_commits;
    uint64_t writing_block_bytes;
    orr_spares block_spares;
    orr_spares journal_spares;
    orr_failure failure; /* Never changes once `has_failed`. */

    /* Written under the mutex, and read without it. */
    atomic_bool has_failed;
    _Atomic uint64_t durable_sequence;
    _Atomic uint64_t journal_bytes;
    _Atomic uint64_t unwritten_bytes; /* Of records. */
} orr_writer;

/* `writer` is zeroed but for its heap, logger, queue limit and update. */
orr_status orr_writer_start(orr_writer *writer);

/* Writes what is queued, frees all that the writer holds, and gives its health. */
orr_status orr_writer_stop(orr_writer *writer);

/* These do what store.h says of the calls of like names. */
orr_status orr_writer_health(const orr_writer *writer);
orr_status orr_writer_append(orr_writer *writer, const void *journal_record, size_t size,
                             uint64_t *sequence);
orr_status orr_writer_throttle(orr_writer *writer);
orr_status orr_writer_wait(orr_writer *writer, uint64_t sequence);
orr_status orr_writer_wait_checkpoints(orr_writer *writer, uint64_t lag);
void orr_writer_get_stats(orr_writer *writer, orr_store_stats *stats);

/* Moves the buffers of written checkpoints into `spares`. */
void orr_writer_lend_spares(orr_writer *writer, orr_spares *spares);

/* Queues sorted edits as a checkpoint, and takes back `spares`. Both are emptied. */
void orr_writer_submit(orr_writer *writer, orr_edits *edits, orr_spares *spares);

#endif
