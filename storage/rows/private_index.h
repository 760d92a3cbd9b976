/* A private index: some entities, indexed by id in the manner of a shared index of any kind.
 *
 * It stands beside the shared index where that is wrong for somebody: for a transaction's own
 * changes, for an old snapshot, or for the changes that a serializable commit is checked against.
 * An entity may be listed with no entry, to say that it is not in the index.
 *
 * Any number of threads may read it. A change needs exclusive access. */
#ifndef ORR_STORAGE_ROWS_PRIVATE_INDEX_H
#define ORR_STORAGE_ROWS_PRIVATE_INDEX_H

#include "base/map.h"
#include "storage/rows/index.h"

/* Zeroed but for `shared`, it is empty. */
typedef struct orr_private_index {
    const orr_index *shared;
    orr_map entities;   /* To the kind's note of each. */
    void *entries;      /* NULL until the first entry. The kind's header says how to search them. */
    uint64_t forgotten; /* How many entities have been taken off the list. */
} orr_private_index;

static inline bool orr_private_index_lists(const orr_private_index *index, orr_entity entity)
{
    return orr_map_find(&index->entities, entity) != NULL;
}

/* Lists `entity` with an entry made from `source`, in place of any that it had. */
orr_status orr_private_index_put(orr_heap *heap, orr_private_index *index, orr_entity entity,
                                 orr_entry_source source);

/* Lists it with no entry. */
orr_status orr_private_index_hide(orr_heap *heap, orr_private_index *index, orr_entity entity);

/* Takes it off the list, if it is there. */
void orr_private_index_forget(orr_private_index *index, orr_entity entity);

void orr_private_index_free(orr_private_index *index);

#endif
