#include "txn/search_past.h"

#include "spatial/past/past.h"

#include <inttypes.h>

orr_status orr_searcher_enter_past(orr_searcher *self, orr_component in_place)
{
    if (self->txn->declared == NULL) {
        return orr_txn_lock(self->txn, in_place, ORR_PENDING_PAST);
    }
    /* A fence lets in the iterations that only read, and the next one waits for them. */
    orr_pending_await(&self->txn->locks->pending, ORR_PENDING_PAST);
    return ORR_OK;
}

orr_status orr_searcher_look_back(const orr_searcher *self)
{
    const char *name = self->index->base.record->name;
    const orr_past *past = orr_spatial_past(self->index);
    const uint64_t tick = self->filter->as_of;
    const uint64_t newest = self->txn->versions->tick;
    if (past == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND,
                        "the filter has `as_of`, but %s keeps no past; call orr_keep_past()", name);
    }
    if (tick > newest || (tick == newest && self->filter->fraction > 0)) {
        return ORR_FAIL(ORR_INVALID,
                        "the search is as of %s %" PRIu64 ", but the last tick to end was %" PRIu64,
                        tick > newest ? "tick" : "a moment after tick", tick, newest);
    }
    if (past->kept == 0 || tick < orr_past_oldest(past)) {
        return ORR_FAIL(ORR_GONE, "tick %" PRIu64 " of %s is not kept; the oldest %s %" PRIu64,
                        tick, name, past->kept > 0 ? "that is kept is" : "will be",
                        past->kept > 0 ? orr_past_oldest(past) : newest + 1);
    }
    return ORR_OK;
}
