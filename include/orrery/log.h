/* The log: following it as it is written, and looking back at what it keeps.
 *
 * A database on disk writes each commit, each stored fence and each change of schema as a record of
 * one ordered log. A database in memory has no log, and these calls give it ORR_UNSUPPORTED. So
 * does a folder of format 1, until a writer has opened it. */
#ifndef ORRERY_LOG_H
#define ORRERY_LOG_H

#include <orrery/schema.h>
#include <orrery/txn.h>

/* Where in a log something is. It can be stored, and compared with memcmp(). */
typedef struct orr_position {
    uint8_t timeline[16]; /* A backup shares it, and a restore starts a new one. */
    uint64_t record;      /* The number of the last record. */
    uint64_t sequence;    /* The number of the last commit. */
    uint64_t checksum;    /* Of the last record and all before it. */
} orr_position;

/* The last record that a read-only handle or a follower has, or a writer's last durable one.
 * Threads: any. */
ORR_API orr_status orr_get_position(orr_db *db, orr_position *position);

/* Notes */

#define ORR_MAX_NOTE 1024 /* Bytes. */

/* Gives the commit a note: UTF-8 text of at most ORR_MAX_NOTE bytes, in place of any earlier one.
 * NULL or "" takes it away. A transaction with a note makes a commit even if it changes nothing.
 * A recorded transaction cannot have one, since it is only a part of playback's commit. A database
 * in memory takes a note and drops it.
 * Threads: owner. Statuses: ORR_LIMIT, ORR_READ_ONLY. */
ORR_API orr_status orr_txn_note(orr_txn *txn, const char *note);

/* Records, and the changes in them */

enum {
    ORR_RECORD_COMMIT = 1,
    ORR_RECORD_FENCE = 2,    /* The in-place values that changed since the last stored fence. */
    ORR_RECORD_CLOSE = 3,    /* The same, from orr_close(). */
    ORR_RECORD_OPEN = 4,     /* A writer has started. */
    ORR_RECORD_SCHEMA = 5,   /* Components or archetypes were added. */
    ORR_RECORD_MIGRATION = 6 /* The whole world that a migration left. */
};

typedef struct orr_log_record {
    uint32_t struct_size;
    uint32_t kind;         /* ORR_RECORD_*, or 0 for no record. */
    orr_position position; /* Its own. */
    uint64_t tick;         /* The tick in progress. A fence has the tick that it starts. */
    int64_t time;          /* Microseconds since 1970, by the writer's clock. */
    const char *note;      /* "" for none. */
    const void *bytes;     /* For orr_apply(), here or on another machine. NULL in a change. */
    size_t size;
} orr_log_record;

/* A spawn or a destroy is one change with no component, and then one for each component. */
enum {
    ORR_CHANGE_SPAWN = 1,
    ORR_CHANGE_DESTROY = 2,
    ORR_CHANGE_ADD = 3,
    ORR_CHANGE_REMOVE = 4,
    ORR_CHANGE_SET = 5,    /* Only if the value differs. */
    ORR_CHANGE_SCHEMA = 6, /* It has no entity. After a migration, any value may be another. */
    ORR_CHANGE_NOTE = 7,   /* It has no entity: a commit that has a note, and changed nothing. */
    /* These two have no component, and tell of each descendant too. An entity has gained, or else
     * lost, a reason to be disabled: `disabled` has what is left. One that is
     * spawned disabled has the first after its spawn. */
    ORR_CHANGE_DISABLE = 8,
    ORR_CHANGE_ENABLE = 9
};

