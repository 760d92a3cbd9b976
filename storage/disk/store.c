/* Opening and closing, and the calls that pass on to the writer. */
#include "storage/disk/new_file.h"
#include "storage/disk/store_internal.h"

#include <string.h>
#include <sys/stat.h>

#define DEFAULT_MAP_BYTES ((uint64_t)32 << 30)
#define DEFAULT_QUEUE_BYTES ((uint64_t)16 << 20)

/* Refuses a folder that is not a database and is not to become one, and changes nothing in it. */
static orr_status admit(orr_store *store, bool may_create)
{
    const char *folder = store->folder.text;
    orr_folder_content content;
    ORR_TRY(orr_folder_inspect(folder, &content));
    switch (content) {
    case ORR_FOLDER_EMPTY:
    case ORR_FOLDER_UNFINISHED:
        store->was_created = may_create;
        return may_create ? ORR_OK : ORR_FAIL(ORR_NOT_FOUND, "%s holds no database", folder);
    case ORR_FOLDER_DATABASE:
        return ORR_OK;
    case ORR_FOLDER_LOST_DATA:
        return ORR_DAMAGED(folder, "it is missing");
    case ORR_FOLDER_BARE_DATA: {
        const orr_status status = orr_env_probe(store->heap, folder);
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

static orr_status claim_for_writing(orr_store *store)
{
    ORR_TRY(orr_folder_lock_writer(store->folder.text, &store->writer_lock));
    /* A creation may have been killed between its rename and its flush. */
    return store->was_created ? orr_store_create(&store->folder)
                              : orr_folder_flush(store->folder.text);
}

static orr_status open_folder(orr_store *store, const char *path, uint32_t flags)
{
    const bool writes = !(flags & ORR_OPEN_READ_ONLY);
    const bool may_create = writes && (flags & ORR_OPEN_CREATE);
    bool made;
    ORR_TRY(orr_folder_find(path, may_create ? &made : NULL, &store->folder));
    int folder_lock;
    ORR_TRY(orr_folder_lock(store->folder.text, &folder_lock));
    orr_status status = admit(store, may_create);
    if (status == ORR_OK && writes) {
        status = claim_for_writing(store);
    }
    orr_folder_release(&folder_lock);
    return status;
}

static orr_status start_writer(orr_store *store, const orr_store_options *options,
                               const orr_head *head)
{
    orr_writer *writer = ORR_NEW(store->heap, orr_writer);
    if (writer == NULL) {
        return ORR_NO_MEMORY;
    }
    writer->heap = store->heap;
    writer->logger = options->logger;
    writer->queue_limit = options->queue_bytes != 0 ? options->queue_bytes : DEFAULT_QUEUE_BYTES;
    writer->update = (orr_update){.lmdb = store->lmdb, .folder = store->folder.text, .head = *head};
    const orr_status status = orr_writer_start(writer);
    if (status == ORR_OK) {
        store->writer = writer;
    } else {
        orr_free(writer);
    }
    return status;
}

static orr_status open_store(orr_store *store, const char *path, const orr_store_options *options)
{
    const char *folder = store->folder.text;
    ORR_TRY(open_folder(store, path, options->flags));
    ORR_TRY(orr_env_acquire(folder, &store->env));
    if (store->writer_lock != ORR_NO_FILE) {
        const uint64_t map_bytes = options->map_bytes != 0 ? options->map_bytes : DEFAULT_MAP_BYTES;
        ORR_TRY(orr_env_start_writing(store->env, folder, map_bytes, &store->lmdb));
    }
    orr_env_reader reader;
    ORR_TRY(orr_env_read_begin(store->env, store->heap, folder, &reader));
    const orr_head head = reader.head;
    orr_env_read_end(&reader);
    memcpy(store->uuid, head.uuid, sizeof store->uuid);
    return store->lmdb != NULL ? start_writer(store, options, &head) : ORR_OK;
}

orr_status orr_store_open(orr_heap *heap, const char *path, const orr_store_options *options,
                          orr_store **store)
{
    *store = ORR_NEW(heap, orr_store);
    if (*store == NULL) {
        return ORR_NO_MEMORY;
    }
    (*store)->heap = heap;
    (*store)->writer_lock = ORR_NO_FILE;
    const orr_status status = open_store(*store, path, options);
    if (status != ORR_OK) {
        orr_store_close(*store);
        *store = NULL;
    }
    return status;
}

orr_status orr_store_close(orr_store *store)
{
    if (store == NULL) {
        return ORR_OK;
    }
    const orr_status status = store->writer != NULL ? orr_writer_stop(store->writer) : ORR_OK;
    orr_free(store->writer);
    if (store->lmdb != NULL) {
        orr_env_stop_writing(store->env);
    }
    orr_env_release(store->env);
    orr_folder_release(&store->writer_lock);
    orr_free(store);
    return status;
}

const char *orr_store_path(const orr_store *store)
{
    return store->folder.text;
}

const uint8_t *orr_store_uuid(const orr_store *store)
{
    return store->uuid;
}

orr_status orr_store_append(orr_store *store, const void *journal_record, size_t size,
                            uint64_t *sequence)
{
    return orr_writer_append(store->writer, journal_record, size, sequence);
}

orr_status orr_store_throttle(orr_store *store)
{
    return store->writer != NULL ? orr_writer_throttle(store->writer) : ORR_OK;
}

orr_status orr_store_wait(orr_store *store, uint64_t sequence)
{
    return store->writer != NULL ? orr_writer_wait(store->writer, sequence) : ORR_OK;
}

orr_status orr_store_wait_checkpoints(orr_store *store, uint64_t lag)
{
    return store->writer != NULL ? orr_writer_wait_checkpoints(store->writer, lag) : ORR_OK;
}

uint64_t orr_store_durable_sequence(const orr_store *store)
{
    return store->writer != NULL ? store->writer->durable_sequence : store->read_sequence;
}

uint64_t orr_store_journal_bytes(const orr_store *store)
{
    return store->writer != NULL ? store->writer->journal_bytes : store->read_journal_bytes;
}

orr_status orr_store_health(const orr_store *store)
{
    return store->writer != NULL ? orr_writer_health(store->writer) : ORR_OK;
}

orr_store_stats orr_store_get_stats(orr_store *store)
{
    orr_store_stats stats = {0};
    if (store->writer != NULL) {
        orr_writer_get_stats(store->writer, &stats);
    }
    const orr_path path = orr_folder_file(store->folder.text, ORR_DATA_FILE);
    struct stat status;
    if (stat(path.text, &status) == 0) {
        stats.file_bytes = (uint64_t)status.st_size;
    }
    return stats;
}
