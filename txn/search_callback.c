#include "txn/search_callback.h"

#include "base/results.h"

/* A search that ends this soon had better not give way, and so wait for a whole fence. */
#define GRACE_SECONDS 2e-4

/* A batch's transaction takes no lock, so its callback can harm only the batch, which `depth`
 * tells to stand still. */
static void enter_scope(const orr_searcher *self)
{
    orr_callback_enter(&self->backlog->scope);
    self->txn->depth++;
}

static void leave_scope(const orr_searcher *self)
{
    self->txn->depth--;
    orr_callback_leave(&self->backlog->scope);
}

void orr_backlog_begin(orr_searcher *self, orr_backlog *backlog)
{
    orr_transaction *txn = self->txn;
    const orr_search *search = self->search;
    backlog->scope =
        (orr_callback_scope){txn->declared == NULL ? txn->heap : NULL, "a search's filter",
                             .lent = txn, .results = self->results};
    backlog->latch =
        orr_txn_may_give_way(self->txn) && search->room > 0 && orr_results_can_grow(search->results)
            ? &txn->locks->latch
            : NULL;
    self->backlog = backlog;
    enter_scope(self);
}

static orr_verdict call(const orr_searcher *self, orr_entity entity)
{
    return self->filter->callback(self->filter->context, entity);
}

static void judge_next(orr_searcher *self)
{
    orr_backlog *backlog = self->backlog;
    const size_t at = backlog->judged++;
    const orr_candidate next = backlog->candidates.items[at];
    if (orr_search_wants(self->search, next.distance)) {
        orr_verdict verdict = call(self, next.entity);
        verdict = self->kept != NULL ? orr_searcher_list(self, next.entity, verdict) : verdict;
        orr_search_settle(self->search, verdict, next.entity, next.distance,
                          backlog->contacts.count > 0 ? &backlog->contacts.items[at] : NULL);
    }
}

static orr_status add(const orr_searcher *self, orr_entity entity)
{
    orr_backlog *backlog = self->backlog;
    const orr_search *search = self->search;
    ORR_TRY(ORR_VEC_RESERVE(self->txn->heap, &backlog->candidates, 1));
    if (search->offered_contact != NULL) {
        ORR_TRY(ORR_VEC_APPEND(self->txn->heap, &backlog->contacts, *search->offered_contact));
    }
    ORR_VEC_PUSH(&backlog->candidates, (orr_candidate){entity, search->offered_distance});
    return ORR_OK;
}

static orr_verdict gather(orr_searcher *self, orr_entity entity)
{
    orr_backlog *backlog = self->backlog;
    if (add(self, entity) != ORR_OK) {
        backlog->latch = NULL;
        backlog->is_gathering = false;
        while (backlog->judged < backlog->candidates.count) {
            judge_next(self);
        }
        return orr_search_wants(self->search, self->search->offered_distance) ? call(self, entity)
                                                                              : ORR_SKIP;
    }
    /* A few verdicts may end the search, which would otherwise gather the whole tree. So it asks
     * for some as it goes: a hundred for a million candidates. */
    const size_t turn = backlog->judged + 2;
    if (backlog->candidates.count >= turn * turn * turn) {
        judge_next(self);
    }
    return ORR_SKIP;
}

orr_verdict orr_backlog_offer_awaited(orr_searcher *self, orr_entity entity)
{
    orr_backlog *backlog = self->backlog;
    backlog->is_gathering =
        backlog->is_gathering || orr_grace_is_over(&backlog->awaited_since, GRACE_SECONDS);
    return backlog->is_gathering ? gather(self, entity) : call(self, entity);
}

void orr_backlog_finish(orr_searcher *self)
{
    orr_backlog *backlog = self->backlog;
    while (backlog->judged < backlog->candidates.count && !self->search->stopped) {
        if (orr_latch_is_awaited(backlog->latch)) {
            leave_scope(self);
            const orr_status status = orr_searcher_give_way(self);
            enter_scope(self);
            if (status != ORR_OK) {
                orr_searcher_fail(self, status);
            }
        }
        judge_next(self);
    }
    leave_scope(self);
    self->backlog = NULL;
    if (backlog->candidates.capacity > 0) {
        ORR_VEC_FREE(&backlog->candidates);
        ORR_VEC_FREE(&backlog->contacts);
    }
}
