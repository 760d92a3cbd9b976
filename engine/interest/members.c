#include "engine/interest/members.h"

#include "base/sort.h"

#include <string.h>

static void sort_ids(orr_vec64 *ids)
{
    if (ids->count > 1) {
        orr_sort_u64(ids->items, ids->count);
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

orr_status orr_difference_begin(orr_heap *heap, orr_difference *difference,
                                const orr_members *members, size_t key_limit, size_t hits)
{
    difference->left.count = difference->entered.count = difference->gaps.count = 0;
    ORR_TRY(ORR_VEC_EXTEND(heap, &difference->marks, key_limit + 1));
    ORR_TRY(ORR_VEC_RESERVE(heap, &difference->left, members->count));
    ORR_TRY(ORR_VEC_RESERVE(heap, &difference->gaps, members->count));
    ORR_TRY(ORR_VEC_RESERVE(heap, &difference->keys, members->count));
    return ORR_VEC_RESERVE(heap, &difference->entered, hits);
}

orr_status orr_difference_end(orr_heap *heap, orr_difference *difference, orr_members *members,
                              size_t cleared)
{
    const uint32_t *keys = difference->keys.items;
    uint8_t *marks = difference->marks.items;
    const size_t leaving = members->count - cleared;
    if (leaving + difference->entered.count == 0) {
        return ORR_OK;
    }
    for (uint32_t at = 0; difference->gaps.count < leaving; at++) {
        while (marks[keys[at]] == 0) {
            at++;
        }
        marks[keys[at]] = keys[at] == 0;
        ORR_VEC_PUSH(&difference->gaps, at);
        ORR_VEC_PUSH(&difference->left, orr_member(members, at));
    }
    marks[0] = 0;
    sort_ids(&difference->left);
    sort_ids(&difference->entered);
    return make_room(heap, members, cleared + difference->entered.count);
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
    ORR_VEC_FREE(&difference->keys);
    ORR_VEC_FREE(&difference->marks);
}
