/* Putting a short list of ids in order, as every observer's search does at every fence. */
#ifndef ORR_SPATIAL_TREE_KERNELS_SORTING_H
#define ORR_SPATIAL_TREE_KERNELS_SORTING_H

#include "base/sort.h"
#include "spatial/tree/kernels/lanes.h"

enum { ID_LANES = VECTOR_WIDTH / 2, MOST_COUNTED = VECTOR_WIDTH * VECTOR_WIDTH };

/* Each id goes to the position given by the number of lesser ones. That is quadratic, but has no
 * branch to mispredict, which is most of what a comparison sort costs at this size. */
static TARGET void sort_ids(uint64_t *ids, size_t count)
{
    typedef uint64_t id_lanes __attribute__((vector_size(8 * ID_LANES)));
    if (count > MOST_COUNTED) {
        orr_sort_u64(ids, count);
        return;
    }
    uint64_t unsorted[MOST_COUNTED + ID_LANES];
    uint64_t positions[MOST_COUNTED];
    memcpy(unsorted, ids, count * sizeof *ids);
    memset(unsorted + count, 0, sizeof(id_lanes));
    for (size_t first = 0; first < count; first += ID_LANES) {
        id_lanes own;
        id_lanes lesser_count = {0};
        memcpy(&own, unsorted + first, sizeof own);
        for (size_t other = 0; other < count; other++) {
            lesser_count -= (id_lanes)(own > unsorted[other]);
        }
        memcpy(positions + first, &lesser_count, sizeof lesser_count);
    }
    size_t sum = 0;
    for (size_t at = 0; at < count; at++) {
        ids[positions[at]] = unsorted[at];
        sum += positions[at];
    }
    /* An id that came from two sources shares a position. */
    if (ORR_UNLIKELY(sum != count * (count - 1) / 2)) {
        memcpy(ids, unsorted, count * sizeof *ids);
        orr_sort_u64(ids, count);
    }
}

#endif
