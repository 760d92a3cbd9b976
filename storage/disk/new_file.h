/* Making whole data files: a new database, a copy in the same folder, or a copy in another.
 *
 * Each is written under a name that nobody opens, flushed, and only then given its own. */
#ifndef ORR_STORAGE_DISK_NEW_FILE_H
#define ORR_STORAGE_DISK_NEW_FILE_H

#include "storage/disk/checkpoint.h"

/* Makes an empty database. The caller holds the folder lock and the writer's lock. */
orr_status orr_create_data_file(const char *folder);

/* Writes a compact, verified copy of data.mdb under the name ORR_NEW_FILE, and gives its head. A
 * failure leaves none. For the folder's writer. */
orr_status orr_copy_data_file(orr_heap *heap, const char *folder, orr_head *head);

/* Writes ORR_CATALOG_FILE into a copy's folder. With none, the copy has no catalog. */
typedef struct orr_catalog_maker {
    orr_status (*make)(void *context, const char *folder);
    void *context;
} orr_catalog_maker;

/* A folder that is being made into a database. */
typedef struct orr_export {
    orr_path folder;
    bool made_folder;
} orr_export;

/* Claims `path`, a new or empty folder. Until the export ends, it turns away every opening and
 * every other export. Statuses: ORR_EXISTS, ORR_NOT_FOUND, ORR_IO, ORR_FULL. */
orr_status orr_export_begin(orr_export *target, const char *path);

/* Writes a database whose blocks are the puts of `blocks`, under a head from orr_head_make(). */
orr_status orr_export_write(orr_export *target, orr_checkpoint *blocks, const orr_head *head,
                            const orr_catalog_maker *catalog);

/* Unless `status` is ORR_OK, removes all that was made. Gives `status`. */
orr_status orr_export_end(orr_export *target, orr_status status);

#endif
