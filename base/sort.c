#include "base/sort.h"

static bool is_less(const uint64_t *a, const uint64_t *b)
{
    return *a < *b;
}

ORR_DEFINE_SORT(sort_numbers, uint64_t, is_less)

void orr_sort_u64(uint64_t *items, size_t count)
{
    sort_numbers(items, count);
}
