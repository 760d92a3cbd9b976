/* Past one machine: standbys and hand-over between zones, on PostgreSQL. Link liborrery_cluster.
 *
 * A zone is one database with a name. One process at a time holds its lease and is its writer, and
 * any number follow it as standbys. Each has a thread of its own for PostgreSQL, so only the calls
 * that say so wait for the network. The conventions of common.h apply. No message has a password.
 *
 * Statuses: a call that reaches PostgreSQL may return ORR_UNREACHABLE, ORR_DENIED, ORR_FULL, and
 * ORR_NEWER_FORMAT for tables that a later release made. */
#ifndef ORRERY_CLUSTER_H
#define ORRERY_CLUSTER_H

#include <orrery/copy.h>
#include <orrery/database.h>
#include <orrery/log.h>

typedef struct orr_zone orr_zone;

/* Opening and closing */

enum {
    /* Make the tables and the zone if they are missing. The zone's world is the folder's, if it has
     * one, and otherwise new. */
    ORR_ZONE_CREATE = 1,
    ORR_ZONE_FOLLOW_ONLY = 2, /* Never take over. */
    /* If the folder has a world that has never been the zone's, such as a restored one, make that
     * the zone's. The zone's lease must have ended. */
    ORR_ZONE_REPLACE = 4
};

/* A subtree that another zone has handed over. It and all that it points to last for the callback.
 */
typedef struct orr_arrival {
    uint32_t struct_size;
    uint32_t reserved;
    orr_entity root;     /* Its new id. */
    orr_entity old_root; /* Its id in the source. */
    const char *source;  /* The zone's name. */
    const void *message; /* As given to orr_zone_hand_over(), and aligned for any type. */
    size_t message_size;
    uint64_t parcel;   /* The number that orr_cluster_visit() gives it. */
    uint64_t sequence; /* Of the commit that unpacked it, or 0 before that. */
} orr_arrival;

/* Both are called from orr_zone_poll(), and must not poll, step down or close.
 *
 * The first is a part of the transaction that unpacks the subtree, and as any body may be run
 * again. Any status but ORR_OK leaves the parcel in PostgreSQL, with orr_error_message() as the
 * reason, to be tried again after one lease. The second follows the commit. */
typedef orr_status orr_zone_admit_fn(void *context, orr_txn *txn, const orr_arrival *arrival);
typedef void orr_zone_arrived_fn(void *context, const orr_arrival *arrival);

#define ORR_MIN_LEASE_SECONDS 0.25
#define ORR_MAX_LEASE_SECONDS 3600

typedef struct orr_zone_desc {
    uint32_t struct_size;
    uint32_t flags;         /* ORR_ZONE_* */
    const char *connection; /* For libpq. Default: what its environment variables say. */
    /* Names are UTF-8, of 1 to ORR_MAX_NAME bytes. */
    const char *schema; /* PostgreSQL's, for the tables. Default "orrery". */
    const char *name;
    const char *process; /* What operators see. Default: the host's name and the process id. */
    /* It is made if it is missing, and the database is its subfolder `world`. Default: a temporary
     * one, which closing removes unless it has commits that were not shipped. */
    const char *folder;
    /* For the database. The zone uses its allocator and its log too. Of the flags, only
     * ORR_OPEN_ASYNC and ORR_OPEN_SKIP_INVALID may be given. */
    const orr_options *options;
    double lease_seconds; /* Default 10. */
    double ship_seconds;  /* How long records that nobody waits for may gather. Default 0.02. */
    /* The stored log at which to ship a checkpoint. Records count as at least a quarter of their
     * size, however few bytes they are stored in. Default 64 MiB, or 8 backups if more. */
    uint64_t checkpoint_bytes;
    /* For arrivals. What it points to must last as long as the zone. With neither `outside` nor
     * `map`, references out of the subtree are cleared. */
    const orr_copy_options *unpack;
    orr_zone_admit_fn *admit;
    orr_zone_arrived_fn *arrived;
    void *context; /* For those two. */
} orr_zone_desc;

/* Joins a zone, and waits until its world is loaded and has caught up. The process is the writer at
 * once if the zone is new, if its last writer stepped down, or if that was this folder's own
 * process. Otherwise it is a standby. A world with commits that were never shipped, and that the
 * zone has gone on without, is set aside in the folder, with a warning.
 * Threads: any. The handle lasts until orr_zone_close(), and does not survive a fork().
 * Statuses: those of orr_open(); ORR_NOT_FOUND with no such zone; ORR_DIVERGED for a folder that
 * holds another database, timeline or zone; ORR_CORRUPT for a damaged record or checkpoint;
 * ORR_BUSY if the zone to be replaced has a writer. */
