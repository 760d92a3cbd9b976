/* Finding an entity's entries in the undo log.
 *
 * The entries of one entity with the same `component` and `dropped` are a chain, newest first. Each
 * also has a jump further down the chain, so the one after any commit is found in logarithmic time.
 * The chains' heads are in a hash table whose buckets are lists through the entries, newest first.
 *
 * Every link leads to an earlier position, and one that leads past the front leads nowhere. So
 * dropping entries costs the index nothing. It grows one bucket at a time, and is never rehashed.
 */
#ifndef ORR_TXN_STATE_UNDO_INDEX_H
#define ORR_TXN_STATE_UNDO_INDEX_H

#include "txn/state/undo_log.h"

/* A link has 32 bits, and counts words. */
#define ORR_MOST_UNDO_BYTES ((uint64_t)32 << 30)

typedef struct orr_undo_index {
    orr_vec64 buckets;
    size_t most_buckets;
} orr_undo_index;

/* It takes an eighth of `most_bytes` at most, or 512 bytes. */
void orr_undo_index_init(orr_undo_index *index, uint64_t most_bytes);
void orr_undo_index_free(orr_undo_index *index);

/* Makes room for all that is in the log. Adding those from `position` on then cannot fail. */
orr_status orr_undo_index_reserve(orr_heap *heap, orr_undo_index *index, const orr_undo_log *log);
void orr_undo_index_add(orr_undo_index *index, const orr_undo_log *log, uint64_t position);

/* Gives a large table to the log's spares, if few entries are left. */
void orr_undo_index_shrink(orr_heap *heap, orr_undo_index *index, orr_undo_log *log);

/* The entries of one entity from the commits after one. */
typedef struct orr_undo_search {
    const orr_undo_index *index;
    const orr_undo_log *log;
    orr_entity entity;
    uint64_t sequence;
} orr_undo_search;

/* Each gives a position, or 0. */

/* The head of the newest of its chains, or of the next after `head`. */
uint64_t orr_undo_first_head(const orr_undo_search *search);
uint64_t orr_undo_next_head(const orr_undo_search *search, uint64_t head);

/* The oldest entry of a chain. */
uint64_t orr_undo_oldest(const orr_undo_search *search, uint64_t head);

#define ORR_EACH_UNDO_HEAD(head, search)                                                           \
    for (uint64_t head = orr_undo_first_head(search); (head) != 0;                                 \
         (head) = orr_undo_next_head(search, head))

#endif
