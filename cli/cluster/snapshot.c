#include "cli/cluster/snapshot.h"

#include "cli/text/failure.h"

static const char *keep(snapshot *cluster, const char *text)
{
    return arena_keep(&cluster->texts, copy_text(text));
}

static void keep_zone(void *context, const orr_zone_info *zone)
{
    snapshot *cluster = context;
    zone_entry kept = {.info = *zone};
    kept.info.name = keep(cluster, zone->name);
    kept.info.writer = keep(cluster, zone->writer);
    map_put(&cluster->zone_places, zone->name, cluster->zones.count);
    LIST_ADD(&cluster->zones, kept);
}

static void keep_standby(void *context, const orr_standby_info *standby)
{
    snapshot *cluster = context;
    orr_standby_info kept = *standby;
    kept.zone = keep(cluster, standby->zone);
    kept.process = keep(cluster, standby->process);
    LIST_ADD(&cluster->standbys, kept);
    size_t place;
    if (standby->may_take_over && map_get(&cluster->zone_places, standby->zone, &place)) {
        cluster->zones.items[place].standbys++;
    }
}

static void keep_parcel(void *context, const orr_parcel_info *parcel)
{
    snapshot *cluster = context;
    orr_parcel_info kept = *parcel;
    kept.source = keep(cluster, parcel->source);
    kept.target = keep(cluster, parcel->target);
    kept.problem = parcel->has_target ? keep(cluster, parcel->problem) : "no zone has that name";
    LIST_ADD(&cluster->parcels, kept);
}

bool snapshot_take(snapshot *cluster, const char *connection, const char *schema)
{
    *cluster = (snapshot){0};
    const orr_cluster_visitor visitor =
        ORR_INIT(orr_cluster_visitor, .zone = keep_zone, .standby = keep_standby,
                 .parcel = keep_parcel, .context = cluster);
    return succeeded(orr_cluster_visit(connection, schema, &visitor));
}

void snapshot_free(snapshot *cluster)
{
    free(cluster->zones.items);
    free(cluster->standbys.items);
    free(cluster->parcels.items);
    map_free(&cluster->zone_places);
    arena_free(&cluster->texts);
}
