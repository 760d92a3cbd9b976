/* What the public spatial searches share: one tree and its overlays, under one filter.
 *
 * A long search gives way to a commit or fence that waits for it. It goes on afterwards if the tree
 * is as it was, and otherwise starts again. Each attempt is more stubborn than the last, so that it
 * ends however often the tree changes. One with a callback cannot start again: see
 * txn/search_callback.h.
 *
 * Under ORR_WITH_DISABLED, one search reads the enabled tree and its overlays and then the twin and
 * its own. Both are of one moment: it goes on after giving way only if neither has changed. */
#ifndef ORR_TXN_SEARCHER_H
#define ORR_TXN_SEARCHER_H

#include "txn/filter.h"
#include "txn/view_index.h"

/* The search gave way, and what it has found is of a tree that has changed since. No caller of the
 * library sees this. */
#define ORR_START_AGAIN ORR_CONFLICT

typedef enum orr_attempt {
    ORR_FIRST_ATTEMPT,
    ORR_SECOND_ATTEMPT, /* It gives way only if there can be a third, and that would pay. */
    ORR_SLOT_ATTEMPT    /* See txn/search_slots.h. */
} orr_attempt;

typedef struct orr_searcher {
    orr_transaction *txn;
    orr_spatial_index *index;
    const orr_results *results; /* The caller's. */
    const orr_filter *filter;   /* NULL, or `own_filter`. */
    const orr_grid *grid;       /* Or NULL. It serves box and radius searches, */
    double reach;               /* of about this size. */
    const orr_index_overlay *overlay;
    /* NULL, unless both twins are searched. While the second is, the two change places. */
    orr_spatial_index *twin;
    const orr_index_overlay *twin_overlay;
    orr_rows_wanted past_rows; /* 0, unless the filter asks the past. */
    bool judges;               /* The filter needs more than the tree knows. */
    bool gave_way;   /* Since orr_searcher_look(), so `grid` and `overlay` are not good. */
    bool is_outside; /* It has left the call, to work on its answer. */

    /* Of the search in progress. */
    orr_attempt attempt;
    orr_search *search;
    const orr_index_overlay *layer; /* The one being searched, or NULL for the shared tree. */
    bool is_past_tree;              /* Only overlays are left. */
    struct orr_backlog *backlog;    /* If the filter has a callback. */
    size_t excess;                  /* How many searches more it has been worth. */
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
    self->results = results;
    ORR_TRY(orr_state_tree(self->txn->state, component, &self->index));
    return orr_txn_may_search(self->txn, component);
}

static inline uint32_t orr_searcher_dimensions(const orr_searcher *self)
{
    return self->index->config.format.dimensions;
}

/* Whether the search in progress has yet to turn to the twin. */
static inline bool orr_searcher_has_twin_ahead(const orr_searcher *self)
{
    return self->twin != NULL && self->twin->base.rows == ORR_DISABLED_ROWS;
}

static inline bool orr_searcher_calls_back(const orr_searcher *self)
{
    return self->filter != NULL && self->filter->callback != NULL;
}

/* Reads the caller's filter, and starts the call that orr_searcher_leave() ends. */
orr_status orr_searcher_enter(orr_searcher *self, const orr_filter *filter);

static inline orr_status orr_searcher_leave(const orr_searcher *self, orr_status status)
{
    return ORR_UNLIKELY(self->is_outside) ? status : orr_txn_leave(self->txn, status);
}

/* Enters the call again, if a search has left it. */
orr_status orr_searcher_return(orr_searcher *self);

/* Says that these searches are coming, and so sets `grid`. It may give way. */
orr_status orr_searcher_expect(orr_searcher *self, orr_searches coming);

/* Counts `excess` more of them, for what those so far have cost the tree. */
static inline orr_status orr_searcher_expect_more(orr_searcher *self, orr_searches coming,
                                                  size_t excess)
{
    if (ORR_LIKELY(excess == 0) || self->txn->declared != NULL) {
        return ORR_OK;
    }
    coming.count = excess;
    ORR_TRY(orr_searcher_return(self));
    return orr_searcher_expect(self, coming);
}

/* For the function below. */
orr_status orr_searcher_look_overlaid(orr_searcher *self);
orr_status orr_searcher_look_back(const orr_searcher *self);

/* Sets the overlays, or checks that the past has the filter's tick. It may give way, and the
 * searches after it are of the tree as it then is. */
static inline orr_status orr_searcher_look(orr_searcher *self)
{
    self->overlay = NULL;
    self->gave_way = false;
    if (ORR_UNLIKELY(self->past_rows != 0)) {
        return orr_searcher_look_back(self);
    }
    return self->twin != NULL || orr_own_overlay_is_needed(self->txn, &self->index->base)
               ? orr_searcher_look_overlaid(self)
               : ORR_OK;
}

/* It may give way, and may leave the call. Statuses: ORR_START_AGAIN. */
orr_status orr_searcher_run(orr_searcher *self, orr_probe *probe, orr_results *results);

/* Ends the search in progress with a failure. */
static inline orr_verdict orr_searcher_fail(const orr_searcher *self, orr_status status)
{
    self->search->status = status;
    self->search->stopped = true;
    return ORR_SKIP_AND_STOP;
}

/* Adds the entity to `kept`, which is not NULL, if the verdict keeps it. Passes the verdict on. */
static inline orr_verdict orr_searcher_list(orr_searcher *self, orr_entity entity,
                                            orr_verdict verdict)
{
    const bool keeps = verdict == ORR_KEEP || verdict == ORR_KEEP_AND_STOP;
    return keeps && ORR_VEC_APPEND(self->txn->heap, self->kept, entity) != ORR_OK
               ? orr_searcher_fail(self, ORR_NO_MEMORY)
               : verdict;
}

static inline orr_status orr_searcher_give_way(orr_searcher *self)
{
    self->gave_way = true;
    self->grid = NULL;
    return orr_txn_yield(self->txn);
}

#endif
