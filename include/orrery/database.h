/* Opening, closing and the durability of a database. */
#ifndef ORRERY_DATABASE_H
#define ORRERY_DATABASE_H

#include <orrery/common.h>

enum {
    ORR_OPEN_CREATE = 1,    /* Make the database if the folder is missing or empty. */
    ORR_OPEN_READ_ONLY = 2, /* Load the last durable state. Safe beside a writing process. */
    ORR_OPEN_ASYNC = 4,     /* A commit does not wait for the disk unless it asks to. */
    /* A command with a bad value, such as a NaN position, is a skip and does not fail its frame. */
    ORR_OPEN_SKIP_INVALID = 8,
    /* Be the folder's one writer, but change it only by orr_apply(), until orr_promote(). */
    ORR_OPEN_FOLLOW = 512
};

/* Every path gives the same answers. ORR_VECTOR_BEST takes the widest that the CPU has, unless the
 * environment variable ORRERY_VECTOR is "portable", "avx2", "avx512" or "neon". */
enum {
    ORR_VECTOR_BEST = 0,
    ORR_VECTOR_PORTABLE = 1,
    ORR_VECTOR_AVX2 = 2,
    ORR_VECTOR_AVX512 = 3,
    ORR_VECTOR_NEON = 4
};

/* A `max_lag` of none: each fence waits until it is durable itself. */
#define ORR_NO_LAG (-1)

enum { ORR_LOG_INFO = 1, ORR_LOG_WARNING = 2, ORR_LOG_ERROR = 3 };

/* These three may be called from any thread, several at once, and must not call the library.
 * `allocate` returns `size` bytes aligned to 64, or NULL. LMDB and SQLite use malloc(). */
typedef void *orr_allocate_fn(void *context, size_t size);
typedef void orr_release_fn(void *context, void *memory, size_t size);
typedef void orr_log_fn(void *context, uint32_t level, const char *message);

typedef struct orr_options {
    uint32_t struct_size;
    uint32_t flags;         /* ORR_OPEN_* */
    uint32_t workers;       /* Threads for ticks and loads, with the caller. Default: see below. */
    uint32_t vector_path;   /* ORR_VECTOR_* */
    int32_t max_lag;        /* Fences that may be not yet durable: default 1, or ORR_NO_LAG. */
    uint32_t max_steps;     /* Fixed steps that one frame may run to catch up. Default 8. */
    double fixed_step;      /* Seconds in a tick. Default 1/30. */
    uint64_t map_bytes;     /* The most that the data file may grow to. Default: no limit. */
    uint64_t journal_bytes; /* Commits that force a checkpoint. Default: by the world's size. */
    uint64_t queue_bytes;   /* Unwritten commits at which new ones wait. Default 16 MiB. */
    uint64_t history_bytes; /* The most memory for old versions. Default 256 MiB. */
    orr_allocate_fn *allocate;
    orr_release_fn *release;
    void *allocator_context;
    orr_log_fn *log;
    void *log_context;
    uint64_t store_interval; /* Store in-place values at every Nth fence. Default 1. */
    uint64_t backlog_bytes;  /* Log kept for slow readers. Default 64 MiB, or 4 worlds if more. */
    orr_pool *pool;          /* Workers shared with other databases, in place of `workers`. */
} orr_options;

/* Opens the database in the folder `path` and recovers it, or with a NULL path makes one in memory
 * only. `options` may be NULL. One handle in one process may write; any number may be read-only.
 * By default there is a worker for each core that the process may use, within its CPU quota.
 * Threads: any. The handle lasts until orr_close(), and does not survive a fork().
 * Statuses: ORR_NOT_FOUND, ORR_NOT_DATABASE, ORR_NEWER_FORMAT, ORR_BUSY, ORR_CORRUPT, ORR_IO,
 * ORR_FULL, ORR_UNSUPPORTED. */
ORR_API orr_status orr_open(const char *path, const orr_options *options, orr_db **db);

/* Plays the commands of closed iterations, makes everything durable, in-place writes included, and
 * frees the database with its queries, observers and unfinished transactions and command buffers.
 * NULL is harmless.
 * Threads: exclusive, and no other call may be running or follow.
 * Statuses: ORR_ITERATING, and ORR_INVALID from a callback, leave the database open. With ORR_IO,
 * ORR_FULL or ORR_NO_MEMORY it is closed, and reopens as after a crash. */
ORR_API orr_status orr_close(orr_db *db);

/* Moves a read-only database to the newest durable state; does nothing to any other. It costs what
 * has changed, unless the handle is `backlog_bytes` behind. A failure may leave it part of the way.
 * Threads: exclusive. Statuses: ORR_BUSY while a transaction is open, and those of orr_open(). */
ORR_API orr_status orr_refresh(orr_db *db);

/* The newest commit that is on disk, with all before it. In memory, every commit counts as such.
 * Threads: any. */
ORR_API uint64_t orr_durable_sequence(orr_db *db);

/* For orr_wait_durable(): every commit and every stored fence so far. */
#define ORR_EVERYTHING UINT64_MAX

/* Waits until the commit numbered `sequence` is on disk.
 * Threads: any. Statuses: ORR_IO, ORR_FULL. */
ORR_API orr_status orr_wait_durable(orr_db *db, uint64_t sequence);

/* ORR_OK, or the failure of a write or flush. After one the database stays readable and refuses
 * every change until it is reopened. Threads: any. Statuses: ORR_IO, ORR_FULL. */
ORR_API orr_status orr_health(orr_db *db);

/* Writes a whole, flushed, compact database into `path`, a new or empty folder, with every commit
 * and stored fence made before the call, and no history. Commits and ticks go on meanwhile. It
 * needs the memory for two more copies of the rows. A database in memory, or one whose disk has
 * failed, is saved from memory and held meanwhile. Threads: any; exclusive when it is saved from
 * memory. Statuses: ORR_EXISTS, ORR_NOT_FOUND, ORR_IO, ORR_FULL, ORR_CORRUPT. */
ORR_API orr_status orr_backup(orr_db *db, const char *path);

/* Gives the folder's unused space back. It needs room for a second copy of the world meanwhile.
 * Commits and ticks wait only while the changed rows are copied.
 * Threads: exclusive. Statuses: ORR_READ_ONLY, ORR_IO, ORR_FULL, ORR_CORRUPT. */
ORR_API orr_status orr_compact(orr_db *db);

#endif
