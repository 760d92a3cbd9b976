/* Writing checkpoints in the background, one at a time, and the other work on the archive.
 *
 * A checkpoint is written only once the log is durable up to it. A failure fails the writer.
 *
 * The caller serialises beginning and submitting with appending. Any thread may make any other
 * call. */
#ifndef ORR_STORAGE_DISK_CHECKPOINTER_H
#define ORR_STORAGE_DISK_CHECKPOINTER_H

#include "storage/disk/archive.h"
#include "storage/disk/writer.h"

typedef struct orr_checkpointer {
    orr_writer *writer;
    pthread_t thread;

    pthread_mutex_t archive_mutex; /* Held while on the disk. */
    orr_archive archive;
    uint64_t stored_at_bytes; /* Of log, as of the last checkpoint. */

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    enum { ORR_CHECKPOINT_IDLE, ORR_CHECKPOINT_BUILDING, ORR_CHECKPOINT_WRITING } stage;
    orr_checkpoint changes; /* These four belong to whoever the stage names. */
    orr_progress progress;
    orr_record_date date;
    bool seals;
    bool is_trimmed; /* The checkpoint under way leaves no memory for the next. */
    bool is_stopping;

    /* Read with no lock. */
    atomic_bool is_busy;
    _Atomic uint64_t count; /* Written since the opening. */
    _Atomic uint64_t world_bytes;
    _Atomic uint64_t retention_bytes;
} orr_checkpointer;

/* `checkpointer` is zeroed but for its writer and an archive that is open. */
orr_status orr_checkpointer_start(orr_checkpointer *checkpointer);

/* Finishes the checkpoint under way, and frees all but the archive. */
void orr_checkpointer_stop(orr_checkpointer *checkpointer);

/* An empty checkpoint to fill, or NULL while the last is still being written. */
orr_checkpoint *orr_checkpointer_begin(orr_checkpointer *checkpointer);
void orr_checkpointer_abandon(orr_checkpointer *checkpointer);

/* It covers every record so far, of which the last has `date`. If it `seals`, none will follow. */
void orr_checkpointer_submit(orr_checkpointer *checkpointer, orr_record_date date, bool seals);

/* Returns once the checkpoint under way, if there is one, is written, and gives the health. */
orr_status orr_checkpointer_wait(orr_checkpointer *checkpointer);

/* Frees the memory that is kept for the next checkpoint, at once or after the one under way. */
void orr_checkpointer_trim(orr_checkpointer *checkpointer);

/* Stores the setting, and acts on it. Waits. */
orr_status orr_checkpointer_retain(orr_checkpointer *checkpointer, orr_keep retention);

/* Rewrites the data file, and removes the spent segments. Waits. */
orr_status orr_checkpointer_compact(orr_checkpointer *checkpointer);

#endif
