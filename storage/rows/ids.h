/* Which entity ids to give out next.
 *
 * A slot that has run out of generations is retired, so no id is given out twice. */
#ifndef ORR_STORAGE_ROWS_IDS_H
#define ORR_STORAGE_ROWS_IDS_H

#include "storage/rows/id_block.h"

#include <pthread.h>

/* Bounds on every id given out so far. Each commit that spawns records them, so that recovery can
 * step over the ids of transactions that it knows nothing of. */
typedef struct orr_id_bounds {
    uint32_t slots;      /* Every slot is below this. */
    uint32_t generation; /* No generation is above this. */
} orr_id_bounds;

/* Any thread may use the allocator: spawning is staged under no other lock.
 *
 * The *free list* has the next id of each free slot, and is taken from the end. It is the ids of
 * `packed`, which only a world that has shrunk has, and then `free`. */
typedef struct orr_id_allocator {
    pthread_mutex_t mutex;
    orr_id_bounds bounds;
    orr_vec64 free; /* Has room for all slots that are not packed, but during recovery. */
    ORR_VEC(orr_id_block *) packed;
    size_t untouched; /* So many at the free list's start are as they were last stored. */
} orr_id_allocator;

void orr_ids_init(orr_id_allocator *ids);
void orr_ids_free(orr_id_allocator *ids);

/* With the mutex: the length of the free list, and a copy of a part of it. */
size_t orr_ids_free_count(const orr_id_allocator *ids);
void orr_ids_read_free(const orr_id_allocator *ids, size_t first, size_t count, orr_entity *out);

/* Packs the free list but for its end, and changes no id that will be given out. With no memory it
 * does less. Gives the bytes that it has gone through. */
size_t orr_ids_shrink(orr_heap *heap, orr_id_allocator *ids);

/* Gives all `count` or none. Statuses: ORR_LIMIT. */
orr_status orr_ids_take(orr_heap *heap, orr_id_allocator *ids, size_t count, orr_entity *entities);

/* Uses the ids up, and frees their slots. */
void orr_ids_release(orr_id_allocator *ids, const orr_entity *entities, size_t count);

orr_id_bounds orr_ids_bounds(orr_id_allocator *ids);

/* Makes `to`, which no other thread uses, give out what `from` would. */
orr_status orr_ids_copy(orr_heap *heap, orr_id_allocator *from, orr_id_allocator *to);

/* For recovery: ids up to `bounds` have been given out, from a free list that is no longer known.
 * No id may be released until orr_ids_reclaim(). Statuses: ORR_CORRUPT. */
orr_status orr_ids_advance(orr_id_allocator *ids, orr_id_bounds bounds);

/* Ends recovery: frees each slot that is neither alive nor free, at a generation above all used. */
orr_status orr_ids_reclaim(orr_heap *heap, orr_id_allocator *ids, const orr_slots *slots);

/* No slot is free twice, or both free and alive. Statuses: ORR_CORRUPT. */
orr_status orr_ids_validate(orr_heap *heap, orr_id_allocator *ids, const orr_slots *slots);

#endif
