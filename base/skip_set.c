#include "base/skip_set.h"

orr_status orr_skip_set_add(orr_heap *heap, orr_skip_set *set, size_t position)
{
    for (size_t level = 0; level < ORR_SKIP_LEVELS; level++, position /= 64) {
        ORR_TRY(ORR_VEC_EXTEND(heap, &set->levels[level], position / 64 + 1));
        uint64_t *word = &set->levels[level].items[position / 64];
        *word |= (uint64_t)1 << position % 64;
        if (*word != UINT64_MAX) {
            break;
        }
    }
    return ORR_OK;
}

void orr_skip_set_remove(orr_skip_set *set, size_t position)
{
    for (size_t level = 0; level < ORR_SKIP_LEVELS && position / 64 < set->levels[level].count;
         level++, position /= 64) {
        set->levels[level].items[position / 64] &= ~((uint64_t)1 << position % 64);
    }
}

size_t orr_skip_set_next_in_level(const orr_skip_set *set, size_t level, size_t position)
{
    while (level < ORR_SKIP_LEVELS && position / 64 < set->levels[level].count) {
        const uint64_t absent = ~set->levels[level].items[position / 64] >> position % 64;
        if (absent != 0) {
            return position + (size_t)__builtin_ctzll(absent);
        }
        position = 64 * orr_skip_set_next_in_level(set, level + 1, position / 64 + 1);
    }
    return position;
}

void orr_skip_set_free(orr_skip_set *set)
{
    for (size_t level = 0; level < ORR_SKIP_LEVELS && set->levels[level].capacity > 0; level++) {
        ORR_VEC_FREE(&set->levels[level]);
    }
}
