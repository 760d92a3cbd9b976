#include "storage/disk/env.h"

#include "storage/disk/folder.h"
#include "storage/disk/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* LMDB's lock file has a header of two cache lines, and a line for each read in progress. */
enum { READERS_FILE_SIZE = 32768, MAX_READERS = READERS_FILE_SIZE / 64 - 2 };

#define MAP_UNIT ((uint64_t)64 << 10)
#define LARGEST_MAP ((uint64_t)1 << 47)
#define READER_MAP_SLACK ((uint64_t)1 << 20)

typedef enum env_mode {
    ENV_READING,
    ENV_READING_UNLOCKED, /* Without LMDB's lock file, so never beside a writer. */
    ENV_WRITING
} env_mode;

struct orr_env {
    orr_env *next; /* This and `users` are under the registry's lock. */
    size_t users;
    pid_t process; /* A forked child inherits the registry, but not LMDB's locks. */
    dev_t device;
    ino_t inode;
    pthread_rwlock_t lock; /* Shared by reads, and exclusive to change what follows. */
    MDB_env *lmdb;         /* NULL until it is needed, and after a failed opening. */
    env_mode mode;
    uint64_t openings;
};

/* The library's only state outside a handle. It mirrors the kernel's, which is also per process. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static orr_env *registry;

static int data_file(MDB_env *lmdb)
{
    int file = ORR_NO_FILE;
    mdb_env_get_fd(lmdb, &file);
    return file;
}

int orr_lmdb_open(const char *path, unsigned flags, uint64_t map_bytes, MDB_env **lmdb)
{
    *lmdb = NULL;
    int result = mdb_env_create(lmdb);
    if (result != MDB_SUCCESS) {
        return result;
    }
    mdb_env_set_maxreaders(*lmdb, MAX_READERS);
    mdb_env_set_mapsize(*lmdb, ORR_ROUND_UP(ORR_MIN(map_bytes, LARGEST_MAP), MAP_UNIT));
    result = mdb_env_open(*lmdb, path, flags | MDB_NOTLS, ORR_FILE_MODE);
    if (result != MDB_SUCCESS) {
        mdb_env_close(*lmdb);
        *lmdb = NULL;
        return result;
    }
    fcntl(data_file(*lmdb), F_SETFD, FD_CLOEXEC);
    return MDB_SUCCESS;
}

int orr_lmdb_cursor(MDB_txn *txn, MDB_cursor **cursor)
{
    MDB_dbi tree;
    const int result = mdb_dbi_open(txn, NULL, 0, &tree);
    return result == MDB_SUCCESS ? mdb_cursor_open(txn, tree, cursor) : result;
}

static orr_status identify(const char *folder, struct stat *status)
{
    const orr_path path = orr_folder_file(folder, ORR_DATA_FILE);
    if (stat(path.text, status) != 0) {
        return orr_fail_system(errno, "could not open %s", path.text);
    }
    return S_ISREG(status->st_mode) ? ORR_OK : ORR_DAMAGED(folder, "it is not a regular file");
}

static bool is_env_of(const orr_env *env, const struct stat *status)
{
    return env->process == getpid() && env->device == status->st_dev &&
           env->inode == status->st_ino;
}

static void env_init(orr_env *env, const struct stat *status)
{
    *env = (orr_env){.process = getpid(), .device = status->st_dev, .inode = status->st_ino};
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
#ifdef __GLIBC__
    /* Otherwise overlapping reads could keep a writer from opening for ever. */
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    pthread_rwlock_init(&env->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
}

static void env_close(orr_env *env)
{
    if (env->lmdb != NULL) {
        mdb_env_close(env->lmdb);
        env->lmdb = NULL;
    }
    env->mode = ENV_READING;
}

orr_status orr_env_acquire(const char *folder, orr_env **env)
{
    struct stat status;
    ORR_TRY(identify(folder, &status));
    pthread_mutex_lock(&registry_lock);
    orr_env *found = registry;
    while (found != NULL && !is_env_of(found, &status)) {
        found = found->next;
    }
    /* From malloc(), like the rest of an environment: it can outlive any one handle's heap. */
    if (found == NULL && (found = malloc(sizeof *found)) != NULL) {
        env_init(found, &status);
        found->next = registry;
        registry = found;
    }
    if (found != NULL) {
        found->users++;
    }
    pthread_mutex_unlock(&registry_lock);
    *env = found;
    return found != NULL ? ORR_OK : orr_fail_system(ENOMEM, "could not open %s", folder);
}

