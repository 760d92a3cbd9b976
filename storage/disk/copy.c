/* New data files: an empty one, a backup, or the export of a checkpoint. */
#include "storage/disk/store_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* LMDB keeps a transaction's pages in memory, so a large file is written in several. */
enum { TRANSACTION_BYTES = 32 << 20, MAP_SLACK = 16 << 20, VALUE_OVERHEAD = 64 };

typedef struct new_file {
    orr_path folder;
    const char *name;
    bool made_folder;
    orr_update update;
    size_t uncommitted_bytes;
} new_file;

/* A value that just overflows takes twice its size, and so does one in a leaf that was split. */
static uint64_t map_for(uint64_t values, uint64_t bytes)
{
    return 4 * (bytes + values * VALUE_OVERHEAD) + MAP_SLACK;
}

static orr_status begin_file(new_file *file, const orr_head *head, uint64_t map_bytes)
{
    const orr_path path = orr_folder_file(file->folder.text, file->name);
    file->update = (orr_update){.folder = file->folder.text, .head = *head};
    const int result =
        orr_lmdb_open(path.text, MDB_NOSUBDIR | MDB_NOLOCK, map_bytes, &file->update.lmdb);
    ORR_TRY(orr_lmdb_status(result, "write to", file->folder.text));
    orr_update_begin(&file->update);
    return ORR_OK;
}

static orr_status count_written(new_file *file, size_t size)
{
    file->uncommitted_bytes += size + VALUE_OVERHEAD;
    if (file->uncommitted_bytes >= TRANSACTION_BYTES) {
        ORR_TRY(orr_update_commit(&file->update));
        orr_update_begin(&file->update);
        file->uncommitted_bytes = 0;
    }
    return ORR_OK;
}

static orr_status copy_block(void *context, uint64_t key, const void *bytes, size_t size)
{
    new_file *file = context;
    orr_update_put_block(&file->update, key, bytes, size);
    return count_written(file, size);
}

static orr_status copy_journal(void *context, uint64_t number, const void *bytes, size_t size)
{
    (void)number;
    new_file *file = context;
    orr_update_extend_journal(&file->update, bytes, size);
    return count_written(file, size);
}

/* Publishes the file if `status`, that of filling it, is ORR_OK. */
static orr_status finish_file(new_file *file, orr_status status)
{
    if (status == ORR_OK) {
        status = orr_update_commit(&file->update);
    }
    orr_update_abort(&file->update);
    mdb_env_close(file->update.lmdb);
    return status == ORR_OK ? orr_folder_publish(file->folder.text, file->name) : status;
}

static void remove_file(const char *folder, const char *name)
{
    const orr_path path = orr_folder_file(folder, name);
    unlink(path.text);
}

orr_status orr_store_create(const orr_path *folder)
{
    uint8_t uuid[ORR_UUID_SIZE];
    ORR_TRY(orr_uuid_generate(uuid));
    const orr_head head = orr_head_make(uuid, 0);
    new_file file = {.folder = *folder, .name = ORR_NEW_FILE};
    remove_file(folder->text, file.name);
    /* The writer's lock file is what marks the new one as ours, so it reaches the disk first. */
    ORR_TRY(orr_folder_flush(folder->text));
    return finish_file(&file, begin_file(&file, &head, map_for(0, 0)));
}

static orr_status make_file(const char *folder, const char *name)
{
    const orr_path path = orr_folder_file(folder, name);
    const int file = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ORR_FILE_MODE);
    if (file < 0) {
        return orr_fail_system(errno, "could not make %s", path.text);
    }
    close(file);
    return ORR_OK;
}

static orr_status refuse_target(const char *path)
{
    return ORR_FAIL(ORR_EXISTS, "%s is there already: a copy needs a new or empty folder", path);
}

/* From here until it is renamed, the partial file turns away every opening and every other copy. */
static orr_status claim_target(const char *path, new_file *file)
{
    *file = (new_file){.name = ORR_COPY_FILE};
    orr_status status = orr_folder_find(path, &file->made_folder, &file->folder);
    ORR_TRY(status == ORR_NOT_DATABASE ? refuse_target(path) : status);
    int gate;
    ORR_TRY(orr_folder_enter(file->folder.text, &gate));
    orr_folder_content content;
    status = orr_folder_inspect(file->folder.text, &content);
    if (status == ORR_OK) {
        status = content == ORR_FOLDER_EMPTY ? make_file(file->folder.text, file->name)
                                             : refuse_target(path);
    }
    orr_folder_release(&gate);
    return status;
}

static orr_status finish_target(new_file *file, const orr_catalog_maker *catalog, orr_status status)
{
    const char *folder = file->folder.text;
    if (status == ORR_OK && catalog != NULL) {
        status = catalog->make(catalog->context, folder);
    }
    status = finish_file(file, status == ORR_OK ? make_file(folder, ORR_WRITER_FILE) : status);
    if (status != ORR_OK) {
        remove_file(folder, ORR_WRITER_FILE);
        remove_file(folder, ORR_DATA_FILE);
        remove_file(folder, ORR_CATALOG_FILE);
        remove_file(folder, ORR_CATALOG_FILE "-journal");
        remove_file(folder, file->name);
        if (file->made_folder) {
            rmdir(folder);
        }
    }
    return status;
}

static orr_status copy_view(orr_heap *heap, orr_env_view *view, new_file *file)
{
    const orr_head *source = &view->head;
    orr_head head = orr_head_make(source->uuid, 0);
    head.extent = source->extent;
    ORR_TRY(begin_file(file, &head,
                       map_for(source->blocks.count + source->journal.count,
                               source->blocks.bytes + source->journal.bytes)));
    ORR_TRY(orr_visit_view(heap, view, &(orr_store_visitor){.block = copy_block, .context = file}));
    return orr_visit_values(view, ORR_VALUE_JOURNAL, copy_journal, file);
}

/* Not mdb_env_copy2(), which neither verifies what it copies nor flushes it. */
orr_status orr_store_backup(orr_store *store, const char *path, const orr_catalog_maker *catalog)
{
    ORR_TRY(orr_store_wait(store, ORR_EVERYTHING));
    new_file file;
    ORR_TRY(claim_target(path, &file));
    orr_env_view view;
    orr_status status = orr_env_view_begin(store->env, store->heap, store->folder.text, &view);
    if (status == ORR_OK) {
        status = copy_view(store->heap, &view, &file);
        orr_env_view_end(&view);
    }
    return finish_target(&file, catalog, status);
}

static orr_status copy_puts(const orr_edits *edits, const orr_head *head, new_file *file)
{
    uint64_t count = 0;
    for (const orr_piece *put = edits->puts.first; put != NULL; put = put->next) {
        count++;
    }
    ORR_TRY(begin_file(file, head, map_for(count, edits->bytes)));
    for (const orr_piece *put = edits->puts.first; put != NULL; put = put->next) {
        ORR_TRY(copy_block(file, put->key, put->bytes, put->size));
    }
    return ORR_OK;
}

orr_status orr_store_export(orr_checkpoint *checkpoint, const uint8_t uuid[ORR_UUID_SIZE],
                            uint64_t sequence, const char *path, const orr_catalog_maker *catalog)
{
    orr_pieces unused = {0};
    orr_edits_sort(&checkpoint->edits, &unused);
    orr_pieces_free(&unused);
    new_file file;
    ORR_TRY(claim_target(path, &file));
    const orr_head head = orr_head_make(uuid, sequence);
    return finish_target(&file, catalog, copy_puts(&checkpoint->edits, &head, &file));
}
