/* Calling a filter's callback, without keeping a commit or a fence waiting for it.
 *
 * A callback may take any time, and is asked about an entity only once, so its search cannot start
 * again. Once that search has been awaited for a moment, it only gathers the rest of its candidates
 * in a backlog. It is then done with the tree, and can give way between any two calls. The backlog
 * is judged in the order that it was found, so the answer is the same.
 *
 * A search that may not allocate has no backlog, nor does one that finds no memory for it. */
#ifndef ORR_TXN_SEARCH_CALLBACK_H
#define ORR_TXN_SEARCH_CALLBACK_H

#include "txn/searcher.h"

typedef struct orr_candidate {
    orr_entity entity;
    double distance;
} orr_candidate;

typedef struct orr_backlog {
    orr_callback_scope scope;
    const orr_latch *latch; /* NULL if it will not gather. */
    bool is_gathering;
    double awaited_since; /* Or 0. */
    size_t judged;
    ORR_VEC(orr_candidate) candidates;
    ORR_VEC(orr_contact) contacts; /* One for each, in a sweep. */
} orr_backlog;

/* Before the search in progress reads its tree. `backlog` is zeroed. */
void orr_backlog_begin(orr_searcher *self, orr_backlog *backlog);

/* For the function below. */
orr_verdict orr_backlog_offer_awaited(orr_searcher *self, orr_entity entity);

/* The verdict, for now, on a row that has passed every other test. */
ORR_INLINE orr_verdict orr_backlog_offer(orr_searcher *self, orr_entity entity)
{
    const orr_backlog *backlog = self->backlog;
    if (backlog->latch != NULL &&
        ORR_UNLIKELY(backlog->is_gathering || orr_latch_is_awaited(backlog->latch))) {
        return orr_backlog_offer_awaited(self, entity);
    }
    return self->filter->callback(self->filter->context, entity);
}

/* Once the tree and the overlays are searched: judges what is left, and frees the backlog. */
void orr_backlog_finish(orr_searcher *self);

#endif
