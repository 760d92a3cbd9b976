/* The zone's thread while it has the lease: it ships the log and checkpoints, settles parcels, and
 * renews the lease. */
#ifndef ORR_NET_CLUSTER_SHIPPER_H
#define ORR_NET_CLUSTER_SHIPPER_H

#include "net/cluster/parcels.h"
#include "net/cluster/sender.h"
#include "net/cluster/upload.h"

typedef struct orr_shipper {
    orr_zone_shared *shared;
    orr_mailbag *bag;
    bool is_foreign;  /* The log in PostgreSQL, if any, is not this world's. */
    uint64_t lineage; /* The row's, as last seen. */
    orr_sender log;
    orr_upload upload;
    /* On the clock of orr_now(). */
    double won_at;
    double next_look;
    double next_checkpoint;
} orr_shipper;

/* For a process whose lease the row has, before its database is promoted. */
orr_status orr_shipper_begin(orr_shipper *shipper, orr_zone_shared *shared, orr_mailbag *bag,
                             bool is_foreign);

/* Does what is due, and waits for records for a while. It may end the zone.
 * Statuses: those of lease.h, and of the feed. */
orr_status orr_shipper_step(orr_shipper *shipper);

/* For a writer that cannot go on: ships what it can in one try, and releases the lease. */
void orr_shipper_give_up(orr_shipper *shipper);

/* Zeroed is harmless. */
void orr_shipper_free(orr_shipper *shipper);

#endif
