#include "storage/disk/new_file.h"

#include "base/cpu.h"
#include "storage/disk/data_file.h"
#include "storage/disk/folder.h"
#include "storage/disk/tip.h"
#include "storage/disk/update.h"

#include <fcntl.h>
#include <unistd.h>

/* LMDB keeps a transaction's pages in memory, so a large file is written in several. */
enum { TRANSACTION_BLOCKS = 2048 };

/* Clears up after a failure, whose message stays. */
static void discard(const char *folder, const char *name)
{
    const orr_path path = orr_path_in(folder, name);
    unlink(path.text);
}

static orr_status start_file(orr_file *file, const char *folder)
{
    ORR_TRY(orr_folder_remove(folder, ORR_NEW_FILE));
    return orr_folder_provide(file, folder, ORR_NEW_FILE);
}

/* Durably makes the flushed file `name` the data file of a folder that may itself be new. */
static orr_status publish(const char *folder, const char *name)
{
    const orr_path parent = orr_path_in(folder, "..");
    ORR_TRY(orr_folder_flush(parent.text));
    ORR_TRY(orr_folder_rename(folder, name, ORR_DATA_FILE));
    return orr_folder_flush(folder);
}

orr_status orr_create_data_file(const char *folder)
{
    orr_position start = {0};
    ORR_TRY(orr_uuid_generate(start.timeline));
    ORR_TRY(orr_position_start(&start));
    orr_head head = orr_head_make(start.timeline, &start, (orr_record_date){0, orr_wall_clock()});
    /* The writer's lock file is what marks the new one as ours, so it reaches the disk first. */
    ORR_TRY(orr_folder_flush(folder));
    orr_file file;
    ORR_TRY(start_file(&file, folder));
    const orr_status status = orr_update(&file, 0, &(orr_checkpoint){0}, &head);
    orr_file_close(&file);
    return status == ORR_OK ? publish(folder, ORR_NEW_FILE) : status;
}

static orr_status copy_blocks(orr_data_file *source, const orr_file *file, orr_checkpoint *part,
                              orr_head *head)
{
    *head = source->head;
    head->blocks = (orr_totals){0};
    for (size_t at = 0; at < source->blocks.list.count; at++) {
        const orr_block *block = &source->blocks.list.items[at];
        const uint8_t *bytes;
        void *buffer;
        ORR_TRY(source->blocks.read(source->blocks.context, block, &bytes));
        if (part->puts.count == TRANSACTION_BLOCKS) {
            ORR_TRY(orr_update(file, 0, part, head));
            orr_checkpoint_clear(part);
        }
        if (block->size > ORR_BLOCK_MAX) {
            return ORR_DAMAGED(&source->file, "it has a block of %zu bytes", block->size);
        }
        ORR_TRY(orr_checkpoint_put(part, block->key, block->size, &buffer));
        memcpy(buffer, bytes, block->size);
    }
    ORR_TRY(orr_data_file_finish(source));
    return orr_update(file, 0, part, head);
}

/* Not mdb_env_copy2(), which neither verifies what it copies nor flushes it. */
orr_status orr_copy_data_file(orr_heap *heap, const char *folder, orr_head *head)
{
    orr_data_file source;
    orr_file file = {0};
    orr_checkpoint part = {.heap = heap};
    orr_status status = orr_data_file_open(&source, heap, folder, ORR_DATA_FILE);
    status = status == ORR_OK ? start_file(&file, folder) : status;
    status = status == ORR_OK ? copy_blocks(&source, &file, &part, head) : status;
    orr_checkpoint_free(&part);
    orr_file_close(&file);
    orr_data_file_close(&source);
    if (status != ORR_OK) {
        discard(folder, ORR_NEW_FILE);
    }
    return status;
}

static orr_status make_empty_file(const char *folder, const char *name)
{
    orr_file file;
    const orr_status status = orr_file_open(&file, folder, name, O_WRONLY | O_CREAT | O_EXCL);
    orr_file_close(&file);
    return status;
}

static orr_status refuse_target(const char *path)
{
    return ORR_FAIL(ORR_EXISTS, "%s is there already: a copy needs a new or empty folder", path);
}

orr_status orr_export_begin(orr_export *target, const char *path)
{
    const char *folder = target->folder.text;
    orr_status status = orr_folder_find(path, &target->made_folder, &target->folder);
    ORR_TRY(status == ORR_NOT_DATABASE ? refuse_target(path) : status);
    int folder_lock;
    ORR_TRY(orr_folder_lock(folder, &folder_lock));
    orr_folder_content content;
    status = orr_folder_inspect(folder, &content);
    if (status == ORR_OK) {
        status = content == ORR_FOLDER_EMPTY ? make_empty_file(folder, ORR_COPY_FILE)
                                             : refuse_target(path);
    }
    orr_folder_unlock(folder_lock);
    return status;
}

static orr_status write_blocks(const orr_file *file, const orr_checkpoint *blocks, orr_head *head)
{
    size_t done = 0;
    do {
        orr_checkpoint part = {.puts.count =
                                   ORR_MIN(blocks->puts.count - done, TRANSACTION_BLOCKS)};
        part.puts.items = part.puts.count > 0 ? blocks->puts.items + done : NULL;
        part.bytes = part.puts.count * ORR_BLOCK_MAX;
        ORR_TRY(orr_update(file, 0, &part, head));
        done += part.puts.count;
    } while (done < blocks->puts.count);
    return ORR_OK;
}

/* So that a copy of these files over a later state of the database replaces that one's tip too. */
static orr_status write_tip(const char *folder, const orr_position *position)
{
    orr_file tip;
    ORR_TRY(orr_file_open(&tip, folder, ORR_TIP_FILE, O_WRONLY | O_CREAT | O_EXCL));
    const orr_status status = orr_tip_publish(&tip, position);
    orr_file_close(&tip);
    return status;
}

orr_status orr_export_write(orr_export *target, orr_checkpoint *blocks, const orr_head *head,
                            const orr_catalog_maker *catalog)
{
    const char *folder = target->folder.text;
    orr_head written = *head;
    orr_file file;
    orr_checkpoint_sort(blocks);
    ORR_TRY(orr_file_open(&file, folder, ORR_COPY_FILE, O_RDWR));
    const orr_status status = write_blocks(&file, blocks, &written);
    orr_file_close(&file);
    ORR_TRY(status);
    ORR_TRY(catalog != NULL ? catalog->make(catalog->context, folder) : ORR_OK);
    ORR_TRY(write_tip(folder, &head->last.position));
    ORR_TRY(make_empty_file(folder, ORR_WRITER_FILE));
    return publish(folder, ORR_COPY_FILE);
}

orr_status orr_export_end(orr_export *target, orr_status status)
{
    static const char *const names[] = {ORR_DATA_FILE,
                                        ORR_WRITER_FILE,
                                        ORR_TIP_FILE,
                                        ORR_CATALOG_FILE,
                                        (ORR_CATALOG_FILE "-journal"),
                                        ORR_COPY_FILE};
    for (size_t at = 0; status != ORR_OK && at < ORR_COUNT_OF(names); at++) {
        discard(target->folder.text, names[at]);
    }
    if (status != ORR_OK && target->made_folder) {
        rmdir(target->folder.text);
    }
    return status;
}
