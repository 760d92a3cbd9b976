/* Reading a zone's checkpoint and log out of PostgreSQL, as far as the shared row says that they
 * go. Statuses: those of postgres.h, ORR_CORRUPT, and ORR_GONE if they have been pruned meanwhile.
 */
#ifndef ORR_NET_CLUSTER_DOWNLOAD_H
#define ORR_NET_CLUSTER_DOWNLOAD_H

#include "net/cluster/shared.h"

/* Makes the checkpoint the folder's world, which is missing. Statuses: ORR_IO, ORR_FULL. */
orr_status orr_download_world(orr_zone_shared *shared);

/* Replaces `records` with some megabytes of those after `*last`, which is before the head, and
 * moves that on. They are for orr_take_shipped(). */
orr_status orr_download_records(orr_zone_shared *shared, uint64_t *last, orr_bytes *records);

#endif
