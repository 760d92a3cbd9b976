#include "storage/rows/slots.h"

/* An entry of the map takes the memory of 4 to 8 direct slots, and is slower to read. So slots turn
 * sparse only when fewer than one in SPARSE_BELOW is alive, and direct again at one in DIRECT_FROM.
 */
enum { SPARSE_BELOW = 32, DIRECT_FROM = 8 };

_Static_assert(sizeof(orr_slot) == sizeof(uint64_t), "a slot is a value of the map");

static orr_slot slot_in(uint64_t value)
{
    orr_slot slot;
    memcpy(&slot, &value, sizeof slot);
    return slot;
}

static bool is_alive(orr_slot slot)
{
    return slot.location != ORR_NO_LOCATION;
}

orr_slot orr_slots_get_sparse(const orr_slots *slots, uint32_t slot)
{
    const uint64_t *value = orr_map_find(&slots->sparse, slot);
    return value != NULL ? slot_in(*value) : ORR_EMPTY_SLOT;
}

void orr_slots_put_sparse(orr_slots *slots, uint32_t slot, orr_slot value)
{
    ORR_ASSERT(slot != 0 && slot < slots->limit);
    if (is_alive(value)) {
        memcpy(orr_map_put(&slots->sparse, slot), &value, sizeof value);
        ORR_ASSERT(slots->sparse.count <= slots->sparse.capacity / 2);
    } else {
        orr_map_remove(&slots->sparse, slot);
    }
}

void orr_slots_set_rows(orr_slots *slots, const orr_entity *entities, orr_row_range rows)
{
    if (slots->direct.count < slots->limit) {
        for (uint32_t row = 0; row < rows.count; row++) {
            orr_slots_set(slots, entities[row], rows.first + row);
        }
        return;
    }
    orr_slot *direct = slots->direct.items;
    for (uint32_t row = 0; row < rows.count; row++) {
        direct[orr_id_slot(entities[row])] =
            (orr_slot){rows.first + row, orr_id_generation(entities[row])};
    }
}

static orr_status make_direct(orr_heap *heap, orr_slots *slots, size_t limit)
{
    orr_direct_slots *direct = &slots->direct;
    ORR_TRY(ORR_VEC_RESERVE(heap, direct, limit - direct->count));
    memset(direct->items + direct->count, 0xff, (limit - direct->count) * sizeof(orr_slot));
    direct->count = limit;
    if (slots->sparse.capacity > 0) {
        for (size_t at = 0; at < slots->sparse.capacity; at++) {
            const orr_map_slot entry = slots->sparse.slots[at];
            if (entry.key != 0) {
                direct->items[entry.key] = slot_in(entry.value);
            }
        }
        orr_map_free(&slots->sparse);
    }
    return ORR_OK;
}

orr_status orr_slots_reserve(orr_heap *heap, orr_slots *slots, size_t limit, size_t arrivals)
{
    if (limit <= slots->direct.count) {
        return ORR_OK;
    }
    limit = ORR_MAX(limit, slots->limit);
    const bool stays_sparse =
        slots->direct.count < slots->limit &&
        (slots->sparse.count + arrivals) * DIRECT_FROM < limit - slots->direct.count;
    ORR_TRY(stays_sparse ? orr_map_reserve(heap, &slots->sparse, arrivals)
                         : make_direct(heap, slots, limit));
    slots->limit = limit;
    return ORR_OK;
}

/* The longest start of the direct slots that is full enough to stay so, and how many live in it. */
static size_t find_full_start(const orr_direct_slots *direct, size_t *alive)
{
    size_t length = 1; /* Slot 0 at least, since plain reads take an empty list for none. */
    *alive = 0;
    for (size_t at = 0, seen = 0; at < direct->count; at++) {
        if (is_alive(direct->items[at]) && ++seen * DIRECT_FROM > at) {
            length = at + 1;
            *alive = seen;
        }
    }
    return length;
}

/* Fills `to`, which has only its limit. */
static orr_status copy_alive(orr_heap *heap, const orr_slots *from, size_t alive, orr_slots *to)
{
    size_t direct_alive;
    const size_t length = find_full_start(&from->direct, &direct_alive);
    ORR_TRY(ORR_VEC_RESERVE(heap, &to->direct, length));
    ORR_TRY(orr_map_reserve(heap, &to->sparse, alive - direct_alive));
    for (uint32_t slot = 0; slot < from->direct.count; slot++) {
        if (slot < length) {
            ORR_VEC_PUSH(&to->direct, from->direct.items[slot]);
        } else if (is_alive(from->direct.items[slot])) {
            orr_slots_put_sparse(to, slot, from->direct.items[slot]);
        }
    }
    for (size_t at = 0; at < from->sparse.capacity; at++) {
        const orr_map_slot entry = from->sparse.slots[at];
        if (entry.key != 0) {
            *orr_map_put(&to->sparse, entry.key) = entry.value;
        }
    }
    return ORR_OK;
}

size_t orr_slots_shrink(orr_heap *heap, orr_slots *slots, size_t alive)
{
    const size_t bytes =
        slots->direct.count * sizeof(orr_slot) + slots->sparse.capacity * sizeof(orr_map_slot);
    const size_t room = bytes / sizeof(orr_slot);
    const bool is_sparse = slots->direct.count < slots->limit;
    if (room < ORR_LEAST_SPARSE_SLOTS || alive * (is_sparse ? DIRECT_FROM : SPARSE_BELOW) >= room) {
        return 0;
    }
    orr_slots smaller = {.limit = slots->limit};
    if (copy_alive(heap, slots, alive, &smaller) == ORR_OK) {
        orr_slots_free(slots);
        *slots = smaller;
    } else {
        orr_slots_free(&smaller);
    }
    return bytes;
}

size_t orr_slots_count_alive(const orr_slots *slots)
{
    size_t alive = slots->sparse.count;
    for (size_t at = 0; at < slots->direct.count; at++) {
        alive += is_alive(slots->direct.items[at]);
    }
    return alive;
}

void orr_slots_free(orr_slots *slots)
{
    ORR_VEC_FREE(&slots->direct);
    orr_map_free(&slots->sparse);
}