/* It and all that it points to last for the callback. */
typedef struct orr_log_change {
    uint32_t struct_size;
    uint32_t kind; /* ORR_CHANGE_* */
    const orr_log_record *record;
    orr_entity entity;
    orr_component component; /* 0 for none. */
    uint32_t disabled;       /* As orr_disabled_of() gives afterwards, or for a destroy, before. */
    const orr_component_desc *desc; /* The component as it was then, with its fields, or NULL. */
    /* Aligned values, or NULL where there is none, as for a tag or a transient component. A list's
     * is an orr_list. */
    const void *before;
    const void *after;
    const char *lasting; /* The name of the entity's lasting archetype, or NULL. */
    /* The same as `desc` and `lasting`, but for an ORR_CHANGE_SET from orr_visit_differences(),
     * where they are those of the first database. `before` is in this layout. */
    const orr_component_desc *before_desc;
    const char *before_lasting;
} orr_log_change;

/* Returns false to be told no more. It may not call the library on the same database. */
typedef bool orr_log_change_fn(void *context, const orr_log_change *change);

/* The feed */

typedef struct orr_feed orr_feed;

/* Subscribes to the durable records of the database's folder, from the one that follows `after`.
 * NULL stands for orr_get_position(), so a read-only handle and its feed leave no gap or overlap.
 * Threads: any. The feed lasts until orr_feed_close() or orr_close().
 * Statuses: ORR_GONE, ORR_DIVERGED, ORR_CORRUPT, ORR_IO. */
ORR_API orr_status orr_feed_open(orr_db *db, const orr_position *after, orr_feed **feed);

/* Gives the next record, waiting up to `seconds` for one; if there is none, its `kind` is 0. What
 * it points to lasts until the next call on the feed.
 * Threads: owner. Statuses: ORR_GONE once the feed is `backlog_bytes` behind, ORR_DIVERGED,
 * ORR_CORRUPT, ORR_IO. */
ORR_API orr_status orr_feed_next(orr_feed *feed, double seconds, orr_log_record *record);

/* On the writer's own handle: gives the record that follows `after` while that is only queued, so
 * that it can be sent elsewhere as it is flushed here. A crash may still lose it. `after` is the
 * last durable record, or one that this call gave. `kind` is 0 if there is none, if it is being
 * written, or if over 64 KiB are queued. The feed does not move.
 * Threads: owner. Statuses: ORR_DIVERGED, ORR_READ_ONLY. */
ORR_API orr_status orr_feed_foresee(orr_feed *feed, const orr_position *after,
                                    orr_log_record *record);

/* NULL is harmless. Threads: owner. */
ORR_API void orr_feed_close(orr_feed *feed);

/* Applies a record's bytes, whole or not at all, and tells `callback`, which may be NULL, of each
 * change. A read-only handle applies it in memory; one opened with ORR_OPEN_FOLLOW also stores it,
 * without waiting for the disk. The record must be the next one, or the last one again, which is
 * harmless. After ORR_NO_MEMORY, give it again before you search.
 * Threads: exclusive. Statuses: ORR_BUSY while a transaction is open, ORR_DIVERGED, ORR_CORRUPT,
 * ORR_NEWER_FORMAT, ORR_IO, ORR_FULL. */
ORR_API orr_status orr_apply(orr_db *db, const void *bytes, size_t size,
                             orr_log_change_fn *callback, void *context);

/* Makes a follower the writer of its folder, as if it had been recovered from a crash. It hands out
 * no id that any record it saw had used.
 * Threads: exclusive. Statuses: ORR_BUSY while a transaction is open, ORR_IO, ORR_FULL. */
ORR_API orr_status orr_promote(orr_db *db);

/* orr_backup(), which also gives the copy's position, without opening it. Subscribe before the
 * call, to keep the log from there. Threads: any. Statuses: those of orr_backup(). */
ORR_API orr_status orr_seed_follower(orr_db *db, const char *path, orr_position *position);

/* Ends the writer's log as orr_close() would, and leaves the handle open and read-only. So its
 * feeds get the last in-place values, and a follower that is then promoted has lost nothing. A
 * transaction that is open cannot commit. Sealing again is harmless. Threads: exclusive. Statuses:
 * ORR_READ_ONLY, ORR_IO, ORR_FULL. */
ORR_API orr_status orr_seal(orr_db *db);

