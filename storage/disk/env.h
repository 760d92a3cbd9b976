/* A data file's LMDB environment, and checked read transactions on it.
 *
 * LMDB's locks belong to the process, so closing a second environment on a file would drop the
 * first one's. All handles on one file therefore share one orr_env, found by device and inode.
 * Between reads no reader holds anything of LMDB's, so the environment can be opened anew: for
 * writing when a writer joins, after a fatal error, or when another process has outgrown the map.
 */
#ifndef ORR_STORAGE_DISK_ENV_H
#define ORR_STORAGE_DISK_ENV_H

#include "storage/disk/format.h"

typedef struct orr_env orr_env;

/* `folder` comes from orr_folder_find(). */
orr_status orr_env_acquire(const char *folder, orr_env **env);

/* NULL is harmless. */
void orr_env_release(orr_env *env);

/* For the holder of the writer's lock. `lmdb` stays open until orr_env_stop_writing(). */
orr_status orr_env_start_writing(orr_env *env, const char *folder, uint64_t map_bytes,
                                 MDB_env **lmdb);
void orr_env_stop_writing(orr_env *env);

/* The id of the file's newest transaction, or 0 if it cannot be read. */
uint64_t orr_env_newest(orr_env *env, const char *folder);

/* Reads the head of a data file that may be someone else's, without making or locking any file. */
orr_status orr_env_probe(orr_heap *heap, const char *folder);

/* A read transaction whose pages and head have been checked. It begins and ends on one thread. */
typedef struct orr_env_reader {
    orr_env *env;
    const char *folder;
    int folder_lock; /* Held in place of a slot in LMDB's table of readers, where that is read-only.
                      */
    MDB_txn *txn;
    MDB_cursor *cursor;
    orr_head head;
} orr_env_reader;

orr_status orr_env_read_begin(orr_env *env, orr_heap *heap, const char *folder,
                              orr_env_reader *reader);
void orr_env_read_end(orr_env_reader *reader);

/* Opens the file or folder `path` with LMDB, for one that is not shared. Gives LMDB's result. */
int orr_lmdb_open(const char *path, unsigned flags, uint64_t map_bytes, MDB_env **lmdb);

/* A cursor on the file's one tree. Gives LMDB's result. */
int orr_lmdb_cursor(MDB_txn *txn, MDB_cursor **cursor);

#endif
