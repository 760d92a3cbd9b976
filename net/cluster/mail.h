/* Hand-over in a zone's world: staging parcels, unpacking arrivals, and listing both for a
 * settlement (parcels.h). Each outgoing parcel and each receipt is a disabled entity, so it is
 * committed, shipped and checkpointed as any other. */
#ifndef ORR_NET_CLUSTER_MAIL_H
#define ORR_NET_CLUSTER_MAIL_H

#include "net/cluster/parcels.h"

#include <orrery/results.h>

typedef enum orr_mail_mode {
    ORR_MAIL_BOTH_WAYS,
    ORR_MAIL_OUT,   /* It unpacks nothing more. */
    ORR_MAIL_SEALED /* Nor does it change the world. */
} orr_mail_mode;

/* Zeroed but for the first two, it is ready. It belongs to the thread that polls. */
typedef struct orr_mail {
    orr_zone_shared *shared;
    orr_copy_options unpack;
    orr_component outgoing; /* These three are fixed before the zone has its writer. */
    orr_component contents;
    orr_component receipt;
    orr_mailbag bag;
    orr_mail_mode listed_in; /* When the bag was filled. */
    bool is_unmarked;        /* PostgreSQL has no mark of a parcel that the world has dropped. */
    size_t kept; /* Outgoing parcels that are posted, but that a sealed world cannot drop. */
    bool has_settled_sealed; /* So its receipts, which it cannot drop either, are known. */
    orr_results found;
    orr_packer packer;
    orr_bytes opened;
} orr_mail;

/* For a database that has just become writable. Statuses: those of orr_register(). */
orr_status orr_mail_register(orr_mail *mail);

/* Next, for a world that is new to the zone: no mark says which of its parcels were posted. */
orr_status orr_mail_hold_outgoing(orr_mail *mail);

/* orr_zone_hand_over(), for any thread. */
orr_status orr_mail_stage(const orr_mail *mail, orr_txn *txn, orr_entity root, const char *target,
                          const void *message, size_t size);

/* Takes the answer to the last settlement, if that has come, and submits the next if there is
 * anything to settle. It never waits for one. */
orr_status orr_mail_exchange(orr_mail *mail, orr_mail_mode mode);

void orr_mail_free(orr_mail *mail);

#endif
