/* Sending a writer's log to PostgreSQL, in batches. It belongs to the zone's thread, or to a waiter
 * that has borrowed it.
 *
 * What always holds: the shared `shipped` position moves only once PostgreSQL has confirmed a write
 * of this connection's turn, and the batch, if there is one, follows that position. The chain, if
 * there is one, leads up to the batch's end, and all of it goes on one shelf.
 * Statuses: those of lease.h, and of the feed. */
#ifndef ORR_NET_CLUSTER_SENDER_H
#define ORR_NET_CLUSTER_SENDER_H

#include "net/cluster/chain.h"
#include "net/cluster/shared.h"

/* Zeroed but for `shared` and its chain's heap, it has no place in the log. */
typedef struct orr_sender {
    orr_zone_shared *shared;
    bool is_in_turn; /* No request has failed since the turn was taken. */
    orr_position head;
    orr_feed *feed; /* NULL if only a checkpoint can go on from the head. */
    orr_chain chain;
    int64_t shelf; /* The chain's. */
    orr_bytes batch;
    size_t logged; /* The size of the batch's records, as the feed gave them. */
    orr_position batch_end;
    bool has_fence; /* The batch has. */
    bool was_full;  /* The last one was, so more is likely to be there. */
    /* On the clock of orr_now(). */
    double next_renewal;
    double next_batch;
} orr_sender;

/* Goes on from the row's head, whatever became of the last request. */
orr_status orr_sender_find_place(orr_sender *sender);

/* After a write that was sent at `sent_at`, and so renewed the lease no earlier. */
void orr_sender_confirm(orr_sender *sender, double sent_at, uint64_t bytes);

/* Ships a batch, and unless the thread `is_hurried`, first waits a while for one. */
orr_status orr_sender_step(orr_sender *sender, bool is_hurried);

/* For a waiter that has the mutex and finds `may_borrow` without `is_borrowed`: ships what it can,
 * or has the thread do so. It lets go of the mutex meanwhile. */
void orr_sender_borrow(orr_sender *sender, double deadline);

/* Ships what is durable, as far as the first failure. */
void orr_sender_drain(orr_sender *sender);

void orr_sender_free(orr_sender *sender);

#endif
