/* The database's folder: what is in it, and the making and removing of its entries.
 *
 * The folder lock is a flock on the folder itself. Writers and copies hold it briefly, to decide
 * whether the folder is theirs to fill. Readers take no lock that anyone waits for.
 *
 * A data file is written under another name, flushed and then renamed. So one that has its own name
 * was once whole, and an empty one is damage and not a new database. */
#ifndef ORR_STORAGE_DISK_FOLDER_H
#define ORR_STORAGE_DISK_FOLDER_H

#include "base/vec.h"
#include "storage/disk/file.h"

#define ORR_DATA_FILE "data.mdb"
#define ORR_TIP_FILE "log.tip"
#define ORR_WRITER_FILE "writer.lock"
#define ORR_READERS_FILE "lock.mdb"       /* Only format 1 uses it. */
#define ORR_CATALOG_FILE "catalog.sqlite" /* Nothing here opens it. */
#define ORR_NEW_FILE "data.new"           /* Unfinished, so the next writer may start it again. */
#define ORR_COPY_FILE "copy.partial"      /* A copy, which no opening accepts. */

/* Resolves `path` to an absolute one. With `made` not NULL it makes a missing folder, and says so.
 * Statuses: ORR_NOT_FOUND, ORR_NOT_DATABASE for something that is no folder, ORR_IO. */
orr_status orr_folder_find(const char *path, bool *made, orr_path *folder);

typedef enum orr_folder_content {
    ORR_FOLDER_EMPTY,
    ORR_FOLDER_UNFINISHED, /* What an interrupted creation leaves. */
    ORR_FOLDER_DATABASE,
    ORR_FOLDER_BARE_DATA, /* A data file, with nothing beside it to say whose. */
    ORR_FOLDER_LOST_DATA, /* A database without its data file. */
    ORR_FOLDER_FOREIGN
} orr_folder_content;

orr_status orr_folder_inspect(const char *folder, orr_folder_content *content);

/* The files of which there are many, each with a number in its name. */
typedef enum orr_series { ORR_SEGMENTS, ORR_BASES } orr_series;

orr_file_name orr_series_name(orr_series series, uint64_t number);

/* Replaces `numbers` with those of the series, ascending. */
orr_status orr_folder_list(orr_heap *heap, const char *folder, orr_series series,
                           orr_vec64 *numbers);

/* The size of one file, and of the data file with both series. What cannot be seen counts as 0. */
uint64_t orr_folder_file_bytes(const char *folder, const char *name);
uint64_t orr_folder_bytes(const char *folder);

/* Opens a file to read and write. A missing one is made, with the data file's owner and mode as far
 * as this process may give them: what root makes must not lock a service out. */
orr_status orr_folder_provide(orr_file *file, const char *folder, const char *name);

/* Waits for the folder lock. */
orr_status orr_folder_lock(const char *folder, int *folder_lock);
void orr_folder_unlock(int folder_lock);

/* These two are durable only after a flush. Removing what is not there is harmless. */
orr_status orr_folder_remove(const char *folder, const char *name);
orr_status orr_folder_rename(const char *folder, const char *from, const char *to);

/* Flushes the folder's entries. */
orr_status orr_folder_flush(const char *folder);

#endif
