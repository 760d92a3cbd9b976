/* A copy of what orr_cluster_visit() lists, so that nothing is printed until all of it has come. */
#ifndef CLI_CLUSTER_SNAPSHOT_H
#define CLI_CLUSTER_SNAPSHOT_H

#include "cli/text/memory.h"

#include <orrery/cluster.h>

typedef struct zone_entry {
    orr_zone_info info;
    size_t standbys; /* That may take over. */
} zone_entry;

typedef struct snapshot {
    LIST(zone_entry) zones;
    LIST(orr_standby_info) standbys;
    LIST(orr_parcel_info) parcels;
    name_map zone_places;
    arena texts;
} snapshot;

/* Free it whether or not this succeeds. */
bool snapshot_take(snapshot *cluster, const char *connection, const char *schema);
void snapshot_free(snapshot *cluster);

#endif
