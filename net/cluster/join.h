/* Joining a zone: finding what the folder's world is to it, loading a new one if that will not do,
 * and taking the lease if that is due at once. */
#ifndef ORR_NET_CLUSTER_JOIN_H
#define ORR_NET_CLUSTER_JOIN_H

#include "net/cluster/shared.h"

typedef struct orr_joined {
    bool has_won;
    bool is_foreign;     /* The log in PostgreSQL, if any, is not this world's. */
    uint64_t forerunner; /* The holder that last had this folder, or 0. */
} orr_joined;

/* Opens the shared database as a follower. Unless it has won, that is then at the row's head. The
 * caller closes it whatever the status. Statuses: those of orr_zone_open(). */
orr_status orr_join_zone(orr_zone_shared *shared, const orr_options *options, orr_joined *joined);

#endif
