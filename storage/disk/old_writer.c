#include "storage/disk/old_writer.h"

#include "storage/disk/folder.h"
#include "storage/disk/lmdb_file.h"

#include <pthread.h>
#include <unistd.h>

/* LMDB's locks belong to the process, so closing one environment would drop those of another. */
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static orr_status begin(const orr_file *data, uint64_t file_size, MDB_txn **txn)
{
    /* Inside the folder lock, as that writer expects of whoever sets up the lock file. */
    int folder_lock;
    ORR_TRY(orr_folder_lock(data->folder, &folder_lock));
    MDB_env *lmdb;
    int result =
        orr_lmdb_open(data->folder, MDB_RDONLY, 2 * file_size + ((uint64_t)1 << 30), &lmdb);
    orr_folder_unlock(folder_lock);
    if (result == MDB_SUCCESS &&
        (result = mdb_txn_begin(lmdb, NULL, MDB_RDONLY, txn)) != MDB_SUCCESS) {
        mdb_env_close(lmdb);
        *txn = NULL;
    }
    return orr_lmdb_status(result, "read", data);
}

orr_status orr_old_writer_pin(const orr_file *data, MDB_txn **pin, orr_meta_pages *metas,
                              uint64_t *transaction)
{
    const orr_path readers = orr_path_in(data->folder, ORR_READERS_FILE);
    if (access(readers.text, W_OK) != 0) {
        return ORR_FAIL(ORR_BUSY,
                        "%s has a writer of format 1, and to read beside one takes permission to "
                        "write to " ORR_READERS_FILE,
                        data->folder);
    }
    pthread_mutex_lock(&one_at_a_time);
    const orr_status status = begin(data, metas->file_size, pin);
    if (status != ORR_OK) {
        pthread_mutex_unlock(&one_at_a_time);
        return status;
    }
    /* Transaction N + 2 overwrites the meta page of N, but cannot start until N + 1 shows. So the
     * page was whole if a second read still begins at N. */
    for (;;) {
        *transaction = mdb_txn_id(*pin);
        ORR_TRY(orr_walk_metas(data, metas));
        MDB_txn *next;
        ORR_TRY(orr_lmdb_status(mdb_txn_begin(mdb_txn_env(*pin), NULL, MDB_RDONLY, &next), "read",
                                data));
        mdb_txn_abort(*pin);
        *pin = next;
        if (mdb_txn_id(next) == *transaction) {
            return ORR_OK;
        }
    }
}

void orr_old_writer_unpin(MDB_txn **pin)
{
    if (*pin != NULL) {
        MDB_env *lmdb = mdb_txn_env(*pin);
        mdb_txn_abort(*pin);
        mdb_env_close(lmdb);
        *pin = NULL;
        pthread_mutex_unlock(&one_at_a_time);
    }
}
