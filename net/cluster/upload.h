/* Shipping a checkpoint, a step at a time between the writer's other work.
 *
 * A zone has two shelves. A checkpoint empties the one that does not have the last, and from then
 * on records go there too. So once it is published, its shelf has all that a new standby needs, and
 * the other has the records before, for standbys that are behind.
 *
 * The copy is made on a thread of its own. All else belongs to the zone's thread.
 * Statuses: those of lease.h. */
#ifndef ORR_NET_CLUSTER_UPLOAD_H
#define ORR_NET_CLUSTER_UPLOAD_H

#include "net/cluster/shared.h"

typedef enum orr_upload_step {
    ORR_UPLOAD_IDLE,
    ORR_UPLOAD_COPYING,
    ORR_UPLOAD_SENDING,
    ORR_UPLOAD_SENT
} orr_upload_step;

/* Zeroed but for the first, it is idle. */
typedef struct orr_upload {
    orr_zone_shared *shared;
    orr_upload_step step;
    uint64_t number;
    orr_feed *hold; /* Keeps the log after the copy. */

    /* The copying thread's, until it says that it has ended. */
    pthread_t copier;
    atomic_bool has_copied;
    orr_failure failure;
    orr_position position;
    ORR_VEC(orr_name) files;

    size_t file;
    uint64_t offset;
    uint64_t parts;
    uint64_t bytes; /* Of the files, by which the cost of making and of loading it goes. */
    uint64_t stored_bytes;
    orr_bytes buffer;
} orr_upload;

/* Turns to the other shelf, and starts the copy. */
orr_status orr_upload_start(orr_upload *upload);

/* Sends one part, if there is one. With ORR_CANCELLED the copy has failed here, and it is idle. */
orr_status orr_upload_go_on(orr_upload *upload);

/* Makes what is sent the zone's checkpoint. If it `replaces_log`, the head moves to it, and if that
 * log was not this world's, it `is_foreign`. The row is then out of date. */
orr_status orr_upload_publish(orr_upload *upload, bool replaces_log, bool is_foreign);

/* Makes it idle, whatever has become of the checkpoint. It waits for the copy. */
void orr_upload_end(orr_upload *upload);

#endif
