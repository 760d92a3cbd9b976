/* Gaps: ranges of a B+tree's keys that somebody has found nothing of use in, and need not walk
 * again. Each includes both of its ends, and no two overlap.
 *
 * Any number of threads may read; a change needs exclusive access. */
#ifndef ORR_STORAGE_ROWS_GAPS_H
#define ORR_STORAGE_ROWS_GAPS_H

#include "storage/rows/btree.h"

/* Zeroed, it is empty. Since gaps do not overlap, the nth low end goes with the nth high end. */
typedef struct orr_gaps {
    orr_btree lows;
    orr_btree highs;
} orr_gaps;

/* Its keys last until the gaps next change. */
typedef struct orr_gap {
    const uint8_t *low;
    const uint8_t *high;
} orr_gap;

/* Finds the gap that `key` is in, if there is one. */
bool orr_gaps_find(const orr_gaps *gaps, const uint8_t *key, orr_gap *gap);

/* Adds a gap, and joins it to those that it overlaps. All keys have the same `width`. A failure
 * changes nothing. */
orr_status orr_gaps_add(orr_heap *heap, orr_gaps *gaps, uint32_t width, orr_gap gap);

/* Frees them all. */
void orr_gaps_clear(orr_gaps *gaps);

#endif
