/* Copies of a database in a new folder: a backup, or the export of a checkpoint. */
#include "storage/disk/new_file.h"
#include "storage/disk/store_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void remove_file(const char *folder, const char *name)
{
    const orr_path path = orr_folder_file(folder, name);
    unlink(path.text);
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
static orr_status claim_target(const char *path, orr_new_file *file)
{
    *file = (orr_new_file){.name = ORR_COPY_FILE};
    orr_status status = orr_folder_find(path, &file->made_folder, &file->folder);
    ORR_TRY(status == ORR_NOT_DATABASE ? refuse_target(path) : status);
    int folder_lock;
    ORR_TRY(orr_folder_lock(file->folder.text, &folder_lock));
    orr_folder_content content;
    status = orr_folder_inspect(file->folder.text, &content);
    if (status == ORR_OK) {
        status = content == ORR_FOLDER_EMPTY ? make_file(file->folder.text, file->name)
                                             : refuse_target(path);
    }
    orr_folder_release(&folder_lock);
    return status;
}

static orr_status finish_target(orr_new_file *file, const orr_catalog_maker *catalog,
                                orr_status status)
{
    const char *folder = file->folder.text;
    if (status == ORR_OK && catalog != NULL) {
        status = catalog->make(catalog->context, folder);
    }
    status =
        orr_new_file_finish(file, status == ORR_OK ? make_file(folder, ORR_WRITER_FILE) : status);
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

static orr_status copy_store(orr_heap *heap, orr_env_reader *reader, orr_new_file *file)
{
    const orr_head *source = &reader->head;
    orr_head head = orr_head_make(source->uuid, 0);
    head.extent = source->extent;
    ORR_TRY(orr_new_file_begin(file, &head, source->blocks.count + source->journal.count,
                               source->blocks.bytes + source->journal.bytes));
    ORR_TRY(orr_visit_store(
        heap, reader, &(orr_store_visitor){.block = orr_new_file_put_block, .context = file}));
    return orr_visit_values(reader, ORR_VALUE_JOURNAL, orr_new_file_put_journal, file);
}

/* Not mdb_env_copy2(), which neither verifies what it copies nor flushes it. */
orr_status orr_store_backup(orr_store *store, const char *path, const orr_catalog_maker *catalog)
{
    ORR_TRY(orr_store_wait(store, ORR_EVERYTHING));
    orr_new_file file;
    ORR_TRY(claim_target(path, &file));
    orr_env_reader reader;
    orr_status status = orr_env_read_begin(store->env, store->heap, store->folder.text, &reader);
    if (status == ORR_OK) {
        status = copy_store(store->heap, &reader, &file);
        orr_env_read_end(&reader);
    }
    return finish_target(&file, catalog, status);
}

static orr_status copy_puts(const orr_edits *edits, const orr_head *head, orr_new_file *file)
{
    uint64_t count = 0;
    for (const orr_buffer *put = edits->puts.first; put != NULL; put = put->next) {
        count++;
    }
    ORR_TRY(orr_new_file_begin(file, head, count, edits->bytes));
    for (const orr_buffer *put = edits->puts.first; put != NULL; put = put->next) {
        ORR_TRY(orr_new_file_put_block(file, put->key, put->bytes, put->size));
    }
    return ORR_OK;
}

orr_status orr_store_export(orr_checkpoint *checkpoint, const uint8_t uuid[ORR_UUID_SIZE],
                            uint64_t sequence, const char *path, const orr_catalog_maker *catalog)
{
    orr_buffers unused = {0};
    orr_edits_sort(&checkpoint->edits, &unused);
    orr_buffers_free(&unused);
    orr_new_file file;
    ORR_TRY(claim_target(path, &file));
    const orr_head head = orr_head_make(uuid, sequence);
    return finish_target(&file, catalog, copy_puts(&checkpoint->edits, &head, &file));
}
