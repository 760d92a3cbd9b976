#include "storage/rows/gaps.h"

#include <string.h>

/* The first gap that ends at `low` or above, if it starts no later than `high`. */
static bool find_overlap(const orr_gaps *gaps, const uint8_t *low, const uint8_t *high,
                         orr_gap *gap)
{
    gap->high = orr_btree_seek(&gaps->highs, low).key;
    if (gap->high == NULL) {
        return false;
    }
    gap->low = orr_btree_seek_back(&gaps->lows, gap->high).key;
    return memcmp(gap->low, high, gaps->lows.width) <= 0;
}

bool orr_gaps_find(const orr_gaps *gaps, const uint8_t *key, orr_gap *gap)
{
    return find_overlap(gaps, key, key, gap);
}

orr_status orr_gaps_add(orr_heap *heap, orr_gaps *gaps, uint32_t width, orr_gap gap)
{
    uint8_t low[ORR_BTREE_MAX_WIDTH];
    uint8_t high[ORR_BTREE_MAX_WIDTH];
    if (gaps->lows.width == 0) {
        orr_btree_init(&gaps->lows, heap, width);
        orr_btree_init(&gaps->highs, heap, width);
    }
    ORR_TRY(orr_btree_reserve(&gaps->lows, 1));
    ORR_TRY(orr_btree_reserve(&gaps->highs, 1));
    memcpy(low, gap.low, width);
    memcpy(high, gap.high, width);
    for (orr_gap old; find_overlap(gaps, low, high, &old);) {
        if (memcmp(old.low, low, width) < 0) {
            memcpy(low, old.low, width);
        }
        if (memcmp(old.high, high, width) > 0) {
            memcpy(high, old.high, width);
        }
        orr_btree_remove(&gaps->lows, old.low);
        orr_btree_remove(&gaps->highs, old.high);
    }
    orr_btree_insert(&gaps->lows, low);
    orr_btree_insert(&gaps->highs, high);
    return ORR_OK;
}

void orr_gaps_clear(orr_gaps *gaps)
{
    orr_btree_clear(&gaps->lows);
    orr_btree_clear(&gaps->highs);
}
