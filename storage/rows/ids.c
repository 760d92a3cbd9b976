#include "storage/rows/ids.h"

#include <inttypes.h>
#include <string.h>

/* Far below the 2^32 that ids and row locations can name, whatever the chunks' fill. */
#define MAX_SLOTS ((size_t)1 << 31)

void orr_ids_init(orr_id_allocator *ids)
{
    *ids = (orr_id_allocator){.mutex = PTHREAD_MUTEX_INITIALIZER, .bounds = {.slots = 1}};
}

static size_t packed_count(const orr_id_allocator *ids)
{
    return ids->packed.count * ORR_BLOCK_IDS;
}

static void drop_blocks(orr_id_allocator *ids, size_t kept)
{
    while (ids->packed.count > kept) {
        orr_free(ids->packed.items[--ids->packed.count]);
    }
}

static void forget_free_list(orr_id_allocator *ids)
{
    drop_blocks(ids, 0);
    ORR_VEC_FREE(&ids->packed);
    ORR_VEC_FREE(&ids->free);
    ids->untouched = 0;
}

void orr_ids_free(orr_id_allocator *ids)
{
    pthread_mutex_destroy(&ids->mutex);
    forget_free_list(ids);
}

size_t orr_ids_free_count(const orr_id_allocator *ids)
{
    return packed_count(ids) + ids->free.count;
}

static orr_entity free_id_at(const orr_id_allocator *ids, size_t position)
{
    return position < packed_count(ids)
               ? orr_id_block_at(ids->packed.items[position / ORR_BLOCK_IDS],
                                 position % ORR_BLOCK_IDS)
               : ids->free.items[position - packed_count(ids)];
}

void orr_ids_read_free(const orr_id_allocator *ids, size_t first, size_t count, orr_entity *out)
{
    ORR_ASSERT(first + count <= orr_ids_free_count(ids) && (out != NULL || count == 0));
    for (size_t at = 0; at < count; at++) {
        out[at] = free_id_at(ids, first + at);
    }
}

/* The free list gets its room when a slot is first used, so that releasing cannot fail. The room
 * is not resident until it is written. */
static orr_status allow_slots(orr_heap *heap, orr_id_allocator *ids, size_t slots)
{
    if (slots > MAX_SLOTS) {
        return ORR_FAIL(ORR_LIMIT, "a database holds fewer than %zu entities", MAX_SLOTS);
    }
    return ORR_VEC_RESERVE(heap, &ids->free, slots - orr_ids_free_count(ids));
}

static orr_status pack(orr_heap *heap, orr_id_allocator *ids, size_t blocks)
{
    ORR_TRY(ORR_VEC_RESERVE(heap, &ids->packed, blocks));
    for (size_t at = 0; at < blocks; at++) {
        orr_id_block *block = orr_id_block_make(heap, ids->free.items + at * ORR_BLOCK_IDS);
        if (block == NULL) {
            return ORR_NO_MEMORY;
        }
        ORR_VEC_PUSH(&ids->packed, block);
    }
    orr_vec64 rest = {0};
    ORR_TRY(ORR_VEC_RESERVE(heap, &rest, ids->bounds.slots - packed_count(ids)));
    for (size_t at = blocks * ORR_BLOCK_IDS; at < ids->free.count; at++) {
        ORR_VEC_PUSH(&rest, ids->free.items[at]);
    }
    ORR_VEC_FREE(&ids->free);
    ids->free = rest;
    return ORR_OK;
}

size_t orr_ids_shrink(orr_heap *heap, orr_id_allocator *ids)
{
    pthread_mutex_lock(&ids->mutex);
    const size_t kept = ids->packed.count;
    /* One block's worth stays as it is, so that the next spawns have nothing to unpack. */
    const size_t blocks = ORR_MAX(ids->free.count / ORR_BLOCK_IDS, 1) - 1;
    if (blocks > 0 && pack(heap, ids, blocks) != ORR_OK) {
        drop_blocks(ids, kept);
    }
    pthread_mutex_unlock(&ids->mutex);
    return blocks * ORR_BLOCK_IDS * sizeof(orr_entity);
}

/* Unpacks at least `wanted` ids, or all. */
static ORR_NOINLINE orr_status unpack(orr_heap *heap, orr_id_allocator *ids, size_t wanted)
{
    const size_t blocks = ORR_MIN((wanted - 1) / ORR_BLOCK_IDS + 1, ids->packed.count);
    const size_t count = blocks * ORR_BLOCK_IDS;
    ORR_TRY(ORR_VEC_RESERVE(heap, &ids->free, ids->bounds.slots - orr_ids_free_count(ids) + count));
    memmove(ids->free.items + count, ids->free.items, ids->free.count * sizeof(orr_entity));
    orr_ids_read_free(ids, packed_count(ids) - count, count, ids->free.items);
    ids->free.count += count;
    drop_blocks(ids, ids->packed.count - blocks);
    return ORR_OK;
}

static orr_status take(orr_heap *heap, orr_id_allocator *ids, size_t count, orr_entity *entities)
{
    if (count > ids->free.count && ids->packed.count > 0) {
        ORR_TRY(unpack(heap, ids, count - ids->free.count));
    }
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
    ids->untouched = ORR_MIN(ids->untouched, orr_ids_free_count(ids));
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

static void raise_bounds(orr_id_allocator *ids, orr_id_bounds bounds)
{
    ids->bounds.slots = ORR_MAX(ids->bounds.slots, bounds.slots);
    ids->bounds.generation = ORR_MAX(ids->bounds.generation, bounds.generation);
}

orr_status orr_ids_advance(orr_id_allocator *ids, orr_id_bounds bounds)
{
    if (bounds.slots > MAX_SLOTS || bounds.generation > ORR_LAST_GENERATION) {
        return ORR_FAIL(ORR_CORRUPT, "the stored bounds on entity ids are out of range");
    }
    forget_free_list(ids);
    raise_bounds(ids, bounds);
    return ORR_OK;
}

orr_status orr_ids_copy(orr_heap *heap, orr_id_allocator *from, orr_id_allocator *to)
{
    pthread_mutex_lock(&from->mutex);
    forget_free_list(to);
    const orr_status status = allow_slots(heap, to, ORR_MAX(to->bounds.slots, from->bounds.slots));
    if (status == ORR_OK) {
        raise_bounds(to, from->bounds);
        to->free.count = orr_ids_free_count(from);
        orr_ids_read_free(from, 0, to->free.count, to->free.items);
    }
    pthread_mutex_unlock(&from->mutex);
    return status;
}

static bool is_alive(const orr_slots *slots, uint32_t slot)
{
    return orr_slots_location(slots, slot) != ORR_NO_LOCATION;
}

/* Sets a bit in `*bits` for each free slot. The caller frees them, also after a failure. */
static orr_status mark_free(orr_heap *heap, const orr_id_allocator *ids, const orr_slots *slots,
                            uint8_t **bits)
{
    *bits = orr_alloc_zeroed(heap, ids->bounds.slots / 8 + 1);
    if (*bits == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < orr_ids_free_count(ids); at++) {
        const orr_entity id = free_id_at(ids, at);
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
    ORR_TRY(allow_slots(heap, ids, ids->bounds.slots));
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
