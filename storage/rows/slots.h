/* Entity ids, and where each living one is. Changed only with exclusive access to the world.
 *
 * An id is a 31-bit generation above a 32-bit slot. Slot 0 is never used. The next generation of an
 * empty slot is kept by the allocator, not here.
 *
 * Slots are listed directly by number. In a world that has lost most of its entities that list is
 * cut short, and the living slots past its end are *sparse*: they are in a map. */
#ifndef ORR_STORAGE_ROWS_SLOTS_H
#define ORR_STORAGE_ROWS_SLOTS_H

#include "base/map.h"
#include "base/pages.h"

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

/* A map's key for one aspect of an entity, among entities that do not share a slot. */
static inline uint64_t orr_aspect_code(orr_entity entity, uint32_t aspect)
{
    return orr_id_make(aspect, orr_id_slot(entity));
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

#define ORR_EMPTY_SLOT ((orr_slot){ORR_NO_LOCATION, UINT32_MAX})

/* Fewer are always listed directly. */
enum { ORR_LEAST_SPARSE_SLOTS = 16 << 10 };

typedef ORR_VEC(orr_slot) orr_direct_slots;

/* Zeroed, it is empty. */
typedef struct orr_slots {
    orr_direct_slots direct;
    size_t limit; /* Every slot that has had room is below it. */
    orr_map sparse;
} orr_slots;

/* For the functions below. */
ORR_RARE_LOOK_UP orr_slot orr_slots_get_sparse(const orr_slots *slots, uint32_t slot);
__attribute__((cold)) void orr_slots_put_sparse(orr_slots *slots, uint32_t slot, orr_slot value);

/* What any slot holds. */
static inline orr_slot orr_slots_get(const orr_slots *slots, uint32_t slot)
{
    if (ORR_LIKELY(slot < slots->direct.count)) {
        return slots->direct.items[slot];
    }
    return slots->sparse.count > 0 ? orr_slots_get_sparse(slots, slot) : ORR_EMPTY_SLOT;
}

static inline uint32_t orr_slot_find(orr_slot slot, orr_entity entity)
{
    return slot.generation == orr_id_generation(entity) ? slot.location : ORR_NO_LOCATION;
}

/* The row of any id, or ORR_NO_LOCATION. */
static inline uint32_t orr_slots_find(const orr_slots *slots, orr_entity entity)
{
    return orr_slot_find(orr_slots_get(slots, orr_id_slot(entity)), entity);
}

/* The same where no slot is sparse. */
static inline uint32_t orr_direct_slots_find(const orr_direct_slots *slots, orr_entity entity)
{
    return ORR_LIKELY(orr_id_slot(entity) < slots->count)
               ? orr_slot_find(slots->items[orr_id_slot(entity)], entity)
               : ORR_NO_LOCATION;
}

/* The slot is alive or has room. */
static inline void orr_slots_set(orr_slots *slots, orr_entity entity, uint32_t location)
{
    const orr_slot value = {location, orr_id_generation(entity)};
    if (ORR_LIKELY(orr_id_slot(entity) < slots->direct.count)) {
        slots->direct.items[orr_id_slot(entity)] = value;
    } else {
        orr_slots_put_sparse(slots, orr_id_slot(entity), value);
    }
}

/* The same for the entities of some consecutive rows. */
void orr_slots_set_rows(orr_slots *slots, const orr_entity *entities, orr_row_range rows);

/* The entity that lives in `slot`, and its row. */
static inline orr_entity orr_slots_entity(const orr_slots *slots, uint32_t slot)
{
    return orr_id_make(orr_slots_get(slots, slot).generation, slot);
}

static inline uint32_t orr_slots_location(const orr_slots *slots, uint32_t slot)
{
    return orr_slots_get(slots, slot).location;
}

static inline void orr_slots_prefetch(const orr_slots *slots, orr_entity entity)
{
    if (orr_id_slot(entity) < slots->direct.count) {
        ORR_PREFETCH(&slots->direct.items[orr_id_slot(entity)]);
    }
}

/* Makes room for `arrivals` more entities, in any slots below `limit`. Calls do not add up, and
 * none takes room away. */
orr_status orr_slots_reserve(orr_heap *heap, orr_slots *slots, size_t limit, size_t arrivals);

/* Gives back the room of empty slots, if far fewer than all are `alive`. With no memory it does
 * nothing. Gives the bytes that it has gone through. */
size_t orr_slots_shrink(orr_heap *heap, orr_slots *slots, size_t alive);

size_t orr_slots_count_alive(const orr_slots *slots);

void orr_slots_free(orr_slots *slots);

#endif
