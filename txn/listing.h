/* A listing: the entities that match a query, as a transaction sees them.
 *
 * Its order is that of the world's rows, followed in id order by the entities that match only for
 * the transaction. It copies the ids of the rows, and marks those that do not match for the
 * transaction. It stands still while it is in use, so it outlasts any commit. The transaction then
 * keeps it, and the next iteration with the same match takes in only what has changed.
 *
 * Only catching up is done inside orr_txn_enter(). The rest needs no lock. */
#ifndef ORR_TXN_LISTING_H
#define ORR_TXN_LISTING_H

#include "base/skip_set.h"
#include "storage/rows/btree.h"
#include "txn/view.h"

/* A part: one table's range of the ids. */
typedef struct orr_listed_table {
    size_t start;
    size_t count;
    size_t capacity;
    uint64_t stamp; /* The table's, from before its chunks were last copied. */
    uint64_t lap;   /* The last that took it in. */
} orr_listed_table;

typedef struct orr_listing {
    struct orr_listing *next; /* The most recently taken come first. */
    const void *user;         /* NULL while it is not in use. */
    orr_match match;
    bool is_empty;   /* It is of no match yet. */
    bool is_started; /* It has looked at all of the write set once. */
    uint64_t lap;
    uint64_t done_lap; /* Each id that this lap took in has the mark that was right then. */
    size_t touched_count;
    uint64_t history_position;

    ORR_VEC(orr_listed_table) parts;
    orr_map part_of; /* By a table's id. */
    orr_vec32 order; /* Of the parts. */
    orr_vec64 ids;
    orr_skip_set hidden; /* Positions in the ids. */
    orr_btree extras;    /* The ids that are in no matching table of the world. */

    size_t next_part; /* In the order. */
    size_t position;
    size_t end; /* Of the part that `position` is in. */
    orr_btree_cursor extra;
} orr_listing;

/* Gives `user` a listing of its own, in place of any that it had. */
orr_status orr_listing_take(orr_transaction *txn, const void *user, const orr_match *match,
                            orr_listing **listing);

/* The listing that `user` has taken, or NULL. */
orr_listing *orr_listing_of(const orr_transaction *txn, const void *user);

/* Gives that back, if there is one. */
void orr_listing_give_back(orr_transaction *txn, const void *user);

/* One lap of catching up with the world's matching `tables`, in their order, and with the
 * transaction's changes. It may give way, and needs another lap unless it sets `*is_done`. It is
 * then at its first entity. */
orr_status orr_listing_catch_up(orr_slicer *slicer, orr_listing *listing,
                                const orr_table_list *tables, bool *is_done);

/* For orr_listing_entity(). */
orr_entity orr_listing_leave_part(orr_listing *listing);

/* The entity that it is at, or ORR_NONE at the end. */
static inline orr_entity orr_listing_entity(orr_listing *listing)
{
    return ORR_LIKELY(listing->position < listing->end) ? listing->ids.items[listing->position]
                                                        : orr_listing_leave_part(listing);
}

/* Moves on from that entity. */
static inline void orr_listing_advance(orr_listing *listing)
{
    if (ORR_LIKELY(listing->position < listing->end)) {
        listing->position = orr_skip_set_next(&listing->hidden, listing->position + 1);
    } else {
        orr_btree_next(&listing->extra);
    }
}

/* Empties the transaction's listings, and keeps a little memory for its next use. */
void orr_listings_clear(orr_transaction *txn);

void orr_listings_free(orr_transaction *txn);

#endif
