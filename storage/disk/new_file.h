/* Writing a new data file under another name, and then making it the folder's own.
 *
 * One thread writes it, and nobody else opens it before it has its name. */
#ifndef ORR_STORAGE_DISK_NEW_FILE_H
#define ORR_STORAGE_DISK_NEW_FILE_H

#include "storage/disk/folder.h"
#include "storage/disk/update.h"

/* Zeroed but for the first two, it is ready to begin. */
typedef struct orr_new_file {
    orr_path folder;
    const char *name;
    bool made_folder; /* For its maker, to know what to remove after a failure. */
    orr_update update;
    size_t uncommitted_bytes;
} orr_new_file;

/* It will hold `values` values of `bytes` in all. */
orr_status orr_new_file_begin(orr_new_file *file, const orr_head *head, uint64_t values,
                              uint64_t bytes);

/* Both take an orr_new_file, in the form of a visitor of another file's values. */
orr_status orr_new_file_put_block(void *context, uint64_t key, const void *bytes, size_t size);
orr_status orr_new_file_put_journal(void *context, uint64_t number, const void *bytes, size_t size);

/* Ends it, and publishes it if `status`, that of filling it, is ORR_OK. */
orr_status orr_new_file_finish(orr_new_file *file, orr_status status);

/* Makes an empty database in a folder. The caller holds both of its locks. */
orr_status orr_store_create(const orr_path *folder);

#endif
