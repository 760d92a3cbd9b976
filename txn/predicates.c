#include "txn/predicates.h"

#include "storage/rows/index_key.h"

enum { KEPT_BYTES = 64 << 10 };

/* Keeps what follows aligned. */
static orr_status keep_bytes(orr_heap *heap, orr_predicates *predicates, size_t size,
                             size_t *offset)
{
    *offset = predicates->bytes.count;
    return ORR_VEC_EXTEND(heap, &predicates->bytes, *offset + ORR_ROUND_UP(size, (size_t)8));
}

orr_status orr_predicates_add_range(orr_heap *heap, orr_predicates *predicates,
                                    const orr_index *index, const uint8_t *low, const uint8_t *high)
{
    const size_t width = index->key->width + sizeof(orr_entity);
    orr_range_read range = {index, 0};
    ORR_TRY(keep_bytes(heap, predicates, 2 * width, &range.ends));
    memcpy(predicates->bytes.items + range.ends, low, width);
    memcpy(predicates->bytes.items + range.ends + width, high, width);
    return ORR_VEC_APPEND(heap, &predicates->ranges, range);
}

/* An answer that has reached its limit, in an order, would not change for anything after its last
 * hit. One in no order could have been any of the region's. */
static void end_at_last_hit(orr_search_read *search, const orr_filter *filter,
                            const orr_results *results)
{
    orr_probe *probe = &search->probe;
    const uint32_t flags = filter != NULL ? filter->flags : 0;
    size_t limit = filter != NULL && filter->limit != 0 ? filter->limit : SIZE_MAX;
    limit = probe->kind == ORR_PROBE_NEAREST ? ORR_MIN(limit, probe->count) : limit;
    if (results->count == 0 || results->count < limit || !orr_probe_is_ordered(probe, flags)) {
        return;
    }
    if (!orr_probe_measures(probe)) {
        search->last = results->entities[results->count - 1];
        return;
    }
    probe->reach = 0;
    for (size_t at = 0; at < results->count; at++) {
        const double distance = results->distances[at];
        if (distance > probe->reach ||
            (distance == probe->reach && results->entities[at] > search->last)) {
            probe->reach = distance;
            search->last = results->entities[at];
        }
    }
}

orr_status orr_predicates_add_search(orr_heap *heap, orr_predicates *predicates,
                                     const orr_spatial_index *index, uint64_t rebuilds,
                                     const orr_probe *probe, const orr_filter *filter,
                                     const orr_results *results)
{
    orr_search_read search = {.index = index, .rebuilds = rebuilds, .probe = *probe};
    if (probe->kind == ORR_PROBE_FRUSTUM && probe->count > 0) {
        ORR_TRY(keep_bytes(heap, predicates, probe->count * sizeof(orr_plane), &search.planes));
        memcpy(predicates->bytes.items + search.planes, probe->planes,
               probe->count * sizeof(orr_plane));
    }
    if (filter != NULL) {
        search.categories = filter->categories;
        search.ignore = filter->ignore;
        for (size_t at = 0; at < filter->required_count; at++) {
            orr_bitset_add(&search.match.required, filter->required[at]);
        }
        for (size_t at = 0; at < filter->excluded_count; at++) {
            orr_bitset_add(&search.match.excluded, filter->excluded[at]);
        }
    }
    end_at_last_hit(&search, filter, results);
    return ORR_VEC_APPEND(heap, &predicates->searches, search);
}

orr_status orr_predicates_add_iteration(orr_heap *heap, orr_predicates *predicates,
                                        const orr_iteration_read *iteration)
{
    /* A loop may open one query many times, and each is put to every change. */
    for (size_t at = 0; at < predicates->iterations.count; at++) {
        if (memcmp(&predicates->iterations.items[at], iteration, sizeof *iteration) == 0) {
            return ORR_OK;
        }
    }
    return ORR_VEC_APPEND(heap, &predicates->iterations, *iteration);
}

void orr_predicates_clear(orr_predicates *predicates)
{
    ORR_VEC_RECYCLE(&predicates->ranges, KEPT_BYTES);
    ORR_VEC_RECYCLE(&predicates->searches, KEPT_BYTES);
    ORR_VEC_RECYCLE(&predicates->iterations, KEPT_BYTES);
    ORR_VEC_RECYCLE(&predicates->bytes, KEPT_BYTES);
}

void orr_predicates_free(orr_predicates *predicates)
{
    ORR_VEC_FREE(&predicates->ranges);
    ORR_VEC_FREE(&predicates->searches);
    ORR_VEC_FREE(&predicates->iterations);
    ORR_VEC_FREE(&predicates->bytes);
}
