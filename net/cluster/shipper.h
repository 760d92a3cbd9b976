/* The zone's thread while it has the lease: it ships the log and checkpoints, settles parcels, and
 * renews the lease.
 *
 * What always holds: the shared `shipped` position moves only once PostgreSQL has confirmed a write
 * of this connection's turn, and the batch, if there is one, follows that position. */
#ifndef ORR_NET_CLUSTER_SHIPPER_H
#define ORR_NET_CLUSTER_SHIPPER_H

#include "net/cluster/parcels.h"
#include "net/cluster/upload.h"

typedef struct orr_shipper {
    orr_zone_shared *shared;
    orr_mailbag *bag;
    bool is_in_turn;
    bool is_foreign;  /* The log in PostgreSQL, if any, is not this world's. */
    uint64_t lineage; /* Of `head`. */
    orr_position head;
    orr_feed *feed; /* From the batch's end. NULL if only a checkpoint can go on from the head. */
    orr_bytes batch;
    orr_position batch_end;
    bool has_fence; /* The batch has. */
    bool was_full;  /* The last one was, so more is likely to be there. */
    orr_upload upload;
    /* On the clock of orr_now(). */
    double won_at;
    double next_renewal;
    double next_look;
    double next_batch;
    double next_checkpoint;
} orr_shipper;

/* For a process whose lease the row has, before its database is promoted. */
orr_status orr_shipper_begin(orr_shipper *shipper, orr_zone_shared *shared, orr_mailbag *bag,
                             bool is_foreign);

/* Does what is due, and waits for records for a while. It may end the zone.
 * Statuses: those of lease.h, and of the feed. */
orr_status orr_shipper_step(orr_shipper *shipper);

/* For a waiter that has the mutex and finds `may_borrow` without `is_borrowed`: ships what it
 * can, or has the thread do so. It lets go of the mutex meanwhile. */
void orr_shipper_borrow(orr_shipper *shipper, double deadline);

/* For a writer that cannot go on: ships what it can in one try, and releases the lease. */
void orr_shipper_give_up(orr_shipper *shipper);

/* Zeroed is harmless. */
void orr_shipper_free(orr_shipper *shipper);

#endif
