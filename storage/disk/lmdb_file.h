/* Opening a file with LMDB, and putting its results into words. */
#ifndef ORR_STORAGE_DISK_LMDB_FILE_H
#define ORR_STORAGE_DISK_LMDB_FILE_H

#include "storage/disk/file.h"

#include <lmdb.h>

/* Gives LMDB's result. */
int orr_lmdb_open(const char *path, unsigned flags, uint64_t map_bytes, MDB_env **lmdb);

/* The status and message for a result of LMDB, which may be success. `action` is a verb. */
orr_status orr_lmdb_status(int result, const char *action, const orr_file *file);

#endif