ORR_API orr_status orr_zone_open(const orr_zone_desc *desc, orr_zone **zone);

/* The zone's database, which is read-only unless the process is the writer. It is the same handle
 * until orr_zone_close(), which closes it. Threads: any. */
ORR_API orr_db *orr_zone_db(orr_zone *zone);

/* A planned switch-over. The writer posts what it has handed over, seals its database as orr_seal()
 * does, waits up to `seconds` until all of it is shipped, and gives up the lease, so that a standby
 * takes over at once. After a failure the database stays sealed, and the call may be repeated. A
 * standby just stops following. Threads: owner, exclusive. Statuses: ORR_TIMED_OUT, ORR_LEASE_LOST,
 * and those of orr_seal(). */
ORR_API orr_status orr_zone_step_down(orr_zone *zone, double seconds);

/* Steps down, waiting for up to one lease, and then closes the database and frees the zone. What is
 * not shipped stays in the folder. NULL is harmless.
 * Threads: exclusive, and no other call on the zone or its database may be running or follow.
 * Statuses: after ORR_ITERATING or ORR_INVALID it is not closed. With another of
 * orr_zone_step_down() or orr_close(), it is. A zone that has ended already gives only those of
 * orr_close(). */
ORR_API orr_status orr_zone_close(orr_zone *zone);

/* Running */

enum {
    ORR_ZONE_STANDBY = 1,
    ORR_ZONE_WRITER = 2,
    ORR_ZONE_ENDED = 3 /* It has stepped down or failed. The database can still be read. */
};

typedef struct orr_zone_state {
    uint32_t struct_size;
    uint32_t role;  /* ORR_ZONE_STANDBY, ORR_ZONE_WRITER or ORR_ZONE_ENDED. */
    uint64_t epoch; /* It rises with each writer. A standby's is the last that it has seen. */
    /* For how long a writer is sure to keep its lease. At 0 it cannot reach PostgreSQL, and may
     * have been replaced: it can go on, but what it commits may be set aside. */
    double lease_seconds;
    uint64_t shipped_sequence; /* The last commit that is known to be in PostgreSQL. */
    uint64_t records_behind;   /* A writer's that are not shipped, or a standby's to be applied. */
    /* These three count from the opening. The bytes are as PostgreSQL stores them. */
    uint64_t shipped_bytes;
    uint64_t checkpoints;
    uint64_t arrivals;
    uint32_t problem; /* The status of what is being tried again, or has ended the zone, or 0. */
    uint32_t reserved;
    char message[512]; /* Of that problem. */
} orr_zone_state;

/* Does the zone's work on its database: call it once in each frame, between frames. For a writer it
 * unpacks what has arrived, passes on what was handed over, and returns. For a standby it applies
 * the records that have come, or takes over, and waits up to `seconds` for either. Records are not
 * applied while a transaction is open. `state` may be NULL, and is filled in whatever the status.
 *
 * An outage of PostgreSQL is no failure: it is the state's `problem`. After ORR_NO_MEMORY, poll
 * again. With the statuses below the zone has ended, and a writer's database is sealed. Close it,
 * and open it again to be a standby.
 * Threads: owner, exclusive. Statuses: ORR_LEASE_LOST; ORR_GONE or ORR_DIVERGED for a standby that
 * needs a new copy; ORR_CORRUPT, ORR_NEWER_FORMAT, ORR_NOT_FOUND, and ORR_IO or ORR_FULL for the
 * local disk. */
ORR_API orr_status orr_zone_poll(orr_zone *zone, double seconds, orr_zone_state *state);

/* Threads: any. */
ORR_API orr_status orr_zone_get_state(orr_zone *zone, orr_zone_state *state);

/* Runs `body` in a read-only transaction, and takes turns with the poll. So a standby goes on
 * however many threads keep reading this way. `body` must not call it again. Threads: any.
 * Statuses: those of orr_transact(). */
ORR_API orr_status orr_zone_read(orr_zone *zone, orr_txn_fn *body, void *context);

