/* An open zone. Only open.c, thread.c, poll.c and calls.c see it whole. */
#ifndef ORR_NET_CLUSTER_ZONE_H
#define ORR_NET_CLUSTER_ZONE_H

#include "net/cluster/mail.h"
#include "net/cluster/shipper.h"
#include "net/cluster/standby.h"

struct orr_zone {
    orr_zone_shared shared;
    orr_address address;

    /* The thread's. */
    pthread_t thread;
    bool has_thread;
    bool has_lease;
    orr_standby standby;
    orr_shipper shipper;

    /* The polling thread's. */
    orr_mail mail;
    size_t inbox_offset;
    bool is_foreign; /* The world was not the zone's before this opening. */
    bool is_promoted;
    bool is_sealed;
    atomic_bool is_polling;

    double hold_readers_until; /* Guarded by the mutex. */
};

orr_status orr_zone_start_thread(orr_zone *zone);

/* Waits for the request that is under way, if the thread was started. After it nothing of the
 * zone's uses the database or PostgreSQL. Again is harmless. */
void orr_zone_stop_thread(orr_zone *zone);

/* For the polling thread, once the lease is won. After a failure it may be called again. */
orr_status orr_zone_promote(orr_zone *zone);

#endif
