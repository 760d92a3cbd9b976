#include "storage/disk/new_file.h"

#include "storage/disk/env.h"

#include <unistd.h>

/* LMDB keeps a transaction's pages in memory, so a large file is written in several. */
enum { TRANSACTION_BYTES = 32 << 20, MAP_SLACK = 16 << 20, VALUE_OVERHEAD = 64 };

/* A value that just overflows takes twice its size, and so does one in a leaf that was split. */
static uint64_t map_for(uint64_t values, uint64_t bytes)
{
    return 4 * (bytes + values * VALUE_OVERHEAD) + MAP_SLACK;
}

orr_status orr_new_file_begin(orr_new_file *file, const orr_head *head, uint64_t values,
                              uint64_t bytes)
{
    const orr_path path = orr_folder_file(file->folder.text, file->name);
    file->update = (orr_update){.folder = file->folder.text, .head = *head};
    const int result = orr_lmdb_open(path.text, MDB_NOSUBDIR | MDB_NOLOCK, map_for(values, bytes),
                                     &file->update.lmdb);
    ORR_TRY(orr_lmdb_status(result, "write to", file->folder.text));
    orr_update_begin(&file->update);
    return ORR_OK;
}

static orr_status count_written(orr_new_file *file, size_t size)
{
    file->uncommitted_bytes += size + VALUE_OVERHEAD;
    if (file->uncommitted_bytes >= TRANSACTION_BYTES) {
        ORR_TRY(orr_update_commit(&file->update));
        orr_update_begin(&file->update);
        file->uncommitted_bytes = 0;
    }
    return ORR_OK;
}

orr_status orr_new_file_put_block(void *context, uint64_t key, const void *bytes, size_t size)
{
    orr_new_file *file = context;
    orr_update_put_block(&file->update, key, bytes, size);
    return count_written(file, size);
}

orr_status orr_new_file_put_journal(void *context, uint64_t number, const void *bytes, size_t size)
{
    (void)number;
    orr_new_file *file = context;
    orr_update_extend_journal(&file->update, bytes, size);
    return count_written(file, size);
}

orr_status orr_new_file_finish(orr_new_file *file, orr_status status)
{
    if (status == ORR_OK) {
        status = orr_update_commit(&file->update);
    }
    orr_update_abort(&file->update);
    mdb_env_close(file->update.lmdb);
    return status == ORR_OK ? orr_folder_publish(file->folder.text, file->name) : status;
}

orr_status orr_store_create(const orr_path *folder)
{
    uint8_t uuid[ORR_UUID_SIZE];
    ORR_TRY(orr_uuid_generate(uuid));
    const orr_head head = orr_head_make(uuid, 0);
    orr_new_file file = {.folder = *folder, .name = ORR_NEW_FILE};
    const orr_path path = orr_folder_file(folder->text, file.name);
    unlink(path.text);
    /* The writer's lock file is what marks the new one as ours, so it reaches the disk first. */
    ORR_TRY(orr_folder_flush(folder->text));
    return orr_new_file_finish(&file, orr_new_file_begin(&file, &head, 0, 0));
}