void orr_env_release(orr_env *env)
{
    if (env == NULL) {
        return;
    }
    pthread_mutex_lock(&registry_lock);
    if (--env->users == 0) {
        orr_env **link = &registry;
        while (*link != env) {
            link = &(*link)->next;
        }
        *link = env->next;
        env_close(env);
        pthread_rwlock_destroy(&env->lock);
        free(env);
    }
    pthread_mutex_unlock(&registry_lock);
}

static orr_status check_metas(const orr_env *env, const char *folder, orr_meta_pages *metas)
{
    struct stat status;
    ORR_TRY(identify(folder, &status));
    const orr_path path = orr_folder_file(folder, ORR_DATA_FILE);
    if (!is_env_of(env, &status)) {
        return ORR_FAIL(ORR_IO, "%s was replaced while it was open: open it again", path.text);
    }
    const int file = open(path.text, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return orr_fail_system(errno, "could not open %s", path.text);
    }
    const orr_status checked = orr_walk_metas(file, folder, metas);
    close(file);
    return checked;
}

/* LMDB stores into its lock file through a map, where a full disk is a signal. Gives an errno. */
static int allocate_readers_file(const char *folder)
{
    const orr_path path = orr_folder_file(folder, ORR_READERS_FILE);
    const int file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, ORR_FILE_MODE);
    if (file < 0) {
        return errno;
    }
    const int number = posix_fallocate(file, 0, READERS_FILE_SIZE);
    close(file);
    return number;
}

static orr_status open_lmdb(orr_env *env, const char *folder, env_mode mode, uint64_t map_bytes)
{
    static const unsigned flags[] = {[ENV_READING] = MDB_RDONLY,
                                     [ENV_READING_UNLOCKED] = MDB_RDONLY | MDB_NOLOCK,
                                     [ENV_WRITING] = 0};
    orr_meta_pages metas = {0};
    ORR_TRY(check_metas(env, folder, &metas));
    if (mode != ENV_WRITING) {
        map_bytes = 2 * metas.file_size + READER_MAP_SLACK;
    }
    const int result = orr_lmdb_open(folder, flags[mode], map_bytes, &env->lmdb);
    ORR_TRY(orr_lmdb_status(result, result == ENOMEM ? "map" : "open", folder));
    env->mode = mode;
    env->openings++;
    return ORR_OK;
}

/* Inside the folder lock, because an opener that dies half way through setting up LMDB's lock file
 * would leave one that was waiting for it with an old snapshot. */
static orr_status reopen(orr_env *env, const char *folder, env_mode mode, uint64_t map_bytes)
{
    env_close(env);
    int folder_lock;
    ORR_TRY(orr_folder_lock(folder, &folder_lock));
    const int number = allocate_readers_file(folder);
    orr_status status;
    if (number != 0 && mode == ENV_WRITING) {
        status = orr_fail_system(number, "could not make %s/" ORR_READERS_FILE, folder);
    } else {
        status = open_lmdb(env, folder, number != 0 ? ENV_READING_UNLOCKED : mode, map_bytes);
    }
    orr_folder_release(&folder_lock);
    return status;
}

/* Beginning a write also repairs the lock file after a writer that died inside a commit. */
static orr_status check_first_write(MDB_env *lmdb, const char *folder)
{
    MDB_txn *txn;
    ORR_TRY(orr_lmdb_status(mdb_txn_begin(lmdb, NULL, 0, &txn), "write to", folder));
    MDB_envinfo info;
    mdb_env_info(lmdb, &info);
    const bool follows = mdb_txn_id(txn) == info.me_last_txnid + 1;
    mdb_txn_abort(txn);
    if (!follows) {
        return ORR_FAIL(ORR_BUSY,
                        "%s/" ORR_READERS_FILE " is out of date: close the database in every "
                        "process, and open it again",
                        folder);
    }
    return ORR_OK;
}

orr_status orr_env_start_writing(orr_env *env, const char *folder, uint64_t map_bytes,
                                 MDB_env **lmdb)
{
    pthread_rwlock_wrlock(&env->lock);
    orr_status status = reopen(env, folder, ENV_WRITING, map_bytes);
    if (status == ORR_OK) {
        status = check_first_write(env->lmdb, folder);
    }
    if (status != ORR_OK) {
        env_close(env);
    }
    *lmdb = env->lmdb;
    pthread_rwlock_unlock(&env->lock);
    return status;
}

void orr_env_stop_writing(orr_env *env)
{
    pthread_rwlock_wrlock(&env->lock);
    env_close(env);
    pthread_rwlock_unlock(&env->lock);
}

uint64_t orr_env_newest(orr_env *env, const char *folder)
{
    orr_meta_pages metas = {0};
    return check_metas(env, folder, &metas) == ORR_OK ? metas.newest_transaction : 0;
}

