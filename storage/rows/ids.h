/* Entity ids: where each living one is, and which to give out next.
 *
 * An id is a 31-bit generation above a 32-bit slot. Slot 0 is never used. A slot that has run out
 * of generations is retired, so no id is given out twice. */
#ifndef ORR_STORAGE_ROWS_IDS_H
#define ORR_STORAGE_ROWS_IDS_H

#include "base/pages.h"

#include <pthread.h>
#include <string.h>

#define ORR_LAST_GENERATION ((uint32_t)INT32_MAX)

/* The top bit, which no id has, marks a command buffer's placeholder. That has its buffer's serial
 * as a generation, and the number of its spawn as a slot. */
#define ORR_PLACEHOLDER ((orr_entity)1 << 63)

static inline uint32_t orr_id_slot(orr_entity entity)
{
    return (uint32_t)entity;
}

static inline uint32_t orr_id_generation(orr_entity entity)
{
    return (uint32_t)(entity >> 32);
}

static inline orr_entity orr_id_make(uint32_t generation, uint32_t slot)
{
    return (orr_entity)generation << 32 | slot;
}

typedef struct orr_slot {
    uint32_t location;   /* The entity's row, or ORR_NO_LOCATION while the slot is empty. */
    uint32_t generation; /* In the same bits as in an id. */
} orr_slot;

/* The location in an id's slot, or a number above UINT32_MAX if the slot has another generation.
 * So one comparison of its page with a column's count of them refuses every dead id. */
static inline uint64_t orr_slot_locate(const orr_slot *slot, orr_entity entity)
{
    uint64_t both;
    memcpy(&both, slot, sizeof both);
    return both ^ (entity - orr_id_slot(entity));
}

/* Changed only with exclusive access to the world. */
typedef ORR_VEC(orr_slot) orr_slots;

/* The row of any id, or ORR_NO_LOCATION. */
static inline uint32_t orr_slots_find(const orr_slots *slots, orr_entity entity)
{
    if (ORR_UNLIKELY(orr_id_slot(entity) >= slots->count)) {
        return ORR_NO_LOCATION;
    }
    const orr_slot slot = slots->items[orr_id_slot(entity)];
    return slot.generation == orr_id_generation(entity) ? slot.location : ORR_NO_LOCATION;
}

static inline void orr_slots_set(orr_slots *slots, orr_entity entity, uint32_t location)
{
    slots->items[orr_id_slot(entity)] = (orr_slot){location, orr_id_generation(entity)};
}

/* The entity that lives in `slot`. */
static inline orr_entity orr_slots_entity(const orr_slots *slots, uint32_t slot)
{
    return orr_id_make(slots->items[slot].generation, slot);
}

static inline void orr_slots_prefetch(const orr_slots *slots, orr_entity entity)
{
    if (orr_id_slot(entity) < slots->count) {
        ORR_PREFETCH(&slots->items[orr_id_slot(entity)]);
    }
}

/* Adds empty slots until there are `count`. */
orr_status orr_slots_extend(orr_heap *heap, orr_slots *slots, size_t count);

/* Bounds on every id given out so far. Each commit that spawns records them, so that recovery can
 * step over the ids of transactions that it knows nothing of. */
typedef struct orr_id_bounds {
    uint32_t slots;      /* Every slot is below this. */
    uint32_t generation; /* No generation is above this. */
} orr_id_bounds;

/* Any thread may use the allocator: spawning is staged under no other lock. */
typedef struct orr_id_allocator {
    pthread_mutex_t mutex;
    orr_id_bounds bounds;
    orr_vec64 free;   /* The next id of each free slot, taken from the end. Has room for all. */
    size_t untouched; /* So many at its start are as they were last stored. */
} orr_id_allocator;

void orr_ids_init(orr_id_allocator *ids);
void orr_ids_free(orr_id_allocator *ids);

/* Gives all `count` or none. Statuses: ORR_LIMIT. */
orr_status orr_ids_take(orr_heap *heap, orr_id_allocator *ids, size_t count, orr_entity *entities);

/* Uses the ids up, and frees their slots. */
void orr_ids_release(orr_id_allocator *ids, const orr_entity *entities, size_t count);

orr_id_bounds orr_ids_bounds(orr_id_allocator *ids);

/* Makes `to`, which no other thread uses, give out what `from` would. */
orr_status orr_ids_copy(orr_heap *heap, orr_id_allocator *from, orr_id_allocator *to);

/* For recovery: ids up to `bounds` have been given out, from a free list that is no longer known.
 */
orr_status orr_ids_advance(orr_heap *heap, orr_id_allocator *ids, orr_id_bounds bounds);

/* Ends recovery: frees each slot that is neither alive nor free, at a generation above all used. */
orr_status orr_ids_reclaim(orr_heap *heap, orr_id_allocator *ids, const orr_slots *slots);

/* No slot is free twice, or both free and alive. Statuses: ORR_CORRUPT. */
orr_status orr_ids_validate(orr_heap *heap, orr_id_allocator *ids, const orr_slots *slots);

#endif
