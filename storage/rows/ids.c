#include "storage/rows/ids.h"

#include <inttypes.h>
#include <string.h>

/* Far below the 2^32 that ids and row locations can name, whatever the chunks' fill. */
#define MAX_SLOTS ((size_t)1 << 31)

orr_status orr_slots_extend(orr_heap *heap, orr_slots *slots, size_t count)
{
    if (count > slots->count) {
        const size_t extra = count - slots->count;
        ORR_TRY(ORR_VEC_RESERVE(heap, slots, extra));
        memset(slots->items + slots->count, 0xff, extra * sizeof(orr_slot));
        slots->count = count;
    }
    return ORR_OK;
}

void orr_ids_init(orr_id_allocator *ids)
{
    *ids = (orr_id_allocator){.mutex = PTHREAD_MUTEX_INITIALIZER, .bounds = {.slots = 1}};
}

void orr_ids_free(orr_id_allocator *ids)
{
    pthread_mutex_destroy(&ids->mutex);
    ORR_VEC_FREE(&ids->free);
}

/* The free list gets its room when a slot is first used, so that releasing cannot fail. The room
 * is not resident until it is written. */
static orr_status allow_slots(orr_heap *heap, orr_id_allocator *ids, size_t slots)
{
    if (slots > MAX_SLOTS) {
        return ORR_FAIL(ORR_LIMIT, "a database holds fewer than %zu entities", MAX_SLOTS);
    }
    return ORR_VEC_RESERVE(heap, &ids->free, slots - ids->free.count);
}

static orr_status take(orr_heap *heap, orr_id_allocator *ids, size_t count, orr_entity *entities)
{
    const size_t reused = ORR_MIN(count, ids->free.count);
    if (reused < count) {
        ORR_TRY(allow_slots(heap, ids, ids->bounds.slots + ORR_MIN(count - reused, MAX_SLOTS)));
    }
    uint32_t generation = ids->bounds.generation;
    const orr_entity *top = ids->free.items + ids->free.count;
    for (size_t at = 0; at < reused; at++) {
        entities[at] = *--top;
        generation = ORR_MAX(generation, orr_id_generation(entities[at]));
    }
    const size_t fresh = ids->bounds.slots;
    for (size_t at = reused; at < count; at++) {
        entities[at] = fresh + at - reused;
    }
    ids->bounds = (orr_id_bounds){(uint32_t)(fresh + count - reused), generation};
    ids->free.count -= reused;
    ids->untouched = ORR_MIN(ids->untouched, ids->free.count);
    return ORR_OK;
}

orr_status orr_ids_take(orr_heap *heap, orr_id_allocator *ids, size_t count, orr_entity *entities)
{
    pthread_mutex_lock(&ids->mutex);
    const orr_status status = take(heap, ids, count, entities);
    pthread_mutex_unlock(&ids->mutex);
    return status;
}

void orr_ids_release(orr_id_allocator *ids, const orr_entity *entities, size_t count)
{
    if (count == 0) {
        return;
    }
    pthread_mutex_lock(&ids->mutex);
    for (size_t at = 0; at < count; at++) {
        ORR_ASSERT(orr_id_slot(entities[at]) != 0 && orr_id_slot(entities[at]) < ids->bounds.slots);
        if (orr_id_generation(entities[at]) < ORR_LAST_GENERATION) {
            ORR_VEC_PUSH(&ids->free, entities[at] + orr_id_make(1, 0));
        }
    }
    pthread_mutex_unlock(&ids->mutex);
}

orr_id_bounds orr_ids_bounds(orr_id_allocator *ids)
{
    pthread_mutex_lock(&ids->mutex);
    const orr_id_bounds bounds = ids->bounds;
    pthread_mutex_unlock(&ids->mutex);
    return bounds;
}

orr_status orr_ids_advance(orr_heap *heap, orr_id_allocator *ids, orr_id_bounds bounds)
{
    if (bounds.slots > MAX_SLOTS || bounds.generation > ORR_LAST_GENERATION) {
        return ORR_FAIL(ORR_CORRUPT, "the stored bounds on entity ids are out of range");
    }
    ORR_TRY(allow_slots(heap, ids, ORR_MAX(ids->bounds.slots, bounds.slots)));
    ids->free.count = 0;
    ids->untouched = 0;
    ids->bounds.slots = ORR_MAX(ids->bounds.slots, bounds.slots);
    ids->bounds.generation = ORR_MAX(ids->bounds.generation, bounds.generation);
    return ORR_OK;
}

orr_status orr_ids_copy(orr_heap *heap, orr_id_allocator *from, orr_id_allocator *to)
{
    pthread_mutex_lock(&from->mutex);
    const orr_status status = orr_ids_advance(heap, to, from->bounds);
    for (size_t at = 0; status == ORR_OK && at < from->free.count; at++) {
        ORR_VEC_PUSH(&to->free, from->free.items[at]);
    }
    pthread_mutex_unlock(&from->mutex);
    return status;
}

static bool is_alive(const orr_slots *slots, uint32_t slot)
{
    return slot < slots->count && slots->items[slot].location != ORR_NO_LOCATION;
}

/* Sets a bit in `*bits` for each free slot. The caller frees them, also after a failure. */
static orr_status mark_free(orr_heap *heap, const orr_id_allocator *ids, const orr_slots *slots,
                            uint8_t **bits)
{
    *bits = orr_alloc_zeroed(heap, ids->bounds.slots / 8 + 1);
    if (*bits == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < ids->free.count; at++) {
        const orr_entity id = ids->free.items[at];
        const uint32_t slot = orr_id_slot(id);
        if (slot == 0 || slot >= ids->bounds.slots || orr_id_generation(id) > ORR_LAST_GENERATION ||
            is_alive(slots, slot) || ((*bits)[slot / 8] >> slot % 8 & 1)) {
            return ORR_FAIL(ORR_CORRUPT, "the free id %" PRIu64 " is in use or out of range", id);
        }
        (*bits)[slot / 8] |= (uint8_t)(1 << slot % 8);
    }
    return ORR_OK;
}

orr_status orr_ids_reclaim(orr_heap *heap, orr_id_allocator *ids, const orr_slots *slots)
{
    uint8_t *bits;
    const orr_status status = mark_free(heap, ids, slots, &bits);
    if (status == ORR_OK && ids->bounds.generation < ORR_LAST_GENERATION) {
        for (uint32_t slot = ids->bounds.slots - 1; slot > 0; slot--) {
            if (!is_alive(slots, slot) && !(bits[slot / 8] >> slot % 8 & 1)) {
                ORR_VEC_PUSH(&ids->free, orr_id_make(ids->bounds.generation + 1, slot));
            }
        }
    }
    orr_free(bits);
    return status;
}

orr_status orr_ids_validate(orr_heap *heap, orr_id_allocator *ids, const orr_slots *slots)
{
    uint8_t *bits;
    pthread_mutex_lock(&ids->mutex);
    const orr_status status = mark_free(heap, ids, slots, &bits);
    pthread_mutex_unlock(&ids->mutex);
    orr_free(bits);
    return status;
}