/* The past */

/* With neither limit, which is the default, only what recovery needs is kept. */
typedef struct orr_retention {
    uint32_t struct_size;
    uint32_t reserved;
    uint64_t seconds; /* Keep at least this long, as far as `bytes` allows. 0 for no such limit. */
    uint64_t bytes;   /* Keep at most this much. 0 for no such limit. */
} orr_retention;

/* Stores the setting in the database. What is kept starts from here, or a little earlier.
 * Threads: exclusive. Statuses: ORR_READ_ONLY, ORR_IO, ORR_FULL, ORR_INVALID for `bytes` in which
 * no history fits. */
ORR_API orr_status orr_set_retention(orr_db *db, const orr_retention *retention);

/* The stored setting, and how far back the folder goes now. */
typedef struct orr_retained {
    uint32_t struct_size;
    uint32_t reserved;
    uint64_t seconds;
    uint64_t bytes;
    uint64_t oldest_sequence; /* These three can be restored. Changes start at the next commit. */
    uint64_t oldest_tick;     /* It may not have begun yet. */
    int64_t oldest_time;
} orr_retained;

/* Threads: any. Statuses: ORR_CORRUPT, ORR_IO. */
ORR_API orr_status orr_get_retained(orr_db *db, orr_retained *retained);

/* Visits the retained changes, oldest first, up to the last that is durable. It starts at the
 * commit `from_sequence`, or for 0 as far back as it can. `entity` keeps to one entity; ORR_NONE is
 * for all. It replays the log into a world of its own, so it needs the memory for one. Threads:
 * any. Statuses: ORR_GONE, ORR_CORRUPT, ORR_IO. */
ORR_API orr_status orr_visit_changes(orr_db *db, uint64_t from_sequence, orr_entity entity,
                                     orr_log_change_fn *callback, void *context);

enum {
    ORR_AT_SEQUENCE = 1, /* That commit, and everything before the next one. */
    ORR_AT_TICK = 2,     /* As that tick started: its fence, and no commit made in it. */
    ORR_AT_TIME = 3      /* Everything up to then, in microseconds since 1970. */
};

typedef struct orr_moment {
    uint32_t struct_size;
    uint32_t by; /* ORR_AT_* */
    uint64_t value;
} orr_moment;

/* Returns false to be told no more. It may not call the library on the same database. */
typedef bool orr_log_record_fn(void *context, const orr_log_record *record);

typedef struct orr_history_desc {
    uint32_t struct_size;
    uint32_t reserved;
    const orr_moment *after; /* Default: the oldest that is kept. */
    orr_entity entity;       /* Default: all. */
    orr_log_change_fn *change;
    /* If not NULL, is told of each record before its changes, even if it has none for `entity`. So
     * a visit can end at a given time, or be cancelled. */
    orr_log_record_fn *record;
    void *context;
} orr_history_desc;

/* As orr_visit_changes(), from any moment. Threads: any. Statuses: the same. */
ORR_API orr_status orr_visit_history(orr_db *db, const orr_history_desc *desc);

/* Moves a handle that was opened with ORR_OPEN_READ_ONLY to `moment`, and writes nothing.
 * orr_refresh() brings it back. A short step forward costs what has changed, and any other a load.
 * A failure may leave it part of the way.
 * Threads: exclusive. Statuses: ORR_GONE, ORR_NOT_FOUND for a moment that has not come, and those
 * of orr_refresh(). */
ORR_API orr_status orr_seek(orr_db *db, const orr_moment *moment);

/* Writes the world as it was at `moment` into `path`, a new or empty folder. The copy starts a new
 * timeline, and hands out no id that this one's durable records have used.
 * Threads: any. Statuses: ORR_GONE, ORR_NOT_FOUND for a moment that has not come, and those of
 * orr_backup(). */
ORR_API orr_status orr_restore(orr_db *db, const orr_moment *moment, const char *path);

#endif
