#include "storage/disk/checkpointer.h"

#include "base/cpu.h"
#include "base/thread.h"
#include "storage/disk/new_file.h"

#define IDLE_SECONDS 2.0 /* With no checkpoint for this long, its memory is freed. */

static void publish_figures(orr_checkpointer *checkpointer)
{
    checkpointer->world_bytes = checkpointer->archive.head.blocks.bytes;
    checkpointer->retention_bytes = checkpointer->archive.head.retention.bytes;
}

/* Passes on the status of a change to the archive, whose failure is that of the whole store. */
static orr_status settle(orr_checkpointer *checkpointer, orr_status status)
{
    publish_figures(checkpointer);
    if (status == ORR_OK) {
        return ORR_OK;
    }
    orr_writer_fail(checkpointer->writer, status);
    return orr_writer_health(checkpointer->writer);
}

/* Tidying that runs out of memory has changed nothing that matters, and is done the next time. */
static orr_status tidy(orr_checkpointer *checkpointer, bool keeps_spares)
{
    const orr_status status = orr_archive_tidy(&checkpointer->archive, keeps_spares);
    return status == ORR_NO_MEMORY ? status : settle(checkpointer, status);
}

static orr_status write_checkpoint(orr_checkpointer *checkpointer)
{
    orr_archive *archive = &checkpointer->archive;
    orr_head head = archive->head;
    head.date = checkpointer->date;
    head.is_sealed = checkpointer->seals;
    ORR_TRY(orr_writer_wait_mark(checkpointer->writer, &head.last));
    orr_checkpoint_sort(&checkpointer->changes);
    ORR_TRY(settle(checkpointer, orr_archive_store(archive, &checkpointer->changes, &head)));
    archive->interval = checkpointer->progress.bytes - checkpointer->stored_at_bytes;
    checkpointer->stored_at_bytes = checkpointer->progress.bytes;
    return tidy(checkpointer, !head.is_sealed);
}

static void set_idle(orr_checkpointer *checkpointer)
{
    if (checkpointer->is_trimmed) {
        orr_checkpoint_free(&checkpointer->changes);
    } else {
        orr_checkpoint_clear(&checkpointer->changes);
    }
    checkpointer->is_trimmed = false;
    checkpointer->stage = ORR_CHECKPOINT_IDLE;
    checkpointer->is_busy = false;
    pthread_cond_broadcast(&checkpointer->changed);
}

static void *run(void *argument)
{
    orr_checkpointer *checkpointer = argument;
    pthread_mutex_lock(&checkpointer->mutex);
    while (checkpointer->stage == ORR_CHECKPOINT_WRITING || !checkpointer->is_stopping) {
        if (checkpointer->stage == ORR_CHECKPOINT_WRITING) {
            pthread_mutex_unlock(&checkpointer->mutex);
            pthread_mutex_lock(&checkpointer->archive_mutex);
            write_checkpoint(checkpointer);
            pthread_mutex_unlock(&checkpointer->archive_mutex);
            pthread_mutex_lock(&checkpointer->mutex);
            checkpointer->count++;
            set_idle(checkpointer);
        } else if (checkpointer->stage == ORR_CHECKPOINT_BUILDING ||
                   checkpointer->changes.slabs.count == 0) {
            pthread_cond_wait(&checkpointer->changed, &checkpointer->mutex);
        } else if (!orr_wait_until(&checkpointer->changed, &checkpointer->mutex,
                                   orr_now() + IDLE_SECONDS) &&
                   checkpointer->stage == ORR_CHECKPOINT_IDLE) {
            orr_checkpoint_free(&checkpointer->changes);
        }
    }
    pthread_mutex_unlock(&checkpointer->mutex);
    return NULL;
}

static void destroy(orr_checkpointer *checkpointer)
{
    orr_checkpoint_free(&checkpointer->changes);
    pthread_cond_destroy(&checkpointer->changed);
    pthread_mutex_destroy(&checkpointer->mutex);
    pthread_mutex_destroy(&checkpointer->archive_mutex);
}

orr_status orr_checkpointer_start(orr_checkpointer *checkpointer)
{
    checkpointer->changes.heap = checkpointer->archive.heap;
    publish_figures(checkpointer);
    pthread_mutex_init(&checkpointer->archive_mutex, NULL);
    pthread_mutex_init(&checkpointer->mutex, NULL);
    orr_condition_init(&checkpointer->changed);
    const orr_status status =
        orr_thread_start(&checkpointer->thread, "orrery-chkpoint", run, checkpointer);
    if (status != ORR_OK) {
        destroy(checkpointer);
    }
    return status;
}

