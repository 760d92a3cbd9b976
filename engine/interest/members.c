#include "engine/interest/members.h"

#include "base/sort.h"

#include <string.h>

static bool is_dead(const orr_members *members, size_t at, const orr_slots *slots)
{
    const uint32_t slot = members->slots[at];
    return slot >= slots->count || orr_slots_entity(slots, slot) != orr_member(members, at);
}

/* Gives whether any member was left unmarked. */
static bool mark(const orr_members *members, const orr_slots *slots, bool may_be_dead,
                 uint8_t *restrict marks)
{
    const uint32_t *own = members->slots;
    const size_t count = members->count;
    bool has_dead = false;
    if (!may_be_dead) {
#pragma GCC unroll 4
        for (size_t at = 0; at < count; at++) {
            marks[own[at]] = 1;
        }
        return false;
    }
    for (size_t at = 0; at < count; at++) {
        if (ORR_UNLIKELY(is_dead(members, at, slots))) {
            has_dead = true;
        } else {
            marks[own[at]] = 1;
        }
    }
    return has_dead;
}

/* Lists the hits that enter, and gives how many are members. */
static size_t clear_marks(const orr_sighting seen, uint8_t *restrict marks, orr_vec64 *entered)
{
    size_t stayed = seen.inner_count;
#pragma GCC unroll 4
    for (size_t at = 0; at < seen.inner_count; at++) {
        const uint32_t slot = orr_id_slot(seen.entities[seen.inner[at]]);
        if (ORR_UNLIKELY(marks[slot] == 0)) {
            entered->items[entered->count] = seen.entities[seen.inner[at]];
            entered->count += entered->items[entered->count] != seen.ignore;
            stayed--;
        }
        marks[slot] = 0;
    }
    for (size_t at = 0; at < seen.outer_count; at++) {
        const uint32_t slot = orr_id_slot(seen.entities[seen.outer[at]]);
        stayed += marks[slot];
        marks[slot] = 0;
    }
    return stayed;
}

/* `slots` is NULL if no member is dead. */
ORR_INLINE void list_left(const orr_members members, size_t count, const orr_slots *slots,
                          uint8_t *restrict marks, orr_difference *difference)
{
    for (size_t at = 0; difference->left.count < count; at++) {
        while (!(slots != NULL && is_dead(&members, at, slots)) && marks[members.slots[at]] == 0) {
            at++;
        }
        if (slots == NULL || !is_dead(&members, at, slots)) {
            marks[members.slots[at]] = 0;
        }
        ORR_VEC_PUSH(&difference->gaps, (uint32_t)at);
        ORR_VEC_PUSH(&difference->left, orr_member(&members, at));
    }
}

static orr_status make_room(orr_heap *heap, orr_members *members, size_t count)
{
    const size_t capacity = ORR_ROUND_UP(ORR_MAX(count + count / 4, members->count) + 1, 16);
    if (count <= members->capacity && capacity > members->capacity / 4) {
        return ORR_OK;
    }
    uint32_t *slots = orr_alloc(heap, 2 * capacity * sizeof *slots);
    if (slots == NULL) {
        return ORR_NO_MEMORY;
    }
    if (members->count > 0) {
        memcpy(slots, members->slots, members->count * sizeof *slots);
        memcpy(slots + capacity, members->slots + members->capacity,
               members->count * sizeof *slots);
    }
    orr_free(members->slots);
    members->slots = slots;
    members->capacity = (uint32_t)capacity;
    return ORR_OK;
}

orr_status orr_members_compare(orr_heap *heap, orr_members *members, const orr_sighting *seen,
                               const orr_slots *slots, bool may_be_dead, orr_difference *difference)
{
    difference->left.count = difference->entered.count = difference->gaps.count = 0;
    ORR_TRY(ORR_VEC_EXTEND(heap, &difference->marks, slots->count));
    ORR_TRY(ORR_VEC_RESERVE(heap, &difference->left, members->count));
    ORR_TRY(ORR_VEC_RESERVE(heap, &difference->gaps, members->count));
    ORR_TRY(ORR_VEC_RESERVE(heap, &difference->entered, seen->inner_count));
    uint8_t *marks = difference->marks.items;
    const bool has_dead = mark(members, slots, may_be_dead, marks);
    const size_t stayed = clear_marks(*seen, marks, &difference->entered);
    if (has_dead) {
        list_left(*members, members->count - stayed, slots, marks, difference);
    } else {
        list_left(*members, members->count - stayed, NULL, marks, difference);
    }
    if (difference->left.count + difference->entered.count == 0) {
        return ORR_OK;
    }
    orr_sort_u64(difference->left.items, difference->left.count);
    orr_sort_u64(difference->entered.items, difference->entered.count);
    return make_room(heap, members, stayed + difference->entered.count);
}

void orr_members_apply(orr_members *members, const orr_difference *difference)
{
    uint32_t *generations = members->slots + members->capacity;
    for (size_t at = difference->gaps.count; at-- > 0;) {
        members->count--;
        members->slots[difference->gaps.items[at]] = members->slots[members->count];
        generations[difference->gaps.items[at]] = generations[members->count];
    }
    for (size_t at = 0; at < difference->entered.count; at++, members->count++) {
        members->slots[members->count] = orr_id_slot(difference->entered.items[at]);
        generations[members->count] = orr_id_generation(difference->entered.items[at]);
    }
}

void orr_difference_free(orr_difference *difference)
{
    ORR_VEC_FREE(&difference->left);
    ORR_VEC_FREE(&difference->entered);
    ORR_VEC_FREE(&difference->gaps);
    ORR_VEC_FREE(&difference->marks);
}
