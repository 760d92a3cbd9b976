/* What the public spatial searches share: one tree and its overlays, under one filter. */
#ifndef ORR_TXN_SEARCHER_H
#define ORR_TXN_SEARCHER_H

#include "txn/filter.h"
#include "txn/view_index.h"

typedef struct orr_searcher {
    orr_transaction *txn;
    orr_spatial_index *index;
    const orr_filter *filter; /* NULL, or `own_filter`. */
    bool judges;              /* The filter needs more than the tree knows. */
    const orr_grid *grid;     /* Or NULL. It serves box and radius searches. */

    /* Of the search in progress. */
    const orr_index_overlay *overlay;
    const orr_index_overlay *layer; /* The one being searched, or NULL for the shared tree. */
    orr_status status;
    size_t excess; /* How many searches more it has been worth. */
    /* If not NULL, it lists every hit, also those that the results will only count. */
    orr_vec64 *kept;

    orr_filter own_filter;
} orr_searcher;

/* For the public function `call`. It holds nothing. */
ORR_INLINE orr_status orr_searcher_open(orr_searcher *self, orr_txn *handle, const char *call,
                                        orr_component component, const orr_results *results)
{
    ORR_TRY(orr_txn_resolve(handle, call, &self->txn));
    if (ORR_UNLIKELY(results == NULL)) {
        return ORR_FAIL(ORR_INVALID, "a search's `results` is NULL");
    }
    ORR_TRY(orr_state_tree(self->txn->state, component, &self->index));
    return orr_txn_may_search(self->txn, component);
}

static inline uint32_t orr_searcher_dimensions(const orr_searcher *self)
{
    return self->index->config.format.dimensions;
}

/* Reads the caller's filter, and starts the call that orr_txn_leave() ends. */
orr_status orr_searcher_enter(orr_searcher *self, const orr_filter *filter);

/* Says that these searches are coming, and so sets `grid`. */
void orr_searcher_expect(orr_searcher *self, orr_searches coming);

/* Counts `excess` more of them, for what those so far have cost the tree. */
static inline void orr_searcher_expect_more(orr_searcher *self, orr_searches coming, size_t excess)
{
    if (ORR_UNLIKELY(excess > 0) && self->txn->declared == NULL) {
        coming.count = excess;
        orr_searcher_expect(self, coming);
    }
}

orr_status orr_searcher_run(orr_searcher *self, orr_probe *probe, orr_results *results);

#endif
