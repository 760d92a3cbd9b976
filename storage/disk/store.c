#include "storage/disk/store.h"

#include "base/cpu.h"
#include "storage/disk/folder.h"
#include "storage/disk/new_file.h"
#include "storage/disk/tip.h"
#include "storage/disk/update.h"

#include <fcntl.h>

#define DEFAULT_QUEUE_BYTES ((uint64_t)16 << 20)

enum { FIRST_SEGMENT = 256 << 10, SMALLEST_SEGMENT = 4096 };

/* Refuses a folder that is not a database and is not to become one, and changes nothing in it. */
static orr_status admit(orr_heap *heap, const char *folder, bool may_create, bool *is_to_create)
{
    orr_folder_content content;
    orr_head head;
    ORR_TRY(orr_folder_inspect(folder, &content));
    *is_to_create = content == ORR_FOLDER_EMPTY || content == ORR_FOLDER_UNFINISHED;
    switch (content) {
    case ORR_FOLDER_EMPTY:
    case ORR_FOLDER_UNFINISHED:
        return may_create ? ORR_OK : ORR_FAIL(ORR_NOT_FOUND, "%s holds no database", folder);
    case ORR_FOLDER_DATABASE:
        return ORR_OK;
    case ORR_FOLDER_LOST_DATA:
        return ORR_DAMAGED(&((orr_file){.folder = folder, .name = {ORR_DATA_FILE}}),
                           "it is missing");
    case ORR_FOLDER_BARE_DATA: {
        const orr_status status = orr_data_file_head(heap, folder, ORR_DATA_FILE, &head);
        if (status != ORR_CORRUPT) {
            return status;
        }
        break;
    }
    case ORR_FOLDER_FOREIGN:
        break;
    }
    return ORR_FAIL(ORR_NOT_DATABASE, "%s is not an Orrery database: it holds other files", folder);
}

static orr_status claim(orr_heap *heap, orr_store *store, bool may_create)
{
    const char *folder = store->folder.text;
    bool is_to_create;
    ORR_TRY(admit(heap, folder, may_create, &is_to_create));
    ORR_TRY(orr_writer_lock_take(&store->lock, folder));
    /* The last writer may have been killed between a rename and its flush. */
    return is_to_create ? orr_create_data_file(folder) : orr_folder_flush(folder);
}

static orr_status open_folder(orr_heap *heap, orr_store *store, const char *path, uint32_t flags)
{
    bool unused;
    if (flags & ORR_OPEN_READ_ONLY) {
        ORR_TRY(orr_folder_find(path, NULL, &store->folder));
        return admit(heap, store->folder.text, false, &unused);
    }
    ORR_TRY(orr_folder_find(path, flags & ORR_OPEN_CREATE ? &unused : NULL, &store->folder));
    int folder_lock;
    ORR_TRY(orr_folder_lock(store->folder.text, &folder_lock));
    const orr_status status = claim(heap, store, flags & ORR_OPEN_CREATE);
    orr_folder_unlock(folder_lock);
    return status;
}

/* Nothing here can fail, so closing can always follow. */
static void wire_parts(orr_store *store, orr_heap *heap, const orr_store_options *options)
{
    /* A segment is no larger than the log between two checkpoints is asked to be. */
    const uint64_t wanted = options->journal_bytes > 0 ? options->journal_bytes : FIRST_SEGMENT;
    const uint64_t least = ORR_MIN(ORR_MAX(wanted, SMALLEST_SEGMENT), FIRST_SEGMENT);
    store->segments = (orr_segments){.folder = store->folder.text,
                                     .tip = &store->tip,
                                     .least_size = least,
                                     .mutex = PTHREAD_MUTEX_INITIALIZER,
                                     .size = least};
    orr_writer *writer = &store->writer;
    writer->heap = heap;
    writer->logger = options->logger;
    writer->queue_limit = options->queue_bytes > 0 ? options->queue_bytes : DEFAULT_QUEUE_BYTES;
    writer->appender.segments = &store->segments;
    store->checkpointer.writer = writer;
    store->checkpointer.archive = (orr_archive){.heap = heap,
                                                .logger = &writer->logger,
                                                .segments = &store->segments,
                                                .file_limit = options->map_bytes,
                                                .backlog = options->backlog_bytes};
}

