/* Parcels in PostgreSQL: bringing them into line with a zone's world.
 *
 * The world has each outgoing parcel, and a receipt for each arrival, until PostgreSQL has taken
 * note. A *settlement* lists them as of one commit, and is made only once that is shipped, so every
 * later writer's world has them too. It posts each parcel that has no mark yet, and marks it;
 * deletes the marks of those that the world no longer has, and the parcels that have a receipt; and
 * fetches the next to arrive. Making it twice is harmless.
 *
 * Nothing is unpacked between listing and settling, so no parcel that is fetched has a receipt. */
#ifndef ORR_NET_CLUSTER_PARCELS_H
#define ORR_NET_CLUSTER_PARCELS_H

#include "net/cluster/shared.h"

/* Each way, in one settlement. */
enum { ORR_BAG_PARCELS = 256, ORR_BAG_BYTES = 4 << 20 };

/* The start of an outgoing or incoming parcel's bytes. The message follows, and then the subtree.
 */
typedef struct orr_envelope {
    orr_entity root;
    uint64_t message_size;
} orr_envelope;

/* A number alone could come again, from tables that were made anew or restored. */
typedef struct orr_receipt {
    uint64_t number;
    uint64_t salt;
} orr_receipt;

/* An outgoing parcel's value in the world. */
typedef struct orr_label {
    orr_name target;
    /* It came with a world that was restored or moved, so it may have been delivered before. It is
     * posted, but waits for an operator. */
    bool is_held;
} orr_label;

typedef struct orr_outgoing {
    orr_entity entity;
    orr_label label;
    size_t offset; /* In the bag's `bytes`. */
    size_t size;
} orr_outgoing;

typedef struct orr_kept_receipt {
    orr_entity entity;
    orr_receipt receipt;
} orr_kept_receipt;

typedef struct orr_refusal {
    uint64_t number;
    char reason[ORR_MESSAGE_SIZE];
} orr_refusal;

typedef struct orr_incoming {
    orr_receipt receipt;
    orr_name source;
    bool was_refused;
    size_t offset; /* Of its piece, in the bag's `bytes`. */
    size_t size;
} orr_incoming;

/* Zeroed, it is empty. `mail_step` says who has it. */
typedef struct orr_mailbag {
    uint64_t sequence;
    bool has_all_outgoing;
    ORR_VEC(orr_outgoing) outgoing;
    ORR_VEC(orr_kept_receipt) receipts;
    ORR_VEC(orr_refusal) refusals;
    ORR_VEC(orr_incoming) incoming; /* The answer. */
    orr_bytes bytes;
} orr_mailbag;

/* These two are for the zone's thread. Statuses: those of lease.h. */
orr_status orr_parcels_settle(orr_zone_shared *shared, orr_mailbag *bag);

/* It only reads. */
orr_status orr_parcels_peek(orr_zone_shared *shared, bool *has_mail);

void orr_mailbag_free(orr_mailbag *bag);

#endif
