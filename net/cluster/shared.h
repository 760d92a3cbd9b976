/* What a zone's two sides share: the caller's threads, and the zone's own.
 *
 * Only the caller's side changes the database or opens a transaction on it, so a migration never
 * meets one of ours. Only the zone's thread and orr_zone_wait() wait for the network, and never
 * with the mutex. */
#ifndef ORR_NET_CLUSTER_SHARED_H
#define ORR_NET_CLUSTER_SHARED_H

#include "base/log.h"
#include "net/cluster/chain.h"
#include "net/cluster/home.h"
#include "net/cluster/lease.h"
#include "net/cluster/piece.h"

#include <orrery/cluster.h>
#include <pthread.h>

typedef enum orr_phase {
    ORR_FOLLOWING,
    ORR_WON, /* The lease is ours, and the next poll promotes the database. */
    ORR_WRITING,
    ORR_ENDED
} orr_phase;

/* Who has the mailbag. */
typedef enum orr_mail_step { ORR_MAIL_IDLE, ORR_MAIL_SUBMITTED, ORR_MAIL_ANSWERED } orr_mail_step;

typedef struct orr_zone_shared {
    /* Fixed once the zone is open. */
    orr_heap *heap;
    orr_logger logger;
    orr_zone_desc desc; /* With its defaults, and none of its texts. */
    orr_name name;
    orr_claimant claimant;
    orr_home home;
    orr_db *db;

    /* The zone's thread's, or before that starts, the opening's. */
    orr_pg pg;
    orr_packer packer;
    orr_zone_row row;
    orr_chain fetched;       /* The chain that was last read, */
    uint64_t fetched_record; /* and how far. */

    pthread_mutex_t mutex;     /* Guards all below. */
    pthread_cond_t for_thread; /* These two are told of any change that the other side makes. */
    pthread_cond_t for_callers;
    orr_phase phase;
    bool was_writer;
    orr_failure problem; /* What is being tried again, or what has ended the zone. */
    uint64_t epoch;
    double lease_until;   /* On the clock of orr_now(). */
    orr_position shipped; /* The head of the log in PostgreSQL, as last known. */
    bool has_shipped;     /* That is a position of this database. */
    uint64_t shipped_bytes;
    uint64_t checkpoints;
    uint64_t arrivals;
    size_t waiters;   /* For shipping. */
    double last_wait; /* When one last came, on the clock of orr_now(). */
    bool may_borrow;  /* The thread is resting, and a waiter may use its connection and sender. */
    bool is_borrowed;
    bool wants_checkpoint;
    bool is_leaving;  /* The database is sealed: ship the rest, and release the lease. */
    bool is_stopping; /* End the thread, whatever is left. */
    orr_mail_step mail_step;
    bool has_mail;   /* PostgreSQL has a parcel for this zone. */
    orr_bytes inbox; /* Records for the poll, which has them to itself until it empties this. */
    bool is_inbox_full;
    orr_position applied; /* A standby's last record. */
} orr_zone_shared;

static inline void orr_shared_lock(orr_zone_shared *shared)
{
    pthread_mutex_lock(&shared->mutex);
}

static inline void orr_shared_unlock(orr_zone_shared *shared)
{
    pthread_mutex_unlock(&shared->mutex);
}

/* These unlock, and then wake the other side. */
void orr_shared_tell_thread(orr_zone_shared *shared);
void orr_shared_tell_callers(orr_zone_shared *shared);

/* The next three take the mutex. */

/* Sleeps the zone's thread for up to `seconds`. False if it is to end. */
bool orr_shared_rest(orr_zone_shared *shared, double seconds);

/* Notes a failure that will be tried again, with the thread's message, or for ORR_OK that all is
 * well. The log is told of each change. */
void orr_shared_note(orr_zone_shared *shared, orr_status status);

/* Ends the zone, unless it has ended. Gives `status`. */
orr_status orr_shared_end(orr_zone_shared *shared, orr_status status);

/* With the mutex: says why `what` has not been shipped in time, or never will be. */
orr_status orr_shared_explain_wait(const orr_zone_shared *shared, const char *what);

/* Checks a caller's `seconds`, and gives their end on the clock of orr_now(). */
orr_status orr_find_deadline(double seconds, double *deadline);

/* Between two looks at the zone's row. */
static inline double orr_look_seconds(const orr_zone_shared *shared)
{
    return ORR_MIN(shared->claimant.lease / 20, 0.1);
}

/* Between two renewals of the lease, or two reports of a standby. */
static inline double orr_renewal_seconds(const orr_zone_shared *shared)
{
    return shared->claimant.lease / 4;
}

/* The database's last durable record. */
orr_position orr_shared_position(const orr_zone_shared *shared);

/* Stores that the folder's world is the zone's: a standby's, or the writer's in the row's epoch.
 * With no database open, it speaks of the checkpoint that is to be loaded. */
orr_status orr_shared_enrol(const orr_zone_shared *shared, bool is_writer);

#endif