orr_status orr_store_open(orr_heap *heap, const char *path, const orr_store_options *options,
                          orr_store **store)
{
    *store = ORR_NEW(heap, orr_store);
    if (*store == NULL) {
        return ORR_NO_MEMORY;
    }
    wire_parts(*store, heap, options);
    const orr_status status = open_folder(heap, *store, path, options->flags);
    if (status != ORR_OK) {
        orr_store_close(*store);
        *store = NULL;
    }
    return status;
}

orr_reader orr_store_reader(orr_heap *heap, const orr_store *store)
{
    return (orr_reader){.heap = heap,
                        .folder = store->folder.text,
                        .is_writers = orr_file_is_open(&store->lock.file)};
}

orr_status orr_store_upgrade(orr_store *store, orr_reader *loaded, const orr_checkpoint *changes,
                             uint64_t tick)
{
    orr_head *head = &loaded->data.head;
    orr_position *position = &loaded->cursor.position;
    ORR_TRY(orr_position_start(position));
    head->last.position = *position;
    head->date = loaded->date = (orr_record_date){tick + 1, orr_wall_clock()};
    orr_file file;
    ORR_TRY(orr_file_open(&file, store->folder.text, ORR_DATA_FILE, O_RDWR));
    const orr_status status =
        orr_update(&file, store->checkpointer.archive.file_limit, changes, head);
    orr_file_close(&file);
    return status;
}

/* Finds or makes the end of the log, and leaves a head that says that more may follow. */
static orr_status open_log(orr_store *store, const orr_cursor *end)
{
    orr_archive *archive = &store->checkpointer.archive;
    orr_appender *appender = &store->writer.appender;
    orr_head head = archive->head;
    memcpy(appender->uuid, head.uuid, sizeof head.uuid);
    ORR_TRY(orr_archive_survey(archive, end->lacks_log ? 0 : end->place.segment));
    if (end->lacks_log) {
        ORR_TRY(orr_appender_begin(appender, head.last.place.segment + 1, &end->position));
        head.last = orr_appender_end(appender);
    } else {
        ORR_TRY(orr_appender_resume(appender, end));
    }
    if (end->lacks_log || head.is_sealed) {
        head.is_sealed = 0;
        ORR_TRY(orr_archive_store(archive, &(orr_checkpoint){0}, &head));
    }
    ORR_TRY(orr_folder_provide(&store->tip, store->folder.text, ORR_TIP_FILE));
    ORR_TRY(orr_tip_publish(&store->tip, &end->position));
    orr_file_pin(&store->tip, ORR_WRITER_PIN);
    /* A copy has the setting but no base, and must get one before its checkpoint is overwritten. */
    return orr_archive_tidy(archive, true);
}

orr_status orr_store_start(orr_store *store, const orr_reader *loaded)
{
    ORR_ASSERT(loaded->data.head.version == ORR_FORMAT_VERSION);
    orr_writer_lock_drop_flock(&store->lock);
    ORR_TRY(orr_archive_open(&store->checkpointer.archive, &loaded->data.head));
    ORR_TRY(open_log(store, &loaded->cursor));
    ORR_TRY(orr_writer_start(&store->writer));
    const orr_status status = orr_checkpointer_start(&store->checkpointer);
    store->is_started = status == ORR_OK;
    if (status != ORR_OK) {
        orr_writer_stop(&store->writer);
    }
    return status;
}

orr_status orr_store_close(orr_store *store)
{
    if (store == NULL) {
        return ORR_OK;
    }
    orr_status status = ORR_OK;
    if (store->is_started) {
        orr_checkpointer_stop(&store->checkpointer);
        status = orr_writer_stop(&store->writer);
    }
    orr_appender_close(&store->writer.appender);
    orr_archive_close(&store->checkpointer.archive);
    orr_file_close(&store->tip);
    pthread_mutex_destroy(&store->segments.mutex);
    orr_writer_lock_release(&store->lock);
    orr_free(store);
    return status;
}