void orr_checkpointer_stop(orr_checkpointer *checkpointer)
{
    pthread_mutex_lock(&checkpointer->mutex);
    checkpointer->is_stopping = true;
    pthread_cond_broadcast(&checkpointer->changed);
    pthread_mutex_unlock(&checkpointer->mutex);
    pthread_join(checkpointer->thread, NULL);
    destroy(checkpointer);
}

orr_checkpoint *orr_checkpointer_begin(orr_checkpointer *checkpointer)
{
    pthread_mutex_lock(&checkpointer->mutex);
    const bool is_free = checkpointer->stage == ORR_CHECKPOINT_IDLE;
    if (is_free) {
        checkpointer->stage = ORR_CHECKPOINT_BUILDING;
        checkpointer->is_busy = true;
    }
    pthread_mutex_unlock(&checkpointer->mutex);
    return is_free ? &checkpointer->changes : NULL;
}

void orr_checkpointer_abandon(orr_checkpointer *checkpointer)
{
    pthread_mutex_lock(&checkpointer->mutex);
    set_idle(checkpointer);
    pthread_mutex_unlock(&checkpointer->mutex);
}

void orr_checkpointer_submit(orr_checkpointer *checkpointer, orr_record_date date, bool seals)
{
    checkpointer->progress = orr_writer_mark(checkpointer->writer);
    checkpointer->date = date;
    checkpointer->seals = seals;
    pthread_mutex_lock(&checkpointer->mutex);
    checkpointer->stage = ORR_CHECKPOINT_WRITING;
    pthread_cond_broadcast(&checkpointer->changed);
    pthread_mutex_unlock(&checkpointer->mutex);
}

orr_status orr_checkpointer_wait(orr_checkpointer *checkpointer)
{
    pthread_mutex_lock(&checkpointer->mutex);
    for (const uint64_t count = checkpointer->count;
         checkpointer->stage != ORR_CHECKPOINT_IDLE && checkpointer->count == count;) {
        pthread_cond_wait(&checkpointer->changed, &checkpointer->mutex);
    }
    pthread_mutex_unlock(&checkpointer->mutex);
    return orr_writer_health(checkpointer->writer);
}

void orr_checkpointer_trim(orr_checkpointer *checkpointer)
{
    pthread_mutex_lock(&checkpointer->mutex);
    checkpointer->is_trimmed = true;
    if (checkpointer->stage == ORR_CHECKPOINT_IDLE) {
        set_idle(checkpointer);
    }
    pthread_mutex_unlock(&checkpointer->mutex);
}

orr_status orr_checkpointer_retain(orr_checkpointer *checkpointer, orr_keep retention)
{
    pthread_mutex_lock(&checkpointer->archive_mutex);
    orr_head head = checkpointer->archive.head;
    head.retention = retention;
    orr_status status = orr_writer_health(checkpointer->writer);
    status = status == ORR_OK ? orr_archive_prepare_to_retain(&checkpointer->archive, retention)
                              : status;
    if (status == ORR_OK) {
        status = settle(checkpointer,
                        orr_archive_store(&checkpointer->archive, &(orr_checkpoint){0}, &head));
    }
    status = status == ORR_OK ? tidy(checkpointer, true) : status;
    pthread_mutex_unlock(&checkpointer->archive_mutex);
    return status;
}

static orr_status compact(orr_checkpointer *checkpointer)
{
    orr_archive *archive = &checkpointer->archive;
    orr_head head;
    ORR_TRY(orr_writer_health(checkpointer->writer));
    /* The segments first, since the copy may need their room. */
    ORR_TRY(tidy(checkpointer, false));
    ORR_TRY(orr_copy_data_file(archive->heap, archive->segments->folder, &head));
    return settle(checkpointer, orr_archive_adopt_copy(archive, &head));
}

orr_status orr_checkpointer_compact(orr_checkpointer *checkpointer)
{
    pthread_mutex_lock(&checkpointer->archive_mutex);
    const orr_status status = compact(checkpointer);
    pthread_mutex_unlock(&checkpointer->archive_mutex);
    return status;
}