/* Waits up to `seconds` until the commit numbered `sequence` is in PostgreSQL, so that every later
 * writer has it. ORR_EVERYTHING is every commit and stored fence so far. A commit that is made with
 * ORR_TXN_ASYNC and then waited for here is acknowledged soonest.
 * Threads: any. Statuses: ORR_READ_ONLY for a standby; ORR_TIMED_OUT, after which it may still be
 * shipped; and what has ended the zone, such as ORR_LEASE_LOST or ORR_IO, after which only the next
 * writer shows whether it was. */
ORR_API orr_status orr_zone_wait(orr_zone *zone, uint64_t sequence, double seconds);

/* Has the writer ship a checkpoint soon, whether or not one is due. The state counts them.
 * Threads: any. Statuses: ORR_READ_ONLY. */
ORR_API orr_status orr_zone_checkpoint(orr_zone *zone);

/* Hand-over */

#define ORR_MAX_HAND_OVER_BYTES 16777200 /* Of a packed subtree and its message. */

/* Stages the end of `root` and its descendants here, as orr_destroy() does, and their arrival in
 * the zone named `target`, as orr_pack() packs them. Once the commit is shipped they arrive exactly
 * once, when that zone next has a writer. `message`, which may be NULL, goes with them. `txn` may
 * be a recorded transaction. Threads: the transaction's owner.
 * Statuses: those of orr_pack() and orr_destroy(), and ORR_LIMIT. */
ORR_API orr_status orr_zone_hand_over(orr_zone *zone, orr_txn *txn, orr_entity root,
                                      const char *target, const void *message, size_t size);

/* For operators. Each struct, with its texts, lasts for its callback. Ages are in seconds. */

typedef struct orr_zone_info {
    uint32_t struct_size;
    uint32_t has_writer; /* 1 if its lease has neither ended nor been given up. */
    const char *name;
    const char *writer; /* The process that has the lease, or had it last. */
    uint64_t epoch;
    double lease_seconds; /* Left. */
    double heard_age;     /* Since that process last wrote. */
    uint64_t shipped_record;
    uint64_t shipped_sequence;
    uint64_t records_behind; /* Not shipped then, by its own word. */
    uint64_t checkpoint_record;
    uint64_t stored_bytes; /* Of the zone's own tables. */
} orr_zone_info;

typedef struct orr_standby_info {
    uint32_t struct_size;
    uint32_t may_take_over; /* 0 under ORR_ZONE_FOLLOW_ONLY. */
    const char *zone;
    const char *process;
    uint64_t records_behind; /* What was shipped and not applied, when it last said. */
    double heard_age;
} orr_standby_info;

typedef struct orr_parcel_info {
    uint32_t struct_size;
    uint32_t has_target; /* 0 if no zone has that name. */
    uint64_t number;
    const char *source;
    const char *target;
    orr_entity old_root;
    uint64_t bytes;
    double age;
    const char *problem; /* Why the target has refused it or it is held, or "". */
} orr_parcel_info;

typedef void orr_zone_info_fn(void *context, const orr_zone_info *zone);
typedef void orr_standby_info_fn(void *context, const orr_standby_info *standby);
typedef void orr_parcel_info_fn(void *context, const orr_parcel_info *parcel);

/* Any callback may be NULL. */
typedef struct orr_cluster_visitor {
    uint32_t struct_size;
    uint32_t reserved;
    orr_zone_info_fn *zone;
    orr_standby_info_fn *standby;
    orr_parcel_info_fn *parcel;
    void *context;
} orr_cluster_visitor;

/* Lists, as of one moment, the zones by name, then the standbys that have been heard within their
 * lease, then the parcels under way, oldest first. It only reads. `connection` and `schema` are as
 * in orr_zone_desc. It waits for the network. Threads: any. Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_cluster_visit(const char *connection, const char *schema,
                                     const orr_cluster_visitor *visitor);

/* Sends a stuck parcel to the zone `target`, or for NULL discards it for good. Its present target
 * must be unable to unpack it meanwhile: the parcel is held, or that zone is missing or has stepped
 * down. Threads: any. Statuses: ORR_NOT_FOUND, ORR_BUSY. */
ORR_API orr_status orr_cluster_send_parcel(const char *connection, const char *schema,
                                           uint64_t number, const char *target);

/* Removes a zone, with its log and checkpoints, from PostgreSQL. Its folders, and the parcels to
 * and from it, stay. Threads: any. Statuses: ORR_NOT_FOUND, ORR_BUSY while it has a writer. */
ORR_API orr_status orr_cluster_drop_zone(const char *connection, const char *schema,
                                         const char *name);

#endif
