/* The zone's thread while it follows: it fetches records for the poll, and watches the lease. */
#ifndef ORR_NET_CLUSTER_STANDBY_H
#define ORR_NET_CLUSTER_STANDBY_H

#include "net/cluster/shared.h"

typedef struct orr_standby {
    orr_zone_shared *shared;
    uint64_t lineage;
    uint64_t fetched;    /* The last record that it has downloaded. */
    orr_bytes records;   /* That the inbox has had no room for. */
    uint64_t forerunner; /* The holder that had this folder. What that released is for others. */
    /* On the clock of orr_now(). */
    double heard;       /* When PostgreSQL last answered, or 0 after a break. */
    double watch_start; /* Since when it has done so without one. */
    double next_report;
} orr_standby;

/* After the database has reached the row's head. */
void orr_standby_begin(orr_standby *standby, orr_zone_shared *shared, uint64_t forerunner);

/* Does what is due, and waits for a while. With `has_won`, the row is that of this process's lease.
 * Statuses: those of download.h, and ORR_DIVERGED. */
orr_status orr_standby_step(orr_standby *standby, bool *has_won);

void orr_standby_free(orr_standby *standby);

#endif
