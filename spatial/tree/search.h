/* One search: a probe, run over any number of trees and shape sets, into one orr_results.
 *
 *     orr_search search;
 *     ORR_TRY(orr_search_begin(&search, heap, &probe, filter, results));
 *     orr_search_tree(&search, tree, admit, context);
 *     return orr_search_end(&search);
 *
 * It applies the filter's flags, limit and categories. The rest of the filter is for the caller's
 * `admit`. It works inside the results' own arrays, and allocates only to grow those.
 *
 * A nearest, ray or sweep search chooses its hits by distance and then id, and ORR_ID_ORDER only
 * changes how those are listed. Any other takes the lowest ids under ORR_ID_ORDER. */
#ifndef ORR_SPATIAL_TREE_SEARCH_H
#define ORR_SPATIAL_TREE_SEARCH_H

#include "spatial/shapes/probe.h"
#include "spatial/tree/rtree.h"

/* Judges a row that passed every other test, at most once in a search and in no set order. */
typedef orr_verdict orr_admit_fn(void *context, orr_entity entity, uint32_t location);

/* Lives on the caller's stack. Callers read only the first two. */
typedef struct orr_search {
    size_t visited;  /* Nodes tested so far. */
    size_t measured; /* Rows whose fat boxes did not settle whether they are in a region. */
    const orr_probe *probe;
    orr_results *results;
    orr_heap *heap;
    orr_admit_fn *admit;
    void *context;
    const struct orr_kernels *kernels; /* Of the last tree searched. */
    size_t limit;                      /* SIZE_MAX for none. */
    size_t room;                       /* How many hits may be listed. */
    size_t matched;                    /* May pass `limit`. */
    double horizon;                    /* No hit further than this can change the answer. */
    uint32_t flags;
    uint32_t categories;
    orr_status status;
    bool keeps_best; /* A later hit may displace an earlier one. */
    bool is_heap;    /* The listed hits are a heap with the worst on top. */
    bool stopped;
} orr_search;

/* `filter` is NULL or has this release's size. `probe` and `results` must last until the end. A
 * search that has begun holds nothing, and may be abandoned. */
orr_status orr_search_begin(orr_search *search, orr_heap *heap, const orr_probe *probe,
                            const orr_filter *filter, orr_results *results);

/* `admit` may be NULL. The tree has the probe's dimensions. */
void orr_search_tree(orr_search *search, const orr_rtree *tree, orr_admit_fn *admit, void *context);

/* Orders and counts the results. Statuses: ORR_OVERFLOW, ORR_NO_MEMORY. */
orr_status orr_search_end(orr_search *search);

#endif
