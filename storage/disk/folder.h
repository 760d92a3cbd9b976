/* The database's folder: what is in it, its two locks, and the making of a data file.
 *
 * The folder lock is a flock on the folder itself. It is held briefly, to look at or change what
 * files there are, and around mdb_env_open(). The writer's lock is a flock on a file of its own,
 * held for as long as the database is open for writing.
 *
 * A data file is written under another name, flushed and then renamed. So one that has its own name
 * was once whole, and an empty one is damage and not a new database. */
#ifndef ORR_STORAGE_DISK_FOLDER_H
#define ORR_STORAGE_DISK_FOLDER_H

#include "base/error.h"

#include <limits.h>

#define ORR_WRITER_FILE "writer.lock"
#define ORR_READERS_FILE "lock.mdb"
#define ORR_NEW_FILE "data.new"      /* A creation, which the next one may start again. */
#define ORR_COPY_FILE "copy.partial" /* A copy, which no opening accepts. */

enum { ORR_NO_FILE = -1, ORR_FILE_MODE = 0666 };

typedef struct orr_path {
    char text[PATH_MAX];
} orr_path;

/* `folder` comes from orr_folder_find(), which leaves room for any of the names. */
orr_path orr_folder_file(const char *folder, const char *name);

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

/* Waits for the folder lock. */
orr_status orr_folder_lock(const char *folder, int *folder_lock);

/* Waits for the folder lock, which others may share, and keeps writers from opening for as long as
 * it is held. ORR_BUSY if there is one already. */
orr_status orr_folder_exclude_writers(const char *folder, int *folder_lock);

/* Takes the writer's lock, or gives ORR_BUSY. The caller holds the folder lock. */
orr_status orr_folder_lock_writer(const char *folder, int *lock);

/* Releases either lock, and sets it to ORR_NO_FILE, which is harmless here. */
void orr_folder_release(int *lock);

/* Flushes the folder's entries. */
orr_status orr_folder_flush(const char *folder);

/* Durably makes the flushed file `name` the data file. */
orr_status orr_folder_publish(const char *folder, const char *name);

#endif