static int begin_read(MDB_env *lmdb, MDB_txn **txn)
{
    const int result = mdb_txn_begin(lmdb, NULL, MDB_RDONLY, txn);
    if (result != MDB_READERS_FULL) {
        return result;
    }
    mdb_reader_check(lmdb, NULL);
    return mdb_txn_begin(lmdb, NULL, MDB_RDONLY, txn);
}

/* Begins a read and gets its meta page. Transaction N + 2 overwrites the page of N, but cannot
 * start until N + 1 shows: so the page is whole if a second read still begins at N. Gives ORR_OK
 * with no transaction if the map is too small. */
static orr_status pin_snapshot(orr_env_reader *reader, orr_meta_pages *metas)
{
    MDB_env *lmdb = reader->env->lmdb;
    /* Beginning touches the meta pages through the map, and the file may have been cut short. */
    ORR_TRY(orr_walk_metas(data_file(lmdb), reader->folder, metas));
    for (;;) {
        MDB_txn *next;
        const int result = begin_read(lmdb, &next);
        if (result != MDB_SUCCESS) {
            next = NULL;
        } else if (reader->txn != NULL && mdb_txn_id(next) == mdb_txn_id(reader->txn)) {
            mdb_txn_abort(next);
            return ORR_OK;
        }
        mdb_txn_abort(reader->txn);
        reader->txn = next;
        if (result == MDB_MAP_RESIZED && reader->env->mode != ENV_WRITING) {
            return ORR_OK;
        }
        ORR_TRY(orr_lmdb_status(result, "read", reader->folder));
        ORR_TRY(orr_walk_metas(data_file(lmdb), reader->folder, metas));
    }
}

static orr_status check_snapshot(orr_env_reader *reader, orr_heap *heap,
                                 const orr_meta_pages *metas)
{
    ORR_TRY(orr_walk_pages(heap, data_file(reader->env->lmdb), reader->folder, metas,
                           mdb_txn_id(reader->txn)));
    ORR_TRY(orr_lmdb_status(orr_lmdb_cursor(reader->txn, &reader->cursor), "read", reader->folder));
    return orr_head_read(reader->cursor, reader->folder, &reader->head);
}

/* Gives ORR_OK with no transaction if the environment has to be opened first. */
static orr_status try_read(orr_env_reader *reader, orr_heap *heap)
{
    if (reader->env->lmdb == NULL) {
        return ORR_OK;
    }
    if (reader->env->mode == ENV_READING_UNLOCKED) {
        ORR_TRY(orr_folder_exclude_writers(reader->folder, &reader->folder_lock));
    }
    orr_meta_pages metas;
    ORR_TRY(pin_snapshot(reader, &metas));
    return reader->txn != NULL ? check_snapshot(reader, heap, &metas) : ORR_OK;
}

orr_status orr_env_read_begin(orr_env *env, orr_heap *heap, const char *folder,
                              orr_env_reader *reader)
{
    for (;;) {
        *reader = (orr_env_reader){.env = env, .folder = folder, .folder_lock = ORR_NO_FILE};
        pthread_rwlock_rdlock(&env->lock);
        const uint64_t openings = env->openings;
        orr_status status = try_read(reader, heap);
        if (status == ORR_OK && reader->txn != NULL) {
            return ORR_OK;
        }
        orr_env_read_end(reader);
        ORR_TRY(status);

        pthread_rwlock_wrlock(&env->lock);
        if (env->openings == openings) {
            status = reopen(env, folder, ENV_READING, 0);
        }
        pthread_rwlock_unlock(&env->lock);
        ORR_TRY(status);
    }
}

static void end_transaction(orr_env_reader *reader)
{
    mdb_cursor_close(reader->cursor);
    mdb_txn_abort(reader->txn);
}

void orr_env_read_end(orr_env_reader *reader)
{
    end_transaction(reader);
    orr_folder_release(&reader->folder_lock);
    pthread_rwlock_unlock(&reader->env->lock);
}

orr_status orr_env_probe(orr_heap *heap, const char *folder)
{
    struct stat identity;
    ORR_TRY(identify(folder, &identity));
    orr_env env;
    env_init(&env, &identity);
    orr_env_reader reader = {.env = &env, .folder = folder};
    orr_meta_pages metas;
    orr_status status = open_lmdb(&env, folder, ENV_READING_UNLOCKED, 0);
    if (status == ORR_OK) {
        status = pin_snapshot(&reader, &metas);
    }
    if (status == ORR_OK && reader.txn != NULL) {
        status = check_snapshot(&reader, heap, &metas);
    }
    end_transaction(&reader);
    env_close(&env);
    pthread_rwlock_destroy(&env.lock);
    return status;
}
