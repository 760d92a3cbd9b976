#include "storage/disk/lmdb_file.h"

#include <fcntl.h>

/* The build has asked pkg-config, but the compiler may find another header. */
#if MDB_VERSION_FULL >= MDB_VERINT(0, 9, 90)
#error "Orrery needs LMDB 0.9, but this lmdb.h is of 1.0, which has another file format"
#endif

#define MAP_UNIT ((uint64_t)64 << 10)

int orr_lmdb_open(const char *path, unsigned flags, uint64_t map_bytes, MDB_env **lmdb)
{
    *lmdb = NULL;
    int result = mdb_env_create(lmdb);
    if (result != MDB_SUCCESS) {
        return result;
    }
    orr_reserve_standard_descriptors();
    mdb_env_set_mapsize(*lmdb, ORR_ROUND_UP(map_bytes, MAP_UNIT));
    result = mdb_env_open(*lmdb, path, flags | MDB_NOTLS, ORR_FILE_MODE);
    if (result != MDB_SUCCESS) {
        mdb_env_close(*lmdb);
        *lmdb = NULL;
        return result;
    }
    int descriptor = -1;
    mdb_env_get_fd(*lmdb, &descriptor);
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return MDB_SUCCESS;
}

orr_status orr_lmdb_status(int result, const char *action, const orr_file *file)
{
    switch (result) {
    case MDB_SUCCESS:
        return ORR_OK;
    case MDB_MAP_FULL:
        return ORR_FAIL(ORR_FULL, "the data file of %s is full: reopen it with a larger map_bytes",
                        file->folder);
    case MDB_READERS_FULL:
        return ORR_FAIL(ORR_BUSY, "too many are reading %s at this moment", file->folder);
    case MDB_CORRUPTED:
    case MDB_PAGE_NOTFOUND:
        return ORR_DAMAGED(file, "%s", mdb_strerror(result));
    default:
        if (result > 0) {
            return orr_fail_system(result, "could not %s %s/%s", action, file->folder,
                                   file->name.text);
        }
        return ORR_FAIL(ORR_IO, "could not %s %s/%s: %s", action, file->folder, file->name.text,
                        mdb_strerror(result));
    }
}
